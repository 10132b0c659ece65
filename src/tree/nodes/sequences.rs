//! Nodes that run their children one after another.

use crate::Status::{self, Failure, Idle, Running, Skipped, Success};
use crate::registry::Role;
use crate::registry::Stepping::{GivingWay, Reactive, Resuming};
use crate::tree::Op;
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType, Value};

pub(super) fn declare() -> Vec<NodeType> {
    let control = |id, description| NodeType::new(Kind::Control, id, description);
    let flag = |name, description| PortSpec::input(name, PortType::Bool, description).or(false);
    vec![
        control("Sequence", "Runs its children in order until one fails. A running child is resumed at the next tick.")
            .role(Role::sequence(Resuming))
            .native(Op::Sequence),
        control("Fallback", "Runs its children in order until one succeeds. A running child is resumed at the next tick.")
            .role(Role::fallback(Resuming))
            .native(Op::Fallback),
        control("ReactiveSequence", "A `Sequence` that starts from its first child at every tick, and halts a later one that is no longer reached.")
            .role(Role::sequence(Reactive))
            .native(Op::ReactiveSequence),
        control("ReactiveFallback", "A `Fallback` that starts from its first child at every tick, and halts a later one that is no longer reached.")
            .role(Role::fallback(Reactive))
            .native(Op::ReactiveFallback),
        control("AsyncSequence", "A `Sequence` that gives way to the guards above it after each instant child.")
            .role(Role::sequence(GivingWay))
            .behavior(Stepwise { onward: Success, gives_way: true, place: Place::default() }),
        control("AsyncFallback", "A `Fallback` that gives way to the guards above it after each instant child.")
            .role(Role::fallback(GivingWay))
            .behavior(Stepwise { onward: Failure, gives_way: true, place: Place::default() }),
        control("SequenceWithMemory", "An `AsyncSequence` that, after a failure or a halt, goes on from the same child.")
            .port(flag("back_to_back", "Do not give way between children, as format 3's `SequenceStar`."))
            .port(flag("forget_on_halt", "Start again after a halt, as format 3's `SequenceStar`."))
            .role(Role::sequence(GivingWay))
            .behavior(WithMemory::default()),
        control("TryCatch", "Runs all children but the last as a `Sequence`. If one fails, runs the last and then fails.")
            .children(2..=usize::MAX)
            .port(flag("catch_on_halt", "When halted, also give the last child one tick, in which all its calls and messages are sent."))
            .role(Role::TryCatch)
            .behavior(TryCatch::default()),
    ]
}

/// A `Sequence` or a `Fallback` that may have to ask its guards again, which the engine's own routine for them cannot.
pub(in crate::tree) fn guarded_series(onward: Status) -> Box<dyn Behavior> {
    Box::new(Stepwise { onward, gives_way: false, place: Place::default() })
}

/// How far a node has got through its children.
#[derive(Clone, Default)]
struct Place {
    current: usize,
    skipped: usize,
    /// An action has been ticked in the current child, so the guards before it have served their purpose.
    has_acted: bool,
    /// The node remembers its place, and was halted while that child was blind.
    was_halted_blind: bool,
}

impl Place {
    /// Goes on through the first `count` children while they answer `onward`, and gives the answer that it stopped at.
    #[inline]
    fn advance(&mut self, context: &mut Context, count: usize, onward: Status, give_way: bool) -> Status {
        if context.begin() {
            self.skipped = 0;
        }
        let has_waited = std::mem::take(&mut self.was_halted_blind) || context.is_child_blind(self.current);
        if has_waited
            && !self.has_acted
            && let Some((position, status)) = context.ask_guards_before(self.current, onward)
        {
            self.current = position;
            self.skipped = self.skipped.min(position);
            return status;
        }
        while self.current < count {
            let is_fresh = context.child_status(self.current) == Idle;
            let status = context.tick_child_noting_actions(self.current, &mut self.has_acted);
            self.has_acted &= status == Running;
            match status {
                Skipped => self.skipped += 1,
                status if status != onward => return status,
                _ if give_way && is_fresh && self.current + 1 < count => {
                    self.current += 1;
                    return context.give_way();
                }
                _ => {}
            }
            self.current += 1;
        }
        if self.skipped == count { Skipped } else { onward }
    }

    fn restart(&mut self, context: &mut Context) {
        *self = Self::default();
        context.reset_children();
    }
}

#[derive(Clone)]
struct Stepwise {
    onward: Status,
    gives_way: bool,
    place: Place,
}

impl Behavior for Stepwise {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let status = self.place.advance(context, context.child_count(), self.onward, self.gives_way);
        if status != Running {
            self.place.restart(context);
        }
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.place = Place::default();
    }
}

#[derive(Clone, Default)]
struct WithMemory {
    place: Place,
    forget_on_halt: bool,
}

impl Behavior for WithMemory {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let give_way = !context.read(0, Value::to_bool)?;
        self.forget_on_halt = context.read(1, Value::to_bool)?;
        let status = self.place.advance(context, context.child_count(), Success, give_way);
        match status {
            Running => {}
            Failure => context.reset_child(self.place.current),
            _ => self.place.restart(context),
        }
        Ok(status)
    }

    fn halt(&mut self, context: &mut Context) {
        self.place.was_halted_blind |= context.is_child_blind(self.place.current);
        if self.forget_on_halt {
            self.place = Place::default();
        }
    }
}

#[derive(Clone, Default)]
struct TryCatch {
    place: Place,
    catch_on_halt: bool,
    /// While the last child runs: where the failure began.
    caught: Option<u32>,
}

impl Behavior for TryCatch {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let last = context.child_count() - 1;
        self.catch_on_halt = context.read(0, Value::to_bool)?;
        let culprit = match self.caught {
            Some(culprit) => culprit,
            None => {
                let (status, culprit) = (self.place.advance(context, last, Success, false), context.culprit());
                if status != Running {
                    self.place.restart(context);
                }
                if status != Failure {
                    return Ok(status);
                }
                *self.caught.insert(culprit)
            }
        };
        if context.tick_child(last) == Running {
            return Ok(Running);
        }
        self.caught = None;
        context.reset_children();
        context.blame(culprit);
        Ok(Failure)
    }

    fn halt(&mut self, context: &mut Context) {
        let last = context.child_count() - 1;
        if self.catch_on_halt && context.status() != Idle {
            if self.caught.is_none() {
                context.reset_children();
                context.clean_up_with(last);
            } else if context.child_sends_words(last) {
                // The clean-up has begun, and the rest of its calls and messages must not be lost.
                context.clean_up_with(last);
            }
        }
        *self = Self::default();
    }
}
