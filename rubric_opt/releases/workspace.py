"""A workspace: any folder with `programs/` and `datasets/`."""

import difflib
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from rubric_opt.core.criterion import NAME_PATTERN, Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.core.record import first_problem
from rubric_opt.core.rubric import Rubric
from rubric_opt.data.files import read_text

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the two folders inside the package; a checkout has them beside it.
BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Program:
    """A criterion as its author wrote it."""

    criterion: Criterion
    rubric: Rubric
    data: str
    """Where its labels are."""
    bundled: bool
    """Whether the workspace lacks it, so that the bundled one stands in."""


class Workspace:
    """Knows where each file of a criterion lives."""

    def __init__(self, root: str | Path = ".") -> None:
        self.root = Path(root).resolve()
        self.state = self.root / ".rubric-opt"
        """Local state that stays out of git: MLflow's store, the cache and the runs."""
        self.cache = self.state / "cache"

    def path(self, given: str | os.PathLike[str]) -> Path:
        """A path of the user's. A relative one starts here."""
        return self.root / Path(given).expanduser()

    def program_dir(self, name: str) -> Path:
        """The folder of a criterion's settings, rubric and releases."""
        if not re.fullmatch(NAME_PATTERN, name):
            raise InputError(f"{name!r} cannot name a criterion: use letters, digits, _ and -.")
        return self.root / "programs" / name

    def dataset(self, name: str) -> Path:
        """The default place of a criterion's labels."""
        return self.root / "datasets" / f"{name}.jsonl"

    def splits(self, name: str) -> Path:
        """Where each item's split is stored."""
        return self.root / "datasets" / f"{name}.splits.json"

    def own_reason_pairs(self, name: str) -> Path:
        """Where the criterion's own labelled reason pairs go."""
        return self.root / "datasets" / f"{name}.reason_pairs.jsonl"

    def reason_pairs(self, name: str) -> Path:
        """The pairs that its Meta-Judge is tested on: its own, else the bundled ones."""
        return _first_file(self.own_reason_pairs(name)) or BUNDLED / "datasets/reason_pairs.jsonl"

    def program(self, name: str) -> Program:
        """The named criterion, or the bundled one of that name. The workspace's files win."""
        homes = (self, Workspace(BUNDLED))
        settings = _first_file(*(home.program_dir(name) / "criterion.toml" for home in homes))
        if settings is None:
            raise InputError(self._not_found(name))
        bundled = not settings.is_relative_to(self.program_dir(name))
        rubric_file = _first_file(self.program_dir(name) / "rubric.md")
        rubric_file = rubric_file or settings.with_name("rubric.md")
        try:
            criterion = Criterion.model_validate(
                tomllib.loads(read_text(settings)) | {"name": name}
            )
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{settings} is not valid TOML: {error}") from error
        except ValidationError as error:
            raise InputError(f"{settings}: {first_problem(error)}") from error
        data = self.dataset(name)
        if bundled and not data.is_file():
            data = homes[1].dataset(name)
        return Program(criterion, read_rubric(rubric_file), criterion.data or str(data), bundled)

    def _not_found(self, name: str) -> str:
        for folder in self.root.parents:
            if (Workspace(folder).program_dir(name) / "criterion.toml").is_file():
                return f"No criterion {name!r} in {self.root}; it is in {folder}, so work there."
        files = (root.glob("programs/*/criterion.toml") for root in (self.root, BUNDLED))
        found = sorted({path.parent.name for paths in files for path in paths})
        close = difflib.get_close_matches(name.lower(), found, n=1, cutoff=0.8)
        fix = f"Did you mean {close[0]}?" if close else f"Create it with `rubric-opt init {name}`."
        return f"No criterion {name!r} in {self.root}; there are: {', '.join(found)}. {fix}"


def read_rubric(path: Path) -> Rubric:
    """A rubric that holds the file's text and no learned rules."""
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty; write the rubric there.")
    return Rubric(author_text=text)


def _first_file(*paths: Path) -> Path | None:
    return next((path for path in paths if path.is_file()), None)
