"""Cross-validation, permutation tests, decoding and tuning: arguments in, plans, results out."""
