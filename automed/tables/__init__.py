"""From the bytes of a file to cells, names and numbers."""
