//! The interface between a node's behavior and the engine.

use std::borrow::Cow;
use std::fmt;
use std::task::Waker;
use std::time::Duration;

use super::engine::{self, Engine, Mode};
use super::guards::Holding;
use super::history::Notice;
use crate::blackboard::Entry;
use crate::check::NodeInfo;
use crate::registry::{NodeType, Port, Role};
use crate::script::{self, Environment};
use crate::{Status, Value};

/// What a node does. Each node in a tree has an instance of its own. No method may block.
pub trait Behavior: Send + 'static {
    /// Does one step, and answers with anything but IDLE.
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault>;

    /// Stops its own work and clears its counters and timers. The engine then halts its children.
    fn halt(&mut self, _context: &mut Context) {}

    /// Stops a running leaf for a pause, or while a guard beside it is blind. It is still RUNNING at its next tick, and should start again.
    fn suspend(&mut self, context: &mut Context) {
        self.halt(context);
    }

    /// After [`Context::watch`]: whether a tick now would get another answer than the last.
    fn has_news(&mut self, _context: &mut Context) -> bool {
        false
    }

    /// For a condition that has not been ticked yet: whether a tick now would find no data.
    fn lacks_data(&mut self, _context: &mut Context) -> bool {
        false
    }

    /// For a running leaf whose work has ended since the last tick: how long ago.
    fn ended_ago(&self, _now: Duration) -> Option<Duration> {
        None
    }

    /// The newest progress report, for viewers.
    fn feedback(&self) -> Option<Value> {
        None
    }
}

/// How far the answers in a tick can be trusted, from the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// Each is the newest.
    #[default]
    Current,
    /// One was true a moment ago and has changed back. A goal that started on it would only be cancelled.
    Passed,
    /// One is from before a pause or a wait, and is being asked for again. Only a critical leaf may start on it.
    Outdated,
}

/// Why a node runs again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repetition {
    /// No loop above it has gone round.
    None,
    /// A loop is working through a count or a list.
    Counted,
    /// A retry, an endless loop or a restart of the tree, which nothing but the leaf's own answers slows down.
    Open,
}

/// A run-time error, such as an unset key. It halts the whole tree and ends it in FAILURE.
#[derive(Debug)]
pub struct Fault(pub(super) script::Error);

impl From<script::Error> for Fault {
    fn from(error: script::Error) -> Self {
        Self(error)
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self(message.into())
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Fault {}

/// The blackboard as one instance of a tree sees it.
pub(super) struct Frame<'a> {
    pub slots: &'a [u32],
    pub entries: &'a mut [Entry],
}

impl Environment for Frame<'_> {
    #[inline(always)]
    fn get(&self, variable: u32) -> Option<&Value> {
        self.entries[self.slots[variable as usize] as usize].value.as_ref()
    }

    #[inline(always)]
    fn entry(&mut self, variable: u32, create: bool) -> Option<&mut Option<Value>> {
        let entry = &mut self.entries[self.slots[variable as usize] as usize];
        (create || entry.declared || entry.value.is_some()).then(|| {
            entry.writes += 1;
            &mut entry.value
        })
    }
}

/// A node's view of its tree. Ports are named by their index in the declaration, and children by position.
pub struct Context<'a> {
    pub(super) engine: Engine<'a>,
    /// Only in the tick of a parent that can have a guard running beside another child.
    pub(super) holding: Option<Holding>,
    index: u32,
    part: usize,
    ports: &'a [Port],
    frame: u32,
    first_child: usize,
    child_count: usize,
    explained: bool,
    new_reason: bool,
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub(super) fn new(engine: Engine<'a>, index: u32, part: usize) -> Self {
        let engine::Part { first_port, frame, ref children, .. } = engine.state.parts[part];
        let (first_child, child_count) = (children.start as usize, children.len());
        let ports = &engine.program.ports[first_port as usize..];
        Self {
            engine,
            holding: None,
            index,
            part,
            ports,
            frame,
            first_child,
            child_count,
            explained: false,
            new_reason: false,
        }
    }

    pub(super) fn node(&self) -> NodeInfo<'a> {
        self.engine.program.node(self.index)
    }

    /// The node's type.
    pub fn node_type(&self) -> &'a NodeType {
        self.node().node_type()
    }

    /// The node's status: its last answer, or IDLE once its parent has reset it.
    #[inline]
    pub fn status(&self) -> Status {
        self.engine.nodes[self.index as usize].status
    }

    /// Makes the node RUNNING before it ticks a child, and tells whether it was IDLE.
    #[inline]
    pub fn begin(&mut self) -> bool {
        let was_idle = self.status() == Status::Idle;
        self.engine.set(self.index, Status::Running);
        was_idle
    }

    /// Resets the children and makes the node IDLE.
    pub(super) fn end(&mut self) {
        self.reset_children();
        self.engine.rest(self.index);
    }

    /// The time of this tick. For a node that a blind guard holds, it stands still.
    #[inline]
    pub fn now(&self) -> Duration {
        self.engine.state.time_of(self.part)
    }

    /// Counts the tree's ticks, from 1.
    pub fn tick_number(&self) -> u64 {
        self.engine.state.ticks
    }

    /// Like [`Self::tick_number`], but it skips a number at each pause and halt, when nothing is watched for a time.
    pub fn watch_number(&self) -> u64 {
        self.engine.state.ticks + self.engine.state.interruptions
    }

    /// Asks for a tick at a time. It must be asked for again in each tick until then.
    #[inline]
    pub fn wake_at(&mut self, time: Duration) {
        let state = &mut *self.engine.state;
        if let Some(time) = state.clocks.get(self.part).map_or(Some(time), |clock| clock.tree_time(time)) {
            state.deadline = Some(state.deadline.map_or(time, |other| other.min(time)));
        }
    }

    /// Answers RUNNING with more to do, so that guards above are checked first. The next tick comes at once.
    #[inline]
    pub fn give_way(&mut self) -> Status {
        self.wake_at(self.now());
        Status::Running
    }

    /// Whether a loop may go round once more within this tick.
    #[inline]
    pub(super) fn may_loop(&mut self) -> bool {
        self.engine.state.rounds_left = self.engine.state.rounds_left.saturating_sub(1);
        self.engine.state.rounds_left > 0
    }

    /// Says that a loop has finished a round, and of what kind the next is.
    #[inline]
    pub(super) fn go_round(&mut self, repetition: Repetition) {
        self.engine.state.parts[self.part].repetition = repetition;
    }

    /// For a retry whose child has just failed: has it count as blind if that was a `Timeout` giving up on a guard.
    #[inline]
    pub(super) fn note_blind_failure(&mut self) {
        let culprit = self.engine.program.node(self.culprit());
        self.engine.state.parts[self.part].has_failed_blind =
            culprit.contents().is_guard() && culprit.role() == Role::Timeout;
    }

    /// Why the node runs again, by the nearest loop above it that has gone round.
    pub fn repetition(&self) -> Repetition {
        let (nodes, state) = (&*self.engine.nodes, &*self.engine.state);
        let parts = self.node().upward().filter_map(|node| nodes[node.index as usize].part());
        let of_the_root = if state.has_restarted { Repetition::Open } else { Repetition::None };
        parts.map(|part| state.parts[part].repetition).find(|&it| it != Repetition::None).unwrap_or(of_the_root)
    }

    /// Whether this leaf's message or call comes straight before a `safety_critical` one, which its waiting would delay.
    pub fn precedes_critical(&self) -> bool {
        self.node().precedes_critical()
    }

    /// Whether this service leaf is a guard whose FAILURE starts an action, so that no response must not be one.
    pub fn failure_is_go_ahead(&self) -> bool {
        self.node().failure_is_go_ahead()
    }

    /// Says that this node's answer is not the newest. It can stop what runs, but should start less.
    pub fn lower_trust(&mut self, trust: Trust) {
        self.engine.state.trust = self.engine.state.trust.max(trust);
    }

    /// How far the answers so far in this tick can be trusted.
    pub fn trust(&self) -> Trust {
        self.engine.state.trust
    }

    /// Names this node, with its reason, as the cause of the halts that follow in this tick.
    pub fn cause_halts(&mut self) {
        self.engine.state.halt_cause = Some(self.index);
    }

    /// Why a leaf is being halted or held, if that happens in a tick and the cause is known.
    pub fn halt_cause(&self) -> Option<String> {
        let Engine { program, nodes, state } = &self.engine;
        let cause = state.halt_cause?;
        let (label, reason) = (program.node(cause).label(), engine::reason(nodes, state, cause));
        Some(if reason.is_empty() { label } else { format!("{label}: {reason}") })
    }

    /// The waker that asks for an early tick.
    pub fn waker(&self) -> &Waker {
        &self.engine.state.waker
    }

    /// Has [`Behavior::has_news`] asked whenever data arrives before the next tick.
    pub fn watch(&mut self) {
        self.engine.state.watched.push(self.index);
    }

    /// Says why the node waits or ends as it does. A tick that says nothing clears the reason.
    pub fn explain(&mut self, reason: &'static str) {
        self.explain_with(reason, || reason.into());
    }

    /// Like [`Self::explain`], for text that is not a constant. It is copied only when it changes.
    pub fn explain_text(&mut self, reason: &str) {
        self.explain_with(reason, || reason.to_owned().into());
    }

    /// The reason that the node last gave.
    pub fn reason(&self) -> &str {
        &self.engine.state.parts[self.part].reason
    }

    /// Lets the last reason stand.
    pub fn keep_reason(&mut self) {
        self.explained = true;
    }

    #[inline]
    fn explain_with(&mut self, reason: &str, stored: impl FnOnce() -> Cow<'static, str>) {
        let old = &mut self.engine.state.parts[self.part].reason;
        self.explained = true;
        if old != reason {
            (*old, self.new_reason) = (stored(), true);
        }
    }

    /// Ends a tick, and tells whether the reason changed.
    #[inline]
    pub(super) fn settle_reason(&mut self) -> bool {
        if !self.explained && !self.engine.state.parts[self.part].reason.is_empty() {
            self.explain("");
        }
        self.new_reason
    }

    /// Answers FAILURE, with a reason that is logged.
    pub fn fail(&mut self, reason: &str) -> Status {
        self.explain_text(reason);
        self.logged_failure(false)
    }

    /// Answers FAILURE because a question's answer is no. The reason is logged, but not as a warning.
    pub fn answer_no(&mut self, reason: &str) -> Status {
        self.explain_text(reason);
        self.logged_failure(true)
    }

    /// Like [`Self::fail`], without allocating.
    pub(super) fn fail_because(&mut self, reason: &'static str) -> Status {
        self.explain(reason);
        self.logged_failure(false)
    }

    fn logged_failure(&mut self, is_expected: bool) -> Status {
        let engine::State { history, parts, .. } = &mut *self.engine.state;
        if history.has_room_for_notice() {
            let reason = parts[self.part].reason.clone();
            history.notices.push(Notice { node: self.index, hidden_by: None, reason, is_expected });
        }
        Status::Failure
    }

    /// The node at which the newest failure began. A parent that fails later restores it with [`Self::blame`].
    #[inline]
    pub(super) fn culprit(&self) -> u32 {
        self.engine.state.culprit
    }

    #[inline]
    pub(super) fn blame(&mut self, culprit: u32) {
        self.engine.state.culprit = culprit;
    }

    #[inline]
    fn slot(&self, port: usize) -> Option<usize> {
        let Port::Key(key) = self.ports[port] else { return None };
        Some(self.engine.program.layout.frames[(self.frame + key) as usize] as usize)
    }

    /// A port's value, if it has one.
    #[inline]
    pub fn get(&self, port: usize) -> Option<&Value> {
        self.ports[port].literal().or_else(|| self.engine.state.entries[self.slot(port)?].value.as_ref())
    }

    /// A port's value, converted. Having none, or one that does not convert, is an error that names the port.
    #[inline]
    pub fn read<T>(&self, port: usize, convert: impl FnOnce(&Value) -> Result<T, String>) -> Result<T, Fault> {
        let value = self.get(port).ok_or_else(|| self.port_fault(port, None))?;
        convert(value).map_err(|why| self.port_fault(port, Some(why)))
    }

    #[cold]
    fn port_fault(&self, port: usize, why: Option<String>) -> Fault {
        let program = self.engine.program;
        let why = why.unwrap_or_else(|| match self.slot(port) {
            Some(slot) => {
                format!("the key `{}` has no value", program.document.symbols[program.layout.slots[slot].key])
            }
            None => "it is not given".into(),
        });
        format!("the port `{}`: {why}", self.node_type().ports.get(port).map_or("", |spec| &spec.name)).into()
    }

    /// How often the entry that a port names has been written; 0 for a literal.
    #[inline]
    pub fn writes(&self, port: usize) -> u64 {
        self.slot(port).map_or(0, |slot| self.engine.state.entries[slot].writes)
    }

    /// Whether a port names an entry.
    pub fn is_key(&self, port: usize) -> bool {
        self.slot(port).is_some()
    }

    /// Writes the entry that a port names, if it names one. `None` unsets it.
    #[inline]
    pub fn set(&mut self, port: usize, value: Option<Value>) {
        if let Some(slot) = self.slot(port) {
            self.engine.state.entries[slot].set(value);
        }
    }

    /// Runs a script port as a condition.
    pub fn test(&mut self, port: usize) -> Result<bool, Fault> {
        let Port::Script(script) = &self.ports[port] else { return Err(self.port_fault(port, None)) };
        Ok(script.test(&mut self.engine.frame(self.frame))?)
    }

    /// How many children the node has.
    #[inline]
    pub fn child_count(&self) -> usize {
        self.child_count
    }

    #[inline]
    pub(super) fn child(&self, position: usize) -> u32 {
        assert!(position < self.child_count, "there is no child {position}");
        self.engine.state.children[self.first_child + position]
    }

    /// A child's status.
    #[inline]
    pub fn child_status(&self, position: usize) -> Status {
        self.engine.nodes[self.child(position) as usize].status
    }

    /// Ticks a child.
    #[inline]
    pub fn tick_child(&mut self, position: usize) -> Status {
        let child = self.child(position);
        if self.holding.is_some() { self.tick_beside_guards(child) } else { self.engine.tick(child) }
    }

    /// Gives a child its one tick during a halt, also one that a run-time error caused.
    pub(super) fn clean_up_with(&mut self, position: usize) {
        let earlier_fault = self.engine.state.fault.take();
        self.engine.tick_in(Mode::CleaningUp, self.child(position));
        if earlier_fault.is_some() {
            self.engine.state.fault = earlier_fault;
        }
    }

    /// Whether this is the one tick that `catch_on_halt` gives, which a halt follows at once.
    pub fn is_cleaning_up(&self) -> bool {
        self.engine.state.mode == Mode::CleaningUp
    }

    /// Makes a child IDLE, halting it first if it is RUNNING.
    #[inline]
    pub fn reset_child(&mut self, position: usize) {
        let child = self.child(position);
        self.minding_guards(child, |engine| engine.reset(child));
    }

    /// Resets every child.
    #[inline]
    pub fn reset_children(&mut self) {
        self.engine.reset_children(self.index);
        if let Some(holding) = &mut self.holding {
            *holding = Holding::default();
        }
    }

    /// Whether the work of a running leaf below had ended by `time`, though no tick has seen that yet.
    pub(super) fn work_ended_by(&self, time: Duration) -> bool {
        let (nodes, state) = (&*self.engine.nodes, &*self.engine.state);
        let parts = engine::running(nodes, self.index + 1).filter_map(|index| nodes[index as usize].part());
        let ended_ago = |part: usize| state.parts[part].behavior.as_ref()?.ended_ago(state.time_of(part));
        parts.filter_map(ended_ago).any(|ago| self.now().saturating_sub(ago) <= time)
    }
}

/// Notices when a port's value changes. The value is compared only after it has been written.
#[derive(Clone, Default)]
pub struct Watch(Option<(u64, Option<Value>)>);

impl Watch {
    /// Whether the value differs from the one at the last call. The first call counts as a change.
    pub fn has_changed(&mut self, context: &Context, port: usize) -> bool {
        let (writes, value) = (context.writes(port), context.get(port));
        if self.0.as_ref().is_some_and(|(seen, _)| *seen == writes) {
            return false;
        }
        self.0.replace((writes, value.cloned())).is_none_or(|(_, old)| old.as_ref() != value)
    }
}
