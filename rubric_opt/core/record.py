"""The base of every value that is stored, compared or hashed."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    """An immutable value that rejects unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def digest(value: object) -> str:
    """A stable SHA-256 of any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def first_problem(error: ValidationError) -> str:
    """One line from pydantic's report: the field, and what is wrong with it."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
