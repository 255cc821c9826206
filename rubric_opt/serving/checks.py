"""Checks that need no model, and so come first."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn

import regex

from rubric_opt.core.errors import InputError
from rubric_opt.core.verdict import Verdict
from rubric_opt.serving.screen import aimed_at_judge

_PATTERN_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class Checks:
    """What an output must satisfy before a judge is paid to read it."""

    json: bool = False
    must_match: Sequence[str] = ()
    """Regular expressions, each found somewhere in the output."""
    must_not_match: Sequence[str] = ()
    min_length: int | None = None
    """In characters."""
    max_length: int | None = None
    screen: bool = False
    """Fail items in which any field holds instructions aimed at the judge."""

    def __post_init__(self) -> None:
        for patterns in (self.must_match, self.must_not_match):
            if isinstance(patterns, str):
                raise InputError(f"Give patterns as a list, such as [{patterns!r}].")
            for pattern in patterns:
                try:
                    regex.compile(pattern)
                except regex.error as error:
                    raise InputError(f"{pattern!r} is no regular expression: {error}.") from None
        if self.max_length is not None and (self.min_length or 0) > self.max_length:
            raise InputError("The minimum length is over the maximum, so nothing could pass.")

    def require_output(self, fields: Sequence[str]) -> None:
        """Refuse to check an output where the judge is shown none."""
        if "output" not in fields and self != Checks(screen=self.screen):
            raise InputError(f"Checks read `output`, but the fields are {', '.join(fields)}.")

    def stop(self, fields: Mapping[str, str]) -> tuple[Literal["check", "screen"], Verdict] | None:
        """The tier that stops this item and its verdict; None if it may go on to the judge."""
        try:
            if defect := self._defect(fields.get("output", "")):
                return "check", Verdict(0.0, defect)
        except TimeoutError:
            return "check", Verdict(None, error=f"a pattern took over {_PATTERN_SECONDS} s")
        if self.screen and (flag := aimed_at_judge(fields)):
            return "screen", Verdict(0.0, flag)
        return None

    def _defect(self, output: str) -> str | None:
        if self.min_length is not None and len(output) < self.min_length:
            return f"The output has {len(output)} characters, and needs {self.min_length}."
        if self.max_length is not None and len(output) > self.max_length:
            return f"The output has {len(output)} characters, over the limit of {self.max_length}."
        if self.json:
            try:
                json.loads(output, parse_constant=_not_json)
            except (ValueError, RecursionError) as error:
                return f"The output is not valid JSON: {error}."
        for pattern in self.must_match:
            if not regex.search(pattern, output, timeout=_PATTERN_SECONDS):
                return f"The output does not match the pattern {pattern}"
        for pattern in self.must_not_match:
            if regex.search(pattern, output, timeout=_PATTERN_SECONDS):
                return f"The output matches the forbidden pattern {pattern}"
        return None


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
