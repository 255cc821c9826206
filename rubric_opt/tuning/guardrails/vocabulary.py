"""Which of the items' words a rule may use because the raters use them too.

A rationale names a defect, and often echoes its item's topic as well. The first is what a rule
should learn and the second what it must not copy, so being in a rationale is not enough.
"""

from collections.abc import Set as AbstractSet

from rubric_opt.tuning.guardrails.corpus import Corpus

USUALLY = 0.5
RECURRING = 0.1
CONTRAST = 3


def brought_by_raters(stem: str, corpus: Corpus) -> bool:
    """Whether raters use the word mostly of items that lack it, and so are not echoing."""
    reasons, holders = corpus.reasons(stem), corpus.holders(stem)
    return 2 * sum(number not in holders for number, _ in reasons) > len(reasons)


def part_of_defect(stem: str, rule: AbstractSet[str], corpus: Corpus) -> bool:
    """Whether raters echo the word as part of a defect, as in "no time frame for the refund"."""
    return _same_defect(stem, rule, corpus) or _standing_complaint(stem, corpus)


def _same_defect(stem: str, rule: AbstractSet[str], corpus: Corpus) -> bool:
    """Rationales with the word usually share words of the raters' own with the rule."""
    shared = [
        sum(number not in corpus.holders(other) for other in (rule & stems) - {stem})
        for number, stems in corpus.reasons(stem)
    ]
    # One shared word may be chance.
    return sum(shared) >= 2 and sum(map(bool, shared)) >= USUALLY * len(shared)


def _standing_complaint(stem: str, corpus: Corpus) -> bool:
    """The word recurs in the reasons for failing, and seldom in those for passing."""
    items = [corpus.items[number] for number, _ in corpus.reasons(stem)]
    failed = [item.group for item in items if not item.passed]
    in_fails = len(failed) / max(corpus.rationale_counts[False], 1)
    in_passes = (len(items) - len(failed)) / max(corpus.rationale_counts[True], 1)
    return len(set(failed)) >= 2 and in_fails >= max(RECURRING, CONTRAST * in_passes)
