"""What any linear model's solver does with a row."""
