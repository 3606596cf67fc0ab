"""The linear support vector machine: two solvers under one certificate."""
