"""The arrows between the parts of Weft, as includes and as symbols.

plugins -> plugin-api <- core/lib <- core/mpi, core/tools
"""

import re
from pathlib import Path

import pytest
from harness import PLUGINS, PREFIX, SOURCE, run

API = SOURCE / "plugin-api/include"
PUBLIC = SOURCE / "core/include"
LIBWEFT = PREFIX / "lib/libweft.so.1"
C_HEADERS = sorted([*API.rglob("*.h"), *PUBLIC.rglob("*.h")])
PLUGIN_FOLDERS = sorted(path.parent for path in SOURCE.glob("plugins/*/meson.build"))

# What each folder may include besides itself.
ARROWS = {
    "plugin-api": [],
    "core/include": [],
    "core/lib": ["plugin-api", "core/include"],
    "core/launcher": ["plugin-api/include/weft/kit", "core/lib/base"],
    "core/mpi": ["core/include"],
    "core/tools": ["plugin-api", "core/include", "core/lib"],
    "docs/examples": ["core/include", "core/mpi", "plugin-api"],
} | {f"plugins/{folder.name}": ["plugin-api"] for folder in PLUGIN_FOLDERS}


# From the lowest. A folder of core/lib includes only those on the floors below its own.
FLOORS = [
    ["base"],
    ["plugins"],
    ["progress"],
    ["peers"],
    ["messages"],
    ["communicators"],
    ["coll"],
    ["dynamic", "windows"],
    ["diagnosis", "recovery"],
    ["process"],
    ["api"],
]


def sources(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".c", ".h", ".cpp", ".hpp")]


def symbols(path, which):
    return [line.split()[-1] for line in run("nm", "-D", which, path).stdout.splitlines()]


def needed(path):
    return re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", path).stdout)


@pytest.mark.parametrize("part", ARROWS)
def test_includes_follow_the_arrows(part):
    ours = [path for top in ("core", "plugin-api", "plugins") for path in sources(SOURCE / top)]
    allowed = [SOURCE / folder for folder in [part, *ARROWS[part]]]
    assert sources(SOURCE / part)
    for path in sources(SOURCE / part):
        for name in re.findall(r'^#\s*include ["<](.*)[">]', path.read_text(), re.MULTILINE):
            beside = (path.parent / name).resolve()
            meanings = [file for file in ours if file == beside or str(file).endswith(f"/{name}")]
            if name == "link.h":  # The C library's. The extension's header is weft/plugin/ext/link.h.
                continue
            inside = [file for file in meanings if any(map(file.is_relative_to, allowed))]
            assert inside or not meanings, f"{path} includes {name}"


def test_no_include_in_the_library_goes_up_or_sideways():
    library = SOURCE / "core/lib"
    floor_of = {folder: number for number, folders in enumerate(FLOORS) for folder in folders}
    for path in sources(library):
        own = path.relative_to(library).parts[0]
        for name in re.findall(r'^#\s*include ["<](.*)[">]', path.read_text(), re.MULTILINE):
            for meaning in filter(Path.exists, [path.parent / name, library / name]):
                other = meaning.resolve().relative_to(library).parts[0]
                assert other == own or floor_of[other] < floor_of[own], f"{path} includes {name}"


def test_the_library_keeps_a_rank_s_state_behind_one_pointer():
    table = run("objdump", "--syms", "--demangle", LIBWEFT).stdout
    variables = re.findall(r"(?m) \.t?(?:bss|data)\t\w+ +(weft::.*)$", table)
    assert set(variables) == {
        "weft::process",
        "weft::kit::frame_pool",  # Vacant memory for coroutines, as malloc has.
        "weft::(anonymous namespace)::latest_message",  # One for each thread, as errno is.
        "weft::builtin_op(weft_operator, weft_type)::table",  # Constant, once the CPU is known.
    }


@pytest.mark.parametrize("language", [["cc", "-xc", "-std=c11"], ["c++", "-xc++", "-std=c++20"]])
@pytest.mark.parametrize("header", C_HEADERS, ids=lambda path: path.name)
def test_each_c_header_stands_alone_in_strict_c_and_cpp(header, language):
    root = API if header.is_relative_to(API) else PUBLIC
    text = f"#include <{header.relative_to(root)}>\n" * 2
    strict = ["-pedantic-errors", "-Wall", "-Wextra", "-Wundef", "-Wshadow", "-Werror"]
    run(*language, *strict, "-fsyntax-only", "-I", root, "-", input=text)


def test_libweft_exports_exactly_the_functions_of_its_header():
    header = run("cc", "-E", "-P", PUBLIC / "weft/weft.h").stdout
    exported = {name.split("@")[0] for name in symbols(LIBWEFT, "--defined-only")}
    versions = {name for name in exported if name.startswith("WEFT_")}
    assert exported - versions == set(re.findall(r"\b(weft_\w+)\(", header))


def test_libweft_links_no_network_library():
    assert not [name for name in needed(LIBWEFT) if re.search("verbs|rdma|fabric|pmi|ucp", name)]


def test_libweft_names_no_plugin():
    # "self" also names a communicator.
    names = {folder.name.split("-")[1] for folder in PLUGIN_FOLDERS} - {"self"}
    for path in sources(SOURCE / "core/lib"):
        assert not names & set(re.findall(r'"(\w+)"', path.read_text())), path


@pytest.mark.parametrize("plugin", sorted(PLUGINS.glob("*.so")), ids=lambda path: path.name)
def test_plugin_exports_its_descriptor_and_takes_nothing_from_the_core(plugin):
    assert symbols(plugin, "--defined-only") == ["weft_plugin_v1"]
    assert not [name for name in symbols(plugin, "--undefined-only") + needed(plugin) if "weft" in name]
    assert "NOW" in run("readelf", "-d", plugin).stdout


def test_the_core_leaves_launchers_to_the_modex_plugins():
    assert not [path for path in sources(SOURCE / "core") if "kit/launch.hpp" in path.read_text()]


def test_launcher_does_not_link_the_library():
    assert not [name for name in needed(PREFIX / "bin/weftrun") if "weft" in name]
