"""Benchmarks beside the peers. Run `python -m bench --help`."""
