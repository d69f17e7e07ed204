"""Runs the command line as `python -m app`."""

from rankwise.cli import main

main()
