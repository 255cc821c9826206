"""Rules that say the same thing."""


def same_rule(a: str, b: str) -> bool:
    """Whether two rules differ only in case and spacing."""
    return a.casefold().split() == b.casefold().split()
