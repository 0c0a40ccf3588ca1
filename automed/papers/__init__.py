"""Numbers that papers have published, and their protocols."""
