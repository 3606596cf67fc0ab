"""The discriminants' policy and solve, and their fits of many folds."""
