"""Loaders that turn a download or a plain folder into a manifest."""
