"""Hosts, mapping and binding, as --dry-run shows them."""

import os
import re
import shutil

import pytest
from harness import SOURCE, need, need_program, run
from jobs.launcher.scenario import plan, ranks_by_host, refusal, weftrun

TWO_HOSTS = ["--host", "a:4,b:4", "--topology", "*=pack:2 core:4 pu:1"]
UNLIKE = ["--topology", "node04=pack:4 core:8 pu:1", "--topology", "node[05-06]=pack:2 core:4 pu:1"]
SLOTS = {"node04": 8, "node05": 2, "node06": 2}


def slots(*arguments, **options):
    return [(host["name"], host["slots"]) for host in plan(*arguments, "x", **options)["hosts"]]


def masks(*arguments, **options):
    return [rank["cpus"] for rank in plan(*arguments, "x", **options)["ranks"]]


def packages(plan):
    """As the manual draws them: "0 1 | 2 3" for each host."""
    rows = {host["name"]: [[], []] for host in plan["hosts"]}
    for rank in plan["ranks"]:
        rows[rank["host"]][rank["cpus"][0] // 4].append(str(rank["rank"]))
    return [" ".join([*first, "|", *second]) for first, second in rows.values()]


@pytest.fixture
def hostfile(tmp_path):
    def write(content):
        (tmp_path / "hosts").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "hosts"

    return write


@pytest.mark.parametrize(
    "options, expected",
    [
        ("", ["0 1 2 3 |", "4 5 |"]),
        ("--map-by node", ["0 2 4 |", "1 3 5 |"]),
        ("--map-by package", ["0 1 | 2 3", "4 | 5"]),
        ("--map-by SOCKET --rank-by slot", ["0 2 | 1 3", "4 | 5"]),
        ("--map-by package:span", ["0 4 | 1 5", "2 | 3"]),
        ("--map-by ppr:2:package", ["0 1 | 2 3", "4 5 |"]),
        ("--map-by slot:PE=2", ["0 1 | 2 3", "4 5 |"]),
        ("--rank-by node", ["0 2 4 5 |", "1 3 |"]),
        ("--map-by node --rank-by slot", ["0 1 2 |", "3 4 5 |"]),
        ("--map-by package --rank-by span", ["0 4 | 1 5", "2 | 3"]),
        ("-N 3", ["0 1 2 |", "3 4 5 |"]),
        ("-npernode 3", ["0 1 2 |", "3 4 5 |"]),
        ("-ppn=3", ["0 1 2 |", "3 4 5 |"]),
    ],
)
def test_policies_give_the_manuals_table(options, expected):
    assert packages(plan(*TWO_HOSTS, "-n", 6, *options.split(), "x")) == expected


@pytest.mark.parametrize("order", [SLOTS, reversed(SLOTS)])
def test_by_node_on_unlike_hosts_neither_fails_nor_overfills(hostfile, order):
    options = ["-machinefile", hostfile("".join(f"{h}\n" * SLOTS[h] for h in order)), "-map-by", "node"]
    for ranks in (11, 12):
        result = plan("-np", ranks, *options, *UNLIKE, "x")
        cores = {host: [] for host in SLOTS}
        for rank in result["ranks"]:
            cores[rank["host"]] += rank["cpus"]
        assert cores == {"node04": list(range(ranks - 4)), "node05": [0, 1], "node06": [0, 1]}
        assert ranks_by_host(result)["node04"][2:] == list(range(6, ranks))
        assert ranks_by_host(result)["node05"] == [1, 4]
    assert "no room for 13 ranks in 12 slots" in refusal("-np", 13, *options, "x")


@pytest.mark.parametrize(
    "options, expected",
    [
        ("", [[0, 1], [2, 3], [4, 5]]),
        ("--bind-to none", [None] * 3),
        ("--bind-to hwthread", [[0], [2], [4]]),
        ("--map-by hwthread", [[0], [1], [2]]),
        ("--bind-to l2cache", [[0, 1, 2, 3], [0, 1, 2, 3], [4, 5, 6, 7]]),
        ("--map-by l2cache", [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]),
        ("--map-by numa --bind-to core", [[0, 1], [2, 3], [8, 9]]),
        ("--map-by core:PE=2", [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]),
        ("--map-by package:PE=2", [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]),
    ],
)
def test_binding_follows_the_topology(options, expected):
    host = ["-H", "a:3", "--topology", "a=pack:2 numa:1 l2:2 core:2 pu:2"]
    assert masks(*host, *options.split()) == expected


def test_second_threads_are_used_only_after_every_core():
    assert masks("-H", "a:4", "--topology", "a=core:2 pu:2", "--bind-to", "hwthread") == [
        [0],
        [2],
        [1],
        [3],
    ]


def test_a_workstation_binds_only_a_job_that_fills_it():
    four_cores = {"HWLOC_SYNTHETIC": "core:4 pu:1"}
    assert masks("-n", 2, env=four_cores) == [None] * 2
    assert masks(env=four_cores) == [[0], [1], [2], [3]]
    assert masks("-n", 9, env=four_cores) == [None] * 9
    assert masks("-n", 9, "--map-by", "core", env=four_cores) == [None] * 9
    assert masks("-n", 2, "--host", "localhost:2", env=four_cores) == [[0], [1]]


def test_an_xml_topology_gives_fast_and_partly_granted_cores(tmp_path):
    need_program("hwloc-annotate")
    xml = tmp_path / "host.xml"
    run("lstopo-no-graphics", "-i", "core:4 pu:2", "--disallowed", "--allow", "0xf2", xml)
    run("hwloc-annotate", xml, xml, "root", "cpukind", "0x3f", "0", "0")
    run("hwloc-annotate", xml, xml, "root", "cpukind", "0xc0", "1", "0")
    (tmp_path / "hosts").write_text("a")
    assert masks("-f", tmp_path / "hosts", "--topology", f"a={xml}") == [[6, 7], [1], [4, 5]]


def test_real_masks_are_drawn_and_an_outer_taskset_is_never_widened():
    cpus = sorted(os.sched_getaffinity(0))
    need(len(cpus) > 1 and shutil.which("taskset"), "two CPUs and taskset")
    show = ["grep", "Cpus_allowed_list", "/proc/self/status"]
    for options in (["-n", 1], ["-n", 2], ["-n", 2, "--bind-to", "package"]):
        result = run("taskset", "-c", cpus[-1], "weftrun", *options, *show)
        assert set(result.stdout.splitlines()) == {f"Cpus_allowed_list:\t{cpus[-1]}"}

    result = weftrun("-n", 1, "--bind-to", "hwthread", "--report-bindings", *show)
    cpu, picture = re.search(r"rank 0 .* is bound to CPUs (\d+): (\S+)", result.stderr).groups()
    assert result.stdout.split()[1] == cpu
    assert picture.count("B") == 1 and picture.count(".") == os.cpu_count() - 1


def test_the_default_plan_is_the_same_without_hwloc():
    expected = [rank["cpus"] for rank in plan("x")["ranks"]]
    result = weftrun("python3", "-Sc", "import os; print(sorted(os.sched_getaffinity(0)))")
    assert sorted(result.stdout.splitlines()) == sorted(map(str, expected))


def test_oversubscription_fills_slots_then_goes_round_up_to_max_slots(hostfile):
    options = [
        "--hostfile",
        hostfile("a slots=2 max_slots=3\nb slots=1 max-slots=4"),
        "--oversubscribe",
    ]
    assert ranks_by_host(plan(*options, "-n", 4, "x")) == {"a": [0, 1, 2], "b": [3]}
    assert ranks_by_host(plan(*options, "-n", 6, "x")) == {"a": [0, 1, 2], "b": [3, 4, 5]}
    assert "8 ranks within max_slots, 7 in all" in refusal(*options, "-n", 8, "x")


def test_numbering_and_rotation_continue_across_programs():
    result = plan(*TWO_HOSTS, "--map-by", "node", "-n", 1, "x", "1", ":", "y", ":", "-n", 2, "z")
    assert result["programs"] == [["x", "1"], ["y"], ["z"]]
    assert [rank["program"] for rank in result["ranks"]] == [0, 1, 1, 1, 1, 1, 2, 2]
    assert ranks_by_host(result) == {"a": [0, 2, 4, 6], "b": [1, 3, 5, 7]}


def test_each_program_may_have_its_own_hosts():
    result = plan("-H", "a,b", "x", ":", "-H", "c:2,a", "y")
    assert ranks_by_host(result) == {"a": [0, 4], "b": [1], "c": [2, 3]}


@pytest.mark.parametrize(
    "content",
    [
        "a slots=2\nb slots=3\n",
        "a:2\nb:3",
        "a 2\nb 3\n",
        "a\nb\nb\na\nb\n",
        "a\nb:2\na slots=1\nb\n",
        "\ufeffA\tSLOTS=2\r\n\r\n  # spare\r\nB slots = 3 # new\r\n",
        "a:2\rb:3\r",
        "me@a slots=2\nb slots=3 max_slots=9\n",
    ],
)
def test_hostfile_dialects_give_one_plan(hostfile, content):
    assert slots("--hostfile", hostfile(content)) == [("a", 2), ("b", 3)]


def test_names_are_whole_and_a_lone_name_has_its_cores(hostfile):
    path = hostfile("w.1.example\nw.2.example:1\n[fd00::1]:2\nfd00::2 3\nn[08-09] slots=1")
    assert slots("--hostfile", path, "--topology", "w.1.example=core:5 pu:2") == [
        ("w.1.example", 5),
        ("w.2.example", 1),
        ("fd00::1", 2),
        ("fd00::2", 3),
        ("n08", 1),
        ("n09", 1),
    ]
    assert slots("--host", "a,b:2,A,[::1]:2") == [("a", 2), ("b", 2), ("::1", 2)]


@pytest.mark.parametrize(
    "line, token",
    [
        ("b slots=two", '"two"'),
        ("b slots=-1", '"-1"'),
        ("b slots=", '""'),
        ("b slot=2", '"slot"'),
        ("b c", '"c"'),
        ("b,2", '"b,2"'),
        ("b:2 slots=3", '"3"'),
        ("b slots=3 max_slots=2", "max_slots=2"),
        ("b slots=99999999999999999999", "1000000"),
        ("-oProxyCommand=x", '"-oProxyCommand=x"'),
        ("$(b)", '"$(b)"'),
        ("b\u00a02", r'"b\xa02"'),
        ("you@a", "two users"),
        ("n[1-999999999]", "limit of 100000 hosts"),
        ("n[1-999]m[1-999]", "limit of 100000 hosts"),
        ("n[1-2", "brackets"),
    ],
)
def test_a_bad_hostfile_line_is_named_with_its_token(hostfile, line, token):
    path = hostfile(f"me@a\r\n\r\n{line}\n")
    message = refusal("--hostfile", path, "x")
    assert f"{path}:3: " in message and token in message


def test_a_file_that_is_no_hostfile_is_refused_with_the_cause(hostfile, tmp_path):
    assert "UTF-16" in refusal("-f", hostfile("a\n".encode("utf-16")), "x")
    assert "names no host" in refusal("-f", hostfile("# none\n"), "x")
    assert "No such file" in refusal("-f", tmp_path / "none", "x")
    assert "Is a directory" in refusal("-f", tmp_path, "x")
    assert "limit of 64 MiB" in refusal("-f", "/dev/zero", "x")


def test_every_scheduler_gives_its_slots(hostfile):
    expected = list(SLOTS.items())
    assert (
        slots(env={"SLURM_JOB_NODELIST": "node[04-06]", "SLURM_TASKS_PER_NODE": "8,2(x2)"}) == expected
    )
    assert slots(env={"LSB_MCPU_HOSTS": "node04 8 node05 2 node06 2 "}) == expected
    assert slots(env={"PBS_NODEFILE": hostfile("".join(f"{h}\n" * n for h, n in expected))}) == expected
    assert slots(env={"PBS_NODEFILE": hostfile("a\n")}) == [("a", 1)]
    queues = "".join(f"{h} {n} all.q@{h} UNDEFINED\n" for h, n in expected)
    assert slots(env={"PE_HOSTFILE": hostfile(queues)}) == expected


def test_slurm_ranges_keep_their_padding_and_cpus_per_task_sets_the_cores():
    env = {
        "SLURM_JOB_NODELIST": "a,b[001,003],r[1-2]n[01-02],n[9-10]-ib",
        "SLURM_TASKS_PER_NODE": "1(x9)",
    }
    names = "a b001 b003 r1n01 r1n02 r2n01 r2n02 n9-ib n10-ib".split()
    assert [name for name, _ in slots(env=env)] == names

    env = {"SLURM_JOB_NODELIST": "a", "SLURM_TASKS_PER_NODE": 2, "SLURM_CPUS_PER_TASK": 2}
    assert masks("--topology", "a=core:4 pu:1", env=env) == [[0, 1], [2, 3]]
    assert masks("--topology", "a=core:4 pu:1", "--map-by", "slot:pe=1", env=env) == [[0], [1]]


def test_lists_filter_an_allocation(hostfile):
    env = {"LSB_MCPU_HOSTS": "a 4 b 2 c 2"}
    assert slots("--host", "c:9,a:3", env=env) == [("c", 2), ("a", 3)]
    assert slots("--hostfile", hostfile("A\n"), env=env) == [("a", 4)]
    assert "the host d is not in the allocation" in refusal("--host", "a,d", "x", env=env)


@pytest.mark.parametrize(
    "env",
    [
        {"SLURM_JOB_NODELIST": "n[1-", "SLURM_TASKS_PER_NODE": "1"},
        {"SLURM_JOB_NODELIST": "n[2-1]", "SLURM_TASKS_PER_NODE": "1"},
        {"SLURM_JOB_NODELIST": "n[1-2]", "SLURM_TASKS_PER_NODE": "1"},
        {"SLURM_JOB_NODELIST": "n[1-2]", "SLURM_TASKS_PER_NODE": "1(x2"},
        {"SLURM_JOB_NODELIST": "n[1-2]", "SLURM_TASKS_PER_NODE": "1(x2000000000)"},
        {"SLURM_JOB_NODELIST": "n1"},
        {"LSB_MCPU_HOSTS": "a 2 b"},
        {"PBS_NODEFILE": "/no/such/file"},
        {"PE_HOSTFILE": "/dev/null"},
    ],
)
def test_a_malformed_allocation_never_falls_back_on_this_host(env):
    assert refusal("echo", "ran", env=env).startswith(f"weftrun: {next(iter(env))}: ")


@pytest.mark.parametrize(
    "options, cause",
    [
        ("", "no program"),
        ("x :", "no program"),
        ("-n", "-n takes N"),
        ("-n 0 x", "from 1 to 1000000"),
        ("-n 1000001 x", "from 1 to 1000000"),
        ("-n 600000 x : -n 600000 y", "limit of 1000000"),
        ("--nodes 2 x", 'unknown option "--nodes"'),
        ("--map-by rack x", "slot, seq, ppr:N:OBJECT, hwthread"),
        ("--map-by core:fast x", '"fast"'),
        ("--map-by ppr:2 x", "ppr:N:OBJECT"),
        ("--rank-by luck x", "slot, node, fill, span"),
        ("--bind-to all x", "none, hwthread"),
        ("-comm p4 x", '"p4"'),
        ("--json x", "--dry-run"),
        ("-H a:4 -N 2 -n 3 x", "3 ranks are more than the 2 that ppr:2:node allows"),
        ("-H a:1,b:1 -N 2 --dry-run x", "2 ranks on a, which has 1 slot"),
        ("-H a:2 --dry-run --map-by numa x", "--topology a="),
        ("-H a --dry-run --topology a=pu:2 --bind-to l3cache x", "a has no l3cache"),
        ("-H a --dry-run --topology b=pu:2 x", '"b"'),
        ("-H a --dry-run --topology a=none.xml x", '"none.xml"'),
        ("-H a --dry-run --topology a=pu:900000000 x", "limit of 8192"),
    ],
)
def test_a_bad_command_line_is_refused_with_the_cause(options, cause):
    assert cause in refusal(*options.split())


def test_a_dry_run_draws_a_table_and_contacts_nobody(tmp_path):
    agent = ["--launch-agent", f"touch {tmp_path}/contacted"]
    result = weftrun("--dry-run", *agent, "-H", "a,b", "--topology", "a=pack:2 core:4 pu:1", "./x")
    assert [line.split() for line in result.stdout.splitlines()] == [
        ["rank", "host", "program", "binding"],
        ["0", "a", "./x", "[B/././.][./././.]", "CPUs", "0"],
        ["1", "b", "./x", "unknown", "without", "--topology"],
    ]
    assert not list(tmp_path.iterdir())


def test_a_hundred_thousand_ranks_are_placed():
    options = ["-H", "n[1-1000]:100", "--topology", "*=pack:2 core:50 pu:1", "--map-by", "node"]
    ranks = plan(*options, "x")["ranks"]
    assert len(ranks) == 100_000
    assert (ranks[-1]["host"], ranks[-1]["cpus"]) == ("n1000", [99])


@pytest.mark.parametrize("page", ["weftrun.md", "man/weftrun.1"])
def test_the_manual_has_every_option(page):
    text = (SOURCE / "docs" / page).read_text().replace("\\-", "-")
    options = re.findall(r"^  (-\S+)", weftrun("--help").stdout, re.MULTILINE)
    assert len(options) > 20
    assert [option for option in options if option not in text] == []


@pytest.mark.parametrize("order", [1, -1])
def test_ranks_per_host_and_a_mapping_combine_in_either_order(order):
    first, second = [["-N", 2], ["--map-by", "slot:PE=2"]][::order]
    assert masks(*TWO_HOSTS, *first, *second) == [[0, 1], [2, 3]] * 2


def test_a_program_leaves_free_the_hosts_that_a_later_one_names(hostfile):
    ranks = plan("--hostfile", hostfile("a:2\nb:2"), "-n", 3, "x", ":", "-H", "a", "-n", 1, "y")[
        "ranks"
    ]
    assert [rank["host"] for rank in ranks] == ["a", "b", "b", "a"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-N", 2, "--map-by", "ppr:1:socket", "x"], "ppr:N:package"),
        (["-N", 1, "x", ":", "-N", 2, "y"], "for the whole job"),
        (["-H", "localhost,127.0.0.1", "x"], "both this host"),
    ],
)
def test_options_that_contradict_each_other_are_refused(arguments, cause):
    assert cause in refusal("--dry-run", *arguments)
