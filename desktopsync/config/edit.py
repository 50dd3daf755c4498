"""Changes one key in the text of a YAML file, and leaves every other line as it was."""

import io
import json
from copy import deepcopy
from itertools import takewhile
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter

from desktopsync.config.parse import ConfigDocument, Keys, spelling
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg

_NAMED = "accounts", "domains"


class _Representer(RoundTripRepresenter):
    """Writes None as null, since a blank means the default."""


_Representer.add_representer(type(None), SafeRepresenter.represent_none)


def with_value(data: dict[str, Any], keys: Keys, value: object | None) -> dict[str, Any]:
    """A copy of `data` with one key set, or deleted for None."""
    section = data = deepcopy(data)
    for key in keys[:-1]:
        section = section.get(key, {}) if value is None else section.setdefault(key, {})
        if not isinstance(section, dict):
            raise BadInput(
                msg("{key} holds no settings.", key=key), remedy=msg("Check the setting's name.")
            )
    if value is None:
        section.pop(keys[-1], None)
    else:
        section[keys[-1]] = value
    return data


def edited(text: str, document: ConfigDocument, keys: Keys, data: dict[str, Any]) -> str:
    """`text`, with the entry at `keys` brought into line with `data`. Lines end in LF."""
    root = document.root
    if isinstance(root, MappingNode) and root.flow_style:
        as_json = json.dumps(data, indent=2, ensure_ascii=False)
        return text[: root.start_mark.index] + as_json + text[root.end_mark.index :]
    lines = [line + "\n" for line in text.removesuffix("\n").split("\n")]
    if isinstance(root, MappingNode):
        _edit(lines, root, keys, data, named=False)
    else:
        lines.append(_yaml(data, 0))
    return "".join(lines)


def _edit(lines: list[str], node: Node, keys: Keys, data: dict[str, Any], *, named: bool) -> None:
    """`node` is a block mapping. If it is `named`, its keys are account names, not settings."""
    name = keys[0]
    indent = node.value[0][0].start_mark.column
    entry = {name: data[name]} if name in data else {}
    pairs = {k.value if named else spelling(k.value): (k, v) for k, v in node.value}
    if name not in pairs:
        lines.insert(_end(lines, node.value[-1][0]), _yaml(entry, indent))
        return
    key, value = pairs[name]
    first = key.start_mark.line
    end = _end(lines, key)
    is_alias = value.start_mark.index < key.start_mark.index
    if entry and not is_alias:
        if keys[1:] and isinstance(value, MappingNode) and not value.flow_style:
            _edit(lines, value, keys[1:], data[name], named=name in _NAMED and not named)
            return
        if isinstance(data[name], dict) and value.value == "" and not value.style:
            lines.insert(first + 1, _yaml(data[name], indent + 2))
            return
        if isinstance(value, ScalarNode) and value.value and value.end_mark.line == first:
            remark = lines[first][value.end_mark.column :]
            lines[first] = _yaml(entry, indent).replace("\n", remark, 1)
            return
    lines[first:end] = [_yaml(entry, indent)]


def _end(lines: list[str], key: Node) -> int:
    """The index of the line after the entry of `key`. Comments after it belong to what follows."""
    first: int = key.start_mark.line
    margin = " " * key.start_mark.column

    def is_blank(line: str) -> bool:
        return line.lstrip()[:1] in ("", "#")

    def is_inside(line: str) -> bool:
        return is_blank(line) or line.startswith((f"{margin} ", f"{margin}- "))

    inside = list(takewhile(is_inside, lines[first + 1 :]))
    while inside and is_blank(inside[-1]):
        inside.pop()
    return first + 1 + len(inside)


def _yaml(data: dict[str, Any], indent: int) -> str:
    if not data:
        return ""
    yaml = YAML()
    out = io.StringIO()
    yaml.width = 10**6
    yaml.Representer = _Representer
    yaml.dump(data, out)
    return "".join(" " * indent + line + "\n" for line in out.getvalue().split("\n")[:-1])
