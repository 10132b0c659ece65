"""An executor that runs one tree after another, and tells how each ended."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bt_executor.msg import TreeState

from support.domain import LATCHED, Domain
from support.executor import Executor
from support.waiting import wait_until


@dataclass
class Ending:
    """How a tree ended. `entries` is its root blackboard."""

    status: str
    message: str
    entries: dict[str, Any]


def _entries(state: Any) -> dict[str, Any]:
    return {entry.key: json.loads(entry.value) for entry in state.blackboard if entry.scope < 0}


class Runner(Executor):
    def __init__(self, domain: Domain, bindings: str, **options: Any) -> None:
        super().__init__(domain, "", bindings, **options)
        self._states = domain.record(TreeState, f"{self.name}/state", LATCHED)
        self._run = 0

    def start(self, tree: str) -> None:
        """Swaps in a tree. No status of an earlier one is seen after this."""
        self.swap(tree)
        self._run = self.wait_for(lambda status: status.run > self._run).run

    def finish(self) -> Ending:
        status = self.wait_for(lambda status: status.status in ("SUCCESS", "FAILURE"))
        state = self._state(lambda state: state.next_event > 0 and TreeState.RUNNING not in state.status)
        return Ending(status.status, status.message, _entries(state))

    def run(self, tree: str) -> Ending:
        self.start(tree)
        return self.finish()

    def succeed(self, *nodes: str) -> dict[str, Any]:
        """Runs nodes in a sequence that must succeed, and gives the blackboard."""
        ending = self.run(f"<Sequence>{''.join(nodes)}</Sequence>")
        if ending.status != "SUCCESS":
            raise AssertionError(ending)
        return ending.entries

    def fail(self, *nodes: str) -> str:
        """Runs nodes in a sequence that must fail, and gives the reason."""
        ending = self.run(f"<Sequence>{''.join(nodes)}</Sequence>")
        if ending.status != "FAILURE":
            raise AssertionError(ending)
        return ending.message

    def give(self, **entries: Any) -> None:
        """Sets root entries, for this tree and later ones. `None` unsets one."""
        result = self.set(**{f"blackboard.{key}": value for key, value in entries.items()})
        if not result.successful:
            raise AssertionError(result.reason)

    def wait_entries(self, **wanted: Any) -> None:
        """Waits until root entries have these values. `None` is unset."""
        self._state(lambda state: all(_entries(state).get(key) == value for key, value in wanted.items()))

    def _state(self, holds: Any) -> Any:
        def newest() -> Any:
            return next((state for state in self._states[-1:] if state.run == self._run and holds(state)), None)

        return wait_until(newest, lambda: f"{self._states[-1:]}\n{self.log}")


@contextmanager
def shared_runner(folder: Path, bindings: str) -> Iterator[Runner]:
    """A runner in a domain of its own, for a module whose tests need no fresh process."""
    with closing(Domain(folder)) as domain:
        yield Runner(domain, bindings)


def fails(node: str) -> str:
    """A node that succeeds if `node` fails."""
    return f"<Inverter>{node}</Inverter>"
