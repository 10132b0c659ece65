"""The tests whose faults would show only in some runs, each run many times."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from support.domain import Domain

from soak.figures import Figure

# The attempt's number is the first of a test's parameters.
ATTEMPT = re.compile(r"(?<=\[)\d+-?")


def run(domain: Domain, short: bool) -> Iterator[Figure]:
    attempts, report = 2 if short else 200, domain.folder / "races.xml"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--quiet",
        "-m",
        "race",
        f"--attempts={attempts}",
        f"--junitxml={report}",
    ]
    # The suite itself runs each of them once.
    command += ["-k", "changes_back"] if short else ["--numprocesses=10"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    passes: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        name = ATTEMPT.sub("", case.attrib["name"]).removeprefix("test_").replace("[", ", ").rstrip("], ")
        if case.attrib["classname"]:
            passes[name] += len(case) == 0
    if done.returncode != 0:
        print(done.stdout[-20_000:])
    yield Figure("tests repeated", len(passes), least=1)
    for name, count in sorted(passes.items()):
        yield Figure(name, count, least=attempts)
