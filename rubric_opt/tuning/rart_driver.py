"""The greedy loop of Kong et al.: apply a whole reflection, and keep it if it helps."""

from rubric_opt.tuning.search import Search


def run(search: Search) -> None:
    """Search until it says stop."""
    while search.goes_on():
        # The first proposal is all edits together, or the first of a small model's drafts.
        search.open_round(search.leader.rubric)
        search.admit(search.propose()[:1])
