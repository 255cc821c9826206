"""Reading stored records, and telling whether one was changed after it was written."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from rubric_opt.core.errors import InputError
from rubric_opt.core.record import Record, first_problem
from rubric_opt.data.files import read_text, write_atomically
from rubric_opt.releases.workspace import Workspace

FORMAT = 1
Stored = TypeVar("Stored", bound=Record)


def to_json(fields: dict[str, Any]) -> str:
    """JSON laid out for a person to read in a diff."""
    text = json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
    # Half an emoji, as in a model's cut-off reason, has no UTF-8; its escape is valid JSON.
    return text.encode(errors="backslashreplace").decode()


def keep_state_out_of_git(workspace: Workspace) -> None:
    """Make the folder of local state ignore itself."""
    ignore = workspace.state / ".gitignore"
    if not ignore.exists():
        write_atomically(ignore, "*\n")


def read_record(kind: type[Stored], path: Path) -> Stored:
    """The record in one of our own files."""
    return validated(kind, parse_object(read_text(path), path), path)


def parse_object(text: str, place: object) -> dict[str, Any]:
    """A JSON object of a format that this release understands."""
    try:
        fields = json.loads(text)
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise InputError(f"{place} is damaged (not a JSON object); restore it.")
    if fields.get("format", FORMAT) != FORMAT:
        raise InputError(f"{place} has format {fields['format']}; upgrade rubric-opt to read it.")
    return fields


def validated(kind: type[Stored], fields: dict[str, Any], place: object) -> Stored:
    """The record that these stored fields describe."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{place} is damaged ({first_problem(error)}); restore it.") from None
