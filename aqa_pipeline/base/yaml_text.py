"""YAML without its guesses: `NO`, `007` and `1:30` stay text until a field says what they are."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_stamp, read_text, renew_file

_NULL = re.compile(r"(~|null|)\Z")
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_yaml(path: Path) -> dict[str, Any]:
    """A file's keys and values, as dicts, lists and text. A key with no value is left out."""
    text = read_text(path, limits.MANIFEST_BYTES)
    try:
        _check_limits(text)
        root = yaml.compose(text, _Loader)
        if isinstance(root, yaml.MappingNode):
            return _value_of(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise AqaError(
            f"{path}, line {line}: {error.problem}. Indent with spaces, and put quotes around text with ':' or '#'."
        ) from error
    except (yaml.YAMLError, ValueError) as error:
        raise AqaError(f"{path}: {error}") from error
    raise AqaError(f"{path}: it must hold lines of the form `key: value`.")


def edit_yaml(path: Path, edit: Callable[[dict[str, Any]], None]) -> None:
    """Change a file's values, which are all text, and keep its comments, order and quotes."""
    from ruamel.yaml import YAML, YAMLError  # slower than PyYAML, so only for writing
    from ruamel.yaml.resolver import VersionedResolver

    class TextResolver(VersionedResolver):
        versioned_resolver = {first: [("tag:yaml.org,2002:null", _NULL)] for first in ("", "~", "n")}  # noqa: RUF012

    editor, edited, stamp = YAML(), io.StringIO(), file_stamp(path)
    editor.Resolver, editor.preserve_quotes, editor.width = TextResolver, True, 4096
    editor.indent(mapping=2, sequence=4, offset=2)
    try:
        values = editor.load(read_text(path, limits.MANIFEST_BYTES))
    except YAMLError as error:
        raise AqaError(f"{path}: it cannot be edited ({error}). Make the change there yourself.") from error
    edit(values)
    editor.dump(values, edited)
    renew_file(path.resolve(), edited.getvalue().encode(), stamp)


def _check_limits(text: str) -> None:
    """Count values and depth as they would be with every alias expanded, before anything is built."""
    anchors: dict[str | None, tuple[int, int]] = {}  # values and depth within
    opened: list[tuple[str | None, int]] = []  # anchor, and the count at its start
    deepest: list[int] = [0]
    count = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            deepest.append(0)
            anchors.pop(event.anchor, None)
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchors[anchor] = (count - start, deepest.pop() + 1)
            deepest[-1] = max(deepest[-1], anchors[anchor][1])
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (1, 0)
            count += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"the alias *{event.anchor} names nothing that ends above it. Put quotes around it.")
            count += anchors[event.anchor][0]
            deepest[-1] = max(deepest[-1], anchors[event.anchor][1])
        if count > limits.MANIFEST_VALUES:
            raise ValueError(f"with aliases expanded it is past the limit of {limits.MANIFEST_VALUES:,} values.")
        if len(opened) + deepest[-1] > limits.NESTING_DEPTH:
            raise ValueError(f"it is nested past the limit of {limits.NESTING_DEPTH} levels.")


def _value_of(node: yaml.Node) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return None if not node.style and _NULL.match(node.value) else node.value
    if isinstance(node, yaml.SequenceNode):
        return [value for item in node.value if (value := _value_of(item)) is not None]
    values: dict[str, Any] = {}
    for key, value in node.value:
        if str(key.value) in values:
            raise ValueError(f"line {key.start_mark.line + 1}: the key '{key.value}' is there twice. Delete one.")
        values[str(key.value)] = _value_of(value)
    merged = values.pop("<<", None) or []
    for defaults in merged if isinstance(merged, list) else [merged]:
        if not isinstance(defaults, dict):
            raise ValueError(f"line {node.start_mark.line + 1}: '<<' takes the alias of a mapping.")
        values = defaults | values
    return {key: value for key, value in values.items() if value is not None}
