"""Judging labelled items in waves, and comparing the reasons of agreed fails."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from more_itertools import flatten, split_into

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.core.item import Item
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.core.verdict import Judged, Verdict
from rubric_opt.data.reason_pairs import ReasonPair
from rubric_opt.models.request import Reply, Request
from rubric_opt.roles.adapter import Ask
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.roles.meta_judge import TRUSTED_ACCURACY, MetaCheck, MetaJudge

Job = tuple[JudgeSpec, Sequence[Item]]
_Key = tuple[str, str]


class Assessor:
    """Remembers every answer, so nothing is judged twice, whatever the pass mark.

    With a `meta` endpoint, its first wave also tests the Meta-Judge on `pairs`.
    """

    def __init__(
        self, ask: Ask, meta: Endpoint | None = None, pairs: Sequence[ReasonPair] = ()
    ) -> None:
        self._ask = ask
        self._meta = MetaJudge(meta) if meta else None
        self._pairs = pairs
        self._programs: dict[JudgeSpec, JudgeProgram] = {}
        self._verdicts: dict[_Key, Verdict] = {}
        self._matches: dict[tuple[str, str], bool | None] = {}
        self.check: MetaCheck | None = None

    @property
    def reasons(self) -> bool:
        """Whether reasoning agreement is measured: the Meta-Judge passed its check."""
        return self.check is not None and self.check.trusted

    @property
    def distrust(self) -> str | None:
        """A sentence for the user if the Meta-Judge failed its check."""
        if self.check is None or self.check.trusted:
            return None
        return (
            f"Reasoning agreement was not measured: the Meta-Judge got {self.check.right} of "
            f"{self.check.pairs} labelled reason pairs right, and needs {TRUSTED_ACCURACY:.0%} and "
            "more than one constant answer would get. Name a stronger one with --meta-model."
        )

    def assess(self, jobs: Sequence[Job]) -> list[list[Judged]]:
        """Verdicts, with the reasons of agreed fails compared where that can be trusted."""
        judged = self.judge(jobs)
        if not self.reasons:
            return judged
        self.explain(jobs, lambda one: one.agreed_fail)
        return self.judge(jobs, compare=jobs)

    def judge(self, jobs: Sequence[Job], compare: Sequence[Job] = ()) -> list[list[Judged]]:
        """Verdicts, in one wave. It also compares the reasons that `compare` has already given."""
        missing = {
            (name, item.id): (program, program.request(item.fields))
            for spec, items in jobs
            for name, program in [(_name(spec), self.program(spec))]
            for item in items
            if (name, item.id) not in self._verdicts
        }
        comparisons = self._comparisons(compare)
        test = self._meta.check_requests(self._pairs) if self._meta and not self.check else []
        parts = [request for _, request in missing.values()], list(comparisons.values()), test
        verdicts, matches, answers = split_into(self._wave(list(flatten(parts))), map(len, parts))
        for (key, (program, _)), reply in zip(missing.items(), verdicts, strict=True):
            self._verdicts[key] = program.read(reply)
        if self._meta:
            self._matches.update(zip(comparisons, map(self._meta.read, matches), strict=True))
            self.check = self.check or self._meta.check(self._pairs, answers)
        return [self.known(*job) for job in jobs]

    def explain(self, jobs: Sequence[Job], wanted: Callable[[Judged], bool]) -> list[list[Judged]]:
        """Have an embedded judge write the reasons of the wanted fails."""
        unwritten = {
            (_name(spec), one.item.id): (program, request)
            for spec, items in jobs
            for program in [self.program(spec)]
            for one in filter(wanted, self.known(spec, items))
            if (request := program.reason_request(one.item.fields, one.verdict))
        }
        replies = self._wave([request for _, request in unwritten.values()])
        for (key, (program, _)), reply in zip(unwritten.items(), replies, strict=True):
            self._verdicts[key] = program.with_reason(self._verdicts[key], reply)
        return [self.known(*job) for job in jobs]

    def known(self, spec: JudgeSpec, items: Sequence[Item]) -> list[Judged]:
        """What this judge has already said about any of the items. No model is called."""
        name, judged = _name(spec), []
        for item in items:
            if (verdict := self._verdicts.get((name, item.id))) is not None:
                same = self._matches.get((item.id, verdict.reason))
                judged.append(Judged(item, replace(verdict, pass_mark=spec.rubric.pass_mark), same))
        return judged

    def program(self, spec: JudgeSpec) -> JudgeProgram:
        """The spec's DSPy module."""
        if spec not in self._programs:
            self._programs[spec] = JudgeProgram(spec)
        return self._programs[spec]

    def _comparisons(self, jobs: Sequence[Job]) -> dict[tuple[str, str], Request]:
        """A request for each agreed fail whose reason is written and has not been compared."""
        if not (self._meta and self.reasons):
            return {}
        return {
            key: self._meta.request(one.item.fields.get("output", ""), one.item.rationales, key[1])
            for spec, items in jobs
            for one in self.known(spec, items)
            if one.agreed_fail
            and (one.verdict.reason or not spec.endpoint.embedded)
            and (key := (one.item.id, one.verdict.reason)) not in self._matches
        }

    def _wave(self, requests: Sequence[Request]) -> list[Reply]:
        return self._ask(requests) if requests else []


def _name(spec: JudgeSpec) -> str:
    """Equal for judges that send the same requests."""
    return f"{spec.with_rubric(spec.rubric.with_mark(0)).identity} {spec.endpoint.base_url}"
