//! Ticks and halts over the flat array of nodes.
//!
//! The commonest nodes, which have no ports, are run here directly. All others are a [`Behavior`].
//!
//! A run-time error unwinds as RUNNING, which no parent turns into a go-ahead, and no leaf or script
//! runs while one is pending, but for a `TryCatch`'s clean-up. [`Engine::tick_root`] then halts everything.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::task::Waker;
use std::time::Duration;

use super::context::{Behavior, Context, Fault, Frame, Repetition, Trust};
use super::guards::NodeClock;
use super::history::{Event, History, Notice};
use crate::Status::{self, Failure, Idle, Running, Skipped, Success};
use crate::blackboard::Entry;
use crate::check::Program;
use crate::registry::{Port, Role};

/// How a node is run. The order groups those that share a routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Op {
    AlwaysSuccess,
    AlwaysFailure,
    Sequence,
    Fallback,
    ReactiveSequence,
    ReactiveFallback,
    Inverter,
    ForceSuccess,
    ForceFailure,
    SubTree,
    Script,
    ScriptCondition,
    /// It has pre- or post-conditions around its [`Node::inner`].
    Hooked,
    Leaf,
    Decorator,
    Control,
    /// A program's own decorator or control node, which need not reset its children when it ends.
    UserParent,
}

/// A node is followed by its descendants, so its first child is the next node, and `end` is its next sibling.
#[derive(Clone, Copy)]
pub(super) struct Node {
    op: Op,
    pub inner: Op,
    pub status: Status,
    /// Its status before it last became IDLE.
    pub last: Status,
    end: u32,
    /// A sequence: its current child, and whether any was not skipped. A script: its port and frame.
    /// A behavior: its part.
    data: [u32; 2],
}

impl Node {
    pub fn new(inner: Op, hooked: bool, end: u32, data: [u32; 2]) -> Self {
        Self { op: if hooked { Op::Hooked } else { inner }, inner, status: Idle, last: Idle, end, data }
    }

    #[inline]
    pub fn part(&self) -> Option<usize> {
        matches!(self.inner, Op::Leaf | Op::Decorator | Op::Control | Op::UserParent).then_some(self.data[0] as usize)
    }

    pub fn status_and_result(&self) -> (Status, Status) {
        let result = if self.status == Idle { self.last } else { self.status };
        (self.status, if result == Running { Idle } else { result })
    }
}

/// What a node with a behavior needs besides its [`Node`].
pub(super) struct Part {
    /// Taken out while it runs.
    pub behavior: Option<Box<dyn Behavior>>,
    pub first_port: u32,
    pub frame: u32,
    /// In [`State::children`].
    pub children: Range<u32>,
    pub reason: Cow<'static, str>,
    /// The time of the tick in which it last started, in microseconds, and the low bits of that tick's number.
    pub since_micros: u64,
    pub first_tick: u32,
    /// For a loop: of what kind its current round is.
    pub repetition: Repetition,
    /// For a retry: its last round, in its last tick, failed for lack of data.
    pub has_failed_blind: bool,
    /// A leaf that does something to the robot.
    pub is_action: bool,
    /// A parent that can have a guard running beside another child.
    pub can_hold: bool,
}

/// What a tick of a branch is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Normal,
    /// A guard beside the branch is blind, so no action but a critical one may run.
    Held,
    /// The branch is a guard that has answered already, and a later one has been waited for.
    AskingAgain,
    /// A `TryCatch` that is being halted is ticking its last child.
    CleaningUp,
}

pub(super) struct State {
    pub parts: Vec<Part>,
    pub children: Vec<u32>,
    pub entries: Vec<Entry>,
    pub history: History,
    pub waker: Waker,
    pub ticks: u64,
    pub now: Duration,
    now_micros: u64,
    pub deadline: Option<Duration>,
    /// The conditions that asked to be checked between ticks.
    pub watched: Vec<u32>,
    /// Where the newest failure began.
    pub culprit: u32,
    pub fault: Option<(u32, Fault)>,
    pub mode: Mode,
    /// By part. It is empty unless some parent can hold its children.
    pub clocks: Vec<NodeClock>,
    /// Counts the ticks of leaves that are actions.
    pub actions_ticked: u64,
    /// Counts the pauses and the halts.
    pub interruptions: u64,
    /// The root has ended, and has not been halted since.
    pub has_restarted: bool,
    pub trust: Trust,
    /// The node to which halts in this tick are put down.
    pub halt_cause: Option<u32>,
    /// How often loops may still go round within this tick.
    pub rounds_left: u32,
}

impl State {
    pub fn new() -> Self {
        Self {
            parts: Vec::new(),
            children: Vec::new(),
            entries: Vec::new(),
            history: History::new(),
            waker: Waker::noop().clone(),
            ticks: 0,
            now: Duration::ZERO,
            now_micros: 0,
            deadline: None,
            watched: Vec::new(),
            culprit: 0,
            fault: None,
            mode: Mode::Normal,
            clocks: Vec::new(),
            actions_ticked: 0,
            interruptions: 0,
            has_restarted: false,
            trust: Trust::Current,
            halt_cause: None,
            rounds_left: 0,
        }
    }

    pub fn begin_tick(&mut self, now: Duration) {
        /// Enough for any loop that is meant to finish in a tick, and about a millisecond of small ones.
        const ROUNDS: u32 = 10_000;
        (self.now, self.deadline, self.fault, self.rounds_left) = (now, None, None, ROUNDS);
        self.now_micros = now.as_micros() as u64;
        self.ticks += 1;
        self.trust = Trust::Current;
        self.watched.clear();
    }

    /// The time as a node sees it.
    #[inline]
    pub fn time_of(&self, part: usize) -> Duration {
        self.clocks.get(part).map_or(self.now, |clock| clock.read(self.now))
    }
}

/// The RUNNING nodes from `top` down.
pub(super) fn running(nodes: &[Node], top: u32) -> impl Iterator<Item = u32> + '_ {
    let (mut next, end) = (top, nodes[top as usize].end);
    std::iter::from_fn(move || {
        while next < end && nodes[next as usize].status != Running {
            next = nodes[next as usize].end;
        }
        next += 1;
        (next <= end).then(|| next - 1)
    })
}

pub(super) fn reason<'a>(nodes: &[Node], state: &'a State, index: u32) -> &'a str {
    match &state.fault {
        Some((node, fault)) if *node == index => fault.0.message(),
        _ => nodes[index as usize].part().map_or("", |part| &state.parts[part].reason),
    }
}

pub(super) struct Engine<'a> {
    pub program: &'a Program,
    pub nodes: &'a mut [Node],
    pub state: &'a mut State,
}

impl Engine<'_> {
    pub fn tick_root(&mut self) -> Status {
        let mut status = self.tick(0);
        if let Some((culprit, _)) = self.state.fault {
            self.state.halt_cause = Some(culprit);
            self.halt_all();
            // Observers see where the error was, and that the root failed.
            for index in [culprit, 0].into_iter().take(if culprit == 0 { 1 } else { 2 }) {
                self.set(index, Failure);
                self.rest(index);
            }
            status = Failure;
        } else if status.is_complete() {
            self.reset(0);
        }
        self.state.has_restarted |= status != Running;
        self.state.halt_cause = None;
        status
    }

    pub fn tick_in(&mut self, mode: Mode, index: u32) -> Status {
        let before = std::mem::replace(&mut self.state.mode, mode);
        let status = self.tick(index);
        self.state.mode = before;
        status
    }

    #[inline(always)]
    pub fn tick(&mut self, index: u32) -> Status {
        self.run(index, self.nodes[index as usize].op)
    }

    /// Ticks a node as `op`. Mispredicted branches are most of what a large tree costs, so kindred nodes share one
    /// routine, which takes their differences as data, and a constant leaf needs no call.
    #[inline(always)]
    pub fn run(&mut self, index: u32, op: Op) -> Status {
        if op <= Op::AlwaysFailure {
            return self.end(index, op == Op::AlwaysSuccess, true);
        }
        if op <= Op::ReactiveFallback {
            return self.series(index);
        }
        if op <= Op::SubTree {
            return self.map(index);
        }
        if op >= Op::Leaf {
            return self.behave(index);
        }
        if op == Op::Hooked { self.tick_hooked(index) } else { self.script(index) }
    }

    /// Ends a node's tick with SUCCESS or FAILURE. `is_own`: a failure is the node's own, not a child's.
    #[inline(always)]
    fn end(&mut self, index: u32, succeeded: bool, is_own: bool) -> Status {
        let status = select_unpredictable(succeeded, Success, Failure);
        self.state.culprit = select_unpredictable(is_own & !succeeded, index, self.state.culprit);
        self.set(index, status);
        status
    }

    #[inline(always)]
    pub fn set(&mut self, index: u32, status: Status) {
        let old = std::mem::replace(&mut self.nodes[index as usize].status, status);
        if old != status {
            self.changed(index, status);
        }
    }

    #[inline(always)]
    fn changed(&mut self, index: u32, status: Status) {
        self.state.history.count += 1;
        if self.state.history.capacity != 0 {
            self.record(index, status);
        }
    }

    #[cold]
    #[inline(never)]
    fn record(&mut self, node: u32, status: Status) {
        if self.state.history.events.len() < self.state.history.capacity {
            let reason = Some(reason(self.nodes, self.state, node)).filter(|it| status != Idle && !it.is_empty());
            self.state.history.events.push(Event { node, status, reason: reason.map(Box::from), hides: None });
        }
    }

    /// Ends a node's tick. As in BehaviorTree.CPP, SKIPPED is an answer and is never stored.
    #[inline(always)]
    pub fn finish(&mut self, index: u32, status: Status) -> Status {
        if status == Skipped {
            self.skipped(index)
        } else {
            self.set(index, status)
        }
        status
    }

    #[cold]
    fn skipped(&mut self, index: u32) {
        self.nodes[index as usize].last = Skipped;
        self.changed(index, Skipped);
    }

    /// Ends a node's tick with a failure that is its own, not a child's.
    #[inline(always)]
    pub fn fail(&mut self, index: u32) -> Status {
        self.state.culprit = index;
        self.finish(index, Failure)
    }

    #[cold]
    pub fn raise(&mut self, index: u32, fault: Fault) -> Status {
        self.state.fault.get_or_insert((index, fault));
        Running
    }

    /// Makes a node IDLE, halting it first if it is RUNNING.
    #[inline(always)]
    pub fn reset(&mut self, index: u32) {
        if self.nodes[index as usize].status == Running { self.halt(index) } else { self.rest(index) }
    }

    /// Makes a node IDLE and nothing more.
    #[inline(always)]
    pub fn rest(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        if node.status != Idle {
            (node.last, node.status) = (node.status, Idle);
            self.changed(index, Idle);
        }
    }

    /// Resets the siblings from `child` up to the node at `end`.
    #[inline(always)]
    fn reset_range(&mut self, mut child: u32, end: u32) {
        while child < end {
            self.reset(child);
            child = self.nodes[child as usize].end;
        }
    }

    #[inline]
    pub fn reset_children(&mut self, index: u32) {
        self.reset_range(index + 1, self.nodes[index as usize].end);
    }

    /// Halts the children that are RUNNING. Those that have ended keep their results, as in BehaviorTree.CPP.
    #[inline]
    fn halt_running_children(&mut self, index: u32) {
        let (mut child, end) = (index + 1, self.nodes[index as usize].end);
        while child < end {
            if self.nodes[child as usize].status == Running {
                self.halt(child);
            }
            child = self.nodes[child as usize].end;
        }
    }

    #[inline(never)]
    pub fn halt(&mut self, index: u32) {
        self.clear(index);
        self.reset_children(index);
        self.rest(index);
        self.state.history.summary_changed = true;
        if self.nodes[index as usize].op == Op::Hooked {
            self.after_halt(index);
        }
    }

    /// Stops a node's own work, and clears its counters and timers.
    fn clear(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        if matches!(node.inner, Op::Sequence | Op::Fallback | Op::ReactiveSequence | Op::ReactiveFallback) {
            node.data = [0, 0];
        }
        self.with_behavior(index, |behavior, context| {
            context.explain("");
            behavior.halt(context);
        });
    }

    pub fn halt_all(&mut self) {
        self.reset(0);
        // Nodes that have finished can hold counters too, and an error can leave a running node under an idle one.
        for index in 0..self.nodes.len() as u32 {
            let node = self.nodes[index as usize];
            self.reset(index);
            if node.status != Running && node.inner != Op::Leaf {
                self.with_behavior(index, |behavior, context| behavior.halt(context));
            }
        }
        self.state.watched.clear();
        self.state.interruptions += 1;
        self.state.has_restarted = false;
    }

    /// A sequence goes on after a success, and a fallback after a failure. A reactive one starts over at each tick.
    #[inline(never)]
    fn series(&mut self, index: u32) -> Status {
        let Node { inner, end, data: [was_running, any_ran], .. } = self.nodes[index as usize];
        let onward = select_unpredictable(matches!(inner, Op::Sequence | Op::ReactiveSequence), Success, Failure);
        let is_reactive = inner >= Op::ReactiveSequence;
        let (mut child, mut any_ran) =
            select_unpredictable(is_reactive, (index + 1, 0), (was_running.max(index + 1), any_ran));
        self.set(index, Running);
        let mut status = loop {
            let (status, next) = (self.tick(child), self.nodes[child as usize].end);
            if status == Skipped && is_reactive {
                self.reset(child);
            }
            any_ran |= u32::from(status == onward);
            if select_unpredictable((status == onward) | (status == Skipped), next, end) == end {
                break status;
            }
            child = next;
        };
        if status == Running {
            self.nodes[index as usize].data = [child, any_ran];
            if is_reactive {
                self.reset_range(index + 1, child);
                self.reset_unreached(was_running, child);
            }
            return Running;
        }
        if status == Skipped && any_ran != 0 {
            status = onward;
        }
        self.nodes[index as usize].data = [0, 0];
        self.reset_range(index + 1, child + 1);
        self.reset_unreached(was_running, child);
        self.finish(index, status)
    }

    /// Halts the child that ran in the last tick, if this tick stopped before it.
    #[inline(always)]
    fn reset_unreached(&mut self, was_running: u32, reached: u32) {
        if was_running > reached {
            // An `_onHalted` or a `TryCatch` below may fail on the way out.
            let culprit = self.state.culprit;
            self.reset(was_running);
            self.state.culprit = culprit;
        }
    }

    /// A decorator or a subtree that only maps its child's result.
    #[inline(never)]
    fn map(&mut self, index: u32) -> Status {
        let op = self.nodes[index as usize].inner;
        self.set(index, Running);
        let status = self.tick(index + 1);
        if !status.is_complete() {
            return self.finish(index, status);
        }
        self.rest(index + 1);
        let child_succeeded = status == Success;
        let succeeds =
            (op == Op::ForceSuccess) | (op == select_unpredictable(child_succeeded, Op::SubTree, Op::Inverter));
        let status = self.end(index, succeeds, child_succeeded);
        let history = &self.state.history;
        if (history.has_room_for_notice() | (history.capacity != 0)) & (op == Op::ForceSuccess) & !child_succeeded {
            self.mark_hidden(index);
        }
        status
    }

    #[cold]
    fn mark_hidden(&mut self, index: u32) {
        let State { history, culprit, .. } = &mut *self.state;
        let has_room = history.has_room_for_notice();
        match history.notices.last_mut() {
            Some(own) if own.node == *culprit && own.hidden_by.is_none() => own.hidden_by = Some(index),
            _ if has_room => {
                let is_expected =
                    matches!(self.program.node(*culprit).role(), Role::Sensor { .. } | Role::Test | Role::ChangeTest);
                history.notices.push(Notice { node: *culprit, hidden_by: Some(index), reason: "".into(), is_expected });
            }
            _ => {}
        }
        if let Some(event) = history.events.last_mut().filter(|event| event.node == index && event.status == Success) {
            event.hides = Some(*culprit);
        }
    }

    #[inline(always)]
    pub fn frame(&mut self, frame: u32) -> Frame<'_> {
        Frame { slots: &self.program.layout.frames[frame as usize..], entries: &mut self.state.entries }
    }

    #[inline(never)]
    fn script(&mut self, index: u32) -> Status {
        let (program, Node { inner, data: [port, frame], .. }) = (self.program, self.nodes[index as usize]);
        let (Port::Script(script), None) = (&program.ports[port as usize], &self.state.fault) else { return Running };
        if self.state.mode != Mode::Normal
            && let Some(status) = self.stand_in(index)
        {
            return status;
        }
        let mut frame = self.frame(frame);
        match if inner == Op::Script { script.run(&mut frame).map(|()| true) } else { script.test(&mut frame) } {
            Ok(true) => self.finish(index, Success),
            Ok(false) => self.fail(index),
            Err(error) => self.raise(index, error.into()),
        }
    }

    /// Calls `action` on a node's behavior, if it has one.
    #[inline(always)]
    pub fn with_behavior<T>(
        &mut self,
        index: u32,
        action: impl FnOnce(&mut dyn Behavior, &mut Context) -> T,
    ) -> Option<T> {
        let part = self.nodes[index as usize].part()?;
        let mut behavior = self.state.parts[part].behavior.take()?;
        let engine = Engine { program: self.program, nodes: self.nodes, state: self.state };
        let outcome = action(&mut *behavior, &mut Context::new(engine, index, part));
        self.state.parts[part].behavior = Some(behavior);
        Some(outcome)
    }

    #[inline(never)]
    fn behave(&mut self, index: u32) -> Status {
        if self.state.fault.is_some() {
            return Running;
        }
        let Node { inner, status: before, data: [part, _], .. } = self.nodes[index as usize];
        let own = &mut self.state.parts[part as usize];
        if before != Running {
            own.since_micros = self.state.now_micros;
            own.first_tick = self.state.ticks as u32;
            own.repetition = Repetition::None;
        }
        own.has_failed_blind = false;
        let (is_action, can_hold) = (own.is_action, own.can_hold);
        if self.state.mode != Mode::Normal
            && let Some(status) = self.stand_in(index)
        {
            return status;
        }
        if let Some(clock) = self.state.clocks.get_mut(part as usize)
            && self.state.mode != Mode::Held
        {
            clock.go_on(self.state.now);
        }
        self.state.actions_ticked += u64::from(is_action);
        let ticked = self.with_behavior(index, |behavior, context| {
            if can_hold {
                context.count_blind_guards();
            }
            let answer = behavior.tick(context);
            if can_hold && matches!(answer, Ok(Running)) {
                context.hold_siblings_of_blind_guards();
            }
            (answer, context.settle_reason())
        });
        let (status, new_reason) = match ticked {
            Some((Ok(status), new_reason)) if status != Idle => (status, new_reason),
            other => return self.broken(index, other.and_then(|(answer, _)| answer.err())),
        };
        // No parent is trusted to halt its children when it ends.
        if status != Running {
            self.halt_running_children(index);
        }
        match inner {
            Op::UserParent if status != Running => self.reset_children(index),
            Op::Decorator | Op::UserParent
                if self.nodes[index as usize + 1].status.is_complete() && self.is_decorator(index) =>
            {
                self.rest(index + 1);
            }
            Op::Leaf if (before == Running) != (status == Running) => self.state.history.summary_changed = true,
            _ => {}
        }
        if status == Failure && (inner == Op::Leaf || !self.state.parts[part as usize].reason.is_empty()) {
            self.state.culprit = index;
        }
        if new_reason && (status == Running || before == Running) {
            self.state.history.summary_changed = true;
            if self.nodes[index as usize].status == status {
                self.changed(index, status);
            }
        }
        self.finish(index, status)
    }

    #[inline]
    fn is_decorator(&self, index: u32) -> bool {
        self.nodes[index as usize].inner == Op::Decorator || self.program.node(index).kind() == crate::Kind::Decorator
    }

    /// A behavior gave an error, or no answer. It is halted, as it may have started something first.
    #[cold]
    fn broken(&mut self, index: u32, fault: Option<Fault>) -> Status {
        self.raise(index, fault.unwrap_or_else(|| "it answered IDLE".into()));
        if self.nodes[index as usize].status != Running {
            self.clear(index);
        }
        Running
    }
}
