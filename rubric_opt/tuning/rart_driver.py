"""The greedy loop of Kong et al.: apply a whole reflection, and keep it if it helps."""

from rubric_opt.tuning.search import Search


def run(search: Search) -> None:
    """Search until it says stop."""
    while search.goes_on():
        round_ = search.open_round(search.leader.rubric)
        search.propose()
        edits = round_.reflection.standing
        # A small model's edits are rivals, not parts of one answer.
        search.admit(edits if search.problem.plan.merges else edits[:1])
