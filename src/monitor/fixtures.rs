//! Messages about one small tree, for the viewers' tests. Tick `n` happens at `n` × 10 ms.

use std::time::Instant;

use super::model::Model;
use super::wire::*;
use crate::Status;

pub const RUN: u64 = 7;
pub const GUARD: u32 = 1;
pub const FORCE: u32 = 3;
pub const MOVE: u32 = 4;

pub fn stamp(tick: u64) -> Stamp {
    Stamp { sec: (tick / 100) as i32, nanosec: (tick % 100) as u32 * 10_000_000 }
}

pub fn node(parent: i32, id: &str, kind: &str) -> TreeNode {
    TreeNode { parent, id: id.into(), kind: kind.into(), ..TreeNode::default() }
}

pub fn structure() -> TreeStructure {
    let ports = vec![Entry { key: "x".into(), value: "{goal}".into() }];
    let nodes = vec![
        node(-1, "ReactiveSequence", "Control"),
        node(0, "IsSafe", "Condition"),
        node(0, "Dock", "SubTree"),
        node(2, "ForceSuccess", "Decorator"),
        TreeNode { name: "drive".into(), ports, ..node(3, "Move", "Action") },
    ];
    TreeStructure { run: RUN, tree: "main.xml".into(), main_tree: "Main".into(), nodes }
}

pub fn status() -> TreeStatus {
    TreeStatus {
        stamp: stamp(1000),
        run: RUN,
        tree: "main.xml".into(),
        status: Status::Running,
        message: "drive: waiting for the server".into(),
        ticks: 1000,
        tick_rate: 100.0,
        tick_duration_mean: 20e-6,
        tick_duration_max: 90e-6,
        tick_lateness_max: 1e-3,
        ..TreeStatus::default()
    }
}

/// At tick 1000 and after ten events, the guard has passed and `drive` has run for two seconds.
pub fn state() -> TreeState {
    let (reason, feedback) = ("waiting for the server".into(), r#"{"left":3}"#.into());
    TreeState {
        stamp: stamp(1000),
        run: RUN,
        next_event: 10,
        status: vec![1, 0, 1, 1, 1],
        result: vec![0, 2, 0, 0, 0],
        notes: vec![NodeNote { node: MOVE, reason, feedback, running_for: 2.0, hidden_failures: 0 }],
        blackboard: vec![
            BlackboardEntry { scope: -1, key: "goal".into(), value: "1.5".into() },
            BlackboardEntry { scope: 2, key: "bay".into(), value: r#""north""#.into() },
        ],
    }
}

pub fn event(tick: u64, node: u32, status: Status) -> NodeEvent {
    NodeEvent { stamp: stamp(tick), tick, node, status, hides: -1, ..NodeEvent::default() }
}

pub fn because(event: NodeEvent, reason: &str) -> NodeEvent {
    NodeEvent { reason: reason.into(), ..event }
}

pub fn hiding(event: NodeEvent, failed: u32) -> NodeEvent {
    NodeEvent { hides: failed as i32, ..event }
}

pub fn events(first: u64, events: Vec<NodeEvent>) -> Update {
    Update::Events(TreeEvents { run: RUN, first, dropped: 0, events })
}

pub fn feed(model: &mut Model, updates: impl IntoIterator<Item = Update>) {
    for update in updates {
        model.apply(update, Instant::now());
    }
}

pub fn model_of(updates: impl IntoIterator<Item = Update>) -> Model {
    let mut model = Model::new("/bt_executor".into());
    feed(&mut model, updates);
    model
}

/// A viewer that has just joined, and has the three latched messages.
pub fn driving() -> Model {
    model_of([Update::Structure(structure()), Update::State(state()), Update::Status(status())])
}
