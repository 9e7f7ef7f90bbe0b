"""Run all benchmarks, or those named, and print Markdown tables."""

import argparse
import warnings
from importlib import import_module

SUITES = (
    "lifting",
    "backbones",
    "conformal",
    "bayes",
    "set_sizes",
    "gains",
    "propagation",
    "ranges",
    "sampling",
    "interfaces",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"a suite ({', '.join(SUITES)}) or one part, as lifting.speed")
    warnings.simplefilter("ignore")  # the peers warn on every call
    for name in parser.parse_args().names or SUITES:
        suite, _, wanted = name.partition(".")
        module = import_module(f"benchmarks.{suite}")
        for part in [getattr(module, wanted)] if wanted else module.PARTS:
            part()
