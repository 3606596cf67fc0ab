"""Wilks' lambda over subsets of columns."""
