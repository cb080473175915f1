"""What ranks are given, where their output goes, and how a job ends."""

import hashlib
import json
import os
import pty
import random
import re
import shutil
import signal
import subprocess
import venv
from pathlib import Path

import pytest
from harness import PREFIX, SANITIZED, finish, run, start
from jobs.launcher.scenario import (
    agent,
    eventually,
    lines,
    python,
    read_lines,
    refusal,
    shell,
    state_of,
    weftrun,
)

TWO_HOSTS = [*agent(), "--host", "a,b"]
AWKWARD = ["a b", "", "$HOME", "`id`", "it's", '"q"', "*", "new\nline", "\\", ";", "é", "-n"]
anywhere = pytest.mark.parametrize("two_ranks", [["-n", 2], TWO_HOSTS], ids=["here", "remote"])

# Leaves one child in its group and one that has escaped into a session, and prints all three pids.
FAMILY = shell("sleep 99 & a=$!; b=$(setsid sleep 99 >/dev/null 2>&1 & echo $!); echo $$ $a $b; wait")


def peak_kib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@anywhere
def test_arguments_directory_and_environment_arrive_exactly(two_ranks, tmp_path):
    directory = tmp_path / "a 'b' $c"
    directory.mkdir()
    show = python("""
        import json
        print(json.dumps([sys.argv[1:], os.getcwd(), [os.environ[v] for v in ("WEFT_LOG", "A", "B")]]))
    """)
    text = " ".join(AWKWARD)
    options = ["--wdir", directory.name, "-x", f"B={text}"]
    result = weftrun(
        *two_ranks, *options, *show, *AWKWARD, "\\:", cwd=tmp_path, env={"WEFT_LOG": "info", "A": text}
    )
    expected = [[*AWKWARD, ":"], str(directory), ["info", text, text]]
    assert [json.loads(line) for line in result.stdout.splitlines()] == [expected] * 2


def test_each_program_has_its_own_directory_and_variables():
    show = shell("echo $PMI_RANK/$PMI_SIZE $MPI_LOCALRANKID/$MPI_LOCALNRANKS $PWD $A $B")
    first = ["-x", "A=all", "-env", "B", "own", "-wdir", "/usr", "-n", 1, *show]
    second = ["-x", "A=second", "-wdir", "/etc", "-n", 1, *show]
    assert lines(weftrun(*first, ":", *second, ":", "-n", 1, *show).stdout) == [
        "0/3 0/3 /usr all own",
        "1/3 1/3 /etc second",
        "2/3 2/3 /usr all",
    ]


def test_a_host_keeps_its_own_name_unless_it_is_exported():
    show = ["printenv", "HOSTNAME"]
    assert lines(weftrun(*TWO_HOSTS, *show, env={"HOSTNAME": "head"}).stdout) == ["a", "b"]
    assert weftrun(*TWO_HOSTS, "-x", "HOSTNAME", *show, env={"HOSTNAME": "h"}).stdout == "h\nh\n"


def test_an_outer_launchers_variables_do_not_reach_ranks():
    outer = {"PMIX_RANK": 3, "PMI_SPAWNED": 1, "PMI_PORT": "x:1", "SLURM_NODELIST": "n1"}
    names = [line.split("=")[0] for line in weftrun("-n", 1, "env", env=outer).stdout.splitlines()]
    assert "PMI_FD" in names and not outer.keys() & names


def test_open_mpis_parameters_become_settings():
    given = {"btl": "self,VADER,tcp", "coll": "^han", "btl_tcp_if_include": "eth0", "grpcomm": "hier"}
    options = [word for pair in (given | {"pml": "ob1"}).items() for word in ("--mca", *pair)]
    names = ["WEFT_TRANSPORT", "WEFT_COLL", "WEFT_TRANSPORT_TCP_IF_INCLUDE", "WEFT_MODEX"]
    result = weftrun("-n", 1, *options, "printenv", *names)
    assert result.stdout.split() == ["self,sm,tcp", "^hier", "eth0", "hier"]
    assert result.stderr == 'weftrun: warning: --mca "pml" means nothing to Weft, and is ignored\n'


def test_a_program_is_found_in_the_ranks_path_or_the_directory(tmp_path):
    (tmp_path / "prog").write_text("#!/bin/sh\necho ran\n")
    (tmp_path / "prog").chmod(0o755)
    assert weftrun("-n", 1, "-x", f"PATH={tmp_path}", "prog").stdout == "ran\n"
    assert weftrun("-n", 1, "prog", cwd=tmp_path).stdout == "ran\n"
    assert weftrun("-n", 1, "--wdir", "/", "./prog", cwd=tmp_path).stdout == "ran\n"


@pytest.mark.parametrize("asker", ["weftrun", "rank"])
@pytest.mark.parametrize(
    "name, directory", [("env/bin/python", "."), ("env/bin/python", "/"), ("python", "/")]
)
def test_a_virtual_environments_python_stays_in_it(tmp_path, asker, name, directory):
    venv.create(tmp_path / "env", symlinks=True)
    for decoy in ("first/python", "python"):
        (tmp_path / decoy).mkdir(parents=True)
    argv = [name, "-c", "import sys; print(sys.prefix)"]
    command = ["--wdir", directory, *argv]
    if asker == "rank":
        command = python(f"init(); assert spawn({argv}, wdir={directory!r})['rc'] == '0'; finalize()")
    path = f"PATH={tmp_path}/first:{tmp_path}/env/bin"
    result = weftrun("-H", "localhost:2", "-n", 1, "-x", path, *command, cwd=tmp_path)
    assert result.stdout == f"{tmp_path}/env\n"


def test_ssh_is_the_default_and_a_site_may_name_another_agent(tmp_path):
    prefix = tmp_path / "it's here"
    for folder in ("bin", "etc"):
        (prefix / folder).mkdir(parents=True)
    shutil.copy(PREFIX / "bin/weftrun", prefix / "bin")
    (tmp_path / "mpiexec").symlink_to(prefix / "bin/weftrun")
    for name in ("ssh", "blaunch"):
        (tmp_path / name).write_text(
            '#!/bin/bash\nwhile [[ $1 == -* ]]; do shift; done\nVIA="${0##*/} $1" exec sh -c "${*:2}"\n'
        )
        (tmp_path / name).chmod(0o755)
    command = [tmp_path / "mpiexec", "--host", "me@a,b", "printenv", "VIA"]
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    assert lines(run(*command, env=env).stdout) == ["ssh b", "ssh me@a"]
    (prefix / "etc/weft.conf").write_text("WEFT_LAUNCH_AGENT=blaunch\n")
    assert lines(run(*command, env=env).stdout) == ["blaunch b", "blaunch me@a"]
    assert "ssh b" in run(*command, env=env | {"WEFT_LAUNCH_AGENT": "ssh -4"}).stdout


def test_replace_mpi_loads_its_module(tmp_path):
    for folder in ("bin", "lib/weft"):
        (tmp_path / folder).mkdir(parents=True)
    command = [shutil.copy(PREFIX / "bin/weftrun", tmp_path / "bin"), "-n", 3, "--replace-mpi"]
    assert "replace-mpi.so is missing" in run(*command, "true", status=1).stderr

    module = shutil.copy(PREFIX / "lib/weft/replace-mpi.so", tmp_path / "lib/weft")
    assert run(*command, "printenv", "LD_AUDIT").stdout == f"{module}\n" * 3


def test_agents_start_in_parallel_and_only_where_needed(tmp_path):
    meet = f"cd {tmp_path}; touch $1; for i in $(seq 3000); do ls a b c && break; sleep 0.01; done; "
    result = weftrun(*agent(meet), "-H", "a,b,c,d", "-n", 3, "--launch-timeout", 25, "printenv", "ON")
    assert (lines(result.stdout), result.stderr) == (["a", "b", "c"], "")
    assert not (tmp_path / "d").exists()


@anywhere
def test_output_arrives_in_whole_lines_and_none_is_lost(two_ranks):
    writer = python("""
        init()
        for i in range(300):
            line = f"{rank} {i} ".encode() + b"x" * (i * 331) + b"\\n"
            os.write(1 + i % 2, line[:3])
            barrier()
            os.write(1 + i % 2, line[3:])
        finalize()
    """)
    result = weftrun(*two_ranks, "--tag-output", *writer, stderr=subprocess.STDOUT)
    expected = [f"[{rank}] {rank} {i} " + "x" * (i * 331) for rank in (0, 1) for i in range(300)]
    assert lines(result.stdout) == sorted(expected)


def test_unfinished_lines_are_kept_and_kept_apart():
    assert weftrun("-n", 1, "printf", "a").stdout == "a"
    assert weftrun("-n", 2, "printf", "a").stdout == "a\na"
    assert weftrun("-n", 1, *shell("exec > >(sort); echo b; echo a")).stdout == "a\nb\n"


@anywhere
def test_stdin_goes_to_rank_zero_exactly(two_ranks):
    data = random.Random(1).randbytes(3 << 20).replace(b"\n", b"", 9000)
    assert weftrun(*two_ranks, "cat", input=data, text=False).stdout == data
    sums = weftrun(*two_ranks, "--tag-output", "md5sum", input=data, text=False).stdout.decode()
    assert lines(sums) == [f"[{i}] {hashlib.md5(d).hexdigest()}  -" for i, d in enumerate([data, b""])]


def test_stalled_input_and_output_take_bounded_memory_and_obey_signals():
    with open("/dev/zero") as zeros:
        process = start("weftrun", "-n", 2, *shell("echo $$ $PPID >&2; exec yes"), stdin=zeros)
        pids = [int(pid) for line in read_lines(process.stderr, 2) for pid in line.split()]
        for _ in range(64):
            assert len(process.stdout.read(1 << 20)) == 1 << 20
        eventually(lambda: all(state_of(pid) == "S" for pid in [process.pid, *pids]))
        assert SANITIZED or max(peak_kib(process.pid), peak_kib(pids[1])) < 30_000
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM


def test_output_that_cannot_be_written_ends_the_job():
    result = run("bash", "-c", "weftrun -n 2 yes | head -1; echo ${PIPESTATUS[0]}")
    assert (result.stdout, result.stderr) == ("y\n141\n", "")
    with open("/dev/full", "w") as full:
        assert "No space left" in weftrun("-n", 1, "echo", stdout=full, status=1).stderr


def test_closed_standard_streams_do_no_harm(tmp_path):
    run("bash", "-c", f"weftrun -n 2 bash -c 'echo a; cat && touch {tmp_path}/$PMI_RANK' <&- >&- 2>&-")
    assert sorted(os.listdir(tmp_path)) == ["0", "1"]


def test_on_a_terminal_a_rank_sees_one_too_and_its_prompt_shows():
    master, terminal = pty.openpty()
    ask = shell("test -t 1 && printf 'n? ' || echo pipe; read n; exit $n")
    process = start("weftrun", "-n", 1, *ask, stdin=terminal, stdout=terminal)
    assert os.read(master, 100) == b"n? "
    os.write(master, b"7\n")
    finish(process, status=7)


@anywhere
@pytest.mark.parametrize(
    "ending, status, cause",
    [
        ("sys.exit(3)", 3, "exited with status 3"),
        ("os.kill(os.getpid(), 9)", 137, r"was killed by SIGKILL \(Killed\)"),
        ("sys.exit(0)", 1, "exited without finalizing"),
        ("ask('cmd=abort exitcode=7 message=no luck')", 7, "aborted the job with status 7: no luck"),
        ("ask('cmd=abort exitcode=256')", 1, "aborted the job with status 256"),
    ],
)
def test_the_first_failing_rank_is_named_and_sets_the_status(two_ranks, ending, status, cause):
    ranks = python(f"""
        signal.signal(signal.SIGTERM, lambda *_: os._exit(9))
        init()
        barrier()
        time.sleep(99) if rank == 0 else {ending}
    """)
    host = "b" if "--host" in two_ranks else r"\S+"
    message = refusal(*two_ranks, *ranks, status=status)
    assert re.fullmatch(rf"weftrun: rank 1 \({host}, pid \d+\) {cause}\n", message)


def test_a_rank_that_fails_of_anothers_end_is_not_blamed():
    ranks = python("""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        init()
        barrier()
        if rank == 1:
            control.socket.shutdown(2)  # As the kernel does first, when a process dies.
        for _ in range(3):
            barrier()
        if rank == 1:
            signal.sigwait([signal.SIGTERM])
        os._exit(4 + rank)
    """)
    assert "rank 1 " in refusal("-n", 2, *ranks, status=5)


def test_a_rank_that_says_hello_must_say_finalized():
    weftrun("-n", 1, *python("control.say('hello', 'finalized')"))
    assert "without finalizing" in refusal("-n", 1, *python("control.say('hello')"))


def test_keep_going_tells_the_others_and_fails_their_barriers():
    ranks = python("""
        init()
        if rank == 1:
            sys.exit(3)
        print(ask("cmd=barrier_in")["msg"], control.hear())
        finalize()
    """)
    result = weftrun("-n", 3, "--keep-going", *ranks, status=3)
    assert result.stdout == "rank_1_has_ended dead rank=1 text=exited with status 3\n" * 2
    assert re.fullmatch(r"weftrun: rank 1 .* exited with status 3\n", result.stderr)


def test_a_lost_host_is_named_and_its_ranks_go_with_it():
    process = start("weftrun", *TWO_HOSTS, *shell("echo $ON $PPID $$; exec sleep 99"))
    a, b = (line.split() for line in sorted(read_lines(process.stdout, 2)))
    os.kill(int(b[1]), signal.SIGKILL)
    assert re.search(r"rank 1 \(b, .*lost the connection", finish(process, status=1).stderr)
    eventually(lambda: state_of(a[2]) == state_of(b[2]) == "Z")


def test_sigint_arrives_as_sigint_and_then_escalates():
    ranks = python("""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: os.write(1, b"%d\\n" % number))
        print("ready")
        time.sleep(99)
    """)
    process = start("weftrun", *TWO_HOSTS, *ranks)
    read_lines(process.stdout, 2)
    os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
    assert read_lines(process.stdout, 4) == ["2", "2", "15", "15"]
    assert finish(process, status=130).stderr == "weftrun: the job was ended by SIGINT\n"


def test_suspending_weftrun_suspends_the_ranks():
    process = start("weftrun", *TWO_HOSTS, *shell("echo $$; exec sleep 99"))
    pids = [process.pid, *read_lines(process.stdout, 2)]
    process.send_signal(signal.SIGTSTP)
    eventually(lambda: {state_of(pid) for pid in pids} == {"T"})
    process.send_signal(signal.SIGCONT)
    eventually(lambda: {state_of(pid) for pid in pids} == {"S"})
    process.send_signal(signal.SIGUSR2)
    finish(process, status=128 + signal.SIGUSR2)


@anywhere
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_no_rank_or_grandchild_outlives_weftrun(two_ranks, number):
    process = start("weftrun", *two_ranks, *FAMILY)
    pids = " ".join(read_lines(process.stdout, 2)).split()
    assert len(pids) == 6 and "Z" not in map(state_of, pids)
    os.killpg(process.pid, number)
    finish(process, status=-number if number == signal.SIGKILL else 128 + number)
    eventually(lambda: {state_of(pid) for pid in pids} == {"Z"})


def test_a_daemon_does_not_hold_up_or_outlive_a_finished_job():
    assert state_of(weftrun("-n", 1, *shell("setsid sleep 999 & echo $!")).stdout.strip()) == "Z"


@pytest.mark.parametrize(
    "options, status, line",
    [
        (["no-such-program"], 127, '[ab]: the program "no-such-program" was not found in PATH'),
        (["/etc"], 126, '[ab]: "/etc" is not an executable file'),
        (["/etc/passwd"], 126, '[ab]: "/etc/passwd" is not an executable file'),
        (
            ["--wdir", "/no/such", "true"],
            1,
            "[ab]: cannot enter the directory /no/such: No such file.*",
        ),
    ],
)
def test_what_is_missing_is_one_line_with_the_host(options, status, line):
    assert re.fullmatch(f"weftrun: {line}\n", refusal(*TWO_HOSTS, *options, status=status))


@pytest.mark.parametrize(
    "behaviour, cause",
    [
        ("echo banner >&2; echo No route to host >&2; exit 255", "status 255: No route to host"),
        ("exec sleep 99", "no answer through the launch agent in 1 s"),
        ("exec yes", "started no agent"),
        ("echo weftrun agent, protocol 0; exec sleep 99", "another version"),
    ],
)
def test_an_unreachable_host_is_one_line_and_nothing_is_left(tmp_path, behaviour, cause):
    prologue = agent(f"echo $$ >{tmp_path}/pid; {behaviour}; ")
    seconds = 1 if "no answer" in cause else 60
    message = refusal(*prologue, "--launch-timeout", seconds, "-H", "localhost,b", "echo")
    assert message.startswith("weftrun: b: cannot reach it: ") and cause in message
    assert not (tmp_path / "pid").exists() or state_of((tmp_path / "pid").read_text().strip()) == "Z"


def test_a_missing_ssh_is_named():
    env = {"PATH": "/nowhere"}
    result = run(PREFIX / "bin/weftrun", "-H", "b", "/bin/true", env=env, status=1)
    assert result.stderr == "weftrun: b: cannot reach it: cannot run ssh: No such file or directory\n"


def test_a_low_descriptor_limit_is_raised_or_explained():
    assert set(run("bash", "-c", "ulimit -Sn 64; weftrun -n 40 sh -c 'ulimit -n'").stdout.split()) == {
        "64"
    }
    assert "ulimit -n" in run("bash", "-c", "ulimit -n 64; weftrun -n 40 sleep 99", status=126).stderr
