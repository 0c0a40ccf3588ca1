"""The report's sections. Each is a function from the evidence to blocks."""
