"""./bootstrap. Stand-ins record the commands that would change this machine or the build under test."""

import re
import sys

import pytest
from harness import BUILD, SOURCE, run


@pytest.fixture
def bootstrap(tmp_path):
    def run_bootstrap(*arguments, missing="", user=0, status=0, build=BUILD):
        calls = tmp_path / "calls"
        calls.touch()
        scripts = dict.fromkeys(["apt-get", "meson", "ninja"], f'echo "${{0##*/}} $*" >>{calls}')
        scripts["sudo"] = f'printf "sudo " >>{calls}; exec "$@"'
        scripts["id"] = f"echo {user}"
        scripts["dpkg-query"] = f'case " {missing} " in *" $3 "*) exit 1 ;; esac; printf installed'
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "BUILD_DIR": build}
        result = run(SOURCE / "bootstrap", *arguments, env=env, cwd="/", status=status, timeout=400)
        return result.stdout + result.stderr, calls.read_text().splitlines()

    return run_bootstrap


@pytest.mark.parametrize(("user", "command"), [(0, "apt-get"), (1000, "sudo apt-get")])
def test_only_missing_packages_are_named_and_installed(bootstrap, user, command):
    text, (update, install) = bootstrap("packages", missing="libfmt-dev strace", user=user)
    assert text == "Installing libfmt-dev strace\n"
    assert update.startswith(command) and update.endswith(" update")
    assert install.startswith(command) and install.endswith("recommends libfmt-dev strace")


def after_meson_test(folder, tests):
    """A build in which Meson has really run one pytest file, with these tests and our harness."""
    (folder / "test_some.py").write_text(f"from harness import *\n{tests}")
    command = [sys.executable, "-m", "pytest", "-p", "conftest", str(folder / "test_some.py")]
    (folder / "meson.build").write_text(
        f"project('some')\ntest('some', find_program('env'), args: {command!r})\n"
    )
    run("meson", "setup", folder / "build", folder)
    env = {"CI": "", "PYTHONPATH": SOURCE / "loopback-tests"}
    run("meson", "test", "-C", folder / "build", env=env, timeout=200)
    return folder / "build"


def test_test_ends_with_what_was_skipped_inside_a_file_that_passed(bootstrap, tmp_path):
    tests = (
        "def test_fine(): pass\ndef test_rig(): need_root()\ndef test_tool(): need_program('absent')"
    )
    text, _ = bootstrap("test", build=after_meson_test(tmp_path, tests))
    assert "Skipped tests: 2\n" in text and "test_fine" not in text
    assert re.search(r"needs root.*\n.*test_some.py::test_rig\n", text)
    assert re.search(r"needs the program absent.*\n.*test_some.py::test_tool\n", text)
    assert "apt-get install absent\n" in text


def test_test_passes_options_on_and_installs_nothing_on_a_ready_machine(bootstrap, tmp_path):
    ready = after_meson_test(tmp_path, "def test_fine(): pass")
    text, (setup, build, test) = bootstrap("test", "-Dwerror=true", build=ready)
    assert text.endswith("No test was skipped.\n")
    assert setup.startswith("meson setup") and "-Dwerror=true" in setup
    assert build.startswith("ninja") and test.startswith("meson test")


def test_demo_runs_jobs_over_both_transports(bootstrap):
    text, calls = bootstrap("demo", missing="libibverbs-dev libfabric-dev strace")
    assert calls[1].endswith("recommends libibverbs-dev libfabric-dev")
    for transport in "sm", "tcp":
        assert f"4 hops over {transport}" in text and f"talk over {transport}" in text
    for twice in "add up to 10", "\nlatency/1M ", "\nstream/8 ":
        assert text.count(twice) == 2
    assert "pmi" in text


def test_unknown_command_prints_the_usage(bootstrap):
    text, calls = bootstrap("dmeo", status=2)
    assert text.startswith("usage:") and not calls
