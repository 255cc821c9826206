"""The whole of a judge: what was scored is what ships."""

from typing import Self

from rubric_opt.core.criterion import Task
from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.record import Record, digest
from rubric_opt.core.rubric import Rubric

TEMPLATE_VERSION = 1
"""Raise this with any change to the judge's messages; a test pins them."""


class JudgeSpec(Record):
    """Everything that decides a verdict."""

    criterion: str
    task: Task
    rubric: Rubric
    endpoint: Endpoint
    template: int = TEMPLATE_VERSION

    @property
    def identity(self) -> str:
        """A hash of rubric, pass mark, template, fields, model and sampling settings."""
        # A model may move to another host and stay the same judge.
        model = self.endpoint.model_dump(exclude={"base_url", "key_variable"})
        task = self.task.model_dump()
        return digest([self.rubric.text, self.rubric.pass_mark, self.template, task, model])[:16]

    def with_rubric(self, rubric: Rubric) -> Self:
        """The same judge with another rubric."""
        return self.model_copy(update={"rubric": rubric})
