"""Jobs need no settings in the tight places where containers put them."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import ISOLATED, PREFIX, SANITIZED, job, need, need_root, program, run

PUPPET = program("jobs/faults/puppet")
BIG = 5 << 20

# The last message goes from a rank that is outside Weft, which is when a receiver would fetch it.
WORK = ["* mesh 8", f"* mesh {BIG}", "* allreduce 1", "* allreduce 200000", "* bcast 1 1000000"]
WORK += [f"0 isend 1 {BIG}", "0 sleep 50", "0 wait", f"1 recv 0 {BIG}", "0 via 1"]

# Only the log shows that a single copy was tried.
SM_LOG = {"WEFT_LOG": "sm=info"}
ALWAYS_SINGLE_COPY = SM_LOG | {"WEFT_TRANSPORT_SM_SINGLE_COPY": "always"}
DENIED = "copies twice from now on: process_vm_readv: Operation not permitted"

# LeakSanitizer attaches to its own process through /proc, which these places do not allow.
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"} if SANITIZED else {}


def assert_ran_over(transport, result):
    assert f"0 reaches 1 via {transport}" in result.stdout
    assert result.stderr == ""


def ranks_denied_a_single_copy(result):
    assert "0 reaches 1 via sm" in result.stdout
    assert all("connected to" in line or DENIED in line for line in result.stderr.splitlines())
    return {int(rank) for rank in re.findall(rf"rank (\d+).*{DENIED}", result.stderr)}


def test_a_pair_tries_a_single_copy_by_default():
    result = job(2, PUPPET, "--deny-single-copy", *WORK, f"* 8x mesh {BIG}", env=SM_LOG)
    assert ranks_denied_a_single_copy(result)


@pytest.mark.parametrize(("policy", "grants"), [("measured", 2), ("never", 0)])
def test_ranks_let_only_their_launcher_and_its_children_trace_them(tmp_path, policy, grants):
    trace = ["strace", "-fo", tmp_path / "trace", "-e", "prctl"]
    env = NO_LEAK_CHECK | {"WEFT_TRANSPORT_SM_SINGLE_COPY": policy}
    rank = ["sh", "-c", 'echo $PPID && exec "$@"', "sh", PUPPET, "* mesh 8"]
    parents = run(*trace, "weftrun", "-n", 2, *rank, env=env).stdout.split()
    assert len(parents) == 2
    assert re.findall(r"PR_SET_PTRACER, (\w+)", (tmp_path / "trace").read_text()) == parents[:grants]


def test_single_copy_denied_from_the_start():
    result = job(3, PUPPET, "--deny-single-copy", *WORK, env=ALWAYS_SINGLE_COPY)
    assert 1 in ranks_denied_a_single_copy(result)


@pytest.mark.parametrize("who", ["1", "*"])
def test_single_copy_denied_midway(who):
    result = job(3, PUPPET, *WORK, f"{who} deny-single-copy", *WORK, env=ALWAYS_SINGLE_COPY)
    assert 1 in ranks_denied_a_single_copy(result)


@pytest.mark.parametrize(
    "fill", ["true", "head -c 1M /dev/zero > /dev/shm/full"], ids=["small", "full"]
)
def test_a_dev_shm_of_one_mebibyte(fill):
    need_root()
    script = f'mount -t tmpfs -o size=1M shm /dev/shm; {fill}; "$@"; ls -I full /dev/shm >&2'
    command = ["unshare", "--mount", "sh", "-ec", script, "sh", "weftrun", "-n", 4, PUPPET, *WORK]
    assert_ran_over("sm", run(*command))


@pytest.mark.parametrize(
    "spaces",
    [
        "--pid --fork",  # Every rank is process 1.
        "--pid --fork --mount-proc",
        "--mount --ipc",
        "--user",
        "--user --map-root-user --pid --fork --mount-proc --ipc --uts",
    ],
)
def test_each_rank_in_namespaces_of_its_own(spaces):
    need_root()
    assert_ran_over("sm", job(3, "unshare", *spaces.split(), PUPPET, *WORK, env=NO_LEAK_CHECK))


@pytest.mark.parametrize(
    ("transport", "wrapper"),
    [("sm", []), ("tcp", ["sh", "-c", 'WEFT_HOST_ID=host$PMI_RANK exec "$@"', "sh"])],
)
def test_only_loopback_and_no_resolver(transport, wrapper):
    need_root()
    script = """hostname nowhere
        for file in hosts resolv.conf nsswitch.conf; do
            [ ! -e /etc/$file ] || mount --bind /dev/null /etc/$file
        done
        exec "$@" """
    jail = [*ISOLATED, "unshare", "--mount", "--uts", "sh", "-ec", script, "sh"]
    assert_ran_over(transport, run(*jail, "weftrun", "-n", 3, *wrapper, PUPPET, *WORK))


def test_no_network_at_all():
    need_root()
    assert_ran_over("sm", run("unshare", "--net", "weftrun", "-n", 3, PUPPET, *WORK))


@pytest.fixture
def half_a_cpu():
    """A new control group below this process's own."""
    need_root()
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    version_1 = next((path for names, path in own.items() if "cpu" in names.split(",")), None)
    parent = Path(f"/sys/fs/cgroup/cpu{version_1}" if version_1 else f"/sys/fs/cgroup{own['']}")
    need(os.access(parent, os.W_OK), "a control group to make others in")
    group = Path(tempfile.mkdtemp(prefix="weft-test-", dir=parent))
    try:
        quota = group / ("cpu.cfs_quota_us" if version_1 else "cpu.max")
        need(quota.exists(), "the cpu controller")
        quota.write_text("50000")
        yield group
    finally:
        group.rmdir()


def test_a_cpu_quota_below_the_number_of_ranks_makes_them_crowded(half_a_cpu):
    need(len(os.sched_getaffinity(0)) >= 2, "two CPUs")
    enter = ["sh", "-c", f'echo $$ > {half_a_cpu}/cgroup.procs && exec "$@"', "sh"]
    command = ["weftrun", "-n", 2, PUPPET, "--deny-single-copy", *WORK, "* 500x allreduce 1"]
    env = SM_LOG | {"WEFT_TRANSPORT_SM_SINGLE_COPY": "crowded"}
    assert not ranks_denied_a_single_copy(run(*command, env=env))
    assert ranks_denied_a_single_copy(run(*enter, *command, env=env, timeout=120))


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_a_user_with_no_rights_and_no_home(transport):
    need_root()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for part in ("bin", "lib"):
            links = [
                link for link in (PREFIX / part).rglob("*") if link.is_symlink() and link.is_file()
            ]
            for link in links:
                copy = Path(folder) / link.relative_to(PREFIX)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(link, copy)
        puppet = shutil.copy(PUPPET, folder)
        env = {"LD_LIBRARY_PATH": f"{folder}/lib", "HOME": "/nonexistent", "WEFT_TRANSPORT": transport}
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs"]
        command = [*nobody, f"{folder}/bin/weftrun", "-n", 3, puppet, *WORK]
        assert_ran_over(transport, run(*command, env=env | NO_LEAK_CHECK, cwd="/"))


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_a_low_limit_on_open_files_is_enough_or_named(transport):
    statuses = []
    for files in (6, 8, 10, 12, 14, 16, 18, 20, 24, 64):
        command = ["prlimit", f"--nofile={files}:{files}", PUPPET, "* mesh 300000", "* allreduce 1"]
        result = job(6, *command, env={"WEFT_TRANSPORT": transport} | NO_LEAK_CHECK, status=None)
        said = result.stdout + result.stderr
        assert result.returncode == 0 or re.search("ulimit -n", said), f"{files} files: {said}"
        statuses.append(result.returncode)
    assert statuses[0] != 0
    assert statuses[-1] == 0
