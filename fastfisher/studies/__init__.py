"""The whole study of one table, and its report."""
