"""From a file to typed columns."""
