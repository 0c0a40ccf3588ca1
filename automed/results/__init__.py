"""The results folder and its record."""
