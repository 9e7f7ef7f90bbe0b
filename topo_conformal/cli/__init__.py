"""The `topo-conformal` command."""

import io
import sys
import warnings
from collections.abc import Sequence

from .arguments import parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Bad input gives one message and the exit status 1."""
    # Redirected output on Windows is in a code page, which lacks "≤" and most of the world's names.
    for output in (sys.stdout, sys.stderr):
        if isinstance(output, io.TextIOWrapper):
            output.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        from . import commands  # only now, so that --help does not wait for torch

        with warnings.catch_warnings():
            warnings.filterwarnings("default", module="topo_conformal")
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)  # type: ignore[assignment]
            getattr(commands, options.command)(options)
    except (ValueError, TypeError, LookupError, OSError, ImportError, MemoryError, FloatingPointError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
