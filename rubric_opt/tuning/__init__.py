"""The search for a better rubric: focus set, guardrails, racing and the optimizers."""
