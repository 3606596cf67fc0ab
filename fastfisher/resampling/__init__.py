"""The engine of cross-validation, permutation tests, decoding and tuning. It knows no model.

A `Plan` says what to fit and test. A model supplies `FoldFitter`s, each of which says at what cost
it can do a plan. `run` picks one, and every result is that of refitting a clone on each fold.
"""
