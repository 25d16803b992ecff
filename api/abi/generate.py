"""generate.py ABI header|layer: prints another library's mpi.h, or the entry points that convert from it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from foreign import ABIS, OBJECT_BYTES, Abi, Value
from table import CALLBACKS, CONSTANTS, HANDLES, KINDS, Function, Kind, Parameter

SPECIAL = re.findall(
    r"\bMPI_\w+", (Path(__file__).parent / "special.hpp").read_text().split("FUNCTIONS(X)")[1]
)
# Kinds of pointer that have special values.
POINTERS = {"buffer": "void*", "memory": "void*", "weight": "int*", "t_pvar": "MPI_T_pvar_handle"}
# Values that are the same in every ABI, and worth a test in line.
USUAL = {"rank": ">= 0", "tag": ">= 0", "error": "== 0"}
# The calls that carry small messages. The others are compiled for size, which takes a third of the time.
FAST = r"MPI_(I?[sS]end|I?[rR]ecv|Sendrecv|Wait.*|Test(all|any|some)?|Start|Iprobe|Put|Get|Allreduce|Bcast)"

Pairs = list[tuple[int, int]]


def c_value(value: Value) -> str:
    kind = value.kind
    if kind.sort == "handle":
        return f"(({kind.c_type}){'&' * value.is_symbol}{value.text})"
    if kind.sort in ("code", "flags", "number") or kind.name in ("length", "status_layout", "version"):
        return f"({value.text})"
    is_element = kind.sort in ("choice", "status") or kind.name == "weight"
    return f"(({kind.c_type}{'*' * is_element}){value.text})"


def header(abi: Abi) -> Iterator[str]:
    yield f"#ifndef WEFT_MPI_H\n#define WEFT_MPI_H\n#define WEFT_ABI_{abi.name.upper()}"
    yield '#include <stddef.h>\n#include <stdint.h>\n#ifdef __cplusplus\nextern "C" {\n#endif'
    yield "#pragma GCC visibility push(default)"
    yield "typedef intptr_t MPI_Aint;\ntypedef int64_t MPI_Count, MPI_Offset;"
    yield "typedef int MPI_Fint, MPI_T_cb_safety, MPI_T_source_order;"
    for name in ("MPI_Status", "MPI_F08_status"):
        yield f"typedef struct {{ {abi.status_fields} }} {name};"
    for kind in KINDS.values():
        if kind.sort == "handle" and kind.name != "file" and abi.handle_type == "int":
            yield f"typedef int {kind.c_type};"
        elif kind.sort in ("handle", "tool"):
            yield f"typedef struct weft_foreign_{kind.name}* {kind.c_type};"
    for callback in CALLBACKS.values():
        yield f"typedef {callback.c_result} {callback.name}({callback.c_parameters});"
    for value in abi.values:
        if value.is_symbol:
            object_type = "char" if value.kind.sort == "handle" else "void"
            yield f"extern {object_type} {value.text}{'[]' if value.kind.sort == 'handle' else '(void)'};"
        if value.in_header:
            yield f"#define {value.name} {c_value(value)}"
    yield "extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;"
    yield "extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;"
    if abi.name == "mpich":
        yield "extern int *const MPI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY;"
        yield "extern const MPI_T_pvar_handle MPI_T_PVAR_ALL_HANDLES;"
    for function, _ in abi.functions():
        for name in (function.name, "P" + function.name):
            yield f"{function.c_result} {name}({function.c_parameters});"
    yield "int MPIX_Op_create_x(void (*)(void*, void*, MPI_Count, MPI_Datatype, void*), void (*)(void*), int,"
    yield "    void*, MPI_Op*);"
    for scope in ("Comm", "File", "Session", "Win"):
        yield f"int MPIX_{scope}_create_errhandler_x(void (*)(MPI_{scope}, int, void*), void (*)(void*),"
        yield "    void*, MPI_Errhandler*);"
    yield "#pragma GCC visibility pop\n#ifdef __cplusplus\n}\n#endif\n#endif"


def convert_flags(pairs: Pairs) -> str:
    known = " | ".join(f"(value & {given} ? {result} : 0)" for given, result in pairs)
    return f"return {known} | (value & ~{sum(given for given, _ in pairs)} ? 1 << 30 : 0);"


def convert_pointer(pairs: Pairs, c_type: str) -> str:
    choices = "".join(f"value == ({c_type}){a} ? ({c_type}){b} : " for a, b in pairs if a != b)
    return f"return {choices}value;"


def convert_code(pairs: Pairs, otherwise: str) -> str:
    """Where a value is given twice, its first result counts."""
    cases = "".join(f"case {given}: return {result}; " for given, result in dict(reversed(pairs)).items())
    return f"switch (value) {{ {cases}}} return {otherwise};"


def conversions(abi: Abi, kind: Kind) -> Iterator[str]:
    """KIND_in and KIND_out."""
    name, c_type = kind.name, POINTERS.get(kind.name, kind.c_type)
    values = [v for v in abi.values if v.kind.name == name.replace("memory", "buffer")]
    if kind.sort == "handle":
        null, foreign = values[0].name, foreign_type(kind)
        yield f"inline {c_type} {name}_in({foreign} value) {{ return handle_in(bits_of(value), {null}); }}"
        yield f"inline {foreign} {name}_out({c_type} own) {{ return ({foreign})handle_out(bits_of(own)); }}"
        return
    inward = [(int(v.text, 0), CONSTANTS[v.name].value) for v in values if v.name in CONSTANTS]
    for way, pairs in (("in", inward), ("out", [(own, other) for other, own in inward])):
        if kind.sort == "flags":
            body = convert_flags(pairs)
        elif name in POINTERS:
            body = convert_pointer(pairs, c_type)
        else:
            # A number that means something only to Weft must stay invalid.
            invalid = [(own, 1 - 2**31) for _, own in pairs if way == "in"]
            body = convert_code(pairs + invalid, f"other_code_{way}(value)" if name == "error" else "value")
        if name in USUAL:
            if name == "error":
                yield f"[[gnu::noinline]] static int named_error_{way}(int value) {{ {body} }}"
                body = f"return named_error_{way}(value);"
            body = f"if (value {USUAL[name]}) [[likely]] return value; {body}"
        yield f"{c_type} {name}_{way}({c_type} value) {{ {body} }}"


def is_converted(kind: Kind) -> bool:
    return (kind.sort in ("handle", "code", "flags") or kind.name in POINTERS) and kind.name != "darg"


def foreign_type(kind: Kind) -> str:
    return "void*" if kind.name == "file" else "Handle"


def declaration(p: Parameter) -> str:
    if p.kind.sort == "status":
        return f"{'const ' * (p.direction == 'in')}Status* {p.name}"
    return (
        p.declaration().replace(p.kind.c_type, foreign_type(p.kind))
        if p.kind.sort == "handle"
        else p.declaration()
    )


def argument(abi: Abi, function: Function, p: Parameter) -> str:
    kind, name = p.kind.name, p.name
    limit = next((v.text for v in abi.values if v.name == p.length), None)
    if kind == "string" and p.direction == "out" and limit and int(limit) < CONSTANTS[p.length].value:
        length = "resultlen" if function.parameters[-1].name == "resultlen" else "nullptr"
        return f"ShortText<{p.length}>({name}, {limit}, {length})"
    if kind == "status":
        return f"Statuses({name}, {p.length})" if p.length else f"{p.direction.title()}Status({name})"
    if function.name.startswith("MPI_Status_get_"):
        return name
    if name == "buffer_addr":
        return f"Out(static_cast<void**>({name}), memory_out)"
    if not is_converted(p.kind) or function.name == "MPI_Abort" and kind == "error" or p.length == "@spawned":
        return name
    if kind in POINTERS and p.kind.sort != "tool":
        return f"{kind}_in(const_cast<{POINTERS[kind]}>({name}))"
    if not p.is_array:
        return {"in": f"{kind}_in({name})", "out": f"Out({name}, {kind}_out)"}.get(
            p.direction, f"in_out({name}, {kind}_in, {kind}_out)"
        )
    length = p.length
    if length.startswith("@"):
        length = "lengths.receive" if name == "recvtypes" else "lengths.send"
        if name == "sendtypes":
            length = f"buffer_in(const_cast<void*>(sendbuf)) == MPI_IN_PLACE ? 0 : {length}"
    elif function[length].direction != "in":
        length = f"{length} ? *{length} : 0"
    elif any(other.name == "root" for other in function.parameters):
        length = f"is_root(root, comm_in(comm)) ? {length} : 0"
    if p.direction == "in":
        return f"InArray({name}, {length}, {kind}_in)"
    ways = f"{kind}_out" + f", {kind}_in" * (p.direction == "inout")
    return f"OutArray<{p.kind.c_type}, {ways}>({name}, {length})"


def entry(abi: Abi, function: Function, own_name: str) -> Iterator[str]:
    parameters, result = function.parameters, function.result
    result_type = foreign_type(result) if result and result.sort == "handle" else function.c_result
    if result and result.sort == "handle":
        body = f"return ({result_type})handle_of_number(number, {result.c_type.upper()}_NULL);"
    elif function.chapter == "Handles as integers":
        body = f"return number_of_handle(bits_of({parameters[0].kind.name}_in({parameters[0].name})));"
    elif any(p.kind.name in ("f_status", "f08_status") for p in parameters):
        body = f"return copy_status({parameters[0].name}, {parameters[1].name});"
    else:
        if own_name not in SPECIAL:
            yield f"WEFT_CALLS({own_name});"
        called = f"special::{own_name}" if own_name in SPECIAL else f"weft_{own_name}"
        body = f"{called}({', '.join(argument(abi, function, p) for p in parameters)})"
        body = f"return {body};" if result else f"return error_out({body});"
        if "lengths." in body:
            of_neighbours = str("eighbor" in own_name).lower()
            body = f"const auto lengths = mpi::weft_array_lengths(comm_in(comm), {of_neighbours});\n  {body}"
    declarations = ", ".join([declaration(p) for p in parameters] + ["..."] * function.variadic)
    speed = "WEFT_FAST" if re.fullmatch(FAST, function.name) else "WEFT_SMALL"
    yield f"WEFT_FOREIGN_AS({speed}, {result_type}, {function.name}, {declarations}) {{\n  {body}\n}}"


def layer(abi: Abi) -> Iterator[str]:
    yield '#include "api/abi/arguments.hpp"\n#include "api/abi/special.hpp"\nnamespace weft::abi {'
    handles = [v for v in abi.values if v.kind.sort == "handle"]
    for symbol, kind_name in {v.text: v.kind.name for v in handles if v.is_symbol}.items():
        yield f"WEFT_VARIABLE(Bits[{OBJECT_BYTES[kind_name] // 8}], {symbol}, {{}});"
    for symbol in {v.text for v in abi.values if v.is_symbol and v.kind.sort == "callback"}:
        stands_for = (
            "copy_value" if "DUP" in symbol.upper() else "copy_nothing" if "COPY" in symbol else "do_nothing"
        )
        yield f"WEFT_PREDEFINED_CALLBACK({symbol}, {stands_for})"
    yield "void add_predefined_handles() {"
    for v in handles:
        bits = f"bits_of(exported_{v.text})" if v.is_symbol else v.text
        own = v.name.replace("MPIR_ERRORS_THROW_EXCEPTIONS", "MPI_ERRORS_ARE_FATAL")
        number = v.in_fortran or ("-1" if v.is_symbol else f"static_cast<int>({v.text})")
        yield f"  add_handle(bits_of({own}), bits_of({v.kind.c_type.upper()}_NULL), {bits}, {number});"
    yield "}"
    for kind in KINDS.values():
        if is_converted(kind):
            yield from conversions(abi, kind)
    yield f"const int default_darg = {next(v.text for v in abi.values if v.kind.name == 'darg')};"
    yield f"const int last_code = {next(v.text for v in abi.values if v.name == 'MPI_ERR_LASTCODE')};"
    for function, own_name in abi.functions():
        yield from entry(abi, function, own_name)
    for name, _, place in (word.partition("@") for word in abi.refused.split()):
        before = "long, " * int(place or 0)
        comm = "comm_in(comm)" if place else "MPI_COMM_NULL"
        yield f"WEFT_FOREIGN(int, {name}, {before + 'Handle comm' if place else ''}) {{"
        yield f'  return error_out(mpi::weft_refuse({comm}, "{name}"));\n}}'
    yield "}"


if __name__ == "__main__":
    assert all(kind.name in OBJECT_BYTES for kind in HANDLES)
    print("\n".join({"header": header, "layer": layer}[sys.argv[2]](ABIS[sys.argv[1]])))
