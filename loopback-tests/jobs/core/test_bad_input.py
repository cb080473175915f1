"""Broken plugin files and wrong settings, as a job and as weft-info see them."""

import json
import shutil
from pathlib import Path

import pytest
from harness import BUILD, PLUGINS, PREFIX, SOURCE, job, program, run

LIFECYCLE = program("jobs/core/lifecycle")
RING = BUILD / "docs/examples/ring"
FILE = "weft_transport_idle.so"
ERR_SETTING, ERR_UNREACHABLE = 3, 5


def build(folder, *flags):
    folder.mkdir(exist_ok=True)
    source = Path(__file__).with_name("idle_plugin.c")
    run(
        "cc",
        "-shared",
        "-fPIC",
        "-I",
        SOURCE / "plugin-api/include",
        source,
        *flags,
        "-o",
        folder / FILE,
    )
    return folder / FILE


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """The settings that make a sound copy of the plugin visible."""
    return {"WEFT_PLUGIN_PATH": build(tmp_path_factory.mktemp("plugins")).parent}


def info(*flags, **options):
    return json.loads(run("weft-info", "--json", *flags, **options).stdout)


def listed(path, **options):
    (entry,) = (entry for entry in info(**options)["plugins"] if entry["path"] == str(path))
    return entry


def refusal(env):
    """The message with which weft_init refuses these settings. weft-info has to agree."""
    code, message = run(LIFECYCLE, env=env, status=3).stdout.strip().split(": ", 1)
    assert code == f"error {ERR_SETTING}"
    assert message in run("weft-info", env=env, status=1).stderr
    return message


def cut_short(folder, keep):
    path = build(folder)
    path.write_bytes(path.read_bytes()[:keep])


def lose_library(folder):
    library = folder / "libgone.so"
    run("cc", "-shared", "-x", "c", "-", "-o", library, input="void gone(void) {}")
    build(folder, "-DCALLS=gone", f"-L{folder}", "-lgone")
    library.unlink()


BROKEN = {
    "junk": (
        lambda folder: (folder / FILE).write_text("<html>404</html>\n" * 99),
        "not a shared object",
    ),
    "empty": (lambda folder: (folder / FILE).touch(), "not a shared object"),
    "folder": (lambda folder: (folder / FILE).mkdir(), "not a shared object"),
    "dangling link": (lambda folder: (folder / FILE).symlink_to("nowhere"), "No such file"),
    "cut in the header": (lambda folder: cut_short(folder, 30), "truncated"),
    "cut in the code": (lambda folder: cut_short(folder, 5000), "truncated"),
    "other major": (lambda folder: build(folder, "-Dweft_plugin_v1=weft_plugin_v2"), "ABI 2"),
    "later minor": (lambda folder: build(folder, "-DABI_MINOR=99"), "ABI 1.99"),
    "no descriptor": (lambda folder: build(folder, "-Dweft_plugin_v1=other"), "weft_plugin_v1"),
    "missing symbol": (lambda folder: build(folder, "-DCALLS=absent_function"), "absent_function"),
    "missing library": (lose_library, "libgone.so"),
    "renamed": (
        lambda folder: shutil.copy(PLUGINS / "weft_transport_self.so", folder / FILE),
        "weft_transport_self.so",
    ),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_broken_file_is_skipped_with_its_true_reason_unless_asked_for(tmp_path, fault):
    make, reason = BROKEN[fault]
    make(tmp_path)
    env = {"WEFT_PLUGIN_PATH": tmp_path}
    assert "2 hops" in job(2, RING, env=env).stdout

    entry = listed(tmp_path / FILE, env=env)
    assert not entry["usable"] and reason in entry["reason"]
    text = run("weft-info", env=env).stdout
    assert str(tmp_path / FILE) in text and entry["reason"] in text

    message = run(LIFECYCLE, env=env | {"WEFT_TRANSPORT": "idle,sm"}, status=3).stdout
    assert str(tmp_path / FILE) in message and reason in message


def test_declining_plugin_is_listed_with_its_own_words(idle):
    entry = listed(idle["WEFT_PLUGIN_PATH"] / FILE, env=idle | {"WEFT_TRANSPORT_IDLE_CABLE": "fibre"})
    assert (entry["kind"], entry["name"], entry["version"]) == ("transport", "idle", "2.5.1")
    assert (entry["abi"], entry["priority"], entry["usable"]) == ("1.0", 95, False)
    assert entry["reason"] == "no fibre cable is plugged in"


def test_first_file_of_a_name_hides_the_rest(tmp_path):
    name = "weft_transport_self.so"
    shutil.copy(PLUGINS / name, tmp_path)
    env = {"WEFT_PLUGIN_PATH": f"/no/such/folder:{tmp_path}"}
    assert listed(tmp_path / name, env=env)["usable"]
    assert listed(PLUGINS / name, env=env)["reason"] == f"hidden by {tmp_path / name}"


@pytest.mark.parametrize("path", ["", ":", "/no/such/folder:"])
def test_current_directory_is_never_searched(idle, path):
    plugins = info(env={"WEFT_PLUGIN_PATH": path}, cwd=idle["WEFT_PLUGIN_PATH"])["plugins"]
    assert plugins and "idle" not in [entry["name"] for entry in plugins]


@pytest.mark.parametrize(("choice", "opened"), [("", True), ("^idle", False), ("sm", False)])
def test_excluded_plugin_is_not_opened(idle, choice, opened):
    env = idle | {"WEFT_TRANSPORT": choice, "WEFT_LOG": "idle=info", "WEFT_TRANSPORT_IDLE_DEPTH": "2 k"}
    assert ("opened with depth 2048" in job(2, LIFECYCLE, env=env).stderr) == opened
    assert ("opened with depth 2048" in run("weft-info", env=env).stderr) == opened


@pytest.mark.parametrize(
    ("env", "transport"),
    [
        ({}, "sm"),
        ({"WEFT_TRANSPORT": " Self , TCP "}, "tcp"),
        ({"WEFT_TRANSPORT": "tcp,sm,"}, "sm"),
        ({"WEFT_TRANSPORT": " ^ SM"}, "tcp"),
        ({"WEFT_TRANSPORT_TCP_PRIORITY": "99"}, "tcp"),
        ({"WEFT_MODEX": "PMI ", "WEFT_COLL": "Basic"}, "sm"),
    ],
)
def test_settings_choose_the_transport_in_any_case_and_spacing(env, transport):
    result = job(2, RING, env=env)
    assert f"over {transport}\n" in result.stdout and result.stderr == ""


@pytest.mark.parametrize(
    ("variable", "value", "mentions"),
    [
        ("WEFT_TRANSPORT", "sm,tpc", ["tpc", "self", "tcp", "idle"]),
        ("WEFT_TRANSPORT", "^tpc", ["tpc", "tcp"]),
        ("WEFT_TRANSPORT", "sm,^tcp", ["includes and excludes"]),
        ("WEFT_MODEX", "pim", ["pim", "pmi", "single"]),
        ("WEFT_COLL", "fancy", ["fancy", "basic"]),
        ("WEFT_TRANSPORT_IDLE_CABLE", "string", ["string", "copper, fibre"]),
        ("WEFT_TRANSPORT_IDLE_DEPTH", "2M", ["2M", "1 to 1048576"]),
        ("WEFT_TRANSPORT_IDLE_DEPTH", "12 monkeys", ["monkeys", "1 to 1048576"]),
        ("WEFT_TRANSPORT_SM_PRIORITY", "-1", ["0 to 1000"]),
        ("WEFT_UNEXPECTED_LIMIT", "99999999999G", ["99999999999G"]),
        ("WEFT_REPORT", "maybe", ["yes", "no"]),
        ("WEFT_LOG", "tcp=loud", ["loud", "debug"]),
    ],
)
def test_wrong_value_is_an_error_that_lists_the_right_ones(idle, variable, value, mentions):
    message = refusal(idle | {variable: value})
    assert all(word in message for word in [variable, *mentions]), message


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("WEFT_TRANSPROT", "WEFT_TRANSPORT"),
        ("WEFT_TRANSPORT_IDLE_DEPHT", "WEFT_TRANSPORT_IDLE_DEPTH"),
        ("WEFT_transport", "WEFT_TRANSPORT"),
    ],
)
def test_misspelt_variable_gets_one_warning_for_the_whole_job(idle, typed, meant):
    for result in job(4, RING, env=idle | {typed: "1"}), run("weft-info", env=idle | {typed: "1"}):
        (warning,) = result.stderr.splitlines()
        assert typed in warning and f"{meant}?" in warning


def test_setting_for_an_absent_plugin_gets_no_warning():
    assert job(2, RING, env={"WEFT_TRANSPORT_IDLE_DEPTH": "1"}).stderr == ""


def test_no_transport_to_a_peer_is_an_error_with_each_plugins_reason(idle):
    output = job(2, LIFECYCLE, "unreachable", env=idle | {"WEFT_TRANSPORT": "self,idle"}).stdout
    assert output.count(f"error {ERR_UNREACHABLE}:") == 4
    for words in "rank 0", "rank 1", "self:", "idle:", "no copper cable is plugged in":
        assert words in output


@pytest.fixture
def site(tmp_path):
    """A copy of the prefix with the given etc/weft.conf, and the settings that select its library."""

    def make(content):
        shutil.copytree(PLUGINS, tmp_path / "lib/weft/plugins")
        shutil.copy(PREFIX / "lib/libweft.so.1", tmp_path / "lib")
        (tmp_path / "etc").mkdir()
        (tmp_path / "etc/weft.conf").write_bytes(content.encode())
        return {"LD_LIBRARY_PATH": tmp_path / "lib"}

    return make


@pytest.mark.parametrize(
    "content",
    [
        "# Ours\nWEFT_TRANSPORT=tcp\n",
        "\ufeff# Ours\r\n\tWEFT_TRANSPORT = tcp \r\n\r\n",
        '\nexport WEFT_TRANSPORT="self, tcp"  # no final newline',
    ],
)
def test_site_file_as_people_save_it_sets_defaults_that_the_environment_overrides(
    site, tmp_path, content
):
    def origin(env):
        (setting,) = (s for s in info("--params", env=env)["settings"] if s["name"] == "WEFT_TRANSPORT")
        return setting["origin"]

    env = site(content)
    assert "over tcp" in job(2, RING, env=env).stdout
    assert origin(env) == f"{tmp_path}/etc/weft.conf:2"
    env["WEFT_TRANSPORT"] = "sm"
    assert "over sm" in job(2, RING, env=env).stdout
    assert origin(env) == "environment"


@pytest.mark.parametrize("line", ["WEFT_TRANSPORT tcp", "WEFT_REPORT=often"])
def test_error_in_the_site_file_gives_file_and_line(site, tmp_path, line):
    assert f"{tmp_path}/etc/weft.conf:2" in refusal(site(f"\n{line}\n"))
