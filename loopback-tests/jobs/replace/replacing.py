"""Builds programs for other MPIs, and runs them there or on Weft."""

from pathlib import Path

from harness import ISOLATED, need_program, need_root, run

HERE = Path(__file__).parent
HELLO = HERE.parent / "mpi/hello.c"

# Only Weft prints statistics, which also show the transport that carried the data.
STATS = {"WEFT_STATS": 1}


def replaced(ranks, *command, transport="sm", env=None, **options):
    """In a network of its own, in case the other MPI starts after all."""
    need_root()
    launcher = [*ISOLATED, "weftrun", "--replace-mpi", "--oversubscribe", "-n", ranks]
    env = STATS | {"WEFT_TRANSPORT": f"self,{transport}"} | (env or {})
    return run(*launcher, *command, env=env, timeout=250, **options)


def on_mpich(ranks, prefix, *command):
    mpiexec = "mpiexec.mpich" if prefix is None else prefix / "bin/mpiexec"
    return run(*ISOLATED, mpiexec, "-hosts", "127.0.0.1", "-n", ranks, *command, timeout=250)


def on_open_mpi(ranks, *command, **options):
    need_program("mpirun.openmpi")
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", ranks]
    return run(*ISOLATED, *launcher, *command, timeout=250, **options)


def build(compiler, folder):
    if compiler != "weftcc":
        need_program(compiler)
    run(compiler, HELLO, "-o", folder / "hello")
    return folder / "hello"
