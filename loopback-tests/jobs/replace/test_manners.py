"""Weft leaves the process that loads it as it was, and says what is wrong with a program."""

import re

import pytest
from harness import ISOLATED, PLUGINS, PREFIX, need_program, need_root, peer, run
from jobs.replace.replacing import HELLO, build, replaced


@pytest.mark.parametrize(
    "imports",
    ["from mpi4py import MPI; import scipy.optimize", "import scipy.optimize; from mpi4py import MPI"],
)
def test_a_newer_libstdcxx_loads_before_or_after(imports):
    code = f"{imports}; print(MPI.Get_library_version()[:4], MPI.COMM_WORLD.allreduce(1))"
    assert replaced(2, peer("packages") / "bin/python", "-c", code).stdout == "Weft 2\n" * 2


def test_nothing_that_a_rank_loads_needs_libstdcxx_fmt_or_hwloc():
    libraries = [
        *PREFIX.glob("lib/lib*.so.1"),
        *PREFIX.glob("lib/weft/*/libmpi.so.*"),
        *PLUGINS.glob("*.so"),
    ]
    assert len(libraries) > 15
    assert re.findall(r"NEEDED.*(?:stdc|fmt|hwloc).*", run("readelf", "-d", *libraries).stdout) == []


@pytest.mark.parametrize(
    ("compiler", "library"),
    [("mpicc.mpich", "mpich/libmpi.so.12"), ("mpicc.openmpi", "openmpi/libmpi.so.40")],
)
def test_valgrind_reports_nothing(compiler, library, tmp_path):
    need_program("valgrind")
    need_root()
    preload = ["-x", f"LD_PRELOAD={PREFIX / 'lib/weft' / library}"]
    valgrind = ["valgrind", "-q", "--error-exitcode=9", build(compiler, tmp_path)]
    result = run(*ISOLATED, "weftrun", "-n", 2, *preload, *valgrind, timeout=200)
    assert result.stdout.startswith("2 ranks on Weft")


def test_an_open_mpi_program_without_the_option_gets_a_warning(tmp_path):
    need_root()
    result = run(*ISOLATED, "weftrun", "-n", 2, build("mpicc.openmpi", tmp_path), status=None)
    assert result.stderr.count("--replace-mpi") == 1


def test_another_abi_is_refused_in_one_line_that_names_who_asked(tmp_path):
    def library(name, *inputs):
        run(
            "cc", "-shared", "-Wl,--no-as-needed", f"-Wl,-soname,{name}", "-o", tmp_path / name, *inputs
        )
        return tmp_path / name

    asker = library("libsolver.so", library("libmpi.so.20", "-xc", "/dev/null"))
    result = replaced(2, "python3", "-c", f"import ctypes; ctypes.CDLL('{asker}')", status=1)
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("weft: ")]
    assert line.startswith(f"weft: {asker} needs libmpi.so.20")


@pytest.mark.parametrize(("mpi", "name"), [("mpich", "MPICH"), ("openmpi", "Open MPI")])
def test_a_handle_of_another_abi_is_called_that(mpi, name, tmp_path):
    need_program(f"mpicc.{mpi}")
    run(f"mpicc.{mpi}", "-c", HELLO, "-o", tmp_path / "hello.o")
    theirs = ["-l:libmpi.so.40"] if mpi == "openmpi" else []
    run(
        "cc",
        tmp_path / "hello.o",
        f"-Wl,-rpath,{PREFIX}/lib",
        PREFIX / "lib/libmpi_abi.so",
        *theirs,
        "-o",
        tmp_path / "hello",
    )
    result = run(tmp_path / "hello", status=None)
    assert result.returncode != 0
    assert name in result.stderr


def test_a_function_that_cannot_work_warns_once(tmp_path):
    source = """#include <mpi.h>
    int main(void) {
        MPIX_Stream stream;
        MPI_Init(0, 0);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        int failures = 0;
        for (int i = 0; i < 3; ++i)
            failures += MPIX_Stream_create(MPI_INFO_NULL, &stream) != MPI_SUCCESS;
        return MPI_Finalize() + 3 - failures + MPIX_Query_cuda_support();
    }"""
    mpich = peer("mpich")
    link = [f"-L{mpich}/lib", "-lmpi", "-Wl,--allow-shlib-undefined"]
    run("cc", f"-I{mpich}/include", "-xc", "-", *link, "-o", tmp_path / "streams", input=source)
    assert replaced(1, tmp_path / "streams").stderr.count("MPIX_Stream_create") == 1
