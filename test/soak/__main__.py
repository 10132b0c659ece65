"""Puts the executor under load, prints the figures, and exits with 1 if one misses its limit."""

import argparse
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from support.domain import Domain

from soak import deadlines, halts, launches, parallel, races, scan, schedule, swaps
from soak.figures import Figure

PARTS = {
    "halts": halts.run,
    "swaps": swaps.run,
    "parallel": parallel.run,
    "launches": launches.run,
    "schedule": schedule.run,
    "scan": scan.run,
    "deadlines": deadlines.run,
    "races": races.run,
}


def run_part(name: str, short: bool) -> bool:
    print(name, flush=True)
    began, is_met = time.monotonic(), True
    with tempfile.TemporaryDirectory() as folder, closing(Domain(Path(folder))) as domain:
        try:
            for figure in PARTS[name](domain, short):
                print(figure, flush=True)
                is_met &= figure.is_met
        except AssertionError as error:
            print(f"  MISS  {str(error)[:2000]}")
            is_met = False
    print(Figure("took, s", time.monotonic() - began), flush=True)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all if none is given")
    parser.add_argument("--short", action="store_true", help="a small load, with limits that a busy machine can meet")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    missed = [name for name in options.parts or PARTS if not run_part(name, options.short)]
    print(f"missed: {', '.join(missed)}" if missed else "every limit was met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
