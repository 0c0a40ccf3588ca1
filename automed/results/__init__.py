"""What a search leaves behind: its folder, its summary and its model."""
