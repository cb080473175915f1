"""Reads from mpi.h the constants that Fortran has too."""

import re
from dataclasses import dataclass
from pathlib import Path

DEFINITION = re.compile(
    r"^#define (?P<name>MPIX?_\w+) +(?:\(\(MPI_(?P<type>\w+)\)\(?)?(?P<value>-?\d\w*|MPI_\w+)\)*$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Constant:
    value: int
    type: str | None = None  # Such as Comm or Offset, if it is not a plain integer.


def read_constants(header: Path) -> dict[str, Constant]:
    text = re.sub(r" */\*.*?\*/", "", header.read_text(encoding="utf-8"), flags=re.DOTALL)
    constants: dict[str, Constant] = {}
    for members in re.findall(r"^enum \{(.*?)\}", text, re.MULTILINE | re.DOTALL):
        value = -1
        for name, given in re.findall(r"(\w+)(?: = (-?\d+))?", members):
            value = int(given) if given else value + 1
            constants[name] = Constant(value)
    for match in DEFINITION.finditer(text):
        if not match["value"].startswith("MPI_"):
            constants[match["name"]] = Constant(int(match["value"], 0), match["type"])
        elif match["value"] in constants:
            constants[match["name"]] = constants[match["value"]]

    for name in constants:
        if name.startswith("MPI_MAX_"):  # Fortran's strings have no closing zero.
            constants[name] = Constant(constants[name].value - 1)
    constants["MPI_STATUS_SIZE"] = constants["MPI_F_STATUS_SIZE"]
    for field in ("SOURCE", "TAG", "ERROR"):
        constants[f"MPI_{field}"] = Constant(constants[f"MPI_F_{field}"].value + 1)
    return {name: c for name, c in constants.items() if not name.startswith(("MPI_T_", "MPI_F_"))}
