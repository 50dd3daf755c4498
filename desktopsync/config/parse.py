"""Reads the text of config.yaml as Settings.

The setting's type decides what a value means, not YAML's guess: `user: 012345` is text and
`auto: no` is false. Messages never repeat a value, which might be a password in the wrong place.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache, reduce
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect as types
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from desktopsync.config.checks import CHECKS
from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, sentences, series, with_command
from desktopsync.core.settings import Settings

MAX_DEPTH = 20
MAX_VALUES = 50_000
_CHARACTERS_A_VALUE = 100
"""A long text counts as several values, since each alias of it is checked anew."""

_SWITCHES = dict.fromkeys(("true", "yes", "y", "on", "1"), True)
_SWITCHES |= dict.fromkeys(("false", "no", "n", "off", "0"), False)
_TWO_WAY = ("two_way", "send_deletions", "conflicts")
_SHAPES: dict[tuple[str, ...], str] = {
    ("books",): msg("To choose books, write 'only: [BOOK, BOOK]' under it."),
    ("books", "branches"): msg("Write each branch as in 'public: {{without_tags: [beta]}}'."),
    ("books", "remotes"): msg("Write each as 'BOOK: ADDRESS' on a line of its own, under remotes."),
}
_NULLS = ("null", "~")
_STANDARD_TAG = "tag:yaml.org,2002:"

Keys = tuple[str, ...]
Pairs = dict[str, tuple[Node, Node]]


def spelling(key: str) -> str:
    """Of a setting's name: `Max-Parallel` is `max_parallel`."""
    return re.sub(r"[-\s]+", "_", key.strip().lower())


class _TooMany(Exception):
    pass


class _Composer(Composer):
    """Counts as it reads: a megabyte of tiny values would take half a minute."""

    _nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._nodes += 1
        if self._nodes > MAX_VALUES:
            raise _TooMany(parent)
        return super().compose_node(parent, index)


@lru_cache(1)
def _nodes(text: str) -> Node | None:
    """One command reads the file several times. Nothing changes a node."""
    yaml = YAML(typ="base", pure=True)
    yaml.max_depth = MAX_DEPTH
    yaml.Composer = _Composer
    root: Node | None = yaml.compose(text)
    return root


class ConfigDocument:
    """Raises BadInput unless all of `text` is valid."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._values = 0
        self.root = self._compose(text)
        self.data: dict[str, Any] = {}
        """What the file itself says, as plain data with every name spelt the usual way."""
        if self.root is not None and not _is_null(self.root):
            self.data = self._value(self.root, _schema(), ())
        self.settings = settings_from(self.data)

    def _compose(self, text: str) -> Node | None:
        try:
            root = _nodes(text)
        except _TooMany as error:
            raise self._too_many(error.args[0]) from None
        except MaxDepthExceededError as error:
            cause = msg("settings are nested more than {max_depth} deep.", max_depth=MAX_DEPTH)
            raise self._error(error.problem_mark.line, cause, msg("Remove the nesting.")) from None
        except MarkedYAMLError as error:
            # An unclosed quote or a missing colon is noticed only on some later line.
            unfinished = "scanning" in (error.context or "") or "flow" in (error.context or "")
            mark = (unfinished and error.context_mark) or error.problem_mark
            nearby = "".join(text.split("\n")[max(0, mark.line - 1) : mark.line + 1])
            remedy = (
                msg(
                    "Indent with ordinary spaces, not tabs or no-break spaces, and put one after "
                    "':'."
                )
                if "\t" in nearby or "\xa0" in nearby
                else msg(
                    "Write each setting as 'name: value', line it up with its neighbours, and put "
                    "text with special characters in single quotes."
                )
            )
            raise self._error(mark.line, msg("this is not valid YAML."), remedy) from None
        except ReaderError as error:
            line = text.count("\n", 0, error.position)
            raise self._error(
                line, msg("there is a control character."), msg("Delete it.")
            ) from None
        except (ValueError, OverflowError, AssertionError):  # an impossible escape or YAML version
            raise BadInput(
                msg("{path} is not valid YAML.", path=self._path),
                remedy=msg(
                    "Put text with backslashes in single quotes, and remove any %YAML line."
                ),
            ) from None
        return root

    def _value(self, node: Node, kind: types.Type, keys: Keys) -> Any:
        self._count(node)
        options = _options(kind)
        match options[0]:
            case types.StructType():
                return self._section(node, options, keys)
            case types.DictType(value_type=item):
                named = self._pairs(node, keys).items()
                return {name: self._value(v, item, (*keys, name)) for name, (_, v) in named}
            case types.VarTupleType(item_type=types.LiteralType() as item) if isinstance(
                node, ScalarNode
            ):
                return self._choices(node, item, keys)
            case types.VarTupleType(item_type=item):
                nodes = node.value if isinstance(node, SequenceNode) else [node]
                return list(dict.fromkeys(self._value(each, item, keys) for each in nodes))
        if _is_null(node) and len(options) > 1:
            return None
        try:
            return _scalar(node, options[0])
        except ValueError:
            wanted = _wanted(options[0])
            remedy = msg("Write {wanted}.", wanted=wanted)
            if len(options) > 1:
                remedy = msg("Write {wanted}, or null for none.", wanted=wanted)
            cause = msg("{setting} has a value that cannot be used.", setting=_named(keys))
            raise self._wrong(node, cause, remedy) from None

    def _choices(self, node: Node, item: types.LiteralType, keys: Keys) -> list[str]:
        """A list typed without its brackets, or as a switch."""
        chosen = node.value.lower().replace(",", " ").split()
        if keys[-1] == "two_way" and _SWITCHES.get(node.value.strip().lower()) is False:
            return []
        if not set(chosen) <= set(item.values):
            every = ", ".join(map(str, item.values))
            remedy = msg(
                "Write '{name}: [{every}]', leaving out those that you do not want.",
                name=keys[-1],
                every=every,
            )
            raise self._wrong(
                node, msg("{setting} should be a list of services.", setting=_named(keys)), remedy
            )
        return list(dict.fromkeys(chosen))

    def _section(self, node: Node, options: tuple[Any, ...], keys: Keys) -> dict[str, Any]:
        pairs = self._pairs(node, keys, settings=True)
        section = options[0]
        data = {}
        if tag_field := section.tag_field:
            by_tag = {option.tag: option for option in options}
            if tag_field not in pairs or _is_null(pairs[tag_field][1]):
                raise self._wrong(
                    node,
                    msg("{setting} has no {name}.", setting=_named(keys), name=tag_field),
                    msg(
                        "Add '{tag_field}:' and {kinds}.",
                        tag_field=tag_field,
                        kinds=_either(by_tag),
                    ),
                )
            tags = types.LiteralType(tuple(by_tag))
            data[tag_field] = self._value(pairs.pop(tag_field)[1], tags, (*keys, tag_field))
            section = by_tag[data[tag_field]]
        fields = {field.name: field for field in section.fields if field.name != "delegation"}
        for name, (key, value) in pairs.items():
            if name not in fields:
                raise self._unknown(key, keys, name, fields, section.tag)
            if not _leaves_default(value, fields[name].type):
                data[name] = self._value(value, fields[name].type, (*keys, name))
                if check := section.cls.checks.get(name) or CHECKS.get((section.cls, name)):
                    try:
                        data[name] = check(data[name])
                    except BadInput as error:
                        cause = msg("{setting} cannot be used.", setting=_named((*keys, name)))
                        raise self._wrong(
                            key, sentences(cause, error.message), error.remedy
                        ) from None
        for name, field in fields.items():
            if field.required and name not in data:
                raise self._wrong(
                    node,
                    msg("{setting} has no {name}.", setting=_named(keys), name=name),
                    msg("Add '{name}:' and its value.", name=name),
                )
        if "prices" in data:
            known = {call.lower(): call for call in section.cls().prices}
            data["prices"] = {known.get(c.lower(), c): n for c, n in data["prices"].items()}
        return data

    def _pairs(self, node: Node, keys: Keys, *, settings: bool = False, depth: int = 0) -> Pairs:
        """A mapping's entries by name, with those that `<<` merges in."""
        self._count(node, depth)
        if not isinstance(node, MappingNode):
            remedy: str = msg(
                "Write each as 'name: value' on a line of its own, indented under its section."
            )
            if keys[:1] == ("accounts",):
                remedy = _SHAPES.get(keys[2:4], remedy)
            raise self._wrong(
                node, msg("{setting} should hold settings.", setting=_named(keys)), remedy
            )
        own: Pairs = {}
        merged: Pairs = {}
        for key, value in node.value:
            self._count(key)
            if not isinstance(key, ScalarNode) or not key.value.strip() or not _is_text(key.value):
                raise self._wrong(
                    key,
                    msg("{setting} has an entry with no proper name.", setting=_named(keys)),
                    msg("Give it one."),
                )
            name = spelling(key.value) if settings else key.value
            if value.tag and not value.tag.startswith(_STANDARD_TAG):
                cause = msg("{setting} has a value that starts with '!'.", setting=_named(keys))
                raise self._wrong(value, cause, msg("Put it in single quotes."))
            if name == "<<" and not key.style:
                for other in value.value if isinstance(value, SequenceNode) else [value]:
                    merged = self._pairs(other, keys, settings=settings, depth=depth + 1) | merged
            elif name in own:
                first = own[name][0].start_mark.line + 1
                cause = msg(
                    "{setting} repeats the name on line {first}.", setting=_named(keys), first=first
                )
                raise self._wrong(key, cause, msg("Join the two, or delete one."))
            else:
                own[name] = key, value
        return merged | own

    def _count(self, node: Node, depth: int = 0) -> None:
        self._values += 1 + len(node.value) // _CHARACTERS_A_VALUE
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise self._too_many(node)

    def _too_many(self, node: Node) -> BadInput:
        return self._error(
            node.start_mark.line,
            msg(
                "there are over {max_values:,} values once aliases are written out.",
                max_values=MAX_VALUES,
            ),
            msg("Use fewer aliases, and none inside itself."),
        )

    def _unknown(
        self, key: Node, keys: Keys, name: str, known: Iterable[str], kind: str | None
    ) -> BadInput:
        """`kind` is that of the account, if the section is one."""
        from difflib import get_close_matches

        if re.fullmatch(r"private_key|(\w+_)?(pass(word|wd)?|pwd|secret|token)", name):
            whole = msg(
                "Delete the line. Passwords go in the keyring, by 'desktopsync login NAME', or "
                "come from the account's password_command or token_command."
            )
            remedy = with_command(whole, msg("Delete the line."))
        elif name in _TWO_WAY and kind:
            remedy = msg(
                "Delete the line: {title} cannot sync both ways.",
                title=registry.provider(kind).title,
            )
        elif homes := list(_homes(name, _schema(), ())):
            remedy = msg("Indent it under {homes}.", homes=_either(homes))
        elif close := get_close_matches(name, list(known), n=1):
            remedy = msg("Did you mean {close}?", close=close[0])
        else:
            remedy = msg("The settings here are: {names}.", names=", ".join(known))
        cause = msg("{setting} has no setting of this name.", setting=_named(keys))
        if re.fullmatch(r"[a-z_]{1,40}", name):
            cause = msg("{setting} has no setting called {name}.", setting=_named(keys), name=name)
        return self._wrong(key, cause, remedy)

    def _wrong(self, node: Node, cause: str, remedy: str) -> BadInput:
        return self._error(node.start_mark.line, cause, remedy)

    def _error(self, line: int, cause: str, remedy: str) -> BadInput:
        return BadInput(
            msg("{path}, line {line}: {cause}", path=self._path, line=line + 1, cause=cause),
            remedy=remedy,
        )


def settings_from(data: dict[str, Any]) -> Settings:
    """Prices that `data` leaves out keep their defaults."""
    defaults = msgspec.structs.asdict(Settings().services)
    given = msgspec.convert(data.get("services", {}), dict[str, dict[str, Any]])
    services = {
        name: each | {"prices": defaults[name].prices | each.get("prices", {})}
        if name in defaults and isinstance(each.get("prices", {}), dict)
        else each
        for name, each in given.items()
    }
    return msgspec.convert(data | {"services": services}, Settings)


@cache
def _schema() -> types.Type:
    return types.type_info(Settings)


def _options(kind: types.Type) -> tuple[types.Type, ...]:
    """None, if it is one, comes last."""
    return kind.types if isinstance(kind, types.UnionType) else (kind,)


def _is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style and node.value.lower() in ("", *_NULLS)


def _leaves_default(node: Node, kind: types.Type) -> bool:
    """A limit left blank keeps its default: only a written null switches it off."""
    if isinstance(node, SequenceNode) and isinstance(kind, types.VarTupleType):
        return False  # [] means none
    numeric = isinstance(_options(kind)[0], types.IntType | types.FloatType | types.BoolType)
    return not node.value or (_is_null(node) and not numeric)


def _is_text(value: str) -> bool:
    """YAML's escapes can spell what no path, command or message can hold."""
    return not re.search(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", value)


def _scalar(node: Node, kind: types.Type) -> object:
    if not isinstance(node, ScalarNode):
        raise ValueError
    text: str = node.value.strip()
    match kind:
        case types.StrType() if _is_text(text) and len(text) >= (kind.min_length or 0):
            return text
        case types.BoolType() if text.lower() in _SWITCHES:
            return _SWITCHES[text.lower()]
        case types.LiteralType():
            for choice in kind.values:
                if spelling(str(choice)) == spelling(text):
                    return choice
        case types.FloatType() if _within(float(text), kind):
            return float(text)
        # 6.000 is six thousand in half the world, so a whole number has no fraction at all.
        case types.IntType() if _within(float(text), kind) and float(text).is_integer():
            if not re.fullmatch(r"\d+\.\d{3}", text):
                return int(float(text))
    raise ValueError


def _within(number: float, kind: types.IntType | types.FloatType) -> bool:
    return (
        (kind.gt is None or number > kind.gt)
        and (kind.ge is None or number >= kind.ge)
        and (kind.lt is None or number < kind.lt)
        and (kind.le is None or number <= kind.le)
    )


def _wanted(kind: types.Type) -> str:
    match kind:
        case types.BoolType():
            return msg("true or false")
        case types.LiteralType():
            return _either(map(str, kind.values))
        case types.IntType() | types.FloatType():
            bounds = [
                (kind.gt, msg("above {bound}", bound=kind.gt)),
                (kind.ge, msg("at least {bound}", bound=kind.ge)),
                (kind.lt, msg("below {bound}", bound=kind.lt)),
                (kind.le, msg("at most {bound}", bound=kind.le)),
            ]
            parts = [words for bound, words in bounds if bound is not None]
            span = (
                msg("{low} and {high}", low=parts[0], high=parts[1]) if parts[1:] else series(parts)
            )
            number = msg("a whole number") if isinstance(kind, types.IntType) else msg("a number")
            return series((number, span, msg("with no unit or comma")))
    return msg("plain text, in single quotes if it has special characters")


def _homes(name: str, kind: types.Type, keys: Keys) -> Iterable[str]:
    """The sections that do have a setting called `name`."""
    for option in _options(kind):
        if isinstance(option, types.DictType):
            yield from dict.fromkeys(_homes(name, option.value_type, (*keys, "NAME")))
        elif isinstance(option, types.StructType):
            for field in option.fields:
                if field.name == "delegation":
                    continue
                if field.name == name and keys:
                    yield ".".join(keys)
                yield from _homes(name, field.type, (*keys, field.name))


def _either(choices: Iterable[str]) -> str:
    return reduce(lambda one, other: msg("{one} or {other}", one=one, other=other), choices)


def _named(keys: Keys) -> str:
    return ".".join(key[:80] for key in keys) or msg("the file")
