"""`meson install` and `meson dist`."""

import json
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest
from harness import BUILD, PLUGINS, SOURCE, as_builder, need, run


def introspect(build, what):
    return json.loads((build / f"meson-info/intro-{what}.json").read_text())


def option(name):
    return next(entry["value"] for entry in introspect(BUILD, "buildoptions") if entry["name"] == name)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An install that was staged with DESTDIR and then moved."""
    folder = tmp_path_factory.mktemp("install")
    with as_builder():
        env = {"DESTDIR": folder / "stage"}
        run("meson", "install", "-C", BUILD, "--no-rebuild", env=env, timeout=200)
        moved = Path(shutil.move(folder / "stage" / option("prefix").lstrip("/"), folder / "moved"))
    assert not [path for path in (folder / "stage").rglob("*") if not path.is_dir()]
    return moved


def pkg_config(prefix, *arguments):
    return shlex.split(
        run("pkg-config", *arguments, env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).stdout
    )


def test_nothing_installed_points_at_the_build_or_the_old_prefix(prefix):
    assert "[libweft.so.1]" in run("readelf", "-d", prefix / "lib/libweft.so.1").stdout
    for path in prefix.rglob("*"):
        assert path.resolve().is_relative_to(prefix) and path.exists()
        if path.suffix == ".pc":
            assert option("prefix") not in path.read_text()
        elif path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            assert str(BUILD) not in run("readelf", "-d", path).stdout


def test_moved_prefix_uses_its_own_plugins(prefix):
    plugins = json.loads(run(prefix / "bin/weft-info", "--json").stdout)["plugins"]
    (plugindir,) = pkg_config(prefix, "--variable=plugindir", "weft-plugin-api")
    assert Path(plugindir).resolve() == prefix / "lib/weft/plugins"
    expected = {str(prefix / "lib/weft/plugins" / path.name) for path in PLUGINS.glob("*.so")}
    assert {entry["path"] for entry in plugins} == expected


@pytest.mark.parametrize(
    ("compiler", "source", "output"),
    [(["cc"], "ring.c", "3 hops over sm"), (["c++", "-std=c++20"], "heat.cpp", "100.00")],
)
def test_installed_example_builds_and_runs_as_its_comment_says(
    prefix, tmp_path, compiler, source, output
):
    flags = pkg_config(prefix, "--cflags", "--libs", "weft")
    run(*compiler, prefix / "share/doc/weft/examples" / source, *flags, "-o", tmp_path / "example")
    assert output in run(prefix / "bin/weftrun", "-n", 3, tmp_path / "example").stdout


def test_every_installed_tool_has_help_and_a_man_page(prefix):
    tools = {path.name for path in (prefix / "bin").iterdir()}
    assert {"weftrun", "weft-info", "weft-bench", "weft-conform", "weftcc"} <= tools
    for tool in tools:
        assert tool in run(prefix / "bin" / tool, "--help").stdout
        assert (prefix / f"share/man/man1/{tool}.1").exists()


def test_tarball_is_the_whole_source_and_installs_the_same_files(tmp_path):
    """Building it too would double the suite's time, and only compile the same files again."""
    need((SOURCE / ".git").exists(), "a git clone")
    with as_builder():
        run("meson", "dist", "-C", BUILD, "--no-tests", "--allow-dirty", "--formats=gztar", timeout=200)
        tracked = run("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=SOURCE).stdout.splitlines()
    name = f"weft-{introspect(BUILD, 'projectinfo')['version']}"
    with tarfile.open(BUILD / f"meson-dist/{name}.tar.gz") as tarball:
        members = {member.name for member in tarball if not member.isdir()}
        tarball.extractall(tmp_path)
    assert members == {f"{name}/{path}" for path in tracked}

    build = tmp_path / "build"
    run(
        "meson",
        "setup",
        f"--prefix={option('prefix')}",
        "-Dtests=false",
        build,
        tmp_path / name,
        timeout=400,
    )
    assert set(introspect(build, "installed").values()) == set(introspect(BUILD, "installed").values())
