"""A vendor's day: an installed Weft, no source tree, and the commands of the guide."""

import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BUILD, PLUGINS, SOURCE, as_builder, environment, need_root, run
from jobs.kit.kit import RING, isolated, lines, ring_lines

GUIDE = (SOURCE / "docs/writing-plugins.md").read_text()
SHIPPED = sorted(file.stem.removeprefix("weft_").replace("_", "-") for file in PLUGINS.glob("*.so"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("install")
    with as_builder():
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage, timeout=120)
    return next(stage.rglob("share/weft/template")).parents[2]


def installed(prefix):
    return {
        "PATH": f"{prefix / 'bin'}:{environment()['PATH']}",
        "PKG_CONFIG_PATH": next(prefix.rglob("weft-plugin-api.pc")).parent,
        "prefix": prefix,
    }


def installed_ring(prefix, folder):
    flags = f"$(pkg-config --cflags --libs weft) -Wl,-rpath,{next(prefix.rglob('libweft.so')).parent}"
    source = SOURCE / "loopback-tests/jobs/kit/ring.c"
    run("sh", "-c", f'cc "$0" -o ring {flags}', source, cwd=folder, env=installed(prefix))
    return folder / "ring"


def blocks(section, language):
    text = re.search(rf"^## {section}\n(.*?)(?=^## |\Z)", GUIDE, re.M | re.S)[1]
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.S))


def follow(section, prefix, folder):
    script = blocks(section, "sh")
    return run(*isolated(), "sh", "-ec", script, cwd=folder, env=installed(prefix), timeout=240)


def test_guide_leads_from_an_empty_folder_to_a_conforming_transport_carrying_a_job(prefix, tmp_path):
    done = follow("A transport, from an empty folder", prefix, tmp_path)
    assert "acme conforms:" in done.stdout
    assert re.search(r"acme.* messages", done.stderr)


def test_guide_leads_to_a_conforming_modex_that_starts_a_job(prefix, tmp_path):
    installed_ring(prefix, tmp_path).rename(tmp_path / "sum")
    out = follow("A modex", prefix, tmp_path).stdout
    assert "acme conforms:" in out
    assert set(ring_lines(["sm"] * 4)) <= set(out.splitlines())


def test_guide_leads_to_a_conforming_collective_plugin(prefix, tmp_path):
    need_root()
    out = follow("A collective plugin", prefix, tmp_path).stdout
    assert "rounds conforms:" in out
    assert re.search(r"passed +C-ROOTS .*bcast", out)


def build_alone(source, folder, prefix):
    """From a copy, so that nothing else of the source tree is within reach."""
    copy = shutil.copytree(source, folder / source.name)
    options = ["-Doptimization=0", "-Dunity=on", "-Dunity_size=100", "--prefix", folder, "--libdir=lib"]
    run("meson", "setup", copy / "build", copy, *options, env=installed(prefix), timeout=240)
    run("ninja", "-C", copy / "build", timeout=240)
    return next((copy / "build").glob("weft_*.so"))


def test_templates_and_each_shipped_plugin_build_alone_and_run_a_job(prefix, tmp_path):
    templates = [prefix / f"share/weft/template{kind}" for kind in ["", "-modex", "-coll"]]
    sources = [*templates, *(SOURCE / "plugins" / name for name in SHIPPED)]
    drop = tmp_path / "drop"
    drop.mkdir()
    with ThreadPoolExecutor(2) as pool:
        for file in pool.map(lambda source: build_alone(source, tmp_path, prefix), sources):
            shutil.copy(file, drop)

    env = installed(prefix) | {"WEFT_PLUGIN_PATH": drop}
    listing = json.loads(run(*isolated(), "weft-info", "--json", env=env).stdout)["plugins"]
    loaded = [p for p in listing if p["path"].startswith(str(drop)) and p["version"] is not None]
    assert len(loaded) == len(sources)

    ring = installed_ring(prefix, tmp_path)
    for transport in ["unix", "sm", "tcp"]:
        done = run(*isolated(), "weftrun", "-n", 3, ring, env=env | {"WEFT_TRANSPORT": transport})
        assert lines(done) == ring_lines([transport] * 3)


CTYPES = """
import ctypes, os, sys
weft = ctypes.CDLL(sys.argv[1], mode=os.RTLD_LOCAL)
weft.weft_world.restype = ctypes.c_void_p
assert weft.weft_init(0) == 0
world = ctypes.c_void_p(weft.weft_world())
rank = weft.weft_comm_rank(world)
text = ctypes.create_string_buffer(b"hello" if rank == 0 else b"", 6)
assert weft.weft_bcast(world, text, ctypes.c_uint64(6), 0, None) == 0
traffic = (ctypes.c_char_p * 3)()
assert weft.weft_traffic_to(world, 1 - rank, traffic) == 0
print(rank, text.value.decode(), traffic[0].decode())
assert weft.weft_finalize() == 0
"""


@pytest.mark.parametrize("transport", ["sm", "unix"])
def test_plugins_load_when_python_opened_libweft(prefix, transport):
    env = installed(prefix) | {"WEFT_PLUGIN_PATH": RING.parent, "WEFT_TRANSPORT": transport}
    library = next(prefix.rglob("libweft.so.1"))
    done = run("weftrun", "-n", 2, sys.executable, "-c", CTYPES, library, env=env)
    assert lines(done) == [f"{rank} hello {transport}" for rank in range(2)]


def test_guide_gives_the_shipped_priorities():
    listing = json.loads(run(*isolated(), "weft-info", "--json").stdout)["plugins"]
    assert len(listing) >= len(SHIPPED)
    for plugin in listing:
        assert re.search(rf"\| {plugin['kind']} \|.*`{plugin['name']}` {plugin['priority']}\b", GUIDE)
