"""Writes what a Fortran compiler reads: mpif.h, and the source of the modules."""

import textwrap
from collections.abc import Iterator

import binding
from table import CALLBACKS, CONSTANTS, HANDLES, KINDS, Constant, Function, Parameter

STATUS_SIZE = CONSTANTS["MPI_F_STATUS_SIZE"].value
# Each is a variable of which only the address counts, with its type and its shape.
SENTINELS = {
    "bottom": "",
    "in_place": "",
    "buffer_automatic": "",
    "errcodes_ignore": "(1)",
    "unweighted": "(1)",
}
SENTINELS |= {"weights_empty": "(1)", "argv_null": "(1)", "argvs_null": "(1,1)"}
OLD_STATUSES = {"status_ignore": f"({STATUS_SIZE})", "statuses_ignore": f"({STATUS_SIZE},1)"}
# Names that MPI 3.0 removed and that old programs use. No datatype has these combiners.
REMOVED = [Constant("MPI_LB", KINDS["datatype"], 0x3F0), Constant("MPI_UB", KINDS["datatype"], 0x3F1)]
for _value, _name in enumerate(("HVECTOR", "HINDEXED", "STRUCT"), 151):
    REMOVED.append(Constant(f"MPI_COMBINER_{_name}_INTEGER", KINDS["combiner"], _value))


def numbers() -> Iterator[tuple[str, int]]:
    """The constants of the default kind that all three bindings share."""
    for c in [*CONSTANTS.values(), *REMOVED]:
        if c.kind.name == "length":
            yield c.name, c.value - 1  # with no terminator
        elif (
            c.kind.c_type == "int" and c.kind.name != "weight" and not c.name.startswith(("MPI_T_", "MPI_F_"))
        ):
            yield c.name, c.value
    yield "MPI_STATUS_SIZE", STATUS_SIZE
    yield from (
        (f"MPI_{field}", CONSTANTS[f"MPI_F_{field}"].value + 1) for field in ("SOURCE", "TAG", "ERROR")
    )
    yield from ((f"MPI_{name}_KIND", 8) for name in ("ADDRESS", "COUNT", "OFFSET"))
    yield "MPI_INTEGER_KIND", 4


def constants(f08: bool) -> Iterator[tuple[str, str, object]]:
    """The others, with their types."""
    for c in [*CONSTANTS.values(), *REMOVED]:
        if c.kind.sort == "handle" and f08:
            yield f"type({c.kind.c_type})", c.name, f"{c.kind.c_type}({c.value})"
        elif c.kind.sort == "handle" or c.kind.name == "view_offset":
            yield f"integer({4 if c.kind.sort == 'handle' else 8})", c.name, c.value
    for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"):
        yield "logical(4)", name, f".{str(f08).lower()}."


def header() -> Iterator[str]:
    """Kinds are spelt out, so that a flag such as -fdefault-real-8 changes nothing here."""
    for kind, name, value in [("integer(4)", *number) for number in numbers()] + list(constants(False)):
        yield from (f"{kind} {name}", f"parameter ({name}={value})")
    for name, shape in (SENTINELS | OLD_STATUSES).items():
        yield f"{'character' if 'argv' in name else 'integer(4)'} MPI_{name.upper()}{shape}"
        yield f"common /weft_fortran_{name}/ MPI_{name.upper()}"
    yield from (f"external {name}" for name in binding.PREDEFINED if not name.endswith("_C"))
    for f in binding.BOUND:
        if f.result and f.result.name != "void":
            yield from (f"{scalar_type(Parameter('', f.result), False)} {p}{f.name}" for p in ("", "P"))
            yield f"external {f.name}, P{f.name}"
    # Unlike an assumed type and rank, these compile under any -std.
    yield "interface MPI_Sizeof"
    for type_name, declaration, _ in binding.SIZEOF_TYPES:
        for rank in binding.SIZEOF_RANKS:
            yield f"subroutine {binding.sizeof_name(type_name, rank)}(x,size,ierror)"
            yield f"{declaration} x" + (f"({'1,' * (rank - 1)}*)" if rank else "")
            yield from ("integer(4) size,ierror", "end subroutine")
    yield "end interface"


def scalar_type(p: Parameter, f08: bool) -> str:
    kind = p.kind
    if kind.name == "f08_status" or f08 and (kind.sort == "handle" or kind.name == "status"):
        return f"type({kind.c_type.replace('F08_status', 'Status')})"
    if kind.name == "opaque" or kind.name == "pointer" and f08:
        return "type(c_ptr), value" if kind.name == "opaque" else "type(c_ptr)"
    if kind.sort == "callback":
        return f"procedure(MPI_{kind.name})" if f08 else "external"
    if kind.sort == "text":
        return "character(len=*)"
    if kind.name in ("logical", "any_logical", "double"):
        return "real(8)" if kind.name == "double" else "logical(4)"
    wide = p.element_type in ("MPI_Aint", "MPI_Count", "MPI_Offset", "void*") and not kind.name.startswith(
        "old_"
    )
    return "integer(8)" if wide else "integer(4)"


def shape(p: Parameter, f08: bool) -> str:
    inner = f"{STATUS_SIZE}" if p.kind.name == "f_status" or p.kind.name == "status" and not f08 else ""
    inner = "count" if p.kind.name == "string_lists" else "3" if p.length.endswith(",3") else inner
    outer = "*" if p.is_array or p.kind.name in ("strings", "string_lists") else ""
    return f"({','.join(filter(None, (inner, outer)))})" if inner or outer else ""


def attributes(f: Function, p: Parameter, f08: bool) -> str:
    if "callback" in f.marks or p.kind.sort == "callback":
        return ""
    # A result that may be left as it is, or be a sentinel, has no intent.
    always_set = p.kind.sort in ("number", "code", "flags", "handle") and not p.is_array
    found = [f"intent({p.direction})"] if f08 and (p.direction == "in" or always_set) else []
    used_later = f.nonblocking and (p.kind.sort == "choice" or p.is_array or p.name in ("flag", "newcomm"))
    if used_later or p.kind.name in ("memory", "address"):
        # Without TARGET, gfortran takes it that nothing keeps the address, and moves loads across a wait.
        found += ["target", "asynchronous"] if f08 else ["target"]
    return "".join(f", {attribute}" for attribute in found)


def declaration(f: Function, p: Parameter, f08: bool, c_ptr: bool) -> Iterator[str]:
    if p.kind.sort == "choice" and f08 and binding.takes_sections(f):
        yield f"type(*), dimension(..){attributes(f, p, f08)} :: {p.name}"
    elif p.kind.sort == "choice" or p.name == "buffer_addr" and not f08:
        yield from (f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {p.name}", f"!DIR$ IGNORE_TKR {p.name}")
        yield f"integer(4){attributes(f, p, f08)} :: {p.name}(*)"
    else:
        typed = f08 or c_ptr and p.name == "baseptr"
        yield f"{scalar_type(p, typed)}{attributes(f, p, f08)} :: {p.name}{shape(p, f08)}"


def procedure(f: Function, name: str, f08: bool, c_ptr: bool = False) -> Iterator[str]:
    sort = "function" if f.result and f.result.name != "void" else "subroutine"
    names = [p.name for p in binding.parameters(f)] + ["ierror"] * binding.has_ierror(f)
    # Only then does gfortran pass a%y or z%re in place.
    bind = " bind(C)" if f08 and binding.takes_sections(f) else ""
    yield from (f"{sort} {name}({', '.join(names)}){bind}", "import")
    for p in binding.parameters(f):
        yield from declaration(f, p, f08, c_ptr)
    if binding.has_ierror(f):
        yield f"integer(4){', optional, intent(out)' * (f08 and 'callback' not in f.marks)} :: ierror"
    if f.result and sort == "function":
        yield f"{scalar_type(Parameter(name, f.result), f08)} :: {name}"
    yield f"end {sort}"


def interfaces(f08: bool) -> Iterator[str]:
    generics: dict[str, list[tuple[Function, str, bool]]] = {}
    for f in filter(binding.in_f08 if f08 else binding.in_mpif, binding.BOUND):
        named_apart = any(p.kind.sort == "callback" for p in f.parameters)
        specifics = generics.setdefault(f.name if named_apart else f.name.removesuffix("_c"), [])
        specifics.append((f, binding.f08_name(f) if f08 else f.name, False))
        if not f08 and f in binding.WITH_C_PTR:
            specifics.append((f, f.name + "_cptr", True))
    for generic, specifics in generics.items():
        for prefix in ("", "P"):
            yield f"interface {prefix}{generic}" if f08 or len(specifics) > 1 else "interface"
            for f, name, c_ptr in specifics:
                yield from procedure(f, prefix + name, f08, c_ptr)
            yield "end interface"


def sentinel(name: str, declared: str, label: str) -> str:
    return f"{declared}, target, bind(C, name='weft_fortran_{label}_') :: MPI_{name}"


def opening(name: str, *uses: str) -> Iterator[str]:
    from_c = "c_char, c_int, c_int64_t, c_ptr"
    yield from (f"module {name}", f"use, intrinsic :: iso_c_binding, only: {from_c}", *uses)
    yield from ("implicit none", f"private :: {from_c}")


def shared_module() -> Iterator[str]:
    yield from opening("weft_mpi_shared")
    yield from (f"integer(4), parameter :: {name} = {value}" for name, value in numbers())
    for name, dimensions in SENTINELS.items():
        yield sentinel(
            name.upper() + dimensions, "character(kind=c_char)" if "argv" in name else "integer(4)", name
        )
    yield from ("type, bind(C) :: MPI_Status", "integer(4) :: MPI_SOURCE, MPI_TAG, MPI_ERROR")
    yield from (f"integer(4) :: MPI_internal({STATUS_SIZE - 3})", "end type")
    for kind in HANDLES:
        yield from (f"type, bind(C) :: {kind.c_type}", "integer(4) :: MPI_VAL", "end type")
    comparisons = {"==": "same", "/=": "other"}
    for operator, word in comparisons.items():
        names = ", ".join(f"{word}_{kind.name}" for kind in HANDLES)
        yield from (f"interface operator({operator})", f"module procedure {names}", "end interface")
        yield f"private :: {names}"
    yield from ("interface MPI_Sizeof", "subroutine MPI_Sizeof_f08ts(x, size, ierror) bind(C)", "import")
    yield from ("type(*), dimension(..) :: x", "integer(4), intent(out) :: size")
    yield from ("integer(4), optional, intent(out) :: ierror", "end subroutine", "end interface", "contains")
    for operator, word in comparisons.items():
        for kind in HANDLES:
            yield f"elemental logical(4) function {word}_{kind.name}(left, right)"
            yield f"type({kind.c_type}), intent(in) :: left, right"
            yield from (f"{word}_{kind.name} = left%MPI_VAL {operator} right%MPI_VAL", "end function")
    yield "end module"


def module(name: str, f08: bool) -> Iterator[str]:
    yield from opening(name, "use weft_mpi_shared")
    yield from (f"{kind}, parameter :: {constant} = {value}" for kind, constant, value in constants(f08))
    if f08:
        yield sentinel("STATUS_IGNORE", "type(MPI_Status)", "f08_status_ignore")
        yield sentinel("STATUSES_IGNORE(1)", "type(MPI_Status)", "f08_statuses_ignore")
        types = {f.name: f for f in CALLBACKS.values() if not f.marks & {"c_only", "no_f08"}}
        yield "abstract interface"
        yield from (line for f in types.values() for line in procedure(f, f.name, f08))
        yield "end interface"
        yield from (f"procedure({of}) :: {fn}" for fn, of in binding.PREDEFINED.items() if of in types)
    else:
        yield from (
            sentinel(s.upper() + dimensions, "integer(4)", s) for s, dimensions in OLD_STATUSES.items()
        )
        yield from (f"external :: {fn}" for fn in binding.PREDEFINED if not fn.endswith("_C"))
    yield from interfaces(f08)
    yield "end module"
    # Open MPI keeps the extensions in a module of their own.
    extensions = [f.name for f in binding.BOUND] + [constant for constant, _ in numbers()]
    extensions = [extension for extension in extensions if extension.startswith("MPIX_")]
    yield from (f"module {name}_ext", f"use {name}, only: {', '.join(extensions)}", "end module")


def mpif_h() -> str:
    note = "! MPI's constants, for fixed and free form. Generated from Weft's table.\n"
    return note + "".join(f"      {line}\n" for line in header())


def modules() -> str:
    lines = ["! The modules of MPI. Generated from Weft's table.", *shared_module()]
    lines += [*module("mpi", False), *module("mpi_f08", True)]
    # BIND(C) wants the kinds by C's names.
    lines = [
        line.replace("integer(4)", "integer(c_int)").replace("integer(8)", "integer(c_int64_t)")
        for line in lines
    ]
    return "".join(
        " &\n  ".join(textwrap.wrap(line, 120)) + "\n" if line[120:] else line + "\n" for line in lines
    )
