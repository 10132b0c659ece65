"""Runs the benchmarks on new random trees, and prints Markdown tables."""

import argparse
import shlex
import tempfile
from pathlib import Path
from random import Random

import engine
import reactions
import schedule
import shapes
from results import HEADER, plot
from stage import POLLING, Program, build_bare

PARTS = ["engine", "reactions", "schedule", "shapes"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--peer", metavar="COMMAND", help="another executor to compare with; see docs/performance.md")
    parser.add_argument("--peer-name", default="the peer", metavar="NAME")
    parser.add_argument("--seed", type=int, default=Random().randrange(10**6))
    parser.add_argument("--plot", type=Path, metavar="FILE")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    parts, random = options.parts or PARTS, Random(options.seed)
    others = [(Program(options.peer_name, shlex.split(options.peer)), True)] if options.peer else []

    print(f"Seed {options.seed}\n\n{HEADER}", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bare, rows = build_bare(folder), []
        tables = {
            "engine": engine.measure(random, folder),
            "reactions": reactions.measure(random, bare, [*others, (POLLING, False)]),
            "schedule": schedule.measure(random, bare),
        }
        for row in (row for part, table in tables.items() if part in parts for row in table):
            print(row, flush=True)
            rows.append(row)
        if options.plot:
            plot(rows, options.plot)
        if "shapes" in parts:
            print()
            for line in shapes.measure(random, folder):
                print(line, flush=True)


if __name__ == "__main__":
    main()
