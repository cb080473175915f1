"""Writes the sources that follow from the tables of MPI's functions."""

import argparse
import sys
from pathlib import Path

import c_binding
import fortran_entries
import fortran_interfaces
from constants import read_constants
from table import TableError, read_tables


def write_if_changed(path: Path, text: str) -> None:
    """An unchanged file keeps its time, so that nothing is compiled again for it."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("header", type=Path, help="mpi.h, which has the constants")
    parser.add_argument("tables", type=Path, nargs="+")
    arguments = parser.parse_args()
    try:
        table = read_tables(arguments.tables)
    except TableError as error:
        sys.exit(str(error))
    files = c_binding.files(table) | fortran_entries.files(table)
    files |= fortran_interfaces.files(table, read_constants(arguments.header))
    for name, text in files.items():
        write_if_changed(arguments.folder / name, text)


if __name__ == "__main__":
    main()
