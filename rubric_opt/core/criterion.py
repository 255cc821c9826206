"""A criterion: one thing to judge, as criterion.toml describes it."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from rubric_opt.core.endpoint import ModelOptions
from rubric_opt.core.record import Record

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
HIDDEN_FIELDS = frozenset({"label", "rationale", "rater", "split", "source_label"})
"""Columns that would give the answer away."""


class Scale(Record):
    """Whole grades from `low` (worst) to `high` (best)."""

    low: int
    high: int

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if not 2 <= self.high - self.low <= 10:
            raise ValueError("a scale has 3 to 11 grades, such as 0-4 or 1-5")
        return self

    @property
    def grades(self) -> range:
        """Every grade, worst first."""
        return range(self.low, self.high + 1)

    def to_score(self, grade: float) -> float:
        """The grade rescaled to 0-1."""
        return (grade - self.low) / (self.high - self.low)

    def to_grade(self, score: float) -> float:
        """The grade that a 0-1 score stands for, unrounded."""
        return self.low + score * (self.high - self.low)


class Task(Record):
    """What a judge is shown and the words that it answers in. Tuning never changes these."""

    labels: tuple[str, str] = ("pass", "fail")
    """The names of pass and of fail."""
    fields: tuple[str, ...] = Field(default=("input", "output"), min_length=1)
    scale: Scale | None = None

    @field_validator("labels")
    @classmethod
    def _differ(cls, labels: tuple[str, str]) -> tuple[str, str]:
        if len({label.strip().casefold() for label in labels} - {""}) < 2:
            raise ValueError("pass and fail need two different names")
        return labels

    @field_validator("fields")
    @classmethod
    def _keep_answers_hidden(cls, fields: tuple[str, ...]) -> tuple[str, ...]:
        for field in fields:
            if field.casefold() in HIDDEN_FIELDS:
                raise ValueError(f"the judge may never see {field!r}")
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", field):
                raise ValueError(f"{field!r} is not a plain name; map that column to one")
        return tuple(dict.fromkeys(fields))

    @property
    def judged_field(self) -> str:
        """The field whose text is under judgement."""
        return "output" if "output" in self.fields else self.fields[-1]

    @property
    def label_choices(self) -> list[str]:
        """The labels that a rater may give."""
        return list(map(str, self.scale.grades if self.scale else self.labels))

    def label_name(self, score: float) -> str:
        """A person's label, in the criterion's own words or grades."""
        if self.scale:
            return f"{round(self.scale.to_grade(score), 2):g}"
        return self.labels[0] if score >= 0.5 else self.labels[1]


class Objective(Record):
    """The weights that place the pass mark and pick the winner."""

    specificity: float = Field(default=3, ge=0)
    recall: float = Field(default=1, gt=0)
    reasoning_agreement: float = Field(default=1, ge=0)
    recall_floor: float = Field(default=0.8, ge=0, le=1)


class Criterion(Task):
    """The contents of criterion.toml, with the name of its folder."""

    format: Literal[1] = 1
    name: str = Field(pattern=NAME_PATTERN)
    data: str | None = None
    """Where the labels are: a path from the workspace, or any source that the reader takes."""
    columns: dict[str, str] = Field(default_factory=dict)
    """For each of our names, the column of the label file that holds it."""
    max_learned_characters: int = Field(default=2000, ge=100)
    """The cap on what tuning may add to the author's text."""
    objective: Objective = Objective()
    models: ModelOptions = ModelOptions()

    @property
    def task(self) -> Task:
        """The part that belongs to a judge's identity."""
        return Task(labels=self.labels, fields=self.fields, scale=self.scale)
