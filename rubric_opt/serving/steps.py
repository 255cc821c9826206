"""Work that needs a model, written once and run with or without an event loop."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Generic, TypeAlias, TypeVar

from rubric_opt.core.verdict import Verdict
from rubric_opt.models.client import Client
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.judge import JudgeProgram

T = TypeVar("T")

Steps: TypeAlias = Generator[list[Request], list[Reply], T]
"""Yields waves of one or more requests, is sent their replies, and returns its result."""
Question = tuple[JudgeProgram, Mapping[str, str]]


def judging(questions: Sequence[Question]) -> Steps[list[Verdict]]:
    """A verdict for each question, with the reason of every fail."""
    if not questions:
        return []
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


class Job(Generic[T]):
    """Steps under way: `requests` are what they wait for, and once none are left, `result`."""

    result: T

    def __init__(self, steps: Steps[T]) -> None:
        self._steps = steps
        self.requests: list[Request] = []
        self.answer(None)

    def answer(self, replies: list[Reply] | None) -> None:
        """Go on to the next wave."""
        try:
            self.requests = self._steps.send(replies) if replies else next(self._steps)
        except StopIteration as done:
            self.requests, self.result = [], done.value


def run(client: Client, steps: Steps[T]) -> T:
    """The result of the steps."""
    job = Job(steps)
    while job.requests:
        job.answer(client.ask(job.requests))
    return job.result


async def run_async(client: Client, steps: Steps[T]) -> T:
    """`run`, without blocking the event loop."""
    job = Job(steps)
    while job.requests:
        job.answer(await client.ask_async(job.requests))
    return job.result


def run_each(client: Client, work: Iterable[Steps[T]], waves: int) -> Generator[T, None, None]:
    """The results of many jobs of at most that many waves, in order, reading a little way ahead.

    The waves form a pipeline, so a job's second request never holds up another's first.
    """
    with ExitStack() as stack:
        jobs: Iterator[Job[T]] = map(Job, work)
        for _ in range(waves):
            jobs = stack.enter_context(closing(_advanced(client, jobs)))
        yield from (job.result for job in jobs)


def _advanced(client: Client, jobs: Iterable[Job[T]]) -> Generator[Job[T], None, None]:
    for job, replies in client.stream((job, job.requests) for job in jobs):
        if replies:
            job.answer(replies)
        yield job
