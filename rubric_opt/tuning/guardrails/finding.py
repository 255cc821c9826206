"""What a check reports."""

from typing import NamedTuple


class Finding(NamedTuple):
    """A rejection, less the edit that it is about."""

    check: str
    message: str
    copied: str | None = None
    item_id: str | None = None
