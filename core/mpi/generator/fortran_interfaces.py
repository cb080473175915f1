"""What Fortran programs are compiled with: mpif.h, and the modules mpi and mpi_f08."""

from collections import defaultdict
from collections.abc import Iterator

from c_binding import GENERATED
from constants import Constant
from fortran_names import (
    CHOICE,
    f08_name,
    f08_procedures,
    has_c_pointer_form,
    has_ierror,
    old_procedures,
    parameters_of,
    result_of,
)
from kinds import KINDS
from table import Function, Parameter, Table

HANDLES = [kind.c_type for kind in KINDS.values() if kind.null]

# As in C, by the name of the type there.
WIDE = {
    "MPI_Aint": "INTEGER(KIND=MPI_ADDRESS_KIND)",
    "MPI_Count": "INTEGER(KIND=MPI_COUNT_KIND)",
    "MPI_Offset": "INTEGER(KIND=MPI_OFFSET_KIND)",
}
TYPES = {
    "logical": "LOGICAL",
    "boolean": "LOGICAL",
    "double": "DOUBLE PRECISION",
    "old_aint": "INTEGER",
    "attribute": WIDE["MPI_Aint"],
    "state": WIDE["MPI_Aint"],
    "f08_status": "TYPE(MPI_Status)",
} | dict.fromkeys(("string", "command", "argv", "argvs"), "CHARACTER(LEN=*)")

KIND_CONSTANTS = {
    "MPI_INTEGER_KIND": 4,
    "MPI_ADDRESS_KIND": 8,
    "MPI_OFFSET_KIND": 8,
    "MPI_COUNT_KIND": 8,
}

# Each is known by its address, and is alone in a common block. See fortran/sentinels.hpp.
SENTINELS = {
    "BOTTOM": ("INTEGER", ""),
    "IN_PLACE": ("INTEGER", ""),
    "BUFFER_AUTOMATIC": ("INTEGER", ""),
    "ERRCODES_IGNORE": ("INTEGER", "(1)"),
    "UNWEIGHTED": ("INTEGER", "(1)"),
    "WEIGHTS_EMPTY": ("INTEGER", "(1)"),
    "ARGV_NULL": ("CHARACTER", "(1)"),
    "ARGVS_NULL": ("CHARACTER", "(1,1)"),
}
OLD_STATUSES = {
    "STATUS_IGNORE": ("INTEGER", "(MPI_STATUS_SIZE)"),
    "STATUSES_IGNORE": ("INTEGER", "(MPI_STATUS_SIZE,1)"),
}
F08_STATUSES = {
    "STATUS_IGNORE": ("TYPE(MPI_Status)", ""),
    "STATUSES_IGNORE": ("TYPE(MPI_Status)", "(1)"),
}

PREDEFINED_CALLBACKS = {"MPI_CONVERSION_FN_NULL": "MPI_Datarep_conversion_function"} | {
    f"MPI_{kind.upper()}_{name}_FN": f"MPI_{kind}_{role}_attr_function"
    for kind in ("Comm", "Type", "Win")
    for name, role in (("NULL_COPY", "copy"), ("DUP", "copy"), ("NULL_DELETE", "delete"))
}


def type_of(parameter: Parameter, large: bool, f08: bool) -> str:
    kind = parameter.kind
    c_type = kind.large_type if large and kind.large_type else kind.c_type
    if parameter.kind_name not in KINDS:
        return f"PROCEDURE({c_type})" if f08 else "EXTERNAL"
    if f08 and (kind.null or parameter.kind_name == "status"):
        return f"TYPE({c_type})"
    if parameter.kind_name == "pointer":
        return "TYPE(C_PTR)" if f08 else WIDE["MPI_Aint"]
    return TYPES.get(parameter.kind_name, WIDE.get(c_type, "INTEGER"))


def shape_of(parameter: Parameter, f08: bool) -> str:
    if parameter.kind_name == "fortran_status" or (parameter.kind_name == "status" and not f08):
        return "(MPI_STATUS_SIZE,*)" if parameter.is_array else "(MPI_STATUS_SIZE)"
    if not parameter.is_array:
        return ""
    return {"range": "(3,*)", "argvs": "(count,*)"}.get(parameter.kind_name, "(*)")


def declare(parameter: Parameter, large: bool, f08: bool) -> str:
    """Outputs have no intent, or a compiler may destroy a sentinel or an unchanged result."""
    name = parameter.name
    if f08 and parameter.kind_name in CHOICE:
        attributes = ", ASYNCHRONOUS" if "async" in parameter.flags else ""
        if parameter.kind_name == "buffer" and parameter.direction == "in" and name != "location":
            attributes += ", INTENT(IN)"
        return f"TYPE(*), DIMENSION(..){attributes} :: {name}"
    if not f08 and (parameter.kind_name in CHOICE or name == "buffer_addr"):
        return f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\nTYPE(*), DIMENSION(*) :: {name}"
    intent = ", INTENT(IN)" if parameter.direction == "in" and parameter.kind_name in KINDS else ""
    return f"{type_of(parameter, large, f08)}{intent} :: {name}{shape_of(parameter, f08)}"


def interface_body(function: Function, name: str, declarations: list[str]) -> str:
    result = result_of(function)
    what = "FUNCTION" if result else "SUBROUTINE"
    names = [p.name for p in parameters_of(function)] + ["ierror"] * has_ierror(function)
    rows = [", ".join(names[start : start + 4]) for start in range(0, len(names), 4)]
    if result:
        declarations = [*declarations, f"{TYPES.get(result) or WIDE['MPI_Aint']} :: {name}"]
    lines = "\n".join(["IMPORT", *declarations]).replace("\n", "\n    ")
    arguments = ", &\n      ".join(rows)
    return f"  {what} {name}({arguments})\n    {lines}\n  END {what}\n"


def procedure(function: Function, name: str, f08: bool) -> str:
    declarations = [declare(p, function.large, f08) for p in parameters_of(function)]
    if has_ierror(function):
        declarations.append("INTEGER, OPTIONAL :: ierror" if f08 else "INTEGER :: ierror")
    return interface_body(function, name, declarations)


def callback(function: Function) -> str:
    declarations = [
        f"TYPE(C_PTR), VALUE :: {p.name}"
        if p.kind_name in CHOICE
        else f"{type_of(p, function.large, f08=True)} :: {p.name}"
        for p in function.parameters
    ]
    return interface_body(
        function, function.name, declarations + ["INTEGER :: ierror"] * has_ierror(function)
    )


def old_interfaces(table: Table) -> Iterator[str]:
    for function in old_procedures(table):
        for name in (function.name, f"P{function.name}"):
            body = procedure(function, name, f08=False)
            if has_c_pointer_form(function):
                twin = body.replace(name, f"{name}_cptr").replace(
                    f"{WIDE['MPI_Aint']} :: baseptr", "TYPE(C_PTR) :: baseptr"
                )
                yield f"INTERFACE {name}\n{body}{twin}END INTERFACE"
            else:
                yield f"INTERFACE\n{body}END INTERFACE"


def f08_interfaces(table: Table) -> Iterator[str]:
    callbacks = [c for c in table.callbacks if c.exists_in("fortran") and "no_f08" not in c.options]
    yield f"ABSTRACT INTERFACE\n{''.join(map(callback, callbacks))}END INTERFACE"
    for name, interface in PREDEFINED_CALLBACKS.items():
        yield f"PROCEDURE({interface}) :: {name}"
    yield "PROCEDURE(MPI_Datarep_conversion_function_c) :: MPI_CONVERSION_FN_NULL_C"

    generics: dict[str, list[Function]] = defaultdict(list)
    for function in f08_procedures(table):
        # A procedure argument cannot tell two forms apart.
        is_apart = any(p.kind_name not in KINDS for p in function.parameters)
        generics[function.name if is_apart else function.name.removesuffix("_c")].append(function)
    for generic, functions in generics.items():
        for prefix in ("", "P"):
            bodies = "".join(procedure(f, prefix + f08_name(f), f08=True) for f in functions)
            yield f"INTERFACE {prefix}{generic}\n{bodies}END INTERFACE"


def constant_lines(constants: dict[str, Constant], f08: bool) -> Iterator[str]:
    """Short enough for fixed form, and without what Fortran 77 lacks."""
    for name, constant in constants.items():
        declared, value = WIDE.get(f"MPI_{constant.type}", "INTEGER"), str(constant.value)
        if f08 and f"MPI_{constant.type}" in HANDLES:
            declared, value = f"TYPE(MPI_{constant.type})", f"MPI_{constant.type}({value})"
        yield f"{declared} {name}"
        yield f"PARAMETER ({name}={value})"
    for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"):
        yield f"LOGICAL {name}"
        yield f"PARAMETER ({name}=.{str(f08).upper()}.)"
    for name, (declared, shape) in (SENTINELS | (F08_STATUSES if f08 else OLD_STATUSES)).items():
        yield f"{declared} MPI_{name}{shape}"
        yield f"COMMON /MPI_FORTRAN_{name}/ MPI_{name}"
    if not f08:
        for name in [*PREDEFINED_CALLBACKS, "MPI_NULL_COPY_FN", "MPI_DUP_FN", "MPI_NULL_DELETE_FN"]:
            yield f"EXTERNAL {name}"


def sizeof_interface() -> Iterator[str]:
    """Only a descriptor has the size of an element."""
    for name in ("MPI_SIZEOF", "PMPI_SIZEOF"):
        yield from (
            f"INTERFACE {name}",
            f"SUBROUTINE {name}_F08TS(X, SIZE, IERROR)",
            "TYPE(*), DIMENSION(..) :: X",
        )
        yield from ("INTEGER SIZE, IERROR", "OPTIONAL IERROR", "END SUBROUTINE", "END INTERFACE")


def old_sizeof_interface() -> Iterator[str]:
    """A procedure for each type and rank, since mpif.h must compile as Fortran 2003."""
    types = {f"INT{8 * kind}": f"INTEGER({kind})" for kind in (1, 2, 4, 8)}
    types |= {
        f"{name}{8 * kind}": f"{name}({kind})" for name in ("REAL", "COMPLEX") for kind in (4, 8, 16)
    }
    yield "INTERFACE MPI_SIZEOF"
    for name, declared in types.items():
        for rank in range(8):
            yield f"SUBROUTINE MPI_SIZEOF_{name}_{f'R{rank}' if rank else 'SCALAR'}(X, SIZE, IERROR)"
            yield f"{declared} X({'1,' * (rank - 1)}*)" if rank else f"{declared} X"
            yield from ("INTEGER SIZE, IERROR", "END SUBROUTINE")
    yield "END INTERFACE"


def include_file(table: Table, constants: dict[str, Constant]) -> str:
    lines = [*constant_lines(constants, f08=False), *old_sizeof_interface()]
    for function in old_procedures(table):
        if result := result_of(function):
            for name in (function.name.upper(), f"P{function.name.upper()}"):
                lines += [f"{TYPES.get(result) or WIDE['MPI_Aint']} {name}", f"EXTERNAL {name}"]
    return f"! {GENERATED}\n" + "".join(f"      {line}\n" for line in lines)


def types_module() -> str:
    """What mpi and mpi_f08 share. It has the only Fortran code."""
    types = [f"TYPE, BIND(C) :: {name}\n  INTEGER(C_INT) :: MPI_VAL\nEND TYPE" for name in HANDLES]
    types.append(
        "TYPE, BIND(C) :: MPI_Status\n"
        "  INTEGER(C_INT) :: MPI_SOURCE, MPI_TAG, MPI_ERROR, MPI_INTERNAL(5)\nEND TYPE"
    )
    interfaces, functions = [], []
    for operator, verb in (("==", "equal"), ("/=", "differ")):
        for name in HANDLES:
            function = f"{name}_{verb}"
            interfaces.append(
                f"PRIVATE {function}\nINTERFACE OPERATOR({operator})\n"
                f"  MODULE PROCEDURE {function}\nEND INTERFACE"
            )
            functions.append(
                f"ELEMENTAL LOGICAL FUNCTION {function}(a, b)\n  TYPE({name}), INTENT(IN) :: a, b\n"
                f"  {function} = a%MPI_VAL {operator} b%MPI_VAL\nEND FUNCTION"
            )
    return module(
        "weft_mpi_types",
        ["IMPLICIT NONE", "PRIVATE C_INT", *types, *interfaces, "CONTAINS", *functions],
        "C_INT",
    )


def module(name: str, lines: list[str], from_c: str) -> str:
    return "\n".join(
        [f"MODULE {name}", f"USE, INTRINSIC :: ISO_C_BINDING, ONLY: {from_c}", *lines, "END MODULE\n"]
    )


def files(table: Table, from_header: dict[str, Constant]) -> dict[str, str]:
    """The text of each file, by its path in the build folder."""
    constants = {name: Constant(value) for name, value in KIND_CONSTANTS.items()} | from_header
    head = ["USE weft_mpi_types", "IMPLICIT NONE", "PRIVATE C_PTR"]
    old = [*head, *constant_lines(constants, f08=False), *sizeof_interface(), *old_interfaces(table)]
    f08 = [*head, *constant_lines(constants, f08=True), *f08_interfaces(table)]
    modules = [
        f"! {GENERATED}",
        types_module(),
        module("mpi", old, "C_PTR"),
        module("mpi_f08", f08, "C_PTR"),
        "! Programs written for Open MPI use these for the MPIX_ names, which the others have here.",
        *(f"MODULE {name}\nEND MODULE" for name in ("mpi_ext", "mpi_f08_ext")),
    ]
    return {"include/mpif.h": include_file(table, constants), "include/modules.f90": "\n".join(modules)}
