"""From rows to scores, and from scores to classes and probabilities."""
