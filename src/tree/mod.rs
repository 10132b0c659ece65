//! The engine. It has no I/O and no clock: a tick is given the time, and hands back the next deadline.

mod context;
mod engine;
mod future;
mod guards;
mod history;
mod hooks;
mod nodes;

use std::borrow::Cow;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

pub use context::{Behavior, Context, Fault, Repetition, Trust, Watch};
pub(crate) use engine::Op;
use engine::{Engine, Node, Part, State};
pub use future::{Inputs, Outcome};
pub use history::{Event, History, Notice};
pub(crate) use nodes::built_ins;

use crate::blackboard::Entry;
use crate::check::{Contents, NONE, NodeInfo, Program};
use crate::input::{Diagnostics, quoted};
use crate::registry::{Implementation, Kind, Origin, Role};
use crate::{Status, Value};

/// What a tick came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticked {
    /// The root's answer.
    pub status: Status,
    /// When a timer next needs a tick. It is the tick's own time if a node gave way with more to do.
    pub deadline: Option<Duration>,
}

/// A program that can be ticked. Dropping it drops its running actions, which cancels them.
pub struct Tree {
    program: Arc<Program>,
    nodes: Vec<Node>,
    state: State,
}

impl Tree {
    /// Builds a tree with an empty blackboard.
    pub fn new(program: Arc<Program>) -> Result<Self, Diagnostics> {
        let (mut state, mut errors) = (State::new(), Diagnostics::default());
        let mut nodes = Vec::with_capacity(program.layout.nodes.len());
        let mut failed = foldhash::HashSet::default();
        for (info, placed) in program.nodes().zip(&program.layout.nodes) {
            let (plan, node_type) = (info.plan(), info.node_type());
            let (op, data) = match node_type.implementation {
                Implementation::Native(op @ (Op::Script | Op::ScriptCondition)) => {
                    (op, [plan.first_port, placed.frame])
                }
                Implementation::Native(op) => match node_type.role {
                    Role::Series { onward, .. } if !node_type.role.is_reactive() && info.may_ask_guards_again() => {
                        (Op::Control, [add_part(&mut state, info, Some(nodes::guarded_series(onward))), 0])
                    }
                    _ => (op, [0, 0]),
                },
                Implementation::Custom(_) => {
                    let made = program.makers[plan.detail as usize]().map_err(|why| {
                        if failed.insert(placed.element) {
                            errors.push(info.place().error("cannot-run", format!("{}: {why}", quoted(info.id()))));
                        }
                    });
                    let op = match (node_type.kind, node_type.origin) {
                        (Kind::Action | Kind::Condition, _) => Op::Leaf,
                        (_, Origin::User) => Op::UserParent,
                        (Kind::Decorator, _) => Op::Decorator,
                        _ => Op::Control,
                    };
                    (op, [add_part(&mut state, info, made.ok()), 0])
                }
            };
            nodes.push(Node::new(op, plan.hooks != NONE, placed.end, data));
        }
        if state.parts.iter().any(|part| part.can_hold) {
            state.clocks.resize(state.parts.len(), Default::default());
        }
        state
            .entries
            .extend(program.layout.slots.iter().map(|slot| Entry { declared: slot.declared, ..Entry::default() }));
        for (slot, value) in &program.layout.initial {
            state.entries[*slot as usize].set(Some(value.clone()));
        }
        if errors.errors() == 0 { Ok(Self { program, nodes, state }) } else { Err(errors) }
    }

    fn engine(&mut self) -> Engine<'_> {
        Engine { program: &self.program, nodes: &mut self.nodes, state: &mut self.state }
    }

    /// What it was built from.
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Sets the waker through which running actions ask for an early tick.
    pub fn set_waker(&mut self, waker: Waker) {
        self.state.waker = waker;
    }

    /// Ticks the root once. `now` is measured from any fixed moment, and must not go back.
    ///
    /// After a run-time error the tree is halted, the answer is FAILURE, and [`Self::fault`] says why.
    pub fn tick(&mut self, now: Duration) -> Ticked {
        self.state.begin_tick(now);
        let status = self.engine().tick_root();
        Ticked { status, deadline: self.state.deadline.filter(|_| status == Status::Running) }
    }

    /// How many ticks it has had.
    pub fn ticks(&self) -> u64 {
        self.state.ticks
    }

    /// Halts all that runs, and clears counters and timers. The blackboard and `RunOnce`'s memory stay.
    pub fn halt(&mut self) {
        self.engine().halt_all();
    }

    /// Stops the running leaves but keeps the place: the next tick that reaches one starts it again.
    pub fn suspend(&mut self) {
        self.state.interruptions += 1;
        for index in self.running().filter(|node| node.kind().is_leaf()).map(|node| node.index).collect::<Vec<_>>() {
            self.engine().with_behavior(index, |behavior, context| behavior.suspend(context));
        }
    }

    /// Whether a condition that the last tick asked would now answer otherwise.
    pub fn has_news(&mut self) -> bool {
        let (mut engine, mut has_news) = (self.engine(), false);
        // Every condition is asked, so that each can note an answer that will have changed back by the next tick.
        for position in 0..engine.state.watched.len() {
            let index = engine.state.watched[position];
            has_news |= engine.with_behavior(index, |behavior, context| behavior.has_news(context)) == Some(true);
        }
        has_news
    }

    /// How far the answers in the last tick can be trusted.
    pub fn trust(&self) -> Trust {
        self.state.trust
    }

    /// Sets a root entry. A key that the tree never names has no entry, and is passed over.
    pub fn set(&mut self, key: &str, value: Option<Value>) {
        if let Some(slot) = self.slot(key) {
            self.state.entries[slot].set(value);
        }
    }

    /// The value of a root entry.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.state.entries[self.slot(key)?].value.as_ref()
    }

    fn slot(&self, key: &str) -> Option<usize> {
        self.program.layout.root.get(&self.program.document.symbols.find(key)?).map(|&slot| slot as usize)
    }

    /// The value of each of [`Program::entries`].
    pub fn values(&self) -> impl Iterator<Item = Option<&Value>> {
        self.state.entries.iter().map(|entry| entry.value.as_ref())
    }

    /// By node: its status now, and how it last ended (IDLE if it never ran, runs now or was halted).
    pub fn statuses(&self) -> impl Iterator<Item = (Status, Status)> {
        self.nodes.iter().map(Node::status_and_result)
    }

    /// The nodes that are RUNNING, in order.
    pub fn running(&self) -> impl Iterator<Item = NodeInfo<'_>> {
        engine::running(&self.nodes, 0).map(|index| self.program.node(index))
    }

    /// Why a node waits, or why it last ended as it did; often empty.
    pub fn reason(&self, node: u32) -> &str {
        engine::reason(&self.nodes, &self.state, node)
    }

    /// What each node that has something to say says, without converting anything.
    pub fn notes(&self) -> impl Iterator<Item = Note<'_>> {
        self.nodes.iter().enumerate().filter_map(|(index, node)| {
            let (part, reason) = (node.part().map(|part| &self.state.parts[part]), self.reason(index as u32));
            let feedback = part.and_then(|part| part.behavior.as_ref()?.feedback());
            let since =
                part.filter(|_| node.status == Status::Running).map(|part| Duration::from_micros(part.since_micros));
            let running_for = since.map(|since| self.state.now.saturating_sub(since));
            let is_blank = reason.is_empty() && feedback.is_none() && running_for.is_none();
            (!is_blank).then_some(Note { node: index as u32, reason, feedback, running_for })
        })
    }

    /// The run-time error that ended the last tick, with its node.
    pub fn fault(&self) -> Option<String> {
        self.state.fault.as_ref().map(|(node, fault)| {
            let (node, place) = (self.program.node(*node), self.program.node(*node).place());
            format!("error in {} ({}:{}): {fault}", node.path(), place.source.name, place.line())
        })
    }

    /// Why the last tick failed: the run-time error, or the node that the failure began at.
    pub fn why_failed(&self) -> String {
        self.fault().unwrap_or_else(|| {
            let node = self.program.node(self.state.culprit);
            let mut text = format!("{} failed", node.path());
            let mut add = |reason: &str| text.extend([": ", reason].into_iter().filter(|_| !reason.is_empty()));
            add(self.reason(node.index));
            if let (Op::Inverter, Some(child)) = (self.nodes[node.index as usize].inner, node.children().next()) {
                add(&format!("{} succeeded", child.label()));
                add(self.reason(child.index));
            }
            text
        })
    }

    /// What has happened since it was last read.
    pub fn history(&mut self) -> &mut History {
        &mut self.state.history
    }
}

/// Gives a node a behavior, and gives the number of the part that holds it.
fn add_part(state: &mut State, node: NodeInfo, behavior: Option<Box<dyn Behavior>>) -> u32 {
    let first_child = state.children.len() as u32;
    state.children.extend(node.children().map(|child| child.index));
    state.parts.push(Part {
        behavior,
        first_port: node.plan().first_port,
        frame: node.frame(),
        children: first_child..state.children.len() as u32,
        reason: Cow::Borrowed(""),
        since_micros: 0,
        first_tick: 0,
        repetition: Repetition::None,
        has_failed_blind: false,
        is_action: node.kind().is_leaf() && node.contents().has(Contents::ACTION),
        can_hold: guards::can_hold(node),
    });
    state.parts.len() as u32 - 1
}

/// What a node has to say beyond its status.
pub struct Note<'a> {
    /// Its index.
    pub node: u32,
    /// See [`Tree::reason`].
    pub reason: &'a str,
    /// See [`Behavior::feedback`].
    pub feedback: Option<Value>,
    /// How long it had run at the last tick.
    pub running_for: Option<Duration>,
}
