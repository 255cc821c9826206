"""Criteria, runs, versions and the sign-off log, as files."""
