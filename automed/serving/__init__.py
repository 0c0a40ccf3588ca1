"""A finished search in use: its cases, its generations, and what is said of a prediction."""
