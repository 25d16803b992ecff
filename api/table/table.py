"""Reads the table of MPI, for all that is generated from it or checked against it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Kind:
    name: str
    sort: str
    c_type: str
    large_c_type: str = ""


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    direction: str = "in"
    length: str = ""
    large: bool = False

    @property
    def element_type(self) -> str:
        return self.large and self.kind.large_c_type or self.kind.c_type

    @property
    def is_array(self) -> bool:
        return bool(self.length) and self.kind.sort not in ("choice", "text")

    @property
    def c_type(self) -> str:
        """An array is given as a pointer."""
        element = self.element_type
        if self.length.endswith(",3"):
            return f"{element} (*)[3]"
        if element.endswith("*") and self.kind.name != "argv":
            return element
        if self.direction != "in":
            return f"{element}*"
        by_address = self.is_array or self.kind.sort in ("choice", "text", "status") or element == "void"
        return f"const {element}*" if by_address else element

    def declaration(self, name: str = "") -> str:
        name = name or self.name
        return self.c_type.replace("(*)", f"(*{name})") if "(*)" in self.c_type else f"{self.c_type} {name}"


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    result: Kind | None  # None for an error code
    marks: frozenset[str]
    chapter: str
    variadic: bool = False

    @property
    def large(self) -> bool:
        return self.name.endswith("_c")

    @property
    def c_result(self) -> str:
        return self.result.c_type if self.result else "int"

    @property
    def c_parameters(self) -> str:
        return ", ".join([p.declaration() for p in self.parameters] + ["..."] * self.variadic) or "void"

    @property
    def nonblocking(self) -> bool:
        return "nonblocking" in self.marks or any(
            p.kind.name == "request" and p.direction == "out" for p in self.parameters
        )

    def __getitem__(self, name: str) -> Parameter:
        return next(p for p in self.parameters if p.name == name)


@dataclass(frozen=True)
class Constant:
    name: str
    kind: Kind
    value: int


def _text(name: str) -> str:
    return (Path(__file__).parent / name).read_text()


def _entries(text: str) -> list[str]:
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def _kinds() -> dict[str, Kind]:
    found = [Kind(*line.split(" | ")) for line in _entries(_text("kinds.txt"))]
    for name in re.findall(r"^MPI_(\w+)\(.* callback", _text("functions.txt"), re.M):
        found += [Kind(name + form, "callback", f"MPI_{name}{form}*") for form in ("", "_c")]
    return {kind.name: kind for kind in found}


KINDS = _kinds()
HANDLES = [kind for kind in KINDS.values() if kind.sort == "handle"]


def _parameter(text: str) -> Parameter:
    match = re.fullmatch(r"(?:(out|inout) )?(\w+)(?: (\w+))?(?:\[(.+)\])?", text)
    if not match or match[2] not in KINDS:
        raise SystemExit(f"functions.txt: '{text}' is not a parameter of a kind in kinds.txt")
    return Parameter(match[3] or match[2], KINDS[match[2]], match[1] or "in", match[4] or "")


def parse(line: str, chapter: str) -> Iterator[Function]:
    """Gives the function of a line, and then its large-count form if it has one."""
    match = re.fullmatch(
        r"(\w+)\((.*)\)(?: -> (\w+))?((?: (?:c_only|fortran_only|no_f08|callback|nonblocking))*)", line
    )
    if not match:
        raise SystemExit(f"functions.txt: '{line}' is not a function")
    parameters = tuple(_parameter(text) for text in match[2].split(", ") if text not in ("", "..."))
    result = KINDS[match[3]] if match[3] else None
    function = Function(match[1], parameters, result, frozenset(match[4].split()), chapter, "..." in match[2])
    yield function
    if any(p.kind.large_c_type for p in parameters):
        large = tuple(replace(p, large=True) for p in parameters)
        yield replace(function, name=function.name + "_c", parameters=large)


def _functions() -> Iterator[Function]:
    for chapter in _text("functions.txt").split("\n\n"):
        for line in _entries(chapter):
            yield from parse(line, chapter.split("\n")[0][2:])
    for kind in HANDLES:
        stem, name = kind.c_type.replace("Datatype", "Type"), kind.name
        for form in (f"toint({name}) -> int", f"fromint(int number) -> {name}"):
            yield from parse(f"{stem}_{form} c_only", "Handles as integers")
        for form in (f"c2f({name}) -> fint", f"f2c(fint number) -> {name}"):
            yield from parse(f"{stem}_{form} c_only", "Handles as integers")


def _constants() -> Iterator[Constant]:
    for line in _entries(_text("constants.txt").replace("\n  ", " ")):
        kind, _, definitions = line.partition(": ")
        for name, value in (definition.split("=") for definition in definitions.split()):
            yield Constant(name, KINDS[kind], int(value, 0))


_ALL = list(_functions())
# Both include the large-count forms.
FUNCTIONS = {f.name: f for f in _ALL if "callback" not in f.marks}
CALLBACKS = {f.name: f for f in _ALL if "callback" in f.marks}
C_FUNCTIONS = [f for f in FUNCTIONS.values() if "fortran_only" not in f.marks]
CONSTANTS = {constant.name: constant for constant in _constants()}
