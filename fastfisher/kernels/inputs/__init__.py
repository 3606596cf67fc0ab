"""Coding labels, and checking sparse matrices."""
