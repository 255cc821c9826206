"""All that a search may know. The holdout is not part of it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from more_itertools import interleave_longest, map_reduce

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.endpoint import Endpoint, ModelOptions
from rubric_opt.core.item import Item, Split
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.data.reason_pairs import ReasonPair
from rubric_opt.roles.embedded_reflector import EmbeddedReflector
from rubric_opt.roles.meta_judge import meta_endpoint
from rubric_opt.roles.reflector import ANSWER_TOKENS, Reflector
from rubric_opt.tuning.merit import Merit
from rubric_opt.tuning.plan import EMBEDDED, HOSTED, Plan, SearchSettings

_DEFAULT_CONTEXT_TOKENS = 16_000
_INSTRUCTION_TOKENS = 1000


@dataclass(frozen=True)
class Problem:
    """A starting judge, and the labels to improve it on."""

    criterion: Criterion
    start: JudgeSpec
    options: ModelOptions
    settings: SearchSettings
    train: Sequence[Item]
    validation: Sequence[Item]
    reason_pairs: Sequence[ReasonPair]

    @classmethod
    def of(
        cls,
        criterion: Criterion,
        start: JudgeSpec,
        options: ModelOptions,
        settings: SearchSettings,
        items: Sequence[Item],
        reason_pairs: Sequence[ReasonPair],
    ) -> Self:
        """Take the search's share of the items, leaving out rationales for `labels_only`."""

        def working(split: Split) -> list[Item]:
            members = sorted((item for item in items if item.split == split), key=lambda i: i.id)
            random.Random(settings.seed).shuffle(members)
            # In turn from each label, so that a cap costs the rarer one nothing.
            labels = map_reduce(members, lambda item: round(item.target * 4)).values()
            kept = list(interleave_longest(*labels))[: _plan(start).working_items]
            return [replace(item, rationales=()) for item in kept] if settings.labels_only else kept

        splits = working("train"), working("validation")
        return cls(criterion, start, options, settings, *splits, reason_pairs)

    @property
    def plan(self) -> Plan:
        """The sizes for this judge."""
        return _plan(self.start)

    @property
    def merit(self) -> Merit:
        """The measure that candidates race on."""
        return Merit(graded=self.criterion.scale is not None, tie=self.plan.tie)

    @property
    def counts_waves(self) -> bool:
        """Whether this search may run in batch mode, where each wave is a long wait."""
        return not self.start.endpoint.embedded and self.settings.optimizer != "mipro"

    @property
    def author_text(self) -> str:
        """What the length cap is counted from."""
        return self.start.rubric.author_text

    @cached_property
    def meta_endpoint(self) -> Endpoint | None:
        """The Meta-Judge's model, if there are reasons for it to compare."""
        return meta_endpoint(self.options, self.criterion, [*self.train, *self.validation])[0]

    @cached_property
    def reflector(self) -> Reflector | EmbeddedReflector:
        """The Reflector that suits its model."""
        endpoint = self.options.endpoint("reflector")
        kind = EmbeddedReflector if endpoint.embedded else Reflector
        return kind(endpoint, self.criterion.task)

    @property
    def focus_tokens(self) -> int:
        """The part of the Reflector's window that is left for cases."""
        window = self.options.context_tokens or _DEFAULT_CONTEXT_TOKENS
        taken = ANSWER_TOKENS + _INSTRUCTION_TOKENS + len(self.start.rubric.text) // 3
        return max(window - taken, window // 4)


def _plan(start: JudgeSpec) -> Plan:
    return EMBEDDED if start.endpoint.embedded else HOSTED
