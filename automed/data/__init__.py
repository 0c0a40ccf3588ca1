"""Tables, their columns and patients, and how they are split."""
