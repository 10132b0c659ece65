//! What the engine promises for any tree. The seeds are fixed, so a failure can be repeated.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bt_executor::Status::{self, Failure, Running, Skipped, Success};
use bt_executor::check::NodeInfo;
use bt_executor::registry::Direction;
use bt_executor::{Behavior, Context, Fault, Kind, NodeType, PortType, Registry, Tree, Value};
use fastrand::Rng;

use crate::support::*;

/// For each type of port: the key that holds such a value, and sound values.
const VALUES: [(PortType, &str, &[&str]); 8] = [
    (PortType::Any, "n", &["1", "2"]),
    (PortType::Integer, "integer", &["-1", "1"]),
    (PortType::Count, "count", &["-1", "0", "1", "3"]),
    (PortType::Milliseconds, "time", &["0", "10", "25"]),
    (PortType::Positive, "positive", &["0.02", "50"]),
    (PortType::Bool, "flag", &["true", "false"]),
    (PortType::Text, "text", &["1;0", "1", ""]),
    (PortType::Status, "status", &["SUCCESS", "FAILURE", "RUNNING", "SKIPPED"]),
];

/// A sound use of a node type, made from its declaration. With `from_keys`, any port may name a key of [`VALUES`].
pub fn sample_node(
    node_type: &NodeType,
    rng: &mut Rng,
    extra: &str,
    from_keys: bool,
    mut child: impl FnMut(&mut Rng) -> String,
) -> String {
    let mut xml = format!("<{} {extra}", node_type.id);
    for port in &node_type.ports {
        let value = match VALUES.iter().find(|(port_type, ..)| *port_type == port.port_type) {
            _ if port.direction == Direction::Output => "{item}".into(),
            Some((PortType::Any, ..)) => pick(rng, &["{n}", "1", "2"]).into(),
            Some((_, key, _)) if from_keys && rng.bool() => format!("{{{key}}}"),
            Some((.., values)) => pick(rng, values).into(),
            None if port.port_type == PortType::Script => pick(rng, &["n > 1", "n := 3 - n"]).into(),
            None => "item".into(),
        };
        xml += &format!(" {}='{value}'", port.name);
    }
    let (least, most) = node_type.children.clone().into_inner();
    let children: String = (0..rng.usize(least..=most.min(least + 2))).map(|_| child(rng)).collect();
    format!("{xml}>{children}</{}>", node_type.id)
}

fn random_tree(types: &[&NodeType], rng: &mut Rng, depth: usize, may_call: bool) -> String {
    let hooks =
        ["_skipIf='n > 1'", "_while='n > 1'", "_successIf='n > 1'", "_post='n := 3 - n'", "_onHalted='n := 3 - n'"];
    let extra = match rng.u8(..100) {
        0 => pick(rng, &["_onHalted='unset'", "_onSuccess='unset'", "_while='item'"]),
        1..25 => pick(rng, &hooks),
        _ => "",
    };
    let child = |rng: &mut Rng| random_tree(types, rng, depth - 1, may_call);
    match rng.u8(..12) {
        0 if may_call => format!("<SubTree ID='Sub' _autoremap='true' {extra}/>"),
        draw if depth == 0 || draw < 3 => {
            format!("<{} {extra}/>", pick(rng, &["Work", "Work", "Work", "IsOk", "IsOk"]))
        }
        3 => {
            let (parent, guard) = (pick(rng, &["Parallel", "ParallelAll", "PipelineSequence", "Both"]), "<IsOk/>");
            let mut children = [format!("<KeepRunningUntilFailure>{guard}</KeepRunningUntilFailure>"), child(rng)];
            rng.shuffle(&mut children);
            format!("<{parent}>{}</{parent}>", children.concat())
        }
        _ => sample_node(pick(rng, types), rng, extra, true, child),
    }
}

/// By `Work` leaf, in the order of the tree: the tick in which it last answered RUNNING, while it runs.
type Busy = Arc<Mutex<Vec<Option<u64>>>>;

/// A leaf that answers at random. With a `slot` it is work, which goes on until it ends or is stopped.
struct Random {
    rng: Rng,
    slot: Option<(Busy, usize)>,
}

impl Random {
    fn set(&self, running_in: Option<u64>) {
        if let Some((busy, index)) = &self.slot {
            busy.lock().unwrap()[*index] = running_in;
        }
    }
}

impl Behavior for Random {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let status = match self.slot {
            Some(_) => pick(&mut self.rng, &[Running, Running, Running, Success, Success, Failure, Failure, Skipped]),
            None => pick(&mut self.rng, &[Running, Running, Success, Success, Success, Success, Failure]),
        };
        self.set((status == Running).then(|| context.tick_number()));
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.set(None);
    }
}

/// A program's own control node, which knows nothing of guards, ticks every child, and halts none.
#[derive(Clone)]
struct Both;

impl Behavior for Both {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let has_failed = (0..context.child_count()).any(|child| context.tick_child(child) == Failure);
        Ok(if has_failed { Failure } else { Running })
    }
}

fn registry_with_leaves(mut registry: Registry, busy: &Busy, rng: &mut Rng) -> Registry {
    for (kind, id) in [(Kind::Action, "Work"), (Kind::Condition, "IsOk")] {
        let (busy, seeds) = (busy.clone(), Arc::new(Mutex::new(rng.fork())));
        registry.add(NodeType::new(kind, id, "").prepared(move |_| {
            let (busy, seeds) = (busy.clone(), seeds.clone());
            Ok(Box::new(move || {
                let mut leaves = busy.lock().unwrap();
                let slot = (kind == Kind::Action).then(|| (busy.clone(), leaves.len()));
                leaves.extend(slot.as_ref().map(|_| None));
                Ok(Box::new(Random { rng: seeds.lock().unwrap().fork(), slot }))
            }))
        }));
    }
    registry.add(NodeType::new(Kind::Control, "Both", "").behavior(Both));
    registry
}

fn holds(node: NodeInfo, is_wanted: &dyn Fn(NodeInfo) -> bool) -> bool {
    is_wanted(node) || node.children().any(|child| holds(child, is_wanted))
}

/// The parents of the guards that are blind.
fn parents_of_blind_guards(tree: &Tree) -> Vec<NodeInfo<'_>> {
    let has_work = |node: &NodeInfo| holds(*node, &|node| node.id() == "Work");
    let blind = tree.running().filter(|node| node.id() == "IsOk");
    blind.filter_map(|leaf| std::iter::successors(leaf.parent(), |node| node.parent()).find(has_work)).collect()
}

#[test]
fn no_leaf_runs_unwatched_or_blind_or_after_a_halt_a_pause_or_the_end() {
    let built_in = Registry::default();
    let types: Vec<_> = built_in.types().collect();
    let (mut interruptions, mut faults, mut holds_seen) = (0, 0, 0);
    for seed in 0..10_000 {
        let (rng, busy) = (&mut Rng::with_seed(seed), Busy::default());
        let xml =
            format4(&[("Main", &random_tree(&types, rng, 4, true)), ("Sub", &random_tree(&types, rng, 2, false))]);
        let mut tree = build(&xml, &registry_with_leaves(built_in.clone(), &busy, rng));
        let leaves: Vec<_> = tree.program().nodes().filter(|node| node.id() == "Work").map(|it| it.index).collect();
        let running = || -> Vec<(u32, u64)> {
            leaves.iter().zip(&*busy.lock().unwrap()).filter_map(|(&leaf, &tick)| Some((leaf, tick?))).collect()
        };
        for tick in 1..=30 {
            for (_, key, values) in VALUES {
                if tick == 1 || rng.u8(..3) == 0 {
                    tree.set(key, Some(Value::literal(pick(rng, values))));
                }
            }
            let status = tree.tick(Duration::from_millis(10 * tick)).status;
            let at = format!("seed {seed}, tick {tick}, {status}: {xml}");
            let blind = parents_of_blind_guards(&tree);
            for (leaf, last_tick) in running() {
                assert!(tree.running().any(|node| node.index == leaf), "node {leaf} runs and is not listed: {at}");
                assert_eq!(last_tick, tick, "node {leaf} runs and was not ticked: {at}");
                let is_beside = |parent: &NodeInfo| holds(*parent, &|node| node.index == leaf);
                assert!(!blind.iter().any(is_beside), "node {leaf} runs beside a blind guard: {at}");
            }
            holds_seen += tree.running().filter(|node| tree.reason(node.index).starts_with("held")).count();
            faults += usize::from(tree.fault().is_some());
            let was_busy = !running().is_empty();
            match rng.u8(..10) {
                _ if status != Running => {}
                0 => tree.halt(),
                1 => tree.suspend(),
                _ => continue,
            }
            interruptions += usize::from(was_busy);
            assert_eq!(running(), [], "{at}");
        }
    }
    let counts = [interruptions, faults, holds_seen];
    assert!(counts.iter().all(|&count| count > 1000), "the trees are too tame: {counts:?}");
}
