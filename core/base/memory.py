"""Refuses a fit whose square matrix cannot be held, before it is allocated."""

import math
from pathlib import Path

from core.base.errors import TooLargeError

_NEGLIGIBLE = 2**25
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
NYSTROEM = (
    "A Pipeline of Nystroem, with a few hundred components, and a linear model approximates it "
    "without that matrix."
)


def require_square_fits(
    side: int, copies: int = 1, room: float | None = None, advice: str = NYSTROEM
) -> None:
    """Refuse square matrices of doubles that pass `room` bytes, by default what is free."""
    needed = 8 * copies * side**2
    if room is None:
        room = free_bytes() if needed > _NEGLIGIBLE else _NEGLIGIBLE
    if needed > room:
        raise TooLargeError(
            f"This fit needs a {side:,} x {side:,} matrix, which takes {_size(needed)}, and there "
            f"is room for {_size(room)}. {advice}"
        )


def require_columns_fit(columns: int, copies: int) -> None:
    """Refuse covariance matrices that cannot be held."""
    require_square_fits(
        columns, copies, advice="That is the covariance: select fewer columns first."
    )


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def container_bytes() -> float:
    """The limit of the container that this runs in; infinite if there is none."""
    texts = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists())
    return min((int(text) for text in texts if text.isdigit()), default=math.inf)


def free_bytes() -> float:
    """The least of what the machine, the container and this process's own limits leave."""
    import psutil

    process = psutil.Process()
    used, rooms = process.memory_info(), [psutil.virtual_memory().available]
    if psutil.LINUX:
        for limit, taken in ((psutil.RLIMIT_DATA, used.data), (psutil.RLIMIT_AS, used.vms)):
            if (most := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                rooms.append(most - taken)
        rooms.append(container_bytes() - used.rss)
    return float(max(min(rooms), 0))
