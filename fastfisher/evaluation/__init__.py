"""Cross-validation, permutation tests, decoding and tuning.

Every result is that of refitting a clone on each training fold. `routes` picks the quickest way.
"""
