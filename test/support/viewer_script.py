"""Makes the messages of an executor that is not there, as dictionaries of their fields."""

import time
import xml.etree.ElementTree as ET
from typing import Any

Fields = dict[str, Any]
STATUSES = ["IDLE", "RUNNING", "SUCCESS", "FAILURE", "SKIPPED"]


def stamp(seconds: float) -> Fields:
    return {"sec": int(seconds), "nanosec": int(seconds % 1 * 1e9)}


def kind_of(element: ET.Element) -> str:
    if element.tag == "SubTree":
        return "SubTree"
    if len(element) == 0:
        return "Condition" if element.tag.startswith("Is") else "Action"
    return "Control" if len(element) > 1 else "Decorator"


class Script:
    """One run of a tree that is given as XML, with each subtree written inside its SubTree element."""

    def __init__(self, xml: str, run: int = 1) -> None:
        self.run = run
        self.time = float(int(time.time()))
        self.tick = 0
        self.next_event = 0
        self.nodes: list[Fields] = []
        self._add(ET.fromstring(xml), -1)
        self.indices = {node["name"] or node["id"]: index for index, node in enumerate(self.nodes)}
        self.statuses = [0] * len(self.nodes)
        self.results = [0] * len(self.nodes)
        self.notes: dict[int, Fields] = {}
        self.started: dict[int, float] = {}
        self.blackboard: dict[tuple[int, str], str] = {}
        self._events: list[Fields] = []

    def _add(self, element: ET.Element, parent: int) -> None:
        index, ports = len(self.nodes), dict(element.attrib)
        node = {"parent": parent, "id": ports.pop("ID", element.tag), "name": ports.pop("name", "")}
        entries = [{"key": key, "value": value} for key, value in ports.items()]
        self.nodes.append({**node, "kind": kind_of(element), "line": index + 3, "ports": entries})
        for child in element:
            self._add(child, index)

    def note(self, label: str) -> Fields:
        index = self.indices[label]
        return self.notes.setdefault(index, {"node": index, "reason": "", "feedback": "", "hidden_failures": 0})

    def advance(self, seconds: float) -> None:
        self.time += seconds
        self.tick += round(seconds * 100)

    def change(self, label: str, status: str, reason: str = "", hides: str = "") -> None:
        """Changes the node of that name or ID, and queues the event."""
        index, code = self.indices[label], STATUSES.index(status)
        self.statuses[index] = code
        if status != "IDLE":
            self.results[index] = 0 if status == "RUNNING" else code
            self.note(label)["reason"] = reason
        if status == "RUNNING":
            self.started.setdefault(index, self.time)
        else:
            self.started.pop(index, None)
        if hides:
            self.note(hides)["hidden_failures"] += 1
        event = {"stamp": stamp(self.time), "tick": self.tick, "node": index, "id": self.nodes[index]["id"]}
        self._events.append({**event, "status": status, "reason": reason, "hides": self.indices.get(hides, -1)})
        self.next_event += 1

    def start(self, label: str, reason: str = "") -> None:
        """Makes the node run, and those of its ancestors that do not."""
        parent = self.nodes[self.indices[label]]["parent"]
        if parent >= 0 and self.statuses[parent] != STATUSES.index("RUNNING"):
            self.start(self.nodes[parent]["name"] or self.nodes[parent]["id"])
        self.change(label, "RUNNING", reason)

    def tree(self) -> Fields:
        return {"run": self.run, "tree": "mission.xml", "main_tree": "Main", "nodes": self.nodes}

    def events(self) -> Fields:
        """Takes the queued events."""
        events, self._events = self._events, []
        return {"run": self.run, "first": self.next_event - len(events), "dropped": 0, "events": events}

    def state(self) -> Fields:
        notes = [{**note, "running_for": self.time - self.started.get(n, self.time)} for n, note in self.notes.items()]
        return {
            "stamp": stamp(self.time),
            "run": self.run,
            "next_event": self.next_event,
            "status": list(self.statuses),
            "result": list(self.results),
            "notes": notes,
            "blackboard": [{"scope": s, "key": key, "value": value} for (s, key), value in self.blackboard.items()],
        }

    def status(self, message: str = "", **fields: Any) -> Fields:
        return {
            "stamp": stamp(self.time),
            "run": self.run,
            "tree": "mission.xml",
            "status": STATUSES[self.statuses[0]],
            "paused": False,
            "running": [],
            "message": message,
            "unconfirmed_cancels": [],
            "ticks": self.tick,
            "overruns": 0,
            "tick_rate": 100.0,
            "tick_duration_mean": 12e-6,
            "tick_duration_max": 85e-6,
            "tick_lateness_max": 310e-6,
            **fields,
        }


def large_tree(count: int) -> str:
    """A tree of `count` + 1 nodes, in subtrees of 100. Its leaves are named `leaf SUBTREE.GROUP.LEAF`."""

    def group(name: str) -> str:
        leaves = "".join(f'<Work name="leaf {name}.{n}" order="{n}"/>' for n in range(13))
        return f'<Fallback name="group {name}">{leaves}</Fallback>'

    def subtree(n: int) -> str:
        groups = "".join(group(f"{n}.{g}") for g in range(7))
        return f'<SubTree ID="Job" name="job {n}"><Sequence name="steps {n}">{groups}</Sequence></SubTree>'

    return f'<Sequence name="all">{"".join(subtree(n) for n in range(count // 100))}</Sequence>'
