"""Work that needs a model, written once and run with or without an event loop."""

from collections.abc import Generator, Mapping, Sequence
from typing import TypeAlias, TypeVar

from rubric_opt.core.verdict import Verdict
from rubric_opt.models.client import Client
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.judge import JudgeProgram

T = TypeVar("T")

Steps: TypeAlias = Generator[list[Request], list[Reply], T]
"""Yields each wave of requests, is sent their replies, and returns its result."""
Question = tuple[JudgeProgram, Mapping[str, str]]


def judging(questions: Sequence[Question]) -> Steps[list[Verdict]]:
    """A verdict for each question, with the reason of every fail."""
    replies = yield [program.request(fields) for program, fields in questions]
    verdicts = [program.read(reply) for (program, _), reply in zip(questions, replies, strict=True)]
    return (yield from explaining(questions, verdicts))


def explaining(questions: Sequence[Question], verdicts: Sequence[Verdict]) -> Steps[list[Verdict]]:
    """The verdicts with the reasons that an embedded judge has yet to write."""
    explained = list(verdicts)
    unwritten = {
        index: request
        for index, (program, fields) in enumerate(questions)
        if (request := program.reason_request(fields, verdicts[index]))
    }
    if unwritten:
        replies = yield list(unwritten.values())
        for index, reply in zip(unwritten, replies, strict=True):
            explained[index] = questions[index][0].with_reason(verdicts[index], reply)
    return explained


def run(client: Client, steps: Steps[T]) -> T:
    """The result of the steps."""
    try:
        requests = next(steps)
        while True:
            requests = steps.send(client.ask(requests))
    except StopIteration as done:
        result: T = done.value
        return result


async def run_async(client: Client, steps: Steps[T]) -> T:
    """`run`, without blocking the event loop."""
    try:
        requests = next(steps)
        while True:
            requests = steps.send(await client.ask_async(requests))
    except StopIteration as done:
        result: T = done.value
        return result
