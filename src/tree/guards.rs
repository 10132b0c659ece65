//! Guards: branches whose leaves are all conditions. A guard is blind while a condition that it needs has no data.
//!
//! A blind guard answers RUNNING, which stops a sequence and makes a reactive parent halt what follows. This file has
//! what RUNNING alone does not give: holding the siblings that run beside a guard, and asking earlier guards again.

use std::borrow::Cow;
use std::time::Duration;

use super::context::Context;
use super::engine::{self, Engine, Mode};
use crate::Status::{self, Idle, Running, Skipped};
use crate::check::{Contents, NodeInfo};
use crate::registry::Role;

/// A node's own time, which stands still while the node is held.
#[derive(Clone, Copy, Default)]
pub(super) struct NodeClock {
    held_since: Option<Duration>,
    /// How long the holds that have ended lasted.
    lost: Duration,
}

impl NodeClock {
    pub fn read(self, now: Duration) -> Duration {
        self.held_since.unwrap_or(now).saturating_sub(self.lost)
    }

    /// When on the tree's clock this one reads `time`. A clock that is held never gets there.
    pub fn tree_time(self, time: Duration) -> Option<Duration> {
        self.held_since.is_none().then(|| time.saturating_add(self.lost))
    }

    /// Stops the clock, and tells whether it ran.
    fn stop(&mut self, now: Duration) -> bool {
        let was_running = self.held_since.is_none();
        self.held_since.get_or_insert(now);
        was_running
    }

    pub fn go_on(&mut self, now: Duration) {
        if let Some(since) = self.held_since.take() {
            self.lost += now.saturating_sub(since);
        }
    }
}

/// What a parent that runs its children side by side knows of its guards, during one tick.
#[derive(Clone, Copy, Default)]
pub(super) struct Holding {
    blind_guards: u32,
    /// A guard that has not been asked yet lacks data. The children before this node wait for its answer.
    unasked_guard: u32,
    has_held_a_child: bool,
}

/// Whether a parent can have a guard running beside another child.
pub(super) fn can_hold(node: NodeInfo) -> bool {
    node.contents().has(Contents::SENSOR)
        && matches!(node.role(), Role::Parallel { .. } | Role::Pipeline | Role::Unknown)
        && node.children().any(|child| child.contents().is_guard())
        && node.children().nth(1).is_some()
}

impl Engine<'_> {
    fn contents(&self, index: u32) -> Contents {
        self.program.node(index).contents()
    }

    /// Whether a leaf of one of those kinds is RUNNING in a branch.
    fn runs_any(&self, top: u32, kinds: Contents) -> bool {
        let is_one = |index| self.program.node(index).kind().is_leaf() && self.contents(index).has(kinds);
        self.contents(top).has(kinds) && engine::running(self.nodes, top).any(is_one)
    }

    /// Whether a branch is RUNNING at a condition that has no data, or at a retry of a `Timeout` over one.
    fn is_blind(&self, top: u32) -> bool {
        let is_at_fault = |index: u32| {
            let has_failed_blind =
                self.nodes[index as usize].part().is_some_and(|it| self.state.parts[it].has_failed_blind);
            has_failed_blind || matches!(self.program.node(index).role(), Role::Sensor { .. })
        };
        self.contents(top).has(Contents::SENSOR) && engine::running(self.nodes, top).any(is_at_fault)
    }

    fn is_blind_guard(&self, index: u32) -> bool {
        self.contents(index).is_guard() && self.is_blind(index)
    }

    /// Stops the leaves and the timers of a running branch, and tells whether a critical leaf runs on in it.
    ///
    /// `is_ticked`: the branch is still ticked, as it has a critical leaf. Its guards, which may lead there, then go on.
    fn hold(&mut self, index: u32, is_ticked: bool) -> bool {
        let node = self.program.node(index);
        let is_exempt = node.contents().has(Contents::CRITICAL) || node.precedes_critical();
        let mut runs_on = node.kind().is_leaf() && is_exempt;
        for child in node.children() {
            if self.nodes[child.index as usize].status == Running {
                runs_on |= self.hold(child.index, is_ticked);
            }
        }
        let (Some(part), now) = (self.nodes[index as usize].part(), self.state.now) else { return runs_on };
        if runs_on || (is_ticked && node.contents().is_guard()) {
            self.state.clocks[part].go_on(now);
        } else if self.state.clocks[part].stop(now) && node.kind().is_leaf() && !node.contents().is_guard() {
            self.with_behavior(index, |behavior, context| behavior.suspend(context));
            self.say_held(part);
        }
        runs_on
    }

    fn say_held(&mut self, part: usize) {
        self.state.parts[part].reason = Cow::Borrowed("held until its guard has data");
        self.state.history.summary_changed = true;
    }

    /// What a leaf answers without running, in a tick that is not [`Mode::Normal`].
    #[cold]
    pub(super) fn stand_in(&mut self, index: u32) -> Option<Status> {
        let (info, node) = (self.program.node(index), self.nodes[index as usize]);
        match self.state.mode {
            _ if !info.kind().is_leaf() => None,
            Mode::Held if info.contents().is_only_conditions() => None,
            Mode::Held if node.status.is_complete() => Some(node.status),
            Mode::Held if info.contents().has(Contents::CRITICAL) || info.precedes_critical() => None,
            Mode::Held => {
                let part = node.part()?;
                if self.state.clocks[part].stop(self.state.now) && node.status == Running {
                    self.with_behavior(index, |behavior, context| behavior.suspend(context));
                }
                if node.status != Running || self.state.parts[part].reason.is_empty() {
                    self.say_held(part);
                }
                Some(self.finish(index, Running))
            }
            Mode::AskingAgain if node.last.is_complete() && info.keeps_its_answer() => {
                Some(self.finish(index, node.last))
            }
            _ => None,
        }
    }
}

impl Context<'_> {
    pub(super) fn count_blind_guards(&mut self) {
        let blind = (0..self.child_count()).filter(|&position| self.engine.is_blind_guard(self.child(position)));
        self.holding = Some(Holding { blind_guards: blind.count() as u32, ..Holding::default() });
    }

    /// Does something to a child, and keeps the count of blind guards right.
    pub(super) fn minding_guards<T>(&mut self, child: u32, action: impl FnOnce(&mut Engine) -> T) -> T {
        let was_blind = self.holding.is_some() && self.engine.is_blind_guard(child);
        let outcome = action(&mut self.engine);
        if let Some(holding) = &mut self.holding {
            holding.blind_guards += u32::from(self.engine.is_blind_guard(child));
            holding.blind_guards -= u32::from(was_blind);
        }
        outcome
    }

    /// Ticks a child of a parent that [`can_hold`].
    #[inline(never)]
    pub(super) fn tick_beside_guards(&mut self, child: u32) -> Status {
        let contents = self.engine.contents(child);
        let Some(holding) = self.holding.as_mut().filter(|_| !contents.is_guard()) else {
            return self.minding_guards(child, |engine| engine.tick(child));
        };
        let precedes_the_guard = child < holding.unasked_guard;
        if (holding.blind_guards == 0 && !precedes_the_guard) || self.engine.state.mode == Mode::CleaningUp {
            return self.engine.tick(child);
        }
        holding.has_held_a_child = true;
        // A critical leaf must be reached, and a script before the guard may write a key that the guard reads.
        if contents.has(Contents::CRITICAL) || precedes_the_guard {
            return self.engine.tick_in(Mode::Held, child);
        }
        Running
    }

    /// Ends the tick of a parent that [`can_hold`] and goes on running.
    pub(super) fn hold_siblings_of_blind_guards(&mut self) {
        let Some(holding) = self.holding else { return };
        if holding.blind_guards == 0 {
            if holding.has_held_a_child {
                self.give_way();
            }
            return;
        }
        for position in 0..self.child_count() {
            let child = self.child(position);
            let contents = self.engine.contents(child);
            if self.child_status(position) == Running && !contents.is_guard() {
                self.engine.hold(child, contents.has(Contents::CRITICAL));
            }
        }
    }

    /// Before a parent's first tick of its children, or its first after a pause: has those that come before a guard with no data wait for it.
    #[inline]
    pub(super) fn look_ahead_for_blind_guards(&mut self) {
        if self.holding.is_none() {
            return;
        }
        let guards = self.node().children().skip(1).filter(|child| child.contents().is_guard());
        let sensors = guards.flat_map(NodeInfo::branch).filter(|node| matches!(node.role(), Role::Sensor { .. }));
        for sensor in sensors {
            if self.engine.with_behavior(sensor.index, |behavior, context| behavior.lacks_data(context)) == Some(true)
                && let Some(holding) = &mut self.holding
            {
                holding.unasked_guard = sensor.index;
            }
        }
    }

    /// Whether one of the children is a blind guard.
    #[inline]
    pub(super) fn has_blind_guard(&self) -> bool {
        self.holding.is_some_and(|holding| holding.blind_guards > 0)
    }

    /// Whether there is a child at `position`, and it is RUNNING at a condition that has no data.
    #[inline]
    pub(super) fn is_child_blind(&self, position: usize) -> bool {
        position < self.child_count() && self.engine.is_blind(self.child(position))
    }

    /// Whether a child's leaves are all conditions and services.
    pub(super) fn child_only_asks(&self, position: usize) -> bool {
        !self.engine.contents(self.child(position)).has(Contents::GOAL | Contents::MESSAGE | Contents::UNKNOWN)
    }

    /// Whether a child is RUNNING at a condition or a service.
    pub(super) fn child_awaits_an_answer(&self, position: usize) -> bool {
        self.engine.runs_any(self.child(position), Contents::SENSOR | Contents::CALL)
    }

    /// Whether a child has a leaf that calls a service or publishes.
    pub(super) fn child_sends_words(&self, position: usize) -> bool {
        self.engine.contents(self.child(position)).has(Contents::CALL | Contents::MESSAGE)
    }

    /// Ticks a child, and sets `has_acted` if that ticks an action.
    #[inline]
    pub(super) fn tick_child_noting_actions(&mut self, position: usize, has_acted: &mut bool) -> Status {
        let before = self.engine.state.actions_ticked;
        let status = self.tick_child(position);
        *has_acted |= self.engine.state.actions_ticked != before;
        status
    }

    /// Whether a child has answered, is only conditions, and could now answer otherwise.
    pub(super) fn can_ask_again(&self, position: usize) -> bool {
        self.child_status(position) != Idle && self.engine.contents(self.child(position)).can_be_asked_again()
    }

    /// Whether this tick only asks a guard again, so that a node which reports each change once must let it through.
    pub(super) fn is_asking_guard_again(&self) -> bool {
        self.engine.state.mode == Mode::AskingAgain
    }

    /// Ticks such a child afresh. The leaves that [`NodeInfo::keeps_its_answer`] are not run again.
    pub(super) fn ask_again(&mut self, position: usize) -> Status {
        let child = self.child(position);
        self.minding_guards(child, |engine| {
            engine.reset(child);
            engine.tick_in(Mode::AskingAgain, child)
        })
    }

    /// Asks the guards directly before the child at `waiting` again, all of which had said `onward`.
    ///
    /// Gives the first that now says something else, with its answer. The children after that one are then reset.
    pub(super) fn ask_guards_before(&mut self, waiting: usize, onward: Status) -> Option<(usize, Status)> {
        let contents = |position: usize| self.engine.contents(self.child(position));
        let guards = (0..waiting).rev().take_while(|&position| contents(position).is_only_conditions());
        let first = guards.filter(|&position| contents(position).can_be_asked_again()).last()?;
        for position in first..waiting {
            if self.engine.nodes[self.child(position) as usize].status_and_result().1 != onward {
                continue;
            }
            let status = self.ask_again(position);
            if status != onward && status != Skipped {
                (position + 1..=waiting).for_each(|later| self.reset_child(later));
                return Some((position, status));
            }
        }
        None
    }

    /// The later branch of a reactive parent that runs while the parent asks this node again.
    fn branch_at_stake(&self) -> Option<u32> {
        let is_running = |node: &NodeInfo| self.engine.nodes[node.index as usize].status == Running;
        let may_be_reactive = |parent: NodeInfo| parent.role().is_reactive() || parent.role() == Role::Unknown;
        let mut asked = self.node().upward().filter(|node| node.parent().is_some_and(may_be_reactive));
        asked.find_map(|node| node.later_siblings().find(is_running)).map(|branch| branch.index)
    }

    /// Whether a reactive parent is asking this node again, so that RUNNING would halt a later branch.
    pub fn is_asked_again(&self) -> bool {
        self.engine.state.mode != Mode::CleaningUp && self.branch_at_stake().is_some()
    }

    /// Whether that later branch started in the last tick or is held, so that the parent could not ask any sooner.
    pub fn is_first_asked_again(&self) -> bool {
        let Engine { nodes, state, .. } = &self.engine;
        let running = self.branch_at_stake().into_iter().flat_map(|branch| engine::running(nodes, branch));
        running.filter_map(|index| nodes[index as usize].part()).next().is_some_and(|part| {
            state.parts[part].first_tick.wrapping_add(1) == state.ticks as u32
                || state.clocks.get(part).is_some_and(|clock| clock.held_since.is_some())
        })
    }
}
