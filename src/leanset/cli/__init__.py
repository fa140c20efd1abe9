"""The `leanset` command. Its modules import the library only when they run, so --help is quick."""

import argparse
import atexit
import gc
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from leanset.cli import compare, demo, evaluate, reduce, run, runs
from leanset.errors import InputError, LeansetError

COMMANDS = {
    "demo": demo,
    "reduce": reduce,
    "run": run,
    "evaluate": evaluate,
    "compare": compare,
    "runs": runs,
}

# How threads, the system, the loader and C++ libraries say it.
_OUT_OF_MEMORY = re.compile(
    "can't start new thread|Cannot allocate memory|failed to map segment|bad_alloc|bad allocation"
    "|Failed to launch worker thread"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print(f"leanset {version('leanset')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="leanset",
        description="Shrink a labelled table to the rows and columns that matter for training.",
        epilog="Exit status: 0 done, 2 bad input or usage, 3 the gate refused, 1 anything else.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        summary = module.__doc__
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_argument("--verbose", action="store_true", help="log what each stage does")
        command.set_defaults(execute=module.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        if argv is None:
            _own_the_process()
        arguments = build_parser().parse_args(argv)
        arguments.execute(arguments)
    except LeansetError as error:
        return _fail(str(error), error.exit_status)
    except BrokenPipeError:
        return 1
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except Exception as error:
        if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        return _fail("out of memory: lower --shard-rows, --train-rows or --workers", 1)
    return 0


def _own_the_process() -> None:
    warnings = logging.StreamHandler()
    warnings.setLevel(logging.WARNING)
    logging.basicConfig(format="leanset: %(message)s", handlers=[warnings])
    # Being told to stop then unwinds like Ctrl-C, which removes temporary files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The engines keep BLAS to one thread, so its pool of threads need not start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Imports make many objects and no garbage. Searching them took a fifth of a small command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _fail(message: str, status: int) -> int:
    from leanset.cli.output import printable

    print(f"leanset: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return status
