"""Each function of the tables is called by some test program."""

import os
import sys

from harness import SOURCE, program, run

sys.path.insert(0, str(SOURCE / "core/mpi/generator"))
from table import read_tables


def imported_functions():
    files = [
        path for path in program("jobs").glob("*/*") if path.is_file() and os.access(path, os.X_OK)
    ]
    return set(run("nm", "-D", "--undefined-only", "-j", *files, status=None).stdout.split())


def test_each_function_is_called_by_a_test():
    """A function and its _c form have the same code, so either counts for both."""
    table = read_tables(sorted(SOURCE.glob("core/mpi/*/functions.table")))
    in_c = [
        f for f in table.functions if f.exists_in("c") and not {"abi", "private"} & f.options.keys()
    ]
    implemented = {f.name.removesuffix("_c") for f in in_c}
    assert len(implemented) > 300
    called = {name.removeprefix("P").removesuffix("_c") for name in imported_functions()}
    assert sorted(implemented - called) == []
