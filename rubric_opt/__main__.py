"""Lets `python -m rubric_opt` run the command line."""

from rubric_opt.cli.app import main

main()
