//! Findings about what a guard with no data leads to, or keeps from running.
//!
//! One walk hands each node what starts straight after its SUCCESS and after its FAILURE.

use foldhash::HashSet;

use super::transforms::Map;
use super::{Contents, Findings, NodeInfo};
use crate::Status::{self, Failure, Success};
use crate::Value;
use crate::input::quoted;
use crate::registry::Role;

/// What can start next.
#[derive(Clone, Copy, Default)]
struct Next<'a> {
    /// A `safety_critical` leaf that is reached through nothing but conditions, messages and calls.
    critical: Option<NodeInfo<'a>>,
    /// The first action that is not critical.
    action: Option<NodeInfo<'a>>,
}

impl Next<'_> {
    fn or(self, other: Self) -> Self {
        Self { critical: self.critical.or(other.critical), action: self.action.or(other.action) }
    }

    fn after_a_wait(self) -> Self {
        Self { critical: None, ..self }
    }
}

/// A node's place in the flow of its tree.
#[derive(Clone, Copy, Default)]
struct Exits<'a> {
    success: Next<'a>,
    failure: Next<'a>,
    /// An action that runs beside the node.
    beside: Option<NodeInfo<'a>>,
    /// What starts when a `Timeout` above gives up on the node's guard.
    timeout: Next<'a>,
    /// The end of the outermost reactive parent that asks the node again while a later branch runs; otherwise 0.
    asked_until: u32,
}

/// What the walk learns of single leaves, which they need when they run.
#[derive(Default)]
pub(super) struct Marks {
    /// The messages and calls that a `safety_critical` leaf follows straight away.
    pub precedes_critical: HashSet<u32>,
    /// The service leaves whose FAILURE lets the action that they guard start.
    pub failure_is_go_ahead: HashSet<u32>,
}

impl<'a> Exits<'a> {
    fn after(self, status: Status) -> Next<'a> {
        if status == Success { self.success } else { self.failure }
    }

    /// The exits of a child that `parent` asks again while `later` runs, if `parent` is reactive and that takes time.
    fn before(self, later: NodeInfo, parent: NodeInfo) -> Self {
        let takes_time = later.contents().has(Contents::GOAL | Contents::WAIT | Contents::UNKNOWN);
        let end = if parent.role().is_reactive() && takes_time { parent.placed().end } else { 0 };
        Self { asked_until: self.asked_until.max(end), ..self }
    }

    fn with(self, status: Status, next: Next<'a>) -> Self {
        if status == Success { Self { success: next, ..self } } else { Self { failure: next, ..self } }
    }
}

pub(super) fn check(root: NodeInfo, findings: &mut Findings) -> Marks {
    let mut walk = Walk { findings, marks: Marks::default() };
    walk.visit(root, Exits::default());
    walk.marks
}

struct Walk<'a, 'b> {
    findings: &'a mut Findings<'b>,
    marks: Marks,
}

impl Walk<'_, '_> {
    /// Gives what can start when `node` does.
    fn visit<'a>(&mut self, node: NodeInfo<'a>, exits: Exits<'a>) -> Next<'a> {
        let children: Vec<_> = node.children().collect();
        let Some((&first, others)) = children.split_first() else { return self.leaf(node, exits) };
        let action_within = || node.first_leaf(Contents::ACTION).filter(|leaf| !leaf.node_type().safety_critical);
        match node.role() {
            Role::Series { onward, .. } => self.series(node, &children, onward, exits),
            Role::RoundRobin => self.series(node, &children, Failure, exits),
            Role::Pipeline => self.series(node, &children, Success, exits),
            Role::Branch { .. } => {
                let mut entries = others.iter().map(|&branch| self.visit(branch, exits));
                let (success, failure) = (entries.next().unwrap_or_default(), entries.next().unwrap_or(exits.failure));
                let exits = others.iter().fold(exits, |exits, &branch| exits.before(branch, node));
                self.visit(first, Exits { success, failure, ..exits })
            }
            Role::Parallel { waits_for_all } => {
                // One child's end ends it at once only if the others need not be waited for.
                let is_quick = !node.contents().has(Contents::GOAL | Contents::WAIT | Contents::UNKNOWN);
                let one_is_enough = !waits_for_all && node.ports()[0].literal() == Some(&Value::Int(1));
                let reach = |next: Next<'a>, is_straight| if is_straight { next } else { next.after_a_wait() };
                let exits = Exits {
                    success: reach(exits.success, is_quick || one_is_enough),
                    failure: reach(exits.failure, is_quick || !waits_for_all),
                    beside: action_within().or(exits.beside),
                    ..exits
                };
                self.any_of(&children, exits)
            }
            Role::TryCatch => {
                let (tried, catch) = children.split_at(children.len() - 1);
                let caught = self.visit(catch[0], exits.with(Success, exits.failure));
                self.series(node, tried, Success, exits.with(Failure, caught))
            }
            Role::Recovery => {
                let recovery = self.any_of(others, exits.with(Success, Next::default()));
                self.visit(first, exits.with(Failure, recovery.or(exits.failure)))
            }
            Role::Loop { again } if node.ports()[0].literal() == Some(&Value::Int(-1)) => {
                self.visit(first, exits.with(again, Next::default()))
            }
            Role::UntilFailure => self.visit(first, exits.with(Success, Next::default())),
            Role::Timeout if node.contents().is_guard() && node.ports()[0].literal() != Some(&Value::Int(0)) => {
                self.visit(first, Exits { timeout: exits.failure, ..exits })
            }
            Role::Delay => self.visit(first, exits).after_a_wait(),
            _ => match Map::of(node.program, node.element_index()) {
                Some(map) => {
                    if map == Map::INVERTER {
                        self.check_inverter(node, first, exits);
                    }
                    let (success, failure) = (exits.after(map.success.into()), exits.after(map.failure.into()));
                    self.visit(first, Exits { success, failure, ..exits })
                }
                None => self.any_of(&children, exits),
            },
        }
    }

    fn any_of<'a>(&mut self, children: &[NodeInfo<'a>], exits: Exits<'a>) -> Next<'a> {
        children.iter().fold(Next::default(), |entry, &child| entry.or(self.visit(child, exits)))
    }

    fn series<'a>(
        &mut self,
        parent: NodeInfo,
        children: &[NodeInfo<'a>],
        onward: Status,
        exits: Exits<'a>,
    ) -> Next<'a> {
        let (mut next, mut exits) = (exits.after(onward), exits);
        for &child in children.iter().rev() {
            next = self.visit(child, exits.with(onward, next));
            exits = exits.before(child, parent);
        }
        next
    }

    fn leaf<'a>(&mut self, leaf: NodeInfo<'a>, exits: Exits<'a>) -> Next<'a> {
        let either = exits.success.or(exits.failure);
        let after = match leaf.role() {
            Role::Constant(status) => exits.after(status),
            Role::Write { can_fail: false } => exits.success,
            Role::Wait => exits.success.after_a_wait(),
            Role::Goal | Role::Unknown => either.after_a_wait(),
            Role::Message => exits.success,
            Role::Sensor { when_unknown: None } if exits.timeout.critical.is_none() => {
                self.check_sensor(leaf, exits);
                either
            }
            Role::Call { states_error: false } if exits.asked_until > 0 => {
                self.check_call(leaf, exits);
                either
            }
            _ => either,
        };
        if leaf.contents().has(Contents::MESSAGE | Contents::CALL) && exits.success.critical.is_some() {
            self.marks.precedes_critical.insert(leaf.index);
        }
        match leaf.contents() {
            contents if contents.has(Contents::CRITICAL) => Next { critical: Some(leaf), ..after },
            contents if contents.has(Contents::ACTION) => Next { action: Some(leaf), ..after },
            _ => after,
        }
    }

    fn check_sensor(&mut self, sensor: NodeInfo, exits: Exits) {
        let (critical, runs, other) = match (exits.failure.critical, exits.success.critical) {
            (Some(critical), _) => (critical, "failure", "success"),
            (None, Some(critical)) => (critical, "success", "failure"),
            (None, None) => return,
        };
        let id = quoted(critical.id());
        let help = format!(
            "choose in its binding: `when_unknown: {runs}` goes on to {id} when there is no data; \
             with `when_unknown: wait` or `{other}`, {id} needs data to run"
        );
        self.disabled(sensor, critical, "no data", help);
    }

    fn check_call(&mut self, call: NodeInfo, exits: Exits) {
        if exits.failure.action.is_some_and(|action| action.index < exits.asked_until) {
            self.marks.failure_is_go_ahead.insert(call.index);
        }
        if let (Some(critical), None) = (exits.failure.critical, exits.success.critical) {
            let help = format!(
                "choose in its binding: `outcomes: {{error: failure}}` goes on to {} when there is no response, \
                 and `outcomes: {{error: success}}` does not",
                quoted(critical.id())
            );
            self.disabled(call, critical, "no response", help);
        }
    }

    fn disabled(&mut self, guard: NodeInfo, critical: NodeInfo, lack: &str, help: String) {
        self.findings.report(guard, || {
            let message = format!(
                "while {} has {lack}, the safety-critical {} would never run",
                quoted(guard.id()),
                critical.mention()
            );
            guard.place().error("blind-safety-guard", message).help(help)
        });
    }

    fn check_inverter(&mut self, inverter: NodeInfo, child: NodeInfo, exits: Exits) {
        let Some(action) = exits.success.action.or(exits.beside) else { return };
        // In `ReactiveFallback[Sequence[Inverter[IsSafe], Stop], Drive]`, the inverted answer is what stops the robot.
        let is_lasting = |leaf: NodeInfo| leaf.contents().has(Contents::GOAL | Contents::UNKNOWN);
        let is_a_stop = match exits.success {
            Next { critical: Some(_), .. } => true,
            Next { action: Some(first), .. } => !is_lasting(first) && exits.failure.action.is_some_and(is_lasting),
            _ => false,
        };
        if is_a_stop {
            return;
        }
        let Some(source) = source_of_blind_failure(child) else { return };
        self.findings.report(inverter, || {
            let message = format!(
                "{} runs blind: {} fails when there is no data, and this `Inverter` makes that a go-ahead",
                action.mention(),
                source.mention()
            );
            let help = if source.role() == Role::Timeout {
                "put the `Inverter` inside the `Timeout`"
            } else {
                "remove `when_unknown: failure` from the binding, or write `when_unknown: success`"
            };
            inverter.place().warning("blind-go-ahead", message).help(help)
        });
    }
}

/// The node that makes a branch fail when the branch has no data, if one does.
fn source_of_blind_failure(node: NodeInfo<'_>) -> Option<NodeInfo<'_>> {
    if !node.contents().is_guard() {
        return None;
    }
    match node.role() {
        Role::Sensor { when_unknown } => (when_unknown == Some(Failure)).then_some(node),
        Role::Timeout => {
            node.children().find_map(source_of_blind_failure).or_else(|| can_be_blind(node).then_some(node))
        }
        _ if Map::of(node.program, node.element_index()).is_some() => None,
        _ => node.children().find_map(source_of_blind_failure),
    }
}

fn can_be_blind(node: NodeInfo) -> bool {
    matches!(node.role(), Role::Sensor { when_unknown: None | Some(Status::Running) })
        || node.children().any(can_be_blind)
}
