"""Linear models that minimise a loss over the rows, and what their solvers share."""
