"""Runs real commands for the scenario tests, against the build that BUILD_ROOT names."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import account
import pytest

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD_ROOT", SOURCE / "build"))
PREFIX = BUILD / "core"  # Has the shape of an install.
PLUGINS = PREFIX / "lib/weft/plugins"
RIGS = SOURCE / "loopback-tests/rigs"
PEERS = Path(os.environ.get("PEERS", "/var/cache/weft-peers"))  # One prefix for each other MPI.
SANITIZED = os.environ.get("SANITIZERS", "none") != "none"

# Under nohup, commands would inherit its being ignored.
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# Prefixes for a command: a network with only `lo`, emulated hosts, and Slurm on them.
ISOLATED = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
HOSTS = [RIGS / "with-hosts"]
SLURM = [RIGS / "with-slurm"]

# The Debian package of each program that a test needs, where the two names differ.
PACKAGES = {
    "NPmpich2": "netpipe-mpich2",
    "abidiff": "abigail-tools",
    "busybox": "busybox-static",
    "h5pcc.mpich": "libhdf5-mpich-dev",
    "hwloc-annotate": "hwloc-nox",
    "ibv_devinfo": "ibverbs-utils",
    "lmp": "lammps",
    "mpicc.mpich": "mpich",
    "mpicc.openmpi": "libopenmpi-dev",
    "mpiexec.mpich": "mpich",
    "mpirun.openmpi": "openmpi-bin",
    "nft": "nftables",
    "nwchem.mpich": "nwchem-mpich",
    "qemu-system-x86_64": "qemu-system-x86",
    "ss": "iproute2",
}


def need(condition, reason):
    """Skips for a user who lacks something. CI must have everything.

    `list-skipped` tells the user to install what a reason calls "the package NAME".
    """
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {reason}")


def need_root():
    """The rest of this test runs as root. All others run as an ordinary user, even for root."""
    need(account.HAS_ROOT, "root, to make namespaces")
    account.become_self()


@contextmanager
def as_builder():
    """For steps that write into the build, which the ordinary user may only read."""
    home, was_lent = os.environ.get("HOME"), account.is_lent()
    if was_lent:
        account.become_self()
    try:
        yield
    finally:
        if was_lent:
            account.become_ordinary(home)


def need_program(name):
    need(shutil.which(name), f"the program {name}, from the package {PACKAGES.get(name, name)}")


def peer(name):
    """The prefix of mpich, mpich4, intel, openmpi, libfabric, or the packages built for MPICH."""
    need((PEERS / name).is_dir(), f"{name} from conda-forge, in {PEERS / name}")
    return PEERS / name


def program(path):
    """A test program, by its path under loopback-tests."""
    return BUILD / "loopback-tests" / path


def environment(extra=None):
    """This environment without the user's own settings, and with the built tools first in PATH."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("WEFT_", "SLURM_", "PMI"))}
    clean["PATH"] = f"{PREFIX / 'bin'}:{clean['PATH']}"
    return clean | {name: str(value) for name, value in (extra or {}).items()}


def start(*command, env=None, **options):
    """Starts a command in a process group of its own, with pipes for its output."""
    defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [str(word) for word in command],
        env=environment(env),
        start_new_session=True,
        **(defaults | {"text": True} | options),
    )


def finish(process, status=0, timeout=60, input=None):
    """Waits for a started command, and checks its exit status unless `status` is None."""
    try:
        out, err = process.communicate(input, timeout)
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        out, err = process.communicate(timeout=10)
        pytest.fail(f"{process.args} still ran after {timeout} s\n{out}\n{err}")
    assert status in (None, process.returncode), f"{process.args}\n{out}\n{err}"
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(*command, status=0, timeout=60, input=None, **options):
    if input is not None:
        options["stdin"] = subprocess.PIPE
    return finish(start(*command, **options), status, timeout, input)


def job(ranks, *command, **options):
    return run("weftrun", "-n", ranks, *command, **options)
