import argparse
import os
import re
import warnings
from importlib import import_module
from pathlib import Path

SUITES = [
    "discriminants",
    "shrinkage",
    "calibration",
    "significance",
    "svm",
    "svm_pairs",
    "svm_shapes",
    "hard_tables",
    "logistic",
    "paths",
    "evaluation",
    "decoding",
    "inference",
    "selection",
    "selectors",
    "study",
    "scale",
    "grid",
    "startup",
]


def main():
    parser = argparse.ArgumentParser(
        prog="python -m bench", description="Time us beside each peer."
    )
    parser.add_argument("suites", nargs="*", default=SUITES, help=", ".join(SUITES))
    parser.add_argument(
        "--data", type=Path, help="folder of real data sets; else they are generated"
    )
    parser.add_argument("--only", default="", help="run the cases whose name matches this pattern")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--no-peers", action="store_true", help="time only fastfisher")
    options = parser.parse_args()

    # Before NumPy loads. Some machines pin BLAS to slow kernels, which would hobble the peers.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ[name] = str(options.threads)
    from .data import Data
    from .runner import Bench

    warnings.simplefilter("ignore")
    for suite in options.suites:
        print(f"\n## {suite}\n")
        bench = Bench(
            Data(options.data), re.compile(options.only), options.threads, options.no_peers
        )
        import_module(f"bench.{suite}").run(bench)


if __name__ == "__main__":
    main()
