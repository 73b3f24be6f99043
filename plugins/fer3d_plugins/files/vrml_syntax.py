"""VRML97 text as a graph of nodes. Long lists of numbers are parsed only if someone asks."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fer3d import UserError
from fer3d_plugins.files import limits
from fer3d_plugins.files.numbers import read_numbers

_GAP = rb"(?:[\s,]++|#[^\r\n]*+)*+"
_TOKEN = re.compile(_GAP + rb'("(?:[^"\\]++|\\.)*+"|[^\s,#"{}\[\]]++|.|)', re.DOTALL)
_NUMBER_NEXT = re.compile(_GAP + rb"(?:[-+.0-9]|(?i:nan|inf)\b)")
_BRACE_NEXT = re.compile(_GAP + rb"\{")
_LIST_BODY = re.compile(rb"(?:[^#\]]++|#[^\r\n]*+)*+")
_BARE_NUMBERS = re.compile(rb"(?:" + _GAP + rb'(?:[-+.0-9]|(?i:nan|inf)\b)[^\s,#"{}\[\]]*+)++')
_WORDS_A_NODE = 10


@dataclass(frozen=True)
class _Numbers:
    text: bytes = field(repr=False)
    start: int
    stop: int


@dataclass(eq=False)
class Node:
    kind: str
    fields: dict[str, list[Any]]

    def nodes(self, name: str) -> list["Node"]:
        return [value for value in self.fields.get(name, ()) if isinstance(value, Node)]

    def is_false(self, name: str) -> bool:
        return self.fields.get(name) == [False]

    def numbers(self, name: str) -> np.ndarray:
        match self.fields.get(name, []):
            case []:
                return np.empty(0)
            case [_Numbers(text, start, stop)]:
                return read_numbers(text, start, stop)
        raise UserError(f"the {name} of a {self.kind} holds something other than numbers")

    def vector(self, name: str, *default: float) -> np.ndarray:
        values = self.numbers(name) if name in self.fields else np.array(default, float)
        if len(values) != len(default) or not np.isfinite(values).all():
            raise UserError(f"the {name} of a {self.kind} must be {len(default)} finite number(s)")
        return values


def parse_vrml(text: bytes) -> Node:
    """The file's nodes, as the children of a Group. An instance of a PROTO has the kind PROTO."""
    return Node("Group", {"children": _Parser(text).items(b"", 0)})


class _Parser:
    def __init__(self, text: bytes) -> None:
        self.text, self.at, self.words = text, 0, 0
        self.named: dict[bytes, Node] = {}
        self.shape_prototypes: set[bytes] = set()

    def token(self) -> bytes:
        self.words += 1
        limits.check_limit(self.words, _WORDS_A_NODE * limits.NODES, "words outside its lists")
        match = _TOKEN.match(self.text, self.at)
        assert match
        self.at = match.end()
        return match[1]

    def items(self, closer: bytes, depth: int) -> list[Any]:
        """Everything up to `closer`: field names as str, and values."""
        limits.check_limit(depth, 2 * limits.NESTING + 10, "nested brackets")
        items: list[Any] = []
        while True:
            if numbers := _BARE_NUMBERS.match(self.text, self.at):
                items.append(_Numbers(self.text, *numbers.span()))
                self.at = numbers.end()
            token = self.token()
            if token == closer:
                return items
            if token in (b"", b'"', b"{", b"}", b"]"):
                raise self.fault(token)
            if token == b"[":
                items += self.bracketed(depth)
            elif token in (b"PROTO", b"EXTERNPROTO"):
                self.prototype(token, depth)
            elif token == b"USE":
                items.append(self.used(self.token()))
            elif token == b"DEF":
                name = self.token()
                self.named[name] = self.node(self.token(), depth)
                items.append(self.named[name])
            elif token in (b"TRUE", b"FALSE"):
                items.append(token == b"TRUE")
            elif _BRACE_NEXT.match(self.text, self.at):
                items.append(self.node(token, depth))
            elif not token.startswith(b'"'):
                items.append(token.decode("latin-1"))

    def bracketed(self, depth: int) -> list[Any]:
        if not _NUMBER_NEXT.match(self.text, self.at):
            return self.items(b"]", depth + 1)
        start, stop = self.at, self.text.find(b"]", self.at)
        if stop >= 0 and self.text.find(b"#", start, stop) >= 0:
            body = _LIST_BODY.match(self.text, start)
            assert body
            stop = body.end()
        if not 0 <= stop < len(self.text):
            raise self.fault(b"")
        self.at = stop + 1
        return [_Numbers(self.text, start, stop)]

    def node(self, kind: bytes, depth: int) -> Node:
        self.expect(b"{")
        fields: dict[str, list[Any]] = {}
        values: list[Any] = []
        for item in self.items(b"}", depth + 1):
            if isinstance(item, str):
                values = fields[item] = []
            else:
                values.append(item)
        return Node("PROTO" if kind in self.shape_prototypes else kind.decode("latin-1"), fields)

    def used(self, name: bytes) -> Node:
        if name not in self.named:
            raise UserError(f"it has USE {name[:40].decode('latin-1')!r} before any such DEF")
        return self.named[name]

    def prototype(self, keyword: bytes, depth: int) -> None:
        name, outer, self.named = self.token(), self.named, {}
        self.expect(b"[")
        self.items(b"]", depth + 1)
        if keyword == b"PROTO":
            self.expect(b"{")
            body = [item for item in self.items(b"}", depth + 1) if isinstance(item, Node)]
            holders = {"children", "choice", "level", "geometry", "coord", "point"}
            if body and (body[0].kind == "PROTO" or holders & body[0].fields.keys()):
                self.shape_prototypes.add(name)
        self.named = outer

    def expect(self, wanted: bytes) -> None:
        if (token := self.token()) != wanted:
            raise self.fault(token)

    def fault(self, token: bytes) -> UserError:
        if not token:
            return UserError("it ends inside a node or a list, so it is truncated")
        line = self.text.count(b"\n", 0, self.at) + 1
        return UserError(f"line {line} has an unexpected {token[:20].decode('latin-1')!r}")
