"""Compiled loops: arrays in, arrays out. They trust their callers to have checked the input."""
