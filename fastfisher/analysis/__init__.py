"""The whole study, its report, and the command that runs it on a file."""
