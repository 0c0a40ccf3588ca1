"""The command line: parse, call, print.

Commands import their workflows when they run, so that ``--help`` does not wait for scikit-learn.
"""

from automed.cli.app import main

__all__ = ["main"]
