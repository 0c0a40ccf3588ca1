"""Typed facts: what each stage did and found. They hold results, and compute none.

The stages above this package make them, the results folder stores them, and the terminal, the
report and MLflow show them.
"""
