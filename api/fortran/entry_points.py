"""Writes the C++ of a Fortran library, for any ABI. Each entry point calls the C function."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

import binding
from table import CALLBACKS, Function, Parameter


class Style(Enum):
    OLD = "old"  # mpif.h and the mpi module
    F08 = "f08"  # a buffer is an address
    SECTIONS = "sections"  # a buffer is a descriptor


@dataclass
class Library:
    """Collects the entry points. Symbols that would have the same code are aliases."""

    descriptor: str
    # For each Sentinel, the addresses that mean it. The symbols that they name are declared by `prelude`.
    sentinels: dict[str, list[str]]
    prelude: str
    headers: list[str] = field(default_factory=list)
    callers: dict[tuple[Function, Style], dict[str, list[str]]] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)

    def add(self, f: Function, style: Style, symbols: list[str], callee: str) -> None:
        if style is Style.SECTIONS and not binding.has_buffer(f):
            style = Style.F08
        if style is Style.F08 and all(p.name != "buffer_addr" for p in f.parameters):
            style = Style.OLD
        self.callers.setdefault((f, style), {}).setdefault(callee, []).extend(symbols)

    def define(self, symbols: list[str], parameters: str, body: str, result: str = "void") -> None:
        self.others.append(definition(symbols, result, parameters, body))

    def add_predefined(self, symbols: list[str], name: str) -> None:
        f = CALLBACKS[binding.PREDEFINED[name]]
        parameters = ", ".join([*(fortran_parameter(p, "") for p in f.parameters), "MPI_Fint* ierror"])
        body = "*flag = false; " * ("NULL_COPY" in name) + "*ierror = MPI_SUCCESS;"
        if "DUP" in name:
            body = "*attribute_val_out = *attribute_val_in; *flag = true; " + body
        self.define(symbols, parameters, body)

    def add_sizeof(self, symbols: list[str], size: object, x: str = "void*") -> None:
        body = f"*size = static_cast<MPI_Fint>({size}); if (ierror) *ierror = MPI_SUCCESS;"
        self.define(symbols, f"{x} x, MPI_Fint* size, MPI_Fint* ierror", body)

    def source(self) -> str:
        lines = ["// Generated from Weft's table.", '#pragma GCC diagnostic ignored "-Wunused-parameter"']
        lines += [f'#include "api/fortran/{name}.hpp"' for name in ("callbacks", "sections", "text")]
        lines += [f'#include "{header}"' for header in self.headers]
        lines += ['#define EXPORT extern "C" [[gnu::visibility("default")]]', "namespace weft::fortran {"]
        lines += [f"using Descriptor = {self.descriptor};", self.prelude, *self.others]
        lines.append("[[gnu::always_inline]] inline bool is(Sentinel sentinel, const void* address) {")
        for name, addresses in self.sentinels.items():
            lines += [
                f"  if (sentinel == Sentinel::{name} && address == (void*)({a})) return true;"
                for a in addresses
            ]
        lines.append("  return false;\n}")
        lines.append(
            f"void* automatic_buffer() {{ return {[*self.sentinels['buffer_automatic'], '0'][0]}; }}"
        )
        for (f, style), callers in self.callers.items():
            lines += entry_points(f, style, callers)
        return "\n".join([*lines, "}\n"])


def definition(symbols: list[str], result: str, parameters: str, body: str) -> str:
    first, *aliases = symbols
    lines = [f"EXPORT {result} {first}({parameters}) noexcept {{ {body} }}"]
    lines += [f'EXPORT decltype({first}) {alias} __attribute__((alias("{first}")));' for alias in aliases]
    return "\n".join(lines)


def fortran_parameter(p: Parameter, descriptor: str) -> str:
    kind, element = p.kind, "void"
    if kind.sort == "choice" and descriptor:
        return f"const {descriptor}* {p.name}_array"
    if kind.sort == "handle" or kind.name.startswith("old_") or kind.name == "weight":
        element = "MPI_Fint"
    elif kind.sort in ("number", "code", "flags"):
        element = p.element_type
    elif kind.sort == "text" or kind.name in ("attribute", "state"):
        element = "char" if kind.sort == "text" else "MPI_Aint"
    return f"{element}* {p.name}"


def handle_kind(p: Parameter) -> str:
    return "OldAint" if p.kind.name == "old_aint" else p.kind.c_type[4:].replace("Datatype", "Type")


def is_root(f: Function) -> str:
    return "comm_number(comm, CommNumber::rank) == *root" if "spawn" in f.name else "true"


def length(f: Function, p: Parameter) -> str:
    """That of an argument which the call ignores is zero, since the array may then be anything."""
    if p.length.startswith("@"):
        number = f"comm_number(comm, CommNumber::{p.length[1:]})"
        return f"is(Sentinel::in_place, sendbuf) ? 0 : {number}" if p.name == "sendtypes" else number
    number = p.length if p.length.startswith("MPI_") else f"*{p.length}"
    return f"{is_root(f)} ? {number} : 0" if "spawn" in f.name else number


def text_argument(f: Function, p: Parameter) -> str:
    given = f"{p.name}, {p.name}_length"
    if p.direction == "out":
        return f"TextResult({given}, {length(f, p)})"
    if p.kind.name == "string":
        return f"Text({given}{', true' if re.search('set_name|error_string', f.name) else ''})"
    count = ", *count" if p.length else ""
    return f"{'Texts' if p.kind.name == 'strings' else 'TextLists'}({given}, {is_root(f)}{count})"


def callback_argument(f: Function, p: Parameter) -> str:
    name = p.kind.name
    owner, integer = (name.split("_")[0], "MPI_Aint") if "attr" in name else ("Comm", "MPI_Fint")
    if match := re.search("copy|delete", name.lower()):
        return f"{match[0]}_attribute<{owner}, {integer}>"
    if name.startswith("Grequest"):
        return f"{name.split('_')[1]}_request"
    if "conversion" in name:
        convert = f"&convert_data<{int(p.name.startswith('write'))}, {'MPI_Count' if f.large else 'int'}>"
        return f"is(Sentinel::conversion_fn_null, {p.name}) ? nullptr : {convert}"
    return "extent_in_file" if "extent" in name else f"as_c_function<MPI_{name}>({p.name})"


def c_argument(f: Function, p: Parameter, style: Style) -> str:
    name, kind = p.name, p.kind.name
    if p.kind.sort == "text":
        return text_argument(f, p)
    if p.kind.sort == "callback":
        return callback_argument(f, p)
    if p.kind.sort == "handle" or kind == "old_aint":
        converted = f"<{handle_kind(p)}, {p.direction}>({name}"
        if p.is_array:
            return f"ConvertedArray{converted}, {length(f, p)})"
        return f"{handle_kind(p)}::c(*{name})" if p.direction == "in" else f"Converted{converted})"
    if kind.endswith("state"):
        functions = ", ".join(other.name for other in f.parameters if other.kind.sort == "callback")
        record = f"{{{{{functions}}}, *{name}}}"
        return f"new RequestCallbacks{{{record}, {name}}}" if "Grequest" in f.name else f"lasting({record})"
    if kind.endswith("attribute"):
        key = next(other.name for other in f.parameters if other.kind.name == "keyval")
        result = f"AttributeResult({name}, c_keyval(*{key}), flag)"
        return f"weft_fortran_box(*{name})" if p.direction == "in" else result
    if p.direction == "inout" and any(
        other.kind.name == "string" and other.length == name for other in f.parameters
    ):
        return f"TextRoom({name})"
    if p.kind.sort == "choice":
        return f"c_buffer({name})"
    if p.length == "@spawned" or p.length.endswith(",3"):
        return f"c_errcodes({name})" if kind == "error" else f"reinterpret_cast<int (*)[3]>({name})"
    if name == "buffer_addr":
        return "Detached()" if style is Style.OLD else f"Detached(static_cast<void**>({name}))"
    by_kind = {
        "argc": "0",
        "argv": "nullptr",
        "status": f"c_status({name})",
        "f_status": f"static_cast<MPI_Fint*>({name})",
        "f08_status": f"static_cast<MPI_F08_status*>({name})",
        "weight": f"c_weights({name})",
        "index": f"Indices({name}{', outcount' * p.is_array})",
        "keyval": f"c_keyval(*{name})" if p.direction == "in" else name,
    }
    return by_kind.get(kind, name if "*" in p.c_type else f"*{name}")


def address_in_section(p: Parameter) -> str:
    array = f"{p.name}_array"
    if p.kind.name == "address":
        return f"{array}->base"
    if p.kind.name == "memory":
        return f'sections.contiguous("{p.name}", {array})'
    if not p.length:
        return f"sections.copied({array}, {str(p.direction != 'in').lower()})"
    count, datatype = p.length.split()
    partitions = ", *partitions" if "*" in count else ""
    return f'sections.described("{p.name}", {array}, {count.split("*")[-1]}, {datatype}{partitions})'


def body(f: Function, style: Style, callee: str) -> str:
    if "fortran_only" in f.marks:
        return ""
    call = f"{callee}({', '.join(c_argument(f, p, style) for p in f.parameters)})"
    if not binding.has_ierror(f):
        return f"return {call};" if f.result else f"{call};"
    lines = [f"const int code = {call};"]
    if style is Style.SECTIONS:
        scopes = [
            f", Call::{p.kind.name}, *{p.name}"
            for p in f.parameters
            if p.kind.name in ("comm", "win", "file")
        ]
        buffers = [p for p in f.parameters if p.kind.sort == "choice"]
        request = "code == MPI_SUCCESS ? *request : 0" if f.parameters[-1].name == "request" else ""
        lines = [f'Sections<Descriptor> sections({{"{f.name.removesuffix("_c")}"{"".join(scopes[:1])}}});']
        lines += [f"void* const {p.name} = {address_in_section(p)};" for p in buffers]
        lines += [
            f"const int code = sections.failure() ? sections.failure() : {call};",
            f"sections.finish({request});",
        ]
    return "".join(f"\n  {line}" for line in [*lines, "if (ierror) *ierror = code;\n"])


def entry_points(f: Function, style: Style, callers: dict[str, list[str]]) -> Iterator[str]:
    declared = [fortran_parameter(p, "Descriptor" * (style is Style.SECTIONS)) for p in binding.parameters(f)]
    declared += ["MPI_Fint* ierror"] * binding.has_ierror(f)
    declared += [f"Length {p.name}_length" for p in f.parameters if p.kind.sort == "text"]
    result = f.c_result if f.result else "void"
    shared = len(callers) > 1 and "fortran_only" not in f.marks
    if shared:
        name = f"{f.name.lower()}_in_{style.value}"
        parameters = ", ".join([*declared, f"decltype({f.name})* callee"])
        yield f"[[gnu::noinline]] static {result} {name}({parameters}) noexcept"
        yield f"{{ {body(f, style, 'callee')} }}"
    for callee, symbols in callers.items():
        passed = ", ".join([parameter.split()[-1] for parameter in declared] + [callee])
        text = f"return {name}({passed});" if shared else body(f, style, callee)
        yield definition(symbols, result, ", ".join(declared), text)
