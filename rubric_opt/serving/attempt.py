"""One output on its way through the gate."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from rubric_opt.core.verdict import Verdict
from rubric_opt.serving.decisions import Decision, Feedback
from rubric_opt.serving.live import Loaded
from rubric_opt.serving.records import Origin
from rubric_opt.serving.steps import Steps, judging

logger = logging.getLogger("rubric_opt")


@dataclass
class Attempt:
    """An output, the judges that were live when it arrived, and what they have said."""

    number: int
    output: object
    rejected: tuple[str, ...] = ()
    fields: dict[str, str] = field(default_factory=dict)
    judges: dict[str, Loaded] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    def judging(self, criteria: Sequence[str]) -> Steps[None]:
        """Ask these criteria's judges, all at once."""
        names = [name for name in criteria if name in self.judges]
        verdicts = yield from judging([(self.judges[name].program, self.fields) for name in names])
        self.verdicts.update(zip(names, verdicts, strict=True))

    def record_error(self, criteria: Sequence[str], error: Exception) -> None:
        """Note that these criteria could not be judged."""
        logger.error("The gate has no verdict on %s: %s", ", ".join(criteria), error)
        for name in criteria:
            self.verdicts.setdefault(name, Verdict(None, error=str(error)))

    def feedback(self, required: Sequence[str]) -> Feedback | None:
        """The reasons of the must-have criteria that failed it, if any did."""
        reasons = {
            name: verdict.reason or f"It fails on {name}."
            for name, verdict in self.verdicts.items()
            if name in required and verdict.passed is False
        }
        return Feedback(self.output, reasons) if reasons else None

    def decision(self, required: Sequence[str]) -> Decision:
        """What becomes of it, if it is the last."""
        verdicts = self.verdicts
        against = {n: verdicts[n].error or verdicts[n].reason for n in required if not verdicts[n]}
        return Decision(
            outcome="dropped" if against else "revised" if self.number > 1 else "served",
            output=None if against else self.output,
            attempts=self.number,
            rejected=self.rejected,
            fields=self.fields,
            verdicts=verdicts,
            origins={n: self.judges[n].origin if n in self.judges else Origin() for n in verdicts},
            reasons=against,
        )
