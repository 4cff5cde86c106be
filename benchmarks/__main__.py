"""Rewrites the docs' tables: all of them, or the sections that are named. Any other argument only
prints the library's rows whose title holds it."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import library, report
from benchmarks.cases import FAMILIES


def _shown(lines: Iterator[str]) -> list[str]:
    kept = []
    for line in lines:
        print(line, flush=True)
        kept.append(line)
    print()
    return kept


def main(arguments: list[str]) -> None:
    # Late, because each trial's process imports this module.
    from benchmarks import (
        cluster,
        endurance,
        first,
        interfaces,
        real,
        routes,
        scaling,
        service,
        sweep,
    )

    sections = {"service": service.tables, "million": service.million_rows, "tables": real.tables}
    sections |= {"kills": endurance.kills, "soak": endurance.soak, "growth": endurance.growth}
    sections |= {"cluster": cluster.table, "interfaces": interfaces.table, "sweep": sweep.table}
    sections |= {"routes": routes.table, "first": first.tables, "scaling": scaling.table}
    sections |= {name: partial(library.table, cases) for name, cases in FAMILIES.items()}
    if not sections.keys() >= set(arguments):
        cases = (case for family in FAMILIES.values() for case in family)
        _shown(library.table([case for case in cases if " ".join(arguments) in case.title]))
        return
    for name in arguments or sections:
        report.publish(name, _shown(sections[name]()))
    report.publish("machine", [report.machine()])


if __name__ == "__main__":
    main(sys.argv[1:])
