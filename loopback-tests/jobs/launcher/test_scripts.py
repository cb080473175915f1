"""Command lines, variables and files that were written for other launchers."""

import re
import socket

import pytest
from harness import SOURCE, need_program, run
from jobs.launcher.scenario import agent, lines, plan, refusal, shell, weftrun

LARGE = ["--topology", "*=pack:2 core:8 pu:1"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def places(options, *more, **keywords):
    """Such as "a0-3 b0", with a bare host for a rank that is not bound."""

    def cpus(numbers):
        return "-".join(map(str, sorted({numbers[0], numbers[-1]}))) if numbers else ""

    ranks = plan(*LARGE, *options.split(), *more, **keywords)["ranks"]
    return " ".join(rank["host"] + cpus(rank["cpus"]) for rank in ranks)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-H a:16,b:16 -np 6 --map-by slot:PE=4 --bind-to core", "a0-3 a4-7 a8-11 a12-15 b0-3 b4-7"),
        ("-hosts a,b -ppn 2 -np 4", "a0 a1 b0 b1"),
        ("-hosts a,b -np 4", "a0 b0 a1 b1"),
        ("-hosts a,b -ppn 2 -np 6", "a0 a1 b0 b1 a2 a3"),
        ("-hosts a:2 -genv I_MPI_PIN_DOMAIN socket", "a0-7 a8-15"),
        ("--mca orte_default_dash_host a:2,b:2 --mca rmaps_ppr_n_pernode 1", "a0 b0"),
        ("-hosts a,b -perhost 1", "a0 b0"),
        ("-hosts a,b -ppn 2 -map-by socket", "a0-7 a8-15 b0-7 b8-15"),
        ("-H a:4 -npersocket 1", "a0-7 a8-15"),
        ("-H a -n 2 --map-by :OVERSUBSCRIBE", "a0 a1"),
        ("-H b,a,b --map-by seq", "b0 a0 b1"),
        ("-H a:2 --bind-to core:overload-allowed", "a0 a1"),
        ("-H a:2 --cpu-set 4-5,9", "a4 a5"),
        ("-hosts a -ppn 4 -genv OMP_NUM_THREADS=4", "a0-3 a4-7 a8-11 a12-15"),
        ("-hosts a -ppn 4 -genv OMP_NUM_THREADS 8", "a a a a"),
        ("-hosts a -genvall -bootstrap ssh -iface lo --allow-run-as-root", "a0"),
    ],
)
def test_ranks_go_where_the_other_launcher_puts_them(options, expected):
    assert places(options, "x") == expected


def test_threads_may_count_as_cpus():
    host = ["-H", "a:2", "--topology", "a=core:1 pu:2", "x"]
    assert [rank["cpus"] for rank in plan("--use-hwthread-cpus", *host)["ranks"]] == [[0], [1]]
    slurm = {"SLURM_JOB_NODELIST": "a", "SLURM_TASKS_PER_NODE": 2, "SLURM_CPUS_PER_TASK": 2}
    ranks = plan("--topology", "a=core:2 pu:2", "x", env=slurm)["ranks"]
    assert [rank["cpus"] for rank in ranks] == [[0, 1], [2, 3]]


def test_too_few_cores_are_reported():
    options = ["-H", "a:2", "--topology", "a=pack:1 core:2 pu:1", "--map-by", "ppr:2:socket:pe=2"]
    assert "a has 2 cores, too few for 2 ranks" in weftrun("--dry-run", *options, "x").stderr


@pytest.mark.parametrize(
    "variable",
    [
        "OMPI_MCA_orte_default_hostfile",
        "PRTE_MCA_prte_default_hostfile",
        "HYDRA_HOST_FILE",
        "I_MPI_HYDRA_HOST_FILE",
    ],
)
def test_a_hostfile_in_the_environment_counts_unless_hosts_are_given(variable, tmp_path):
    (tmp_path / "hosts").write_text("a:1\nb:1\n")
    assert places("x", env={variable: "hosts"}) == "a0 b0"
    assert places("-H c x", env={variable: "hosts"}) == "c0"


def saved(text):
    """As editors and other systems write it."""
    marked = "\ufeff" + text
    return [
        text,
        text.rstrip(),
        marked,
        text.replace("\n", "\r\n"),
        text.replace("\n", " \r"),
        text.replace(" ", "\t"),
    ]


@pytest.mark.parametrize("text", saved("# mine\nrank 1=a slot=1:0-1\n\nrank 0=b slot=3 # first\n"))
def test_a_rankfile_gives_hosts_and_cores(text, tmp_path):
    (tmp_path / "ranks").write_bytes(text.encode())
    assert places("--rankfile ranks x") == "b3 a8-9"


@pytest.mark.parametrize("option", ["--app", "-configfile"])
@pytest.mark.parametrize("text", saved("# two\n-n 1 -host b x 'a;b'\n-n 2 -host a:2 y $HOME\n"))
def test_an_app_file_gives_programs(option, text, tmp_path):
    (tmp_path / "app").write_bytes(text.encode())
    assert places(f"{option} app") == "b0 a0 a1"
    assert plan(*LARGE, option, "app")["programs"] == [["x", "a;b"], ["y", "$HOME"]]


@pytest.mark.parametrize(
    ("option", "text", "cause"),
    [
        ("--rankfile file touch started", "rank 0=localhost\nrank one=localhost", 'file:2: .*"one"'),
        ("--rankfile file touch started", "rank 0=localhost slot=0 1", 'file:1: .*"1"'),
        ("--rankfile file touch started", "rank 0=localhost\nrank 0=localhost", "file:2: .*file:1"),
        ("--app file", "-n 1 touch started\n\u2013n 1 x", "file:2: .*dash"),
        ("--rankfile file touch started", "rank\u00a00=localhost", "file:1: .*no-break space"),
        ("--app file", "-n 1 touch started\n-n many x", 'file:2: .*"many"'),
        ("--app file", "-n 1 touch started\n-n 1 x 'open", "file:2: .*'open"),
    ],
)
def test_a_malformed_file_starts_nothing(option, text, cause, tmp_path):
    (tmp_path / "file").write_text(text)
    assert re.search(cause, refusal(*option.split()))
    assert not (tmp_path / "started").exists()


def test_ranks_get_the_variables_that_scripts_read():
    names = "$OMPI_COMM_WORLD_{RANK,SIZE,LOCAL_RANK,LOCAL_SIZE}"
    result = weftrun(*agent(), "-H", "a:1,b:2", *shell(f"eval echo \\{names}"))
    assert lines(result.stdout) == ["0 3 0 1", "1 3 0 2", "2 3 1 2"]


def test_options_become_settings():
    ports = ["--mca", "btl_tcp_port_range_v4", 10, "--mca", "btl_tcp_port_min_v4", 7000]
    show = shell("echo $WEFT_TRANSPORT_TCP_PORTS $WEFT_TRANSPORT_TCP_IF_INCLUDE $WEFT_TRANSPORT $A-$B")
    env = {"OMPI_MCA_btl": "vader,self", "A": 1, "B": 2}
    result = weftrun("-n", 1, *ports, "-iface", "lo", "-genvlist", "A,PATH", *show, env=env)
    assert result.stdout == "7000-7009 lo sm,self 1-\n"


def test_output_goes_to_files(tmp_path):
    speak = shell("echo out $PMI_RANK; echo err >&2")
    assert lines(weftrun("-n", 2, "--output-filename", "logs", *speak).stdout) == ["out 0", "out 1"]
    assert (tmp_path / "logs/1/rank.1/stderr").read_text() == "err\n"
    assert weftrun("-n", 2, "-outfile-pattern", "o.%r", *speak).stdout == ""
    assert (tmp_path / "o.1").read_text() == "out 1\n"


def test_the_map_is_shown_and_then_run():
    assert re.fullmatch(
        r" *rank .*\n *0 .*\nran\n", weftrun("--display-map", "-n", 1, "echo", "ran").stdout
    )


def test_a_script_needs_no_first_line(tmp_path):
    (tmp_path / "script").write_text('echo "$1"')
    (tmp_path / "script").chmod(0o755)
    assert weftrun("-n", 1, "./script", "$a b").stdout == "$a b\n"


def test_only_a_binding_that_was_asked_for_must_succeed():
    need_program("strace")
    denied = ["strace", "-fo", "/dev/null", "-e", "inject=sched_setaffinity:error=EPERM", "weftrun"]
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    assert run(*denied, "-H", "localhost", "echo", "ran", env=env).stdout == "ran\n"
    assert "bind" in run(*denied, "--bind-to", "core", "-n", 1, "true", env=env, status=126).stderr


@pytest.mark.parametrize("reader", ["read -t 1 _", "timeout 1 cat >/dev/null"])
def test_a_login_script_may_read_its_input(reader):
    assert weftrun(*agent(f"bash -c '{reader}';"), "-H", "a", "echo", "ran").stdout == "ran\n"


@pytest.mark.parametrize("name", ["localhost", socket.gethostname().split(".")[0].upper()])
def test_this_host_needs_no_launch_agent(name):
    assert weftrun("--launch-agent", "false", "-H", name, "echo", "ran").stdout == "ran\n"


def test_a_refused_option_names_what_to_use():
    assert "use --profile" in refusal("-aps", "x")


def test_the_table_has_every_option_and_variable_of_other_launchers():
    source = (SOURCE / "core/launcher/options/foreign.cpp").read_text().replace(' "\n     "', " ")
    names = " ".join(re.findall(r'^    \{"([^"]+)"', source, re.M)).split()
    listed = set(re.findall(r"`-*([\w-]+)", (SOURCE / "docs/job-scripts.md").read_text()))
    assert len(names) > 120
    assert [name for name in names if name not in listed] == []


def test_bash_completes_options():
    script = SOURCE / "core/launcher/weftrun.bash"
    ask = "COMP_WORDS=(weftrun --map) COMP_CWORD=1; _weftrun weftrun; echo ${COMPREPLY[*]}"
    assert run(*shell(f". {script}; {ask}")).stdout == "--map-by\n"
