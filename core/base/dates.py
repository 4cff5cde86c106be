"""Reads dates as people spell them. A time with a zone becomes UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from core.numerics.arrays import Array

MOMENT = "datetime64[us]"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_NAMES.split(), 1)
    for spelling in (name, name[:3])
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:\2|[.,]) ?(\d{1,4})"
    r"(?:(?:t|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?([ap]m)?"
    r" ?(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)?)?",
    re.ASCII,
)
_EPOCH, _NOT_A_TIME = datetime(1970, 1, 1), -(2**63)
_MICROSECOND = timedelta(microseconds=1)


def read_dates(texts: Sequence[str]) -> Array:
    """Two lines of moments, NaT where a text is no date: with the day first, and with the month.

    They differ only where all is numbers and the year comes last, as in 01/02/2024.
    """
    return np.array(list(map(_readings, texts)), np.int64).reshape(-1, 2).T.view(MOMENT)


def is_date(text: str) -> bool:
    """Whether it is one in either order."""
    return max(_readings(text)) > _NOT_A_TIME


def moment_of(value: datetime) -> datetime:
    """The same moment without a zone."""
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value


def spelled(moments: Array) -> Array:
    """ISO 8601, no longer than each needs: 2024-02-01, or 2024-02-01T09:30:00."""
    texts = np.datetime_as_string(moments.astype(MOMENT)).tolist()
    return np.array([t.removesuffix(".000000").removesuffix("T00:00:00") for t in texts], object)


def _readings(text: str) -> tuple[int, int]:
    if len(text) > 60 or not (match := _DATE.fullmatch(text.strip().lower())):
        return _NOT_A_TIME, _NOT_A_TIME
    first, mark, second, last, *clock = match.groups()
    orders = [(last, second, first), (last, first, second)]
    if first.isdigit() and len(first) == 4:
        orders = [(first, second, last)]
    elif not (first + second).isdigit():
        orders = [orders[second.isdigit()]]
    elif mark == ".":  # with a short year, 1.2.24 is more likely a version
        orders = orders[:1] if len(last) == 4 or len(first + second) == 4 else []
    if mark == " " and (first + second).isdigit():
        orders = []
    found = [_microseconds(*order, clock) for order in orders] or [_NOT_A_TIME]
    return found[0], found[-1]


def _microseconds(year: str, month: str, day: str, clock: list[str | None]) -> int:
    hour, minute, second, fraction, half, sign, hours, minutes = clock
    if len(year) not in (2, 4) or len(day) > 2 or (half and not 0 < int(hour or 0) <= 12):
        return _NOT_A_TIME
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    try:
        moment = datetime(
            century + int(year),
            _MONTHS.get(month) or int(month),
            int(day),
            int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0),
            int(minute or 0),
            int(second or 0),
            int((fraction or "")[:6].ljust(6, "0")),
        )
    except ValueError:
        return _NOT_A_TIME
    ahead = int(f"{sign}1") * (60 * int(hours or 0) + int(minutes or 0)) if sign else 0
    return (moment - _EPOCH) // _MICROSECOND - 60_000_000 * ahead
