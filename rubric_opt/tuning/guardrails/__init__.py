"""Checks that an edit must pass before it costs a judge call."""

from rubric_opt.tuning.guardrails.duplicates import same_rule
from rubric_opt.tuning.guardrails.guard import Guard

__all__ = ["Guard", "same_rule"]
