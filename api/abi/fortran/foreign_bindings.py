"""foreign_bindings.py FILE: writes another library's Fortran bindings, with gfortran's names.

MPICH's are mpich.cpp. Open MPI's are openmpi.cpp, and openmpi_blocks.cpp for its C library.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import binding
from entry_points import Library, Style
from foreign import MPICH, OPEN_MPI, Abi
from table import CONSTANTS, FUNCTIONS, HANDLES, Function, parse

# MPICH's functions that are only refused, each with the number of its arguments before ierror.
REFUSED = """Allreduce_enqueue:6 Comm_get_stream:3 Info_set_hex:4 Irecv_enqueue:7 Isend_enqueue:7
    Send_enqueue:6 Start_progress_thread:1 Stop_progress_thread:1 Stream_comm_create:3 Stream_create:2
    Stream_comm_create_multiplex:4 Stream_free:1 Stream_irecv:9 Stream_isend:9 Stream_progress:1 Stream_recv:9
    Stream_send:8 Threadcomm_finish:1 Threadcomm_free:1 Threadcomm_init:3 Threadcomm_start:1 Wait_enqueue:2
    Waitall_enqueue:3 Recv_enqueue:7"""
MPICH_OWN = ["MPIX_Comm_test_threadcomm(comm, out logical flag)", "MPIX_Request_is_complete(request)"]

MPICH_BLOCKS = {
    "mpipriv1_": 28,
    "mpipriv2_": 24,
    "mpiprivc_": 2,
    "mpifcmb5_": 4,
    "mpifcmb9_": 4,
    "mpifcmba_": 4,
}
MPICH_BLOCKS |= {"MPIR_F08_MPI_BOTTOM": 4, "MPIR_F08_MPI_IN_PLACE": 4}
MPICH_BLOCKS |= {"MPIR_F08_MPI_STATUS_IGNORE_OBJ": 20, "MPIR_F08_MPI_STATUSES_IGNORE_OBJ": 20}
MPICH_SENTINELS = {
    "bottom": ["mpipriv1_", "MPIR_F08_MPI_BOTTOM"],
    "in_place": ["mpipriv1_ + 4", "MPIR_F08_MPI_IN_PLACE"],
    "status_ignore": ["mpipriv1_ + 8", "mpipriv2_", *(name for name in MPICH_BLOCKS if "STATUS" in name)],
}
_IN_MPIF = {"buffer_automatic": "mpifcmba_", "errcodes_ignore": "mpipriv2_ + 20", "unweighted": "mpifcmb5_"}
_IN_MPIF |= {"weights_empty": "mpifcmb9_", "argvs_null": "mpiprivc_", "argv_null": "mpiprivc_ + 1"}
for _name, _address in _IN_MPIF.items():
    _variable = f"__mpi_f08_link_constants_MOD_mpi_{_name}"
    MPICH_SENTINELS[_name] = [_variable, _address]
    MPICH_BLOCKS[_variable] = 1 if "argv" in _name else 4

OPEN_MPI_BLOCKS = {"bottom": 4, "in_place": 4, "errcodes_ignore": 4, "unweighted": 4, "weights_empty": 4}
OPEN_MPI_BLOCKS |= {"argv_null": 1, "argvs_null": 1, "status_ignore": 24, "statuses_ignore": 24}

SIZES = {f"int{8 * n}": n for n in (1, 2, 4, 8)} | {f"real{8 * n}": n for n in (4, 8, 16)}
SIZES |= {f"complex{8 * n}": 2 * n for n in (4, 8, 16)} | {"logical": 4, "character": 1}


def spellings(name: str) -> list[str]:
    """All that compilers make of an external name, and of its profiling name."""
    found = [s for n in (name, "P" + name) for s in (n.lower() + "_", n.lower() + "__", n.lower(), n.upper())]
    return [spelling for spelling in found if spelling not in CONSTANTS]  # C has MPI_DUP_FN as a macro


def bound(abi: Abi) -> list[Function]:
    return [f for f, _ in abi.functions() if "c_only" not in f.marks] + [FUNCTIONS["MPI_F_sync_reg"]]


def handle_numbers(abi: Abi) -> Iterator[tuple[str, str, str]]:
    """Each predefined handle: its kind, its name, and its number in Fortran."""
    for v in abi.values:
        if v.kind.sort == "handle" and (v.in_fortran or v.in_header and not v.is_symbol):
            yield v.kind.name, v.name, f"static_cast<int>({v.in_fortran or v.text})"
            if v.name == "MPI_CXX_FLOAT_COMPLEX" and v.in_fortran:
                yield v.kind.name, "MPI_CXX_COMPLEX", f"static_cast<int>({v.in_fortran})"


def start(abi: Abi, descriptor: str, sentinels: dict[str, list[str]], prelude: list[str]) -> Library:
    prelude.append("const bool handles_are_numbers = (weft_fortran_start(), start_foreign(), false);")
    for kind in ("comm", "datatype"):
        own = {
            number: CONSTANTS.get(name)
            for k, name, number in reversed(list(handle_numbers(abi)))
            if k == kind
        }
        cases = "".join(f"case {number}: return {c.value if c else 0}; " for number, c in own.items())
        prelude.append(f"int own_{kind}(MPI_Fint number) {{ switch (number) {{ {cases}}} return number; }}")
    in_module = [f"__mpi_f08_callbacks_MOD_mpi_conversion_fn_null{form}" for form in ("", "_c")]
    sentinels["conversion_fn_null"] = [*spellings("MPI_CONVERSION_FN_NULL")[:3], *in_module]
    made = Library(descriptor, sentinels, "\n".join(prelude), [f"api/abi/fortran/{abi.name}.hpp"])
    for name in binding.PREDEFINED:
        made.add_predefined([*spellings(name), f"__mpi_f08_callbacks_MOD_{name.lower()}"], name)
    return made


def add_types(made: Library, module: str, sizes: dict[str, int], owner: str = "") -> None:
    """What gfortran has for each derived type of a module, so that a polymorphic variable may hold one."""
    for name, size in sizes.items():
        full_name, digest = f"{owner or module}_{name.capitalize()}", 0
        for character in "" if owner else full_name:
            digest = (digest * 65599 + ord(character)) % 2**32
        copy, initial, vtab = (
            f"__{module}_MOD___{part}_{full_name}" for part in ("copy", "def_init", "vtab")
        )
        made.define([copy], "const void* from, void* to", f"std::memcpy(to, from, {size});")
        made.others.append(f"VARIABLE(char, {initial}[{size}], {{}})")
        made.others.append(
            f"VARIABLE(TypeRecord, {vtab}, {{{digest % 10**8}, {size}, nullptr, {initial}, {copy}}})"
        )


def handle_types(status_bytes: int, *more: str) -> dict[str, int]:
    return dict.fromkeys([*(kind.c_type for kind in HANDLES), *more], 4) | {"MPI_Status": status_bytes}


def add_comparisons(made: Library, same: list[str], other: list[str]) -> None:
    for symbols, operator in ((same, "=="), (other, "!=")):
        made.define(symbols, "const int* left, const int* right", f"return *left {operator} *right;", "int")


def add_constants(made: Library, abi: Abi, prefix: str) -> None:
    made.others += [
        f"VARIABLE(int, {prefix}{name.lower()}, {number})" for _, name, number in handle_numbers(abi)
    ]


def mpich_f08_names(f: Function, profiling: bool) -> list[str]:
    """A large-count form is NAME_c_f08 from version 4.1 on, and NAME_f08_large before."""
    name = re.sub("^(mpix?)_", r"p\1r_" if profiling else r"\1_", f.name.lower())
    suffix = "_f08ts" if binding.has_buffer(f) else "_f08"
    names = [f"{name}{suffix}_", *[f"{name[:-2]}{suffix}_large_"] * f.large]
    return names + [names[0].replace("mpix", "mpi")] * ("Delete_error" in f.name)


def add_mpich_functions(made: Library) -> None:
    """Its mpif.h calls C's MPI_ names, even from PMPI_ ones. Its mpi_f08 does so only with a buffer."""
    own = [f for line in MPICH_OWN for f in parse(line, "")]
    for f in [*bound(MPICH), *own]:
        if "Query" in f.name:
            f = replace(f, result=None)  # the answer is its ierror
        unseen = re.search("(et_attr|Attr_(get|put)|create_errhandler|Errhandler_create|Op_create)$", f.name)
        if not f.large:
            forms = [f.name, *[f.name + "_cptr"] * (f in binding.WITH_C_PTR)]
            plain = FUNCTIONS[f.name] if re.match("MPI_P(send|recv)", f.name) else f
            made.add(
                plain, Style.OLD, [s for form in forms for s in spellings(form)], "P" * bool(unseen) + f.name
            )
        if binding.in_f08(f):
            symbols = mpich_f08_names(f, False) + mpich_f08_names(f, True)
            if f.name in ("MPI_Status_f082f", "MPI_Status_f2f08"):
                symbols += [f"__mpi_f08_types_MOD_{p}{f.name.lower()}" for p in ("", "p")]
            made.add(f, Style.SECTIONS, symbols, "P" * (not binding.has_buffer(f)) + f.name)
    places = dict(word.partition("@")[::2] for word in MPICH.refused.split())
    for short_name, count in (word.split(":") for word in REFUSED.split()):
        name = "MPIX_" + short_name
        has_buffer = re.search("send|recv|Allreduce|hex", name, re.I)
        forms = ["_f08ts_", "_c_f08ts_", "_f08ts_large_"] if has_buffer else ["_f08_"]
        symbols = [prefix + short_name.lower() + form for prefix in ("mpix_", "pmpixr_") for form in forms]
        parameters = "".join(f"const int* a{index}, " for index in range(int(count))) + "int* ierror"
        passed = "0L, " * int(places[name]) + f"*a{places[name]}" if places[name] else ""
        made.others.append(f"EXPORT int {name}({'long, ' * int(places[name] or 0)}{'int' * bool(passed)});")
        made.define(
            spellings(name) + symbols,
            parameters,
            f"const int code = {name}({passed}); if (ierror) *ierror = code;",
        )


def mpich() -> str:
    prelude = [f"BLOCK({name}, {size})" for name, size in MPICH_BLOCKS.items()]
    made = start(MPICH, "GnuDescriptor", MPICH_SENTINELS, prelude)
    add_mpich_functions(made)
    add_constants(made, MPICH, "__mpi_f08_compile_constants_MOD_")
    for module in ("mpi_constants", "mpi_f08_types"):
        add_types(made, module, handle_types(20, "MPIX_Stream"))
    add_types(made, "mpi_c_interface_types", {"c_status": 20})
    for module in ("mpi_c_interface_types", "mpi_f08_types"):
        add_types(made, module, {"c_ptr": 8, "c_funptr": 8}, "__iso_c_binding")
    kinds = [f"mpi_{kind.name}" for kind in HANDLES] + ["mpix_stream"]
    same, other = (
        [f"__mpi_constants_MOD_{kind.split('_')[1]}{word}" for kind in kinds]
        + [
            f"__mpi_f08_types_MOD_{kind}_{form}"
            for kind in kinds
            for form in (word, f"f08_{word}_f", f"f_{word}_f08")
        ]
        for word in ("eq", "neq")
    )
    add_comparisons(made, same, other)
    conversions = [
        f"__mpi_f08_types_MOD_{p}mpi_status_{way}" for p in ("", "p") for way in ("c2f08", "f082c")
    ]
    made.define(
        conversions,
        "const MPI_Status* from, MPI_Status* to, int* ierror",
        "*to = *from; if (ierror) *ierror = 0;",
    )
    assignments = [f"__mpi_f08_types_MOD_mpi_status_{way}" for way in ("c_assign_f08", "f08_assign_c")]
    made.define(assignments, "MPI_Status* to, const MPI_Status* from", "*to = *from;")
    for name, size in SIZES.items():
        made.add_sizeof([f"__mpi_f08_types_MOD_mpi_sizeof_{'x' * name[-1].isdigit()}{name}"], size)
    for size, names in {
        1: "ch ch1 i1",
        2: "i2",
        4: "i i4 l l4 r r4",
        8: "cx cx8 d i8 r8",
        16: "cx16",
    }.items():
        made.add_sizeof(
            [f"__mpi_sizeofs_MOD_mpi_sizeof_{n}{v}" for n in names.split() for v in ("", "v")], size
        )
    return made.source()


def openmpi() -> str:
    """All of it calls C's PMPI_ names."""
    sentinels = {name: [f"mpi_fortran_{name}_"] for name in OPEN_MPI_BLOCKS}
    sentinels["buffer_automatic"] = []
    sentinels["status_ignore"] += sentinels.pop("statuses_ignore")
    made = start(
        OPEN_MPI, "void", sentinels, [f"EXPORT char mpi_fortran_{name}_[];" for name in OPEN_MPI_BLOCKS]
    )
    for f in bound(OPEN_MPI):
        if f.large:
            continue
        takes_handles = re.search("(Op|Errhandler)_create$|create_errhandler", f.name)
        callee = "create_in_fortran" if takes_handles else "P" + f.name
        forms = [f.name, *[f.name + "_cptr"] * (f in binding.WITH_C_PTR)]
        made.add(f, Style.OLD, [symbol for form in forms for symbol in spellings(form)], callee)
        made.add(f, Style.F08, [f"{p}{f.name.lower()}_f08_" for p in ("", "p")], callee)
    add_constants(made, OPEN_MPI, "__mpi_f08_types_MOD_")
    made.others += [
        f"VARIABLE(int, ompi_f08_{name.lower().removesuffix('_t')}, {number})"
        for _, name, number in handle_numbers(OPEN_MPI)
    ]
    modules = ("mpi_f08_types", "mpi_types")  # of versions 4 and 5
    for module in modules:
        add_types(made, module, handle_types(24))
    add_types(made, "mpi_f08_types", {"c_ptr": 8, "c_funptr": 8}, "__iso_c_binding")
    same, other = (
        [f"__{m}_MOD_ompi_{k.name}_op_{word}" for m in modules for k in HANDLES] for word in ("eq", "ne")
    )
    add_comparisons(made, same, other)
    for name, size in SIZES.items():
        made.add_sizeof(
            [f"{p}{binding.sizeof_name(name, rank)}_" for p in ("", "p") for rank in range(16)], size
        )
    return made.source()


def openmpi_blocks() -> str:
    """Libraries that Python loads apart see one copy of these only if the C library has it."""
    lines = [f"BLOCK(mpi_fortran_{name}_, {size})\n" for name, size in OPEN_MPI_BLOCKS.items()]
    return '#include "api/abi/fortran/symbols.hpp"\n' + "".join(lines)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    text = {"mpich": mpich, "openmpi": openmpi, "openmpi_blocks": openmpi_blocks}[path.stem]()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
