"""The reading page and its JSON API."""
