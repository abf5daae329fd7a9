"""Reading what a functor takes from its preprocessed text: the names of its parameters and of its attributes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

_TYPE_WORDS = {"const", "volatile", "unsigned", "signed", "long", "short", "int", "float", "double", "bool", "auto"}
_NO_DATA = r"\b(using|typedef|static|static_assert|friend|template|operator|struct|class)\b"
# A method's definition, with its brackets emptied. A constructor may have braces before those of its body.
_METHOD = r"[^;{(=]*(?:\boperator\b[^(]*)?\(\)[^;{]*\{\}(?:\s*(?:,[^;{]*)?\{\})*"


@dataclass(frozen=True)
class Parameter:
    name: str  # empty if it has none
    has_default: bool


@dataclass(frozen=True)
class Attribute:
    name: str  # the one that `GetAttrs` gives it, or else the member's own
    is_needed: bool  # whether the functor leaves it to its caller


@dataclass
class Declaration:
    """What a class declares, with its specialisations and bases. A function has only overloads."""

    overloads: list[list[Parameter]] = field(default_factory=list)
    constructor: list[str] = field(default_factory=list)  # the parameters that it needs
    members: dict[str, Attribute] = field(default_factory=dict)
    dependencies: set[str] = field(default_factory=set)  # what `FwdDeps` returns, such as `kDepX`


def declaration_of(name: str, text: str) -> Declaration:
    name = name.rpartition(":")[2]
    if found := _class(name, text, frozenset()):
        return found
    return Declaration([parameters for parameters, _ in _definitions(rf"\b{name}\s*(?:<[^()]*>\s*)?", text)])


def _class(name: str, text: str, inside: frozenset[str]) -> Declaration | None:
    """Returns None if no class has that name. `inside` has those that led here, since one may refer to itself."""
    if name in inside:
        return Declaration()
    inside |= {name}
    heads = list(re.finditer(rf"\b(?:struct|class)\s+{name}\b\s*(?=[<:{{]|final\b)([^{{;]*)\{{", text))
    if not heads:
        alias = re.search(rf"\busing\s+{name}\s*=([^;]+);", text)
        return _class(_last_word(alias[1]), text, inside) if alias else None
    body = "\n".join(_enclosed(text, head.end() - 1) for head in heads)

    found = Declaration([parameters for parameters, _ in _definitions(r"\boperator\s*\(\s*\)\s*", body)])
    for _, code in _definitions(r"\bFwdDeps\s*", body):
        found.dependencies |= set(re.findall(r"\bk(?:Dep\w+|NoDeps)\b", code))
    found.constructor, constructed = _constructor(name, body)
    for kind, member, has_value in _data_members(body):
        held = _class(kind, text, inside)
        parts = {f"{member}.{key}": item for key, item in held.members.items()} if held else {}
        for key, item in (parts if held else {member: Attribute(member.strip("_"), True)}).items():
            is_needed = item.is_needed and not has_value and member not in constructed
            if is_needed or key not in found.members:
                found.members[key] = replace(item, is_needed=is_needed)

    for head in heads:
        for base in _without_arguments(head[1]).replace("::", " ").partition(":")[2].split(","):
            inherited = (_class(_last_word(base), text, inside) if base.strip() else None) or Declaration()
            found.overloads = found.overloads or inherited.overloads
            found.dependencies = found.dependencies or inherited.dependencies
            found.members = inherited.members | found.members
    # Paddle's kernels set whatever `GetAttrs` lists, so a value that it starts with means nothing.
    for key, member in re.findall(r'"(\w+)"\s*,\s*&\s*\(?\s*(?:this\s*->\s*)?(\w+)', body):
        found.members[member] = Attribute(key, True)
    return found


def _constructor(name: str, body: str) -> tuple[list[str], set[str]]:
    """Returns the parameters that the simplest constructor needs, and the names that its code mentions."""
    choices = [
        ([item.name for item in parameters if not item.has_default], set(re.findall(r"\w+", code)))
        for parameters, code in _definitions(rf"(?<![\w~]){name}\s*", body)
    ]
    if not choices or re.search(rf"(?<![\w~]){name}\s*\(\s*\)\s*=\s*default", body):
        return [], set()
    return min(choices, key=lambda choice: len(choice[0]))


def _data_members(body: str) -> Iterator[tuple[str, str, bool]]:
    """Yields the last word of each one's type, its name, and whether it is given a value."""
    flat = _flattened(re.sub(r"\b(public|protected|private)\s*:|\[\[.*?\]\]", "", body))
    flat = re.sub(r"\b(__attribute__|alignas|decltype)\s*\(\)", "", flat)
    flat = re.sub(r"\b(struct|class|union|enum)\b[^;{]*\{\}", "Nested", _without_arguments(flat))
    for statement in re.findall(rf"{_METHOD}|([^;]*);", flat):
        declarators = statement.split(",")
        first = re.split("[={]", declarators[0])[0]
        words = re.findall(r"[A-Za-z_]\w*", first)
        if len(words) < 2 or "(" in first or re.search(_NO_DATA, statement):
            continue
        for declarator in declarators:
            name, *value = re.split("[={]", declarator)
            yield words[-2], _last_word(name), bool(value)


def _definitions(name: str, text: str) -> Iterator[tuple[list[Parameter], str]]:
    """Yields the parameters and the code of each function whose name matches the pattern."""
    for match in re.finditer(name + r"\(", text):
        inside = _enclosed(text, match.end() - 1)
        rest = text[match.end() + len(inside) + 1 :]
        if not re.match(r"(\s|const\b|noexcept\b|override\b|final\b)*(\{|->|:(?!:))", rest):
            continue
        if re.search(r"(\breturn|[=?(,])\s*$", text[max(match.start() - 20, 0) : match.start()]):
            continue  # a call
        end = 0
        while (start := rest.find("{", end)) >= 0:
            end = start + len(_enclosed(rest, start)) + 2
            if not re.match(r"\s*[,{]", rest[end:]):  # otherwise those braces gave a member its value
                break
        declared = _without_arguments(_flattened(inside)).split(",")
        yield [_parameter(item) for item in declared if item.strip() not in ("", "void")], rest[:end]


def _parameter(text: str) -> Parameter:
    declarator, _, default = text.partition("=")
    words = re.findall(r"[\w:]+", re.sub(r"\b(const|volatile|typename|__attribute__)\b|\[\[.*?\]\]", "", declarator))
    has_name = len(words) > 1 and words[-1] not in _TYPE_WORDS and ":" not in words[-1]
    return Parameter(words[-1] if has_name else "", bool(default))


def _enclosed(text: str, start: int) -> str:
    """Returns what lies between the bracket at `start` and its partner."""
    depth = 0
    for match in re.compile(r"""[({]|[)}]|"(?:\\.|[^"\\])*"|'\\?.'""").finditer(text, start):
        depth += {"(": 1, "{": 1, ")": -1, "}": -1}.get(match[0], 0)
        if not depth:
            return text[start + 1 : match.start()]
    return text[start + 1 :]


def _flattened(text: str) -> str:
    """Empties each pair of braces or parentheses."""
    if not (match := re.search("[({]", text)):
        return text
    end = match.end() + len(_enclosed(text, match.start()))
    return text[: match.end()] + text[end : end + 1] + _flattened(text[end + 1 :])


def _without_arguments(text: str) -> str:
    """Drops the arguments of templates."""
    shorter = re.sub("<[^<>;]*>", " ", text)
    return text if shorter == text else _without_arguments(shorter)


def _last_word(text: str) -> str:
    return str(["", *re.findall(r"[A-Za-z_]\w*", _without_arguments(text))][-1])
