"""Runs each test as an ordinary user, and tells Meson and `list-skipped` what was skipped."""

import os
import shutil
import sys
import tempfile

import pytest

pytest.register_assert_rewrite("harness")

import account  # noqa: E402
import harness  # noqa: E402

MESON_SKIP = 77

HOME = pytest.StashKey[str]()

# A fixture that outlives a test, and was made as root, makes every test that uses it root's.
fixtures_of_root = set()


def pytest_sessionstart(session):
    if account.HAS_ROOT:
        os.umask(0o022)
        os.environ["TMPDIR"] = tempfile.tempdir = "/tmp"  # Root's own may be closed to others.
        account.make_reachable([harness.SOURCE, harness.BUILD, harness.PEERS, sys.prefix])
    session.stash[HOME] = tempfile.mkdtemp(prefix="weft-home-")
    if account.HAS_ROOT:
        os.chown(session.stash[HOME], account.NOBODY.pw_uid, account.NOBODY.pw_gid)

    # Whichever test asks for it first, pytest's folder for all `tmp_path`s must be the user's.
    account.become_ordinary(session.stash[HOME])
    closed = [f for f in (harness.SOURCE, harness.BUILD) if f.exists() and not os.access(f, os.X_OK)]
    session.config._tmp_path_factory.getbasetemp()
    account.become_self()
    if closed:
        pytest.exit(f"root runs these tests as nobody, so first run: chmod -R a+rX {closed[0]}")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if not any((item.path, name) in fixtures_of_root for name in item.fixturenames):
        account.become_ordinary(item.session.stash[HOME])


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef, request):
    yield
    if fixturedef.scope == "module" and os.geteuid() == 0:
        fixtures_of_root.add((request.path, fixturedef.argname))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_teardown():
    yield
    account.become_self()


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        terminalreporter.line(f"SKIPPED\t{report.nodeid}\t{reason}")


def pytest_sessionfinish(session, exitstatus):
    account.become_self()
    shutil.rmtree(session.stash[HOME], ignore_errors=True)
    counts = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus == 0 and "skipped" in counts and "passed" not in counts:
        session.exitstatus = MESON_SKIP
