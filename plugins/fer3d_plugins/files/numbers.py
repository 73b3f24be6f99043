"""Numbers from text, compiled: most of the time of reading a mesh goes here."""

import re
from typing import cast

import numpy as np

from fer3d import UserError
from fer3d_plugins.files import limits
from fer3d_plugins.jit import kernel

_TAB, _LF, _CR, _SPACE, _HASH, _PLUS, _COMMA, _MINUS, _DOT, _SLASH, _ZERO, _NINE = (
    b"\t\n\r #+,-./09"
)
_BACKSLASH, _A, _E, _F, _I, _N, _V = b"\\aefinv"
_LOWER = 32
#: In a kernel, `int` would leave an unsigned or a literal number as it is.
_signed = cast(type[int], np.int64)
_DECIMAL_COMMAS = re.compile(rb"[\s\[](?:-?\d++,\d++[ \t]++){2}-?\d++,\d")
_POWERS = np.array([float(10**k) for k in range(23)])


def read_numbers(
    text: bytes, start: int = 0, stop: int | None = None, numbered_lines: bool = True
) -> np.ndarray:
    """All numbers in `text[start:stop]`, between spaces or commas. `#` starts a comment."""
    return _read(text, start, stop, numbered_lines, np.empty(0, np.int64))


def read_rows(text: bytes, start: int, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Numbers, and for each line that has some, the place of its first and how many it has."""
    starts = np.full(min(len(text) // 2, most) + 1, -1)
    numbers = _read(text, start, None, True, starts)
    starts = starts[starts >= 0]
    limits.check_limit(len(starts), most, "rows")
    return numbers, starts, np.diff(starts, append=len(numbers))


def _read(
    text: bytes, start: int, stop: int | None, numbered_lines: bool, line_starts: np.ndarray
) -> np.ndarray:
    span = np.frombuffer(text, np.uint8)[start:stop]
    if _DECIMAL_COMMAS.search(text, max(start - 1, 0), start + min(len(span), 500)):
        raise UserError("its numbers have decimal commas, where the format has points")
    values = np.empty(min(len(span) // 2 + 1, limits.NUMBERS + 1))
    count, at = _numbers(span, values, line_starts)
    limits.check_limit(count, limits.NUMBERS, "numbers in one list")
    if at < len(span):
        raise _no_number(text, start + at, numbered_lines)
    values.resize(count, refcheck=False)
    return values


def read_obj_lines(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An OBJ file's vertices, its faces' corners counted from 0, and each face's size."""
    vertices = np.empty((min(len(text) // 7 + 1, limits.VERTICES + 1), 3))
    corners = np.empty(min(len(text) // 2 + 1, 3 * limits.TRIANGLES + 1))
    sizes = np.empty(min(len(text) // 2 + 1, limits.TRIANGLES + 1), np.int64)
    points, used, faces, at = _obj_lines(np.frombuffer(text, np.uint8), vertices, corners, sizes)
    limits.check_limit(points, limits.VERTICES, "vertices")
    limits.check_limit(max(faces, used / 3), limits.TRIANGLES, "triangles")
    if at >= 0:
        raise _no_number(text, at)
    return vertices[:points].copy(), corners[:used], sizes[:faces]


def _no_number(text: bytes, at: int, numbered_lines: bool = True) -> UserError:
    line = text.count(b"\n", 0, at) + 1
    where = f"line {line}" if numbered_lines else "it"
    word = re.split(rb"\s", text[at : at + 20])[0].decode("latin-1")
    comma = "; decimal commas are not read" if re.match(r"-?\d+,\d", word) else ""
    return UserError(
        f"{where} has {repr(word) if word else 'nothing'} where a number belongs{comma}"
    )


@kernel
def _number(text: np.ndarray, start: int) -> tuple[float, int]:
    """The number at `start` and where it ends, which is `start` if there is none."""
    # Unsigned indices spare the test for counting from the end.
    at, end, one = np.uint64(start), np.uint64(len(text)), np.uint64(1)
    sign = -1.0 if text[at] == _MINUS else 1.0
    if text[at] == _MINUS or text[at] == _PLUS:
        at += one
    digits, mantissa, exponent, fraction = 0, 0, 0, 0
    while at < end:
        digit = _signed(text[at]) - _ZERO
        if 0 <= digit <= 9:
            digits += 1
            if mantissa < 10**17:
                mantissa = mantissa * 10 + digit
                exponent -= fraction
            else:
                exponent += 1 - fraction
        elif text[at] == _DOT and not fraction:
            fraction = 1
        else:
            break
        at += one
    stop = _signed(at)
    if digits == 0:
        if stop + 2 < len(text):
            word = (text[stop] | _LOWER, text[stop + 1] | _LOWER, text[stop + 2] | _LOWER)
            if word == (_N, _A, _N) or word == (_I, _N, _F):
                return np.nan, stop + 3
        return 0.0, start
    if stop + 1 < len(text) and text[stop] | _LOWER == _E:
        direction = -1 if text[stop + 1] == _MINUS else 1
        stop += 2 if text[stop + 1] == _MINUS or text[stop + 1] == _PLUS else 1
        first, power = stop, 0
        while stop < len(text) and _ZERO <= text[stop] <= _NINE:
            power = min(power * 10 + _signed(text[stop]) - _ZERO, 9999)
            stop += 1
        if stop == first:
            return 0.0, start
        exponent += direction * power
    if -len(_POWERS) < exponent <= 0:
        return sign * mantissa / _POWERS[-exponent], stop
    return (sign * mantissa * 10.0 ** float(exponent) if mantissa else 0.0), stop


@kernel
def _numbers(text: np.ndarray, values: np.ndarray, line_starts: np.ndarray) -> tuple[int, int]:
    """Fill `values`, and `line_starts` as far as it goes. Gives the count, and where it stopped."""
    lines, new_line = 0, True
    at, count, end = _signed(0), 0, len(text)
    while at < end and count < len(values):
        char = text[np.uint64(at)]
        if char == _SPACE:
            at += 1
        elif 0 < char < _SPACE or char == _COMMA:
            at, new_line = at + 1, new_line or char in (_LF, _CR)
        elif char == _HASH:
            while at < end and text[at] != _LF and text[at] != _CR:
                at += 1
        else:
            value, stop = _number(text, at)
            after = text[stop] if stop < end else _SPACE
            if stop == at or not (after <= _SPACE or after in (_COMMA, _HASH)):
                break
            if new_line and lines < len(line_starts):
                line_starts[lines] = count
                lines, new_line = lines + 1, False
            values[count] = value
            at, count = stop, count + 1
    return count, at


@kernel
def _obj_lines(
    text: np.ndarray, vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray
) -> tuple[int, int, int, int]:
    """Fill the arrays. Gives how much of each is used, and the place of a fault or -1."""
    at, end, points, used, faces = _signed(0), len(text), 0, 0, 0
    while at < end and points < len(vertices) and faces < len(sizes):
        keyword = text[at]
        if keyword <= _SPACE:
            at += 1
            continue
        if keyword in (_V, _F) and (at + 1 == end or text[at + 1] <= _SPACE):
            at, found = at + 1, 0
            while at < end and text[at] != _LF and text[at] != _CR and text[at] != _HASH:
                if text[at] == _SPACE or text[at] == _TAB:
                    at += 1
                    continue
                if text[at] == _BACKSLASH:
                    while at < end and (text[at] <= _SPACE or text[at] == _BACKSLASH):
                        at += 1
                    continue
                value, stop = _number(text, at)
                if keyword == _F and stop < end and text[stop] == _SLASH and stop > at:
                    while stop < end and text[stop] > _HASH and text[stop] != _BACKSLASH:
                        stop += 1
                after = text[stop] if stop < end else _SPACE
                if stop == at or not (after <= _SPACE or after in (_BACKSLASH, _HASH)):
                    return points, used, faces, at
                if keyword == _F:
                    if used == len(corners):
                        return points, used, faces, at
                    corners[used] = points + value if value < 0 else value - 1
                    used += 1
                elif found < 3:
                    vertices[points, found] = value
                at, found = stop, found + 1
            if found < 3:
                return points, used, faces, at
            if keyword == _F:
                sizes[faces] = found
                faces += 1
            else:
                points += 1
        while at < end and text[at] != _LF and text[at] != _CR:
            at += 1
    return points, used, faces, -1
