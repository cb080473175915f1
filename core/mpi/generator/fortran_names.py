"""Which procedures each Fortran interface has, and by what names."""

from table import Function, Parameter, Table

CHOICE = {"buffer", "memory"}


def parameters_of(function: Function) -> list[Parameter]:
    return [p for p in function.parameters if "only_c" not in p.flags]


def has_ierror(function: Function) -> bool:
    return function.result is None


def result_of(function: Function) -> str | None:
    """The kind of a function's value. All else is a subroutine."""
    return function.result if function.result in ("double", "aint") else None


def old_procedures(table: Table) -> list[Function]:
    """Those of mpif.h and of the module mpi."""
    return [
        f for f in table.functions if f.exists_in("fortran") and not f.large and f.name != "MPI_Sizeof"
    ]


def differs_in_large_form(function: Function) -> bool:
    """Addresses are as wide as counts, so some _c forms would be the same procedure again."""
    return any(p.kind.large_type and p.kind_name != "bytes" for p in function.parameters)


def f08_procedures(table: Table) -> list[Function]:
    return [
        f
        for f in table.functions
        if f.exists_in("fortran")
        and "no_f08" not in f.options
        and (not f.large or differs_in_large_form(f))
    ]


def f08_name(function: Function) -> str:
    """The standard's specific name, under which a tool can replace it."""
    takes_sections = any(p.kind_name in CHOICE for p in function.parameters)
    return function.name + ("_f08ts" if takes_sections else "_f08")


def has_c_pointer_form(function: Function) -> bool:
    return any(p.name == "baseptr" for p in function.parameters)
