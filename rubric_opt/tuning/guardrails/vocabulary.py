"""Which of the items' words a rule may use because the raters use them too.

A rationale names a defect, and often echoes its item's topic as well. The first is what a rule
should learn and the second what it must not copy, so being in a rationale is not enough.
"""

from collections.abc import Set as AbstractSet

from rubric_opt.tuning.guardrails.corpus import Corpus


def brought_by_raters(stem: str, corpus: Corpus) -> bool:
    """Whether raters use the word mostly of items that lack it, and so are not echoing."""
    reasons, holders = corpus.reasons(stem), corpus.holders(stem)
    return 2 * sum(number not in holders for number, _ in reasons) > len(reasons)


def part_of_defect(stem: str, rule: AbstractSet[str], corpus: Corpus) -> bool:
    """Whether raters echo the word as part of the defect that this rule also names.

    "Refund" is, in a rule on refunds without a time frame, when raters wrote "no time frame for
    the refund": rule and rationale share words of the raters' own. One such word may be chance,
    so there must be two, in one rationale or on separate groups of items.
    """
    own = {other for other in rule - {stem} if corpus.reasons(other)}
    support = {
        (corpus.items[number].group, other)
        for number, stems in corpus.reasons(stem)
        for other in own & stems
        if number not in corpus.holders(other)
    }
    return len(support) >= 2
