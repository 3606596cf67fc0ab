"""The models and tests that are functions of `ClassStats`."""
