"""A criterion's live judge, kept up to date in a running process."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from rubric_opt.core.errors import InputError
from rubric_opt.releases.judges import CurrentJudge, current_judge
from rubric_opt.releases.log import stamp
from rubric_opt.releases.workspace import Workspace
from rubric_opt.roles.judge import JudgeProgram
from rubric_opt.serving.records import Origin
from rubric_opt.serving.stand_ins import origin_of

logger = logging.getLogger("rubric_opt")


class Loaded(NamedTuple):
    """A judge as it stood when the log of releases had this stamp."""

    stamp: object
    judge: CurrentJudge
    program: JudgeProgram
    origin: Origin


class LiveJudge:
    """Follows promotions and rollbacks, for the price of one stat a call."""

    def __init__(
        self, workspace: Workspace, name: str, models: Mapping[str, Any], *, draft: bool
    ) -> None:
        self._workspace, self._name, self._models, self._draft = workspace, name, models, draft
        self.last = self._load()

    def now(self) -> Loaded:
        """The judge in force; `InputError` if it was withdrawn or its files are damaged."""
        if stamp(self._workspace, self._name) != self.last.stamp:
            self.last = self._load()
        return self.last

    def _load(self) -> Loaded:
        # Stamped first, so that a promotion during the load is seen by the next call.
        stamped = stamp(self._workspace, self._name)
        judge = current_judge(self._workspace, self._name, self._models)
        if not (judge.version or self._draft):
            raise InputError(
                f"No version of {self._name!r} is live; promote a run, or pass draft=True to gate "
                "with the author's rubric."
            )
        for note in judge.notes:
            logger.warning(note)
        return Loaded(stamped, judge, JudgeProgram(judge.spec), origin_of(judge))
