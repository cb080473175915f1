"""The PMI-1 server, spawn included, against a client that says exactly what the test wants."""

import re

import pytest
from jobs.launcher.scenario import agent, lines, python, refusal, weftrun

FOUR_ON_TWO = [*agent(), "--host", "node1:2,node2:2"]


def test_values_are_exchanged_across_hosts_and_barriers():
    ranks = python("""
        store = init()
        assert ask("cmd=get_maxes")["vallen_max"] == "1024"
        assert ask(f"cmd=get kvsname={store} key=PMI_hwloc_xmlfile")["rc"] == "-1"
        assert ask("cmd=get kvsname=other key=k0")["rc"] == "-1"
        for value in ("segments=9[é]$#;", "x" * 1023):
            assert ask(f"cmd=put kvsname={store} key=k{rank} value={rank}{value}")["rc"] == "0"
            barrier()
            for other in range(size):
                assert ask(f"cmd=get kvsname={store} key=k{other}")["value"] == f"{other}{value}"
            barrier()
        print(store, rank, ask("cmd=get_appnum")["appnum"], ask("cmd=get_universe_size")["size"])
        finalize()
    """)
    command = [*FOUR_ON_TWO, "-n", 1, *ranks, ":", "-n", 2, *ranks]
    first, second = ([line.split() for line in lines(weftrun(*command).stdout)] for _ in range(2))
    assert [row[1:] for row in first] == [["0", "0", "4"], ["1", "1", "4"], ["2", "1", "4"]]
    assert len({row[0] for row in first}) == 1 and first[0][0] != second[0][0]


@pytest.mark.parametrize(
    "options, mapping",
    [
        ("", "(vector,(0,2,2))"),
        ("-n 3", "(vector,(0,1,2),(1,1,1))"),
        ("--map-by node", "(vector,(0,2,1),(0,2,1))"),
    ],
)
def test_the_process_mapping_is_written_in_full(options, mapping):
    ranks = python(
        "print(ask(f'cmd=get kvsname={init()} key=PMI_process_mapping')['value']); finalize()"
    )
    assert set(weftrun(*FOUR_ON_TWO, *options.split(), *ranks).stdout.split()) == {mapping}


def test_get_ranks2hosts_is_answered_and_the_job_lives():
    ranks = python("""
        init()
        barrier()
        pmi.say("cmd=get_ranks2hosts")
        assert [pmi.hear(), pmi.hear()] == ["put_ranks2hosts 28 2", "5 node1 0,1, 5 node2 2,3, "]
        finalize()
        print("lived")
    """)
    result = weftrun(*FOUR_ON_TWO, *ranks)
    assert (result.stdout, result.stderr) == ("lived\n" * 4, "")


def test_an_unknown_command_gets_an_error_reply_and_one_warning():
    ranks = python("""
        assert ask("cmd=init pmi_version=2 pmi_subversion=0")["rc"] == "-1"
        init()
        assert ask("cmd=get_weather")["rc"] == ask("cmd=get_weather today=1")["rc"] == "-1"
        barrier()
        finalize()
    """)
    result = weftrun("-n", 3, *ranks)
    assert re.fullmatch(r'weftrun: warning: rank \d .* command "get_weather".*\n', result.stderr)


@pytest.mark.parametrize("value", ["two words", " a  b\tc ", "x key=y kvsname=z message=m", ""])
def test_a_value_comes_back_whole(value):
    ranks = python(f"""
        store = init()
        assert ask(f"cmd=put kvsname={{store}} key=k value=" + {value!r})["rc"] == "0"
        pmi.say(f"cmd=get kvsname={{store}} key=k")
        print(pmi.hear())
        finalize()
    """)
    assert weftrun("-n", 1, *ranks).stdout == f"cmd=get_result rc=0 msg=success value={value}\n"


def test_keys_services_and_ports_keep_their_spaces_too():
    ranks = python("""
        store = init()
        ask(f"cmd=put value=comes first key=my key kvsname={store}")
        ask(f"cmd=put kvsname={store} key=my other value=2")
        ask("cmd=publish_name service=ocean model port=port of call")
        assert ask("cmd=lookup_name service=ocean floor")["rc"] == "-1"
        pmi.say(f"cmd=get kvsname={store} key=my key", "cmd=lookup_name service=ocean model")
        print(pmi.hear().partition(" value=")[2], pmi.hear().partition(" port=")[2], sep="|")
        finalize()
    """)
    assert weftrun("-n", 1, *ranks).stdout == "comes first|port of call\n"


def test_names_are_published_looked_up_and_withdrawn():
    ranks = python("""
        init()
        if rank == 0:
            assert ask("cmd=publish_name service=s port=p=1")["rc"] == "0"
            assert ask("cmd=publish_name service=s port=q")["rc"] == "-1"
        barrier()
        if rank == 3:
            print(ask("cmd=lookup_name service=s")["port"])
            verbs = ("unpublish", "lookup", "unpublish")
            print(*(ask(f"cmd={verb}_name service=s")["rc"] for verb in verbs))
        finalize()
    """)
    assert weftrun(*FOUR_ON_TWO, *ranks).stdout == "p=1\n0 -1 -1\n"


@pytest.mark.parametrize(
    "flood, limit",
    [
        ("pmi.socket.sendall(b'x' * 4096)", "65536 bytes on PMI_FD"),
        ("control.socket.sendall(b'x' * 4096)", "65536 bytes on WEFT_CONTROL_FD"),
        ("pmi.say('mcmd=spawn', 'a=' + 'x' * 4096)", "1048576 bytes on PMI_FD"),
    ],
)
def test_a_request_past_the_limit_is_refused(flood, limit):
    result = weftrun("-n", 1, *python(f"for _ in range(10**6): {flood}"), status=1)
    assert limit in result.stderr.splitlines()[-1]


def test_a_rank_that_never_joins_does_not_leave_the_others_in_a_barrier():
    message = refusal("-n", 1, *python("init(); barrier()"), ":", "-n", 1, "true")
    assert re.search("rank 1 .* exited while other ranks wait for it", message)


def test_children_take_free_slots_and_get_their_arguments_directory_and_keys(tmp_path):
    (tmp_path / "child").write_text(
        python("""
            store = init()
            parent = ask(f"cmd=get kvsname={store} key=parent")["value"]
            program = ask("cmd=get_appnum")["appnum"]
            barrier()
            where = [os.environ["ON"], os.environ["A"], os.getcwd()]
            print(spawned, size, program, *where, sys.argv[1:], parent)
            finalize()
        """)[-1]
    )
    parent = python(f"""
        init()
        child = [sys.executable, "-BS", "{tmp_path}/child"]
        first = spawn_block([*child, " a=b ", ""], 2, 1, 2)
        second = spawn_block(child, 1, 2, 2, host="C", wdir="bin")
        assert ask(*first, *second) == {{"cmd": "spawn_result", "rc": "0"}}
        finalize()
    """)
    options = ["-H", "a:2,b:2,c", "-n", 1, "-x", "A=x", "--wdir", "/usr", "--tag-output"]
    assert lines(weftrun(*agent(), *options, *parent).stdout) == [
        "[1.0] True 3 0 a x /usr [' a=b ', ''] tag#0$port=1",
        "[1.1] True 3 0 b x /usr [' a=b ', ''] tag#0$port=1",
        "[1.2] True 3 1 c x /usr/bin [] tag#0$port=1",
    ]


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("['no-such-program']", 'a:_the_program_"no-such-program"_was_not_found'),
        ("['true'], 3", "no_room_for_3_ranks_in_2_slots"),
        ("['true'], 0", "number_of_processes"),
        ("['true'], wdir='/no/such'", "/no/such"),
        ("['true'], hosts='a,z'", "the_host_z_is_not"),
        ("['sleep', '99'], 2", "b:_cannot_reach_it"),
    ],
)
def test_a_spawn_that_cannot_be_is_an_error_reply_and_the_parent_goes_on(arguments, cause):
    parent = python(f"""
        init()
        reply = spawn({arguments})
        print(reply["rc"], reply["msg"], spawn(["true"], host="localhost")["rc"])
        finalize()
    """)
    result = weftrun(*agent("[ $1 = a ] || exit 255; "), "-H", "a:2,b", "-n", 1, *parent)
    status, message, next_status = result.stdout.split()
    assert (status, next_status, result.stderr) == ("-1", "0", "")
    assert cause in message


@pytest.mark.parametrize("status, cause", [(3, "with status 3"), (0, "without initializing")])
def test_a_child_that_ends_before_joining_is_left_to_a_weft_spawner(status, cause):
    parent = python(f"""
        control.say("hello")
        init()
        assert spawn(["sh", "-c", "[ $PMI_RANK = 1 ] || exec sleep 999; exit {status}"], 2)["rc"] == "0"
        print(control.hear())
        finalize()
        control.say("finalized")
    """)
    line = rf"spawn-failed port=\S* text=rank 1 of spawned job 1 \(.*\) exited {cause}\n"
    assert re.fullmatch(line, weftrun("-n", 1, *parent).stdout)


@pytest.mark.parametrize("hello", ["hello", "nothing"])
def test_any_other_failing_child_ends_everything(hello):
    joined = "joined" if hello == "hello" else "nothing"
    parent = python(f"""
        control.say("{hello}")
        init()
        spawn(["bash", "-c", "echo {joined} >&$WEFT_CONTROL_FD; exit 3"])
        time.sleep(99)
    """)
    assert "rank 0 of spawned job 1" in refusal("-n", 1, *parent, status=3)


def test_spawning_in_a_loop_reuses_one_slot_and_leaks_no_descriptor():
    parent = python("""
        init()
        for round in range(200):
            assert spawn(["true"])["rc"] == "0"
        print(len(os.listdir(f"/proc/{os.getppid()}/fd")))
        finalize()
    """)
    assert int(weftrun("-H", "localhost:2", "-n", 1, *parent).stdout) < 40
