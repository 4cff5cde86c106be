"""Compiled passes over the bytes of delimited text: its records, and what each cell spells."""

import numpy as np

from core.numerics.arrays import Array, Floats
from core.numerics.jit import compiled, variable

EMPTY, GAP, DASH, INTEGER, GROUPED, CODE, LONG, DECIMAL, EXPONENT, FLAG, WORD = range(11)
"""The kinds of cell. A DASH is a gap only among numbers, a GROUPED integer has thousands marks, a
CODE has a leading zero or a telephone number's plus, a LONG one is too long for an integer, and an
EXPONENT is any other number without a decimal mark."""

_QUOTE, _SPACE, _FEED, _RETURN, _POINT, _COMMA, _ZERO = b'" \n\r.,0'
_APOSTROPHE, _PLUS, _MINUS, _A, _E, _Z = b"'+-aez"
SIGNS = "%$£¥€"
"""What a spreadsheet's format puts beside a number. Bit `k` of a cell's `signs` stands for one."""

_PERCENT, _DOLLAR, _OPEN, _CLOSE = b"%$()"
_TENS = 10.0 ** np.arange(23)


@compiled
def scan_records(
    data: Array, separator: int, quoted: bool, out: Array
) -> tuple[int, int, int, bool]:
    """Copy the whole records, without the spaces that pad a quoted cell or repeat a separator.

    Returns the bytes read and written; where a quote opens that does not close at the end of a
    cell, or -1; and whether more bytes could still close it.
    """
    i = w = read = written = 0
    while i < data.size:
        while i < data.size and data[i] == _SPACE:
            i += 1
        if quoted and i < data.size and data[i] == _QUOTE:
            opening, inside = i, False
            while inside or data[i] == _QUOTE:
                if i + 1 == data.size:
                    return read, written, opening, True
                inside ^= data[i] == _QUOTE
                out[w], w, i = data[i], w + 1, i + 1
            while separator != _SPACE and i < data.size and data[i] == _SPACE:
                i += 1
            if i < data.size and not _ends_cell(data[i], separator):
                return read, written, opening, False
        while i < data.size and not _ends_cell(data[np.uintp(i)], separator):
            out[np.uintp(w)], w, i = data[np.uintp(i)], w + 1, i + 1
        while i + 1 < data.size and data[i] == _SPACE and _ends_cell(data[i + 1], separator):
            i += 1
        if i < data.size:
            out[w], w, i = data[i], w + 1, i + 1
            if data[i - 1] == _FEED or (
                data[i - 1] == _RETURN and i < data.size and data[i] != _FEED
            ):
                read, written = i, w
    return read, written, -1, False


@compiled
def classify(
    offsets: Array,
    data: Array,
    words: Array,
    lengths: Array,
    markers: Floats,
    kinds: Array,
    values: Floats,
    signs: Array,
) -> None:
    """Set each cell's kind and value under a decimal point, and in the second lines under a comma.

    A value is NaN where it has too many digits to be exact. A row of `words` holds a kind, a
    length, a value and the bytes, and `lengths` has a bit for each word under its first byte. A
    number among the `markers` is a gap.
    """
    for cell in range(kinds.shape[1]):
        start, stop = variable(offsets[cell]), variable(offsets[cell + 1])
        start += start < stop and data[np.uintp(start)] == _SPACE
        # Most cells are a few digits with perhaps a sign and a point, or a word that is no other
        # kind.
        negative = start < stop and data[np.uintp(start)] == _MINUS
        p, whole, point = start + negative, 0, -1
        while p < stop:
            byte = variable(data[np.uintp(p)])
            if _ZERO <= byte <= _ZERO + 9:
                whole = 10 * whole + byte - _ZERO
            elif byte == _POINT and point < 0:
                point = p
            else:
                break
            p += 1
        digits, sign = stop - start - negative - (point >= 0), 0
        if p == stop and 0 < digits <= 15:
            padded = data[np.uintp(start + negative)] == _ZERO
            value = second = (-1.0 if negative else 1.0) * whole
            kind = other = CODE if padded and digits > 1 else INTEGER
            if point >= 0:
                grouped = stop - point == 4 and 3 < digits <= 6 and not padded
                kind = DECIMAL
                value = value / _TENS[stop - point - 1]
                other = GROUPED if grouped else WORD
        elif (
            start < stop
            and _A <= data[np.uintp(start)] | 32 <= _Z
            and _SPACE < data[np.uintp(stop - 1)] < 128
            and not lengths[data[np.uintp(start)]] >> min(stop - start, 62) & 1
        ):
            kind, value, other, second = WORD, 0.0, WORD, 0.0
        else:
            kind, value, other, second, sign = _any_cell(data, start, stop, words)
        signs[cell] = sign
        for marker in markers:
            kind = GAP if INTEGER <= kind <= EXPONENT and value == marker else kind
            other = GAP if INTEGER <= other <= EXPONENT and second == marker else other
        kinds[0, cell], kinds[1, cell], values[0, cell], values[1, cell] = (
            kind,
            other,
            value,
            second,
        )


@compiled
def _any_cell(
    data: Array, start: int, stop: int, words: Array
) -> tuple[int, float, int, float, int]:
    """The kind and the value under each mark, and any sign's bit."""
    start, stop = _trimmed(data, start, stop)
    kind, value, other, second = _numbers(data, start, stop, variable(0))
    if kind != WORD or other != WORD:
        return kind, value, other, second, 0
    for k in range(len(words)):
        same = words[k, 1] == stop - start
        for p in range(stop - start if same else 0):
            same &= words[k, 3 + p] == data[start + p]
        if same:
            kind = variable(words[k, 0])
            value = np.nan if kind == EXPONENT else words[k, 2] * 1.0
            return kind, value, kind, value, 0
    first, last, factor, sign = _undressed(data, start, stop)
    if not sign and factor > 0:
        return WORD, 0.0, WORD, 0.0, 0
    kind, value, other, second = _numbers(data, first, last, -2 * (sign == 1))
    return (
        _dressed(kind, value, sign),
        factor * value,
        _dressed(other, second, sign),
        factor * second,
        sign,
    )


@compiled
def count_kinds(kinds: Array, counts: Array) -> None:
    """Add up the kinds in each line."""
    for line in range(len(kinds)):
        for kind in kinds[line]:
            counts[line, kind] += 1


@compiled
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _FEED) | (byte == _RETURN)


@compiled
def _hard_space(data: Array, p: int, stop: int) -> int:
    """The length of a no-break space, wide or narrow, that stands there; or 0."""
    if p + 1 < stop and data[p] == 0xC2 and data[p + 1] == 0xA0:
        return 2
    return 3 * (p + 2 < stop and data[p] == 0xE2 and data[p + 1] == 0x80 and data[p + 2] == 0xAF)


@compiled
def _trimmed(data: Array, start: int, stop: int) -> tuple[int, int]:
    while start < stop and (data[start] <= _SPACE or _hard_space(data, start, stop)):
        start += max(_hard_space(data, start, stop), 1)
    while start < stop and (
        data[stop - 1] <= _SPACE or (stop - start > 1 and _hard_space(data, stop - 2, stop))
    ):
        stop -= 1 + (data[stop - 1] > _SPACE)
    return start, stop


@compiled
def _currency(data: Array, p: int, stop: int) -> tuple[int, int]:
    """The bit of a currency's sign that starts there, and its length; or two zeros."""
    if p + 2 < stop and data[p] == 0xE2 and data[p + 1] == 0x82 and data[p + 2] == 0xAC:
        return 16, 3
    if p + 1 < stop and data[p] == 0xC2 and (data[p + 1] == 0xA3 or data[p + 1] == 0xA5):
        return 4 if data[p + 1] == 0xA3 else 8, 2
    return (2, 1) if p < stop and data[p] == _DOLLAR else (0, 0)


@compiled
def _undressed(data: Array, start: int, stop: int) -> tuple[int, int, float, int]:
    """What is left inside an accountant's brackets, or beside a sign; -1 if it is to be negated,
    and the sign's bit."""
    bracketed = stop - start > 2 and data[start] == _OPEN and data[stop - 1] == _CLOSE
    start, stop = start + bracketed, stop - bracketed
    minus = not bracketed and data[start] == _MINUS
    sign, length = _currency(data, start + minus, stop)
    factor = -1.0 if bracketed or (minus and sign) else 1.0
    start = start + (minus + length) * (sign > 0)
    for back in range(1, min(4, stop - start)):
        bit, length = (
            (1, 1) if data[stop - back] == _PERCENT else _currency(data, stop - back, stop)
        )
        if not sign and length == back:
            sign, stop = bit, stop - back
    start, stop = _trimmed(data, start, stop)
    return start, stop, factor, sign


@compiled
def _dressed(kind: int, value: float, sign: int) -> int:
    """The kind of a number that was undressed. (1) is more likely an item's number than a debt."""
    if (
        np.isnan(value)
        or not (INTEGER <= kind <= DECIMAL and kind != CODE)
        or (kind == INTEGER and not sign)
    ):
        return WORD
    return EXPONENT if sign == 1 and kind != DECIMAL else kind


@compiled
def _numbers(data: Array, start: int, stop: int, shift: int) -> tuple[int, float, int, float]:
    kind, value, marked = _number(data, start, stop, variable(_POINT), shift)
    if not marked:
        return kind, value, kind, value
    other, second, _ = _number(data, start, stop, variable(_COMMA), shift)
    return kind, value, other, second


@compiled
def _number(data: Array, p: int, stop: int, mark: int, shift: int) -> tuple[int, float, bool]:
    """The kind, the value times ten to the `shift`, and whether a point or a comma was met."""
    if p == stop:
        return EMPTY, 0.0, False
    long_minus = stop - p > 3 and data[p] == 0xE2 and data[p + 1] == 0x88 and data[p + 2] == 0x92
    sign, plus = -1.0 if long_minus or data[p] == _MINUS else 1.0, data[p] == _PLUS
    p += 3 if long_minus else int(data[p] == _MINUS or plus)
    first, digits, run, groups, decimals = p, 0, 0, 0, -1
    whole, marked, spaced = 0.0, False, False
    while p < stop:
        byte = np.intp(data[np.uintp(p)])
        if _ZERO <= byte <= _ZERO + 9:
            whole, digits, run, p = 10 * whole + (byte - _ZERO), digits + 1, run + 1, p + 1
            continue
        marked |= byte in (_POINT, _COMMA)
        length = 1 if byte in (_POINT, _COMMA, _APOSTROPHE, _SPACE) else _hard_space(data, p, stop)
        if not length:
            break
        if decimals >= 0 or (groups and run != 3):
            return WORD, 0.0, marked
        if byte == mark:
            decimals = digits
        elif not 0 < run <= 3 or data[first] == _ZERO:
            return WORD, 0.0, marked
        groups, spaced, run, p = groups + (byte != mark), spaced or byte == _SPACE, 0, p + length
    # Digits that are only spaced, as in 555 123 456, are more likely a telephone number.
    if not digits or (decimals < 0 and (spaced or (groups and run != 3))):
        return WORD, 0.0, marked
    kind, power = (
        (DECIMAL, shift - run) if decimals >= 0 else (GROUPED if groups else INTEGER, shift)
    )
    if (
        kind != DECIMAL
        and digits > 1
        and (data[first] == _ZERO or (plus and digits > 9 and not groups))
    ):
        kind = CODE
    elif kind != DECIMAL and digits > 18:
        kind = LONG
    if p < stop:
        has_sign = p + 1 < stop and (data[p + 1] == _MINUS or data[p + 1] == _PLUS)
        exponent, start = 0, p + 1 + has_sign
        if data[p] | 32 != _E or start == stop:
            return WORD, 0.0, marked
        for q in range(start, stop):
            if not _ZERO <= data[q] <= _ZERO + 9:
                return WORD, 0.0, marked
            exponent = min(10 * exponent + (variable(data[q]) - _ZERO), 9999)
        kind = DECIMAL if kind == DECIMAL else EXPONENT
        power += -exponent if data[p + 1] == _MINUS else exponent
    if whole >= 2.0**53 or abs(power) >= _TENS.size:  # within these, one rounding is all there is
        return kind, np.nan, marked
    return kind, sign * (whole / _TENS[-power] if power < 0 else whole * _TENS[power]), marked
