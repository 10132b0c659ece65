"""Random trees in which every tick reaches every node, and ends in SUCCESS."""

from collections.abc import Callable
from random import Random

# Gives a leaf that succeeds, or one that fails.
Leaf = Callable[[bool], str]
KEYS = 16


def document(*trees: str) -> str:
    """The first is the main tree. The others are T1, T2 and so on."""
    bodies = "".join(f'<BehaviorTree ID="T{number}">{tree}</BehaviorTree>\n' for number, tree in enumerate(trees))
    return f'<root BTCPP_format="4" main_tree_to_execute="T0">\n{bodies}</root>\n'


def branch(random: Random, size: int, succeeds: bool, leaf: Leaf) -> str:
    """A subtree of `size` nodes that gives the wanted result only at its last leaf."""
    if size == 1:
        return leaf(succeeds)
    if size == 2 or random.random() < 0.2:
        tag = random.choice(["Inverter", "ForceSuccess" if succeeds else "ForceFailure"])
        inner = not succeeds if tag == "Inverter" else random.random() < 0.5
        return f"<{tag}>{branch(random, size - 1, inner, leaf)}</{tag}>\n"
    tag = random.choice(["Sequence", "Fallback", "ReactiveSequence", "ReactiveFallback", "Parallel"])
    cuts = sorted(random.sample(range(1, size - 1), random.randint(1, min(5, size - 2))))
    sizes = [end - start for start, end in zip([0, *cuts], [*cuts, size - 1], strict=True)]
    results = ["Fallback" not in tag] * len(cuts) + [succeeds]
    children = "".join(branch(random, *child, leaf) for child in zip(sizes, results, strict=True))
    return f"<{tag}>{children}</{tag}>\n"


def constant(succeeds: bool) -> str:
    return "<AlwaysSuccess/>" if succeeds else "<AlwaysFailure/>"


def plain(random: Random, size: int) -> str:
    """Control nodes and decorators over constant leaves."""
    return document(branch(random, size, True, constant))


def scripted(random: Random, size: int) -> str:
    """Every leaf is a script over shared keys, which stay between 0 and 100."""

    def leaf(succeeds: bool) -> str:
        a, b, c = (f"k{random.randrange(KEYS)}" for _ in range(3))
        limit = random.randint(101, 999)
        if not succeeds:
            code = random.choice([f"{a} &gt; {limit}", f"mode == 'dock' || {a} + {b} &lt; -1", f"{a} * 2 &lt; 0"])
            return f'<ScriptCondition code="{code}"/>'
        if random.random() < 0.3:
            return f"<ScriptCondition code=\"{a} &lt; {limit} &amp;&amp; mode != 'dock'\"/>"
        code = random.choice([f"{a} = ({b} + {c} + 1) / 2.5", f"{a} := {b} &gt; 50 ? 0.5 : {b} + 1; count += 1"])
        return f'<Script code="{code}"/>'

    keys = "; ".join(f"k{key} := {key}.5" for key in range(KEYS))
    start = f"<RunOnce><Script code=\"{keys}; mode := 'patrol'; count := 0\"/></RunOnce>"
    return document(f"<Sequence>{start}{branch(random, size - 3, True, leaf)}</Sequence>")


def nested(random: Random, size: int) -> str:
    """Every leaf of the main tree calls a small subtree, which calls another with a remapped key."""

    def call(succeeds: bool) -> str:
        ports = random.choice(['_autoremap="true"', 'limit="{limit}"', 'limit="3"'])
        return f'<SubTree ID="T{1 if succeeds else 2}" {ports}/>'

    inner = '<SubTree ID="T3" value="{limit}"/>'
    return document(
        f'<Sequence><Script code="limit := 5"/>{branch(random, size * 5 // 14, True, call)}</Sequence>',
        f"<Sequence>{inner}</Sequence>",
        f"<Inverter>{inner}</Inverter>",
        '<ScriptCondition code="value &gt; 0"/>',
    )
