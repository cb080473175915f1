"""The compiler wrappers, and which MPI the build systems link when Open MPI is installed too."""

import os
import shlex
import shutil

import pytest
from harness import PREFIX, SOURCE, job, need_program, run

HELLO = SOURCE / "loopback-tests/jobs/mpi/hello.c"
WRAPPERS = PREFIX / "lib/weft/bin"


def assert_links_only_weft(binary):
    needed = [line for line in run("readelf", "-d", binary).stdout.splitlines() if "libmpi" in line]
    assert [line.split()[-1] for line in needed] == ["[libmpi_abi.so.1]"]
    assert job(2, binary).stdout.startswith("2 ranks on Weft")


@pytest.fixture
def project(tmp_path):
    need_program("mpicc.openmpi")
    shutil.copy(HELLO, tmp_path)
    shutil.copy(HELLO, tmp_path / "hello.cpp")
    return tmp_path


@pytest.mark.parametrize(
    "wrapper", ["weftcc", "weftc++", *(WRAPPERS / name for name in ("mpicc", "mpicxx", "mpic++"))]
)
def test_wrapper_compiles_and_links_in_two_steps(wrapper, tmp_path):
    run(wrapper, "-Wall", "-Wextra", "-pedantic", "-Werror", "-c", HELLO, "-o", tmp_path / "a b.o")
    run(wrapper, tmp_path / "a b.o", "-o", tmp_path / "hello")
    assert_links_only_weft(tmp_path / "hello")


@pytest.mark.parametrize("launcher", ["mpiexec", "mpirun"])
def test_usual_launcher_names_start_jobs_and_shadow_nothing(launcher, tmp_path):
    run("weftcc", HELLO, "-o", tmp_path / "hello")
    assert run(WRAPPERS / launcher, "-np", 2, tmp_path / "hello").stdout.startswith("2 ranks on Weft")
    assert list((PREFIX / "bin").glob("mpi*")) == []


def test_show_prints_a_command_that_a_shell_reads_back():
    odd = ['-DNAME="a b"', "$(x) `y`.c"]
    words = run("sh", "-c", "printf '%s\\n' " + run("weftcc", "-show", *odd).stdout).stdout.splitlines()
    compile_flags = shlex.split(run("weftcc", "--showme:compile").stdout)
    link_flags = shlex.split(run("weftcc", "-showme:link").stdout)
    assert words == ["cc", *compile_flags, *odd, *link_flags]
    assert "-lmpi_abi" not in run("weftcc", "--showme", "-c", "x.c").stdout
    assert run("weftc++", "--showme:command", env={"WEFTCC_CXX": "ccache g++"}).stdout == "ccache g++\n"
    assert "unknown option" in run("weftcc", "--showme:nothing", status=2).stderr


def test_other_mpis_libraries_are_not_linked(project):
    run(
        WRAPPERS / "mpicc",
        "hello.c",
        "-lmpi",
        "-l",
        "mpi",
        "-Wl,-lmpich",
        "-l:libmpich.so.12",
        "-o",
        "hello",
        cwd=project,
    )
    assert_links_only_weft(project / "hello")


def test_a_header_is_precompiled(tmp_path):
    (tmp_path / "all.h").write_text("#include <mpi.h>\n")
    run(WRAPPERS / "mpicxx", "-x", "c++-header", "all.h", cwd=tmp_path)
    assert (tmp_path / "all.h.gch").exists()


@pytest.mark.parametrize("variable", ["MPICH_CC", "OMPI_CC"])
def test_other_mpis_variables_name_the_compiler(variable):
    assert run("weftcc", "-show", env={variable: "clang"}).stdout.startswith("clang -I")


def test_a_removed_function_gets_a_warning():
    source = "#include <mpi.h>\nint f(MPI_Aint *a) { return MPI_Address(a, a); }"
    assert "use MPI_Get_address" in run("weftcc", "-fsyntax-only", "-xc", "-", input=source).stderr


def test_pkg_config_gives_working_flags(tmp_path):
    env = {"PKG_CONFIG_PATH": PREFIX / "lib/pkgconfig"}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "weft-mpi", env=env).stdout)
    run("cc", HELLO, *flags, "-o", tmp_path / "hello")
    assert_links_only_weft(tmp_path / "hello")


def test_cmake_finds_weft_by_mpi_home(project):
    need_program("cmake")
    (project / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.16)
        project(hello C CXX)
        find_package(MPI REQUIRED)
        add_executable(c hello.c)
        add_executable(cpp hello.cpp)
        target_link_libraries(c MPI::MPI_C)
        target_link_libraries(cpp MPI::MPI_CXX)
        """
    )
    prefix = project / "with a space"
    for folder in ("bin", "include", "lib/weft/bin"):
        shutil.copytree(PREFIX / folder, prefix / folder, symlinks=folder == "lib/weft/bin")
    for library in PREFIX.glob("lib/lib*"):
        (prefix / "lib" / library.name).symlink_to(library)
    build, home = project / "build", prefix / "lib/weft"
    run("cmake", "-GNinja", "-S", project, "-B", build, f"-DMPI_HOME={home}", timeout=200)
    run("ninja", "-C", build)
    assert_links_only_weft(build / "c")
    assert_links_only_weft(build / "cpp")
    assert f"MPIEXEC_EXECUTABLE:FILEPATH={home}/bin/mpiexec" in (build / "CMakeCache.txt").read_text()


def test_meson_finds_weft_by_path_and_config_tool(project):
    (project / "meson.build").write_text(
        """project('hello', 'c', 'cpp')
        foreach language, source : {'c': 'hello.c', 'cpp': 'hello.cpp'}
          mpi = dependency('mpi', language: language, method: 'config-tool')
          executable(language, source, dependencies: mpi)
        endforeach
        """
    )
    env = {"PATH": f"{WRAPPERS}:{os.environ['PATH']}"}
    run("meson", "setup", project / "build", project, env=env, timeout=200)
    run("ninja", "-C", project / "build")
    assert_links_only_weft(project / "build/c")
    assert_links_only_weft(project / "build/cpp")
