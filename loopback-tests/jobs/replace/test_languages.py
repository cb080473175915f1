"""Fortran and C++ programs of other MPIs, and the C scenarios built for Open MPI."""

import pytest
from harness import need_program, peer, run
from jobs.replace.replacing import HERE, replaced

PORTABLE = [HERE.parent / "fortran/portable.F90", "-ffree-line-length-none", "-w"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flags_for(name, *libraries):
    """Intel's package has no headers. Its ABI is MPICH's."""
    lib = peer(name) / "lib"
    include = peer("mpich4" if name == "intel" else name) / "include"
    link = [f"-L{lib}", f"-Wl,-rpath,{lib},--allow-shlib-undefined,--no-as-needed"]
    return [f"-I{include}", *link, *(f"-l{library}" for library in (*libraries, "mpi"))]


@pytest.mark.parametrize("interface", ["F77", "F90", "F08"])
@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_fortran_of_debians_mpis(mpi, interface):
    need_program(f"mpicc.{mpi}")
    # This module of MPICH 4.0 counts requests from 0, on MPICH too.
    version = run(f"mpifort.{mpi}", "-v").stdout
    quirks = ["-DFIRST=0"] if interface == "F08" and "MPICH version 4.0" in version else []
    run(f"mpifort.{mpi}", "-fallow-argument-mismatch", f"-D{interface}", *quirks, *PORTABLE)
    assert replaced(3, "./a.out").stdout == "passed on Weft\n"


@pytest.mark.parametrize("name", ["mpich4", "mpich", "intel", "openmpi"])
def test_fortran_of_newer_mpis(name):
    """Their modules are for another version of gfortran."""
    flags = flags_for(name, "mpi_mpifh" if name == "openmpi" else "mpifort")
    run("gfortran", "-fallow-argument-mismatch", "-DF77", *PORTABLE, *flags)
    assert replaced(3, "./a.out").stdout == "passed on Weft\n"


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_classes_of_debians_mpis(mpi):
    need_program(f"mpicc.{mpi}")
    run(f"mpicxx.{mpi}", HERE / "classes.cpp")
    result = replaced(3, "./a.out")
    assert result.stdout == "2 1 7\n"
    assert "weft" in result.stderr


@pytest.mark.parametrize("name", ["mpich4", "mpich"])
def test_classes_of_newer_mpis(name):
    run("c++", HERE / "classes.cpp", *flags_for(name, "mpicxx"))
    result = replaced(3, "./a.out")
    assert result.stdout == "2 1 7\n"
    assert "weft" in result.stderr


def test_intels_classes_load():
    run("cc", HERE.parent / "mpi/hello.c", *flags_for("intel", "mpicxx"))
    assert replaced(2, "./a.out", env={"LD_BIND_NOW": 1}).stdout.startswith("2 ranks on Weft")


def test_failure_mitigation_of_open_mpi():
    source = HERE.parent / "mpi/recovery.c"
    run("cc", source, *flags_for("openmpi"))
    result = replaced(5, "--keep-going", "./a.out", "acknowledging", status=128 + 9)
    assert result.stdout.count("has finalized") == 4
