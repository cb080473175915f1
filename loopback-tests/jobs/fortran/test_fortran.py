"""Fortran programs that are compiled for Weft."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import PREFIX, job, need, need_program, run

HERE = Path(__file__).parent
WRAPPERS = PREFIX / "lib/weft/bin"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    need((WRAPPERS / "mpifort").exists(), "the package gfortran")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("interface", ["F77", "F90", "F08"])
def test_interface_follows_the_standard(interface):
    run("weftfort", "-O2", "-ffree-line-length-none", f"-D{interface}", HERE / "portable.F90")
    assert job(3, "--oversubscribe", "./a.out").stdout == "passed on Weft\n"


def test_sections_large_counts_tools_and_c():
    run("weftcc", "-c", HERE / "part_in_c.c")
    run("weftfort", "-O2", HERE / "modern.f90", "part_in_c.o")
    assert job(3, "--oversubscribe", "./a.out").stdout == "passed\n"


@pytest.mark.parametrize("wrapper", ["mpifort", "mpif90", "mpif77"])
def test_fixed_form_builds_by_the_usual_names(wrapper):
    run(WRAPPERS / wrapper, "-std=f2003", HERE / "hello.f")
    assert job(2, "./a.out").stdout == "2 ranks on Weft\n"


def test_a_module_refuses_a_wrong_call():
    Path("wrong.f90").write_text("use mpi_f08\ncall MPI_Barrier(MPI_INTEGER)\nend\n")
    assert "mpi_barrier" in run("weftfort", "wrong.f90", status=1).stderr


def test_cmake_finds_three_languages_in_one_prefix():
    need_program("cmake")
    shutil.copy(HERE / "hello.f", ".")
    Path("CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.16)
        project(hello C CXX Fortran)
        find_package(MPI REQUIRED)
        add_executable(hello hello.f)
        target_link_libraries(hello MPI::MPI_Fortran)
        message("${MPI_Fortran_HAVE_F77_HEADER}${MPI_Fortran_HAVE_F90_MODULE}${MPI_Fortran_HAVE_F08_MODULE}")
        """
    )
    found = run("cmake", "-GNinja", "-B", "build", f"-DMPI_HOME={WRAPPERS.parent}", timeout=200)
    assert "TRUETRUETRUE" in found.stderr
    cache = Path("build/CMakeCache.txt").read_text()
    compilers = re.findall(r"^MPI_(?:C|CXX|Fortran)_COMPILER:FILEPATH=(.*)", cache, re.M)
    assert [Path(compiler).parent for compiler in compilers] == [WRAPPERS] * 3
    run("ninja", "-C", "build")
    assert job(2, "build/hello").stdout == "2 ranks on Weft\n"


def test_autoconf_finds_three_languages_on_the_path():
    """As the macro AX_MPI does, it links MPI_Init with no header."""
    need_program("autoconf")
    Path("configure.ac").write_text(
        """AC_INIT([hello], [1])
        AC_PROG_CC([mpicc]) AC_PROG_CXX([mpicxx]) AC_PROG_FC([mpifort])
        AC_CHECK_FUNC([MPI_Init], [], [AC_MSG_ERROR([C])])
        AC_LANG([C++]) AC_CHECK_HEADER([mpi.h], [], [AC_MSG_ERROR([C++])])
        AC_LANG([Fortran])
        AC_LINK_IFELSE([AC_LANG_PROGRAM([], [      call MPI_Init])], [], [AC_MSG_ERROR([Fortran])])
        """
    )
    run("autoconf")
    env = {"PATH": f"{WRAPPERS}:{os.environ['PATH']}"}
    run("./configure", env=env, timeout=200)
    assert "FC='mpifort'" in Path("config.log").read_text()
