"""weft-info. What it says of broken files and settings is tested beside a job's view, in jobs/core."""

import json
import re
import shutil

import pytest
from harness import HOSTS, ISOLATED, PLUGINS, PREFIX, SOURCE, job, need_root, run

CHECK = ["weft-info", "--check", "--json"]


def checks(*prefix, status=None, **options):
    found = json.loads(run(*prefix, *CHECK, status=status, **options).stdout)["checks"]
    assert all((check["level"] == "ok") == (check["remedy"] is None) for check in found)
    return {check["subject"]: check for check in found}


def after(script):
    """A prefix that runs a shell script and then the command."""
    return ["sh", "-ec", f'{script}\nexec "$@"', "sh"]


def test_every_file_is_listed_in_the_order_that_a_job_tries():
    plugins = json.loads(run("weft-info", "--json").stdout)["plugins"]
    assert {entry["path"] for entry in plugins} == {str(path) for path in PLUGINS.glob("*.so")}
    priorities = [entry["priority"] for entry in plugins if entry["kind"] == "transport"]
    assert priorities == sorted(priorities, reverse=True)
    assert all(entry["usable"] == (entry["reason"] is None) for entry in plugins)

    rows = [line.split()[:4] for line in run("weft-info").stdout.splitlines()]
    for entry in plugins:
        assert [entry[key] for key in ("kind", "name", "version", "abi")] in rows
        assert [entry["path"]] in rows


def test_parts_that_were_not_built_are_listed_with_their_packages(tmp_path):
    """The install has no plugin and no MPI, as if each had lacked its package."""
    for file in "bin/weft-info", "lib/libweft.so.1":
        (tmp_path / file).parent.mkdir()
        shutil.copy(PREFIX / file, tmp_path / file)

    def info(*options, **env):
        env["LD_LIBRARY_PATH"] = tmp_path / "lib"
        return run(tmp_path / "bin/weft-info", *options, env=env).stdout

    def not_built(**env):
        parts = json.loads(info("--json", **env))["not_built"]
        return {f"{part['kind']}-{part['name']}": part["packages"] for part in parts}

    missing = not_built()
    optional = re.findall(r"'([\w-]+)': false", (SOURCE / "meson.build").read_text())
    assert set(missing) == {*optional, "mpi-mpich", "mpi-openmpi", "mpi-fortran"}
    assert set(sum(missing.values(), [])) <= set((SOURCE / "bootstrap").read_text().split())
    assert re.search(r"transport +openib .* not built: install libibverbs-dev, librdmacm-dev", info())

    for file in "dropped-in/weft_transport_openib.so", "lib/weft/mpich/libmpi.so.12":
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    left = not_built(WEFT_PLUGIN_PATH=tmp_path / "dropped-in")
    assert set(missing) - set(left) == {"transport-openib", "mpi-mpich"}


def test_params_give_value_origin_and_help():
    env = {"WEFT_TRANSPORT_TCP_PRIORITY": " 77"}
    listed = json.loads(run("weft-info", "--params", "--json", env=env).stdout)["settings"]
    settings = {entry["name"]: (entry["value"], entry["origin"]) for entry in listed}
    assert settings["WEFT_TRANSPORT_TCP_PRIORITY"] == ("77", "environment")
    assert settings["WEFT_TRANSPORT_SELF_PRIORITY"] == ("100", "default")
    assert settings["WEFT_REPORT"] == ("0", "default")

    text = run("weft-info", "--params", env=env).stdout
    for entry in listed:
        assert entry["help"] and "{name}={value}  ({origin})\n    {help}\n".format(**entry) in text


def test_params_do_not_show_a_secret():
    for options in (["--params"], ["--params", "--json"]):
        said = run("weft-info", *options, env={"WEFT_MODEX_HIER_KEY": "0123456789abcdef"}).stdout
        assert "WEFT_MODEX_HIER_KEY" in said and "0123456789abcdef" not in said


def test_json_survives_a_value_that_is_not_utf8():
    output = run("weft-info", "--json", env={"WEFT_PLUGIN_PATH": '/caf\udce9 "x"'}).stdout
    assert json.loads(output)["folders"][0] == '/caf\ufffd "x"'


def test_wrong_option_is_a_usage_error():
    assert "--parms" in run("weft-info", "--parms", status=2).stderr


def test_check_sees_the_launcher():
    assert checks()["launcher"]["detail"].startswith("none")
    assert "weftrun" in job(1, "weft-info", "--check", status=None).stdout
    assert "srun" in checks(env={"SLURM_STEP_NUM_TASKS": 4})["launcher"]["detail"]


def test_check_sees_the_limits_of_this_process():
    found = checks(*after("ulimit -n 100; ulimit -l 64"), "hwloc-bind", "--single", "all", "--")
    assert found["CPUs"]["detail"].startswith("1 of ")
    assert found["locked memory"]["detail"].startswith("64 KiB")
    assert "100" in found["open files"]["detail"] and "ulimit -n" in found["open files"]["remedy"]


def test_check_tries_a_real_single_copy_read(tmp_path):
    deny = ["strace", "-fo", tmp_path / "trace", "-e", "inject=process_vm_readv:error=EPERM"]
    # LeakSanitizer does not work under a tracer.
    found = checks(*deny, env={"ASAN_OPTIONS": "detect_leaks=0"})["single copy"]
    assert found["level"] == "note" and "not permitted" in found["detail"]


def test_check_fails_for_a_broken_file_or_a_setting_that_stops_jobs(tmp_path):
    (tmp_path / "weft_coll_junk.so").write_text("junk")
    found = checks(env={"WEFT_PLUGIN_PATH": tmp_path, "WEFT_TRANSPORT_TCP_PORTS": "many"}, status=1)
    assert "weft_coll_junk.so" in found["plugin file"]["detail"]
    assert found["tcp"]["level"] == "problem" and "many" in found["tcp"]["detail"]


def test_check_names_a_missing_network():
    need_root()
    assert checks(*ISOLATED)["interfaces"]["level"] == "note"
    assert "lo up" in checks("unshare", "--net", status=1)["interfaces"]["remedy"]


@pytest.mark.parametrize(
    ("include", "expected"),
    [
        ("eth0,eth1", "eth0 10.77.0.254, eth1 10.78.0.1"),
        ("eth1,eth0", "eth1 10.78.0.1, eth0 10.77.0.254"),
        ("eth1", "eth1 10.78.0.1, eth0 10.77.0.254 (not offered)"),
    ],
)
def test_check_lists_interfaces_as_the_transport_ranks_them(include, expected):
    need_root()
    second = """ip link add eth1 type veth peer name far
        ip address add 10.78.0.1/24 dev eth1; ip link set far up; ip link set eth1 up
        for i in $(seq 300); do
            [ "$(ip -o link | grep -c '^[0-9]*: eth[01].*state UP')" != 2 ] || break; sleep 0.1
        done"""
    env = {"RIG_NODES": 1, "WEFT_TRANSPORT_TCP_IF_INCLUDE": include}
    detail = checks(*HOSTS, *after(second), env=env)["interfaces"]["detail"]
    assert [entry for entry in detail.split(", ") if " 10." in entry] == expected.split(", ")


def test_check_reads_ports_and_gids_and_wants_locked_memory_for_them(tmp_path):
    """The files are laid out as the kernel's, since real devices are seldom in all these states."""
    need_root()
    hole = ":".join(["0000"] * 8)
    for port, state in enumerate(["4: ACTIVE", "2: INIT", "1: DOWN"], 1):
        files = {"state": state, "link_layer": "Ethernet", "rate": "100 Gb/sec", "gids/0": hole}
        files |= {"gids/3": hole[:25] + "ffff:c000:0201", "gid_attrs/types/3": "RoCE v2"}
        for name, content in files.items():
            path = tmp_path / f"infiniband/hca0/ports/{port}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content + "\n")

    mounted = ["unshare", "--mount", *after('mount --bind "$CLASS" /sys/class; ulimit -l 64')]
    found = checks(*mounted, env={"CLASS": tmp_path, "WEFT_TRANSPORT": "sm"}, status=1)
    assert found["port hca0:1"]["detail"].endswith("GIDs 3 ::ffff:192.0.2.1 (RoCE v2)")
    assert "subnet manager" in found["port hca0:2"]["remedy"]
    assert "cable" in found["port hca0:3"]["remedy"]
    assert "ulimit -l" in found["locked memory"]["remedy"]
    assert found["RDMA"]["detail"] == "no transport opens hca0"
