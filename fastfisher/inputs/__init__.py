"""The one door for users' data: checks, label codes, weights and blocks of rows."""
