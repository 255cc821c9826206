"""Which items belong together."""

from collections.abc import Iterable, Mapping

from rubric_opt.core.record import digest
from rubric_opt.data.cells import tidied


def text_key(fields: Mapping[str, str]) -> str:
    """A hash that duplicates share, even when they differ in spacing."""
    return digest({name: tidied(text) for name, text in fields.items()})[:16]


def merge_linked(links: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each name, the first in alphabetical order of all that chains of links join it to."""
    # SciPy has this too, but importing it would take most of a dry run's time.
    parent: dict[str, str] = {}

    def first(name: str) -> str:
        while parent.setdefault(name, name) != name:
            parent[name] = parent[parent[name]]
            name = parent[name]
        return name

    for link in links:
        earlier, later = sorted(map(first, link))
        parent[later] = earlier
    return {name: first(name) for name in parent}
