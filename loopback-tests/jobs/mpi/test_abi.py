"""Our header and libraries against MPICH 5's header of the standard ABI."""

import re

import pytest
from harness import ISOLATED, PREFIX, SOURCE, job, need, need_root, peer, program, run

INCLUDE = PREFIX / "include/weft/mpi"
LIBRARIES = ["lib/libmpi_abi.so.1", "lib/weft/mpich/libmpi.so.12"]


@pytest.fixture(scope="module")
def reference():
    return peer("mpich") / "include/mpi_abi.h"


def functions(text):
    return set(re.findall(r"\b(?:int|double|MPI_\w+) \(?(MPI_[A-Z]\w*)\)?\((?!\*)", text))


def standard_functions(reference):
    names = functions(re.sub(r"typedef[^;]*;", "", run("cc", "-E", "-P", reference).stdout))
    assert len(names) > 600
    return names


def test_every_constant_and_layout_equals_mpichs(reference, tmp_path):
    text = re.sub(r"/\*.*?\*/", "", reference.read_text(), flags=re.S)
    names = re.findall(r"^#define (MPI_[A-Z0-9_]+) +\S", text, re.M)
    names += re.findall(r"^\s+(MPI_[A-Z0-9_]+)\s+=", text, re.M)
    types = re.findall(r"^typedef (?:struct \w+\*|MPI_ABI_\w+) (MPI_\w+);", text, re.M)
    assert len(names) > 350
    assert len(types) > 15
    facts = [f"(intptr_t){name}" for name in names] + [f"sizeof({name})" for name in names]
    facts += [f"{op}({name})" for name in [*types, "MPI_Status"] for op in ("sizeof", "_Alignof")]
    facts += [f"offsetof(MPI_Status, MPI_{field})" for field in ("SOURCE", "TAG", "ERROR", "internal")]
    facts += [f"({name})-1 < 0" for name in ("MPI_Aint", "MPI_Count", "MPI_Offset")]
    lines = "".join(f'printf("{fact} = %lld\\n", (long long)({fact}));\n' for fact in facts)
    source = f"#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n"

    def values(header):
        run("cc", "-include", header, "-xc", "-", "-o", tmp_path / "facts", input=source)
        return run(tmp_path / "facts").stdout.splitlines()

    assert values(INCLUDE / "mpi.h") == values(reference)


def test_every_prototype_agrees_with_mpichs(reference):
    """A second declaration with other types is a compile error."""
    tables = '#include "weft_mpi_extensions.h"\n#include "weft_mpi_functions.h"\n'
    source = (
        f'#include "{reference}"\ntypedef int MPI_Fint;\ntypedef MPI_Status MPI_F08_status;\n{tables}'
    )
    run("cc", "-fsyntax-only", "-Werror", "-I", INCLUDE, "-xc", "-", input=source)
    assert standard_functions(reference) <= functions(run("cc", "-E", "-P", INCLUDE / "mpi.h").stdout)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_function_is_exported_with_its_pmpi_twin_and_nothing_else(reference, library):
    need((PREFIX / library).exists(), "the package libmpich-dev")
    symbols = set(run("nm", "-D", "--defined-only", "-j", PREFIX / library).stdout.split())
    names = standard_functions(reference)
    assert names | {"P" + name for name in names} <= symbols
    assert [name for name in symbols if not re.match(r"(?i)p?mpi|__mpi_|[io]mpi_", name)] == []


def test_one_binary_runs_on_weft_and_on_mpich(tmp_path):
    need_root()
    mpich = peer("mpich")
    on_mpich = [*ISOLATED, mpich / "bin/mpiexec", "-hosts", "127.0.0.1", "-n", 2]
    on_mpich += ["-genv", "LD_LIBRARY_PATH", mpich / "lib"]
    run("weftcc", SOURCE / "loopback-tests/jobs/mpi/hello.c", "-o", tmp_path / "hello")
    assert job(2, tmp_path / "hello").stdout.startswith("2 ranks on Weft")
    assert run(*on_mpich, tmp_path / "hello").stdout.startswith("2 ranks on MPICH")

    scenarios = [program("jobs/mpi/scenarios"), "messages", "datatypes", "collectives", "communicators"]
    scenarios.append("windows")
    assert run(*on_mpich, *scenarios, timeout=200).stdout == job(2, *scenarios).stdout
