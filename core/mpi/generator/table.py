"""Reads the tables of MPI's functions. docs/mpi-internals.md has their format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from kinds import IMPLIED_LENGTHS, KINDS, Kind, Passing

DIRECTIONS = {"out", "inout"}
FLAGS = {"async", "root", "by_pointer", "only_c", "only_large"}
OPTIONS = {
    "nonblocking",
    "persistent",
    "varargs",
    "no_f08",
    "only",
    "abi",
    "raises",
    "private",
    "successor",
}

FUNCTION = re.compile(
    r"(?P<name>\w+)\((?P<parameters>[^()]*)\)"
    r"(?: -> (?P<result>\w+))?(?: = (?P<code>[^+]*[^+ ]))?(?P<options>(?: \+\S+)*)"
)
PARAMETER = re.compile(r"(?P<name>\w+)(?:: (?P<words>[\w ]+)(?:\[(?P<length>[^\]]+)\])?)?")


class TableError(Exception):
    pass


@dataclass(frozen=True)
class Parameter:
    name: str
    kind_name: str  # A key of KINDS, or the name of a callback.
    kind: Kind
    direction: str = "in"
    length: tuple[str, ...] = ()  # For a buffer: its count, its datatype, and perhaps a factor.
    flags: frozenset[str] = frozenset()

    @property
    def is_array(self) -> bool:
        return bool(self.length) and self.kind_name not in ("buffer", "string")


@dataclass(frozen=True)
class Function:
    """One C name: a line of a table stands for up to six."""

    name: str
    parameters: tuple[Parameter, ...]
    result: str | None  # A kind, or None for an error code.
    code: str  # The C++ function that serves it.
    source: str  # CHAPTER/FILE that has the code.
    options: dict[str, str]
    large: bool = False  # It is a _c form.

    def exists_in(self, language: str) -> bool:
        return self.options.get("only", "c" if "private" in self.options else language) == language

    @property
    def older_name(self) -> str | None:
        """What Open MPI 4 calls a persistent collective."""
        is_persistent = "persistent" in self.options and self.name.endswith("_init")
        return self.name.replace("MPI_", "MPIX_") if is_persistent else None


@dataclass
class Table:
    functions: list[Function] = field(default_factory=list)
    callbacks: list[Function] = field(default_factory=list)
    kinds: dict[str, Kind] = field(default_factory=KINDS.copy)  # With one for each callback.


def statements(path: Path) -> Iterator[tuple[int, str]]:
    """Each statement with the number of its first line. An indented line continues the one before."""
    text = re.sub(r" *#.*", "", path.read_text(encoding="utf-8"))
    for match in re.finditer(r"^\S.*(?:\n[ \t]+\S.*)*", text, re.MULTILINE):
        yield text.count("\n", 0, match.start()) + 1, " ".join(match[0].split())


def read_options(words: Iterable[str]) -> dict[str, str]:
    options = dict(word.removeprefix("+").partition("=")[::2] for word in words)
    if unknown := options.keys() - OPTIONS:
        raise TableError(f"there is no option +{min(unknown)}")
    return options


def read_parameter(text: str, kinds: dict[str, Kind]) -> Parameter:
    match = PARAMETER.fullmatch(text)
    if not match:
        raise TableError(f"'{text}' is not a parameter")
    words = set((match["words"] or "").split())
    named = words - DIRECTIONS - FLAGS or {match["name"]}
    if len(named) > 1 or min(named) not in kinds or DIRECTIONS <= words:
        raise TableError(f"'{text}' needs one known kind, and at most one direction")
    kind = min(named)
    length = tuple(match["length"].split(", ")) if match["length"] else ()
    direction = min(words & DIRECTIONS, default="in")
    return Parameter(match["name"], kind, kinds[kind], direction, length, frozenset(words & FLAGS))


def check_names(function: Function) -> None:
    names = [parameter.name for parameter in function.parameters]
    if len(set(names)) < len(names):
        raise TableError("two parameters have one name")
    for parameter in function.parameters:
        for term in parameter.length:
            if term not in {*names, *IMPLIED_LENGTHS} and not re.fullmatch(r"\d+|MPI_MAX_\w+", term):
                raise TableError(f"the length of {parameter.name} names '{term}', which is unknown")


def with_requests(function: Function) -> Iterator[Function]:
    """The function, and its nonblocking and persistent forms if it has them."""
    info = Parameter("info", "info", KINDS["info"])
    request = Parameter("request", "request", KINDS["request"], "out")
    yield function
    if "nonblocking" in function.options:
        prefix, verb = function.name.split("_", 1)
        name = f"{prefix}_I{verb.lower()}"
        yield replace(function, name=name, parameters=(*function.parameters, request))
    if "persistent" in function.options:
        name = f"{function.name}_init"
        yield replace(function, name=name, parameters=(*function.parameters, info, request))


def mark_asynchronous(function: Function) -> Function:
    """Buffers and arrays are in use for as long as the request that the function gives."""
    if not any(p.kind_name == "request" and p.direction == "out" for p in function.parameters):
        return function
    marked = [
        replace(p, flags=p.flags | {"async"}) if p.kind_name == "buffer" or p.is_array else p
        for p in function.parameters
    ]
    return replace(function, parameters=tuple(marked))


def with_large_form(function: Function) -> Iterator[Function]:
    plain = tuple(p for p in function.parameters if "only_large" not in p.flags)
    yield replace(function, parameters=plain, code=function.code.replace("$Count", "int"))
    if any(p.kind.large_type for p in function.parameters):
        code = function.code.replace("$Count", "MPI_Count")
        yield replace(function, name=f"{function.name}_c", code=code, large=True)


class Chapter:
    """Reads one file into a table."""

    def __init__(self, path: Path, table: Table) -> None:
        self.folder = path.parent
        self.table = table
        self.lists: dict[str, str] = {}
        self.source = ""
        self.options: dict[str, str] = {}

    def read(self, statement: str) -> None:
        match statement.split():
            case ["let", name, "=", *words]:
                self.lists[name] = self.expand(" ".join(words))
            case ["source", file, *options]:
                if not (self.folder / file).is_file():
                    raise TableError(f"there is no {file} in {self.folder.name}")
                path = (self.folder / file).resolve()
                self.source, self.options = f"{path.parent.name}/{path.name}", read_options(options)
            case ["callback", *words]:
                plain, *large = forms = list(with_large_form(self.function(" ".join(words), {})))
                self.table.callbacks += forms
                large_type = large[0].name if large else None
                self.table.kinds[plain.name] = Kind(plain.name, large_type, Passing.PLAIN_POINTER)
            case _ if not self.source:
                raise TableError("a function comes before the first `source`")
            case ["unavailable", *names]:
                self.add(self.function(f"{name}() = unavailable", self.options) for name in names)
            case _:
                for form in with_requests(self.function(statement, self.options)):
                    self.add(with_large_form(mark_asynchronous(form)))

    def add(self, functions: Iterable[Function]) -> None:
        for function in functions:
            if any(other.name == function.name for other in self.table.functions):
                raise TableError(f"{function.name} is already in the table")
            self.table.functions.append(function)

    def expand(self, text: str) -> str:
        if unknown := set(re.findall(r"\$(\w+)", text)) - self.lists.keys():
            raise TableError(f"no `let` defines ${min(unknown)}")
        return re.sub(r"\$(\w+)", lambda match: self.lists[match[1]], text)

    def function(self, text: str, options: dict[str, str]) -> Function:
        match = FUNCTION.fullmatch(text)
        if not match:
            raise TableError("expected NAME(PARAMETERS) [-> KIND] [= CODE] [+OPTION...]")
        if match["result"] and match["result"] not in KINDS:
            raise TableError(f"'{match['result']}' is not a kind")
        # Commas in brackets belong to a length.
        pieces = re.findall(r"(?:[^,\[]|\[[^\]]*\])+", self.expand(match["parameters"]))
        function = Function(
            name=match["name"],
            parameters=tuple(read_parameter(piece.strip(), self.table.kinds) for piece in pieces),
            result=match["result"],
            code=match["code"] or match["name"].partition("_")[2],
            source=self.source,
            options=options | read_options(match["options"].split()),
        )
        check_names(function)
        return function


def read_tables(paths: Iterable[Path]) -> Table:
    table = Table()
    for path in paths:
        chapter = Chapter(path, table)
        for line, statement in statements(path):
            try:
                chapter.read(statement)
            except TableError as error:
                raise TableError(f"{path}:{line}: {error}") from None
    return table
