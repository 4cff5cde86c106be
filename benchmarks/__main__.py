"""With no argument, runs everything and rewrites the docs' tables. With one, only prints: the
service's tables for `service`, or else the library's rows whose title holds it."""

import sys
from collections.abc import Iterator

from benchmarks import library, report


def _shown(lines: Iterator[str]) -> list[str]:
    kept = []
    for line in lines:
        print(line, flush=True)
        kept.append(line)
    print()
    return kept


def main(only: str) -> None:
    from benchmarks import service  # late, because each trial's process imports this module

    if only:
        _shown(service.tables() if only == "service" else library.table(only))
        return
    sections = {"service": _shown(service.tables()), "library": _shown(library.table(""))}
    for name, lines in (sections | {"machine": [report.machine()]}).items():
        report.publish(name, lines)


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
