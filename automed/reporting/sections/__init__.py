"""The report's sections. Each is a function from the record to blocks."""
