//! The control nodes and decorators of Nav2's stock trees, as they behave in Jazzy.

use std::time::Duration;

use crate::Status::{self, Failure, Running, Skipped, Success};
use crate::registry::Role;
use crate::tree::Repetition;
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType, Value};

pub(super) fn declare() -> Vec<NodeType> {
    vec![
        NodeType::new(Kind::Control, "PipelineSequence", "A `Sequence` that keeps ticking its earlier children, and lets them run beside the latest.")
            .role(Role::Pipeline)
            .behavior(Pipeline { furthest: 0 }),
        NodeType::new(Kind::Control, "RecoveryNode", "Runs its first child. If that fails, runs the second and, if that succeeds, tries the first again.")
            .children(2..=2)
            .port(PortSpec::input("number_of_retries", PortType::Count, "How many recoveries; -1 for no end.").or(1))
            .role(Role::Recovery)
            .behavior(Recovery::default()),
        NodeType::new(Kind::Control, "RoundRobin", "A `Fallback` that starts after the child that last succeeded.")
            .port(PortSpec::input("wrap_around", PortType::Bool, "Go on from the last child to the first, instead of failing.").or(true))
            .role(Role::RoundRobin)
            .behavior(RoundRobin::default()),
        NodeType::new(Kind::Decorator, "RateController", "Under a `PipelineSequence`, starts its child again a period after each success, and is RUNNING in between.")
            .port(PortSpec::input("hz", PortType::Positive, "One over the period, in seconds.").or(10.0))
            .role(Role::Rate)
            .behavior(Rate { next: Duration::ZERO }),
        NodeType::new(Kind::Decorator, "SingleTrigger", "Runs its child once, then fails until its parent resets it.")
            .behavior(SingleTrigger { spent: false }),
    ]
}

#[derive(Clone)]
struct Pipeline {
    furthest: usize,
}

impl Behavior for Pipeline {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let mut result = Skipped;
        for child in 0..context.child_count() {
            match context.tick_child(child) {
                Running if child >= self.furthest => {
                    self.furthest = child;
                    return Ok(Running);
                }
                Failure => {
                    result = Failure;
                    break;
                }
                Skipped => {}
                _ => result = Success,
            }
        }
        if result != Failure && context.has_blind_guard() {
            return Ok(Running);
        }
        self.furthest = 0;
        context.reset_children();
        Ok(result)
    }

    fn halt(&mut self, _: &mut Context) {
        self.furthest = 0;
    }
}

#[derive(Clone, Default)]
struct Recovery {
    retries: u64,
    /// While the second child runs: where the first one's failure began.
    recovering: Option<u32>,
}

impl Behavior for Recovery {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let limit = context.read(0, Value::to_count)?;
        context.begin();
        let status = loop {
            let status = context.tick_child(usize::from(self.recovering.is_some()));
            match (self.recovering, status) {
                (_, Running) => return Ok(Running),
                (None, Failure) if self.retries < limit => {
                    self.recovering = Some(context.culprit());
                    context.reset_child(0);
                }
                (None, _) => break status,
                (Some(culprit), Failure) => {
                    context.blame(culprit);
                    break Failure;
                }
                (Some(_), _) => {
                    self.recovering = None;
                    context.reset_child(1);
                    if status == Skipped {
                        return Ok(Failure);
                    }
                    self.retries += 1;
                    context.go_round(Repetition::Open);
                    if !context.may_loop() {
                        return Ok(Running);
                    }
                }
            }
        };
        *self = Self::default();
        context.end();
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        *self = Self::default();
    }
}

#[derive(Clone, Default)]
struct RoundRobin {
    current: usize,
    failed: usize,
    /// An action has been ticked in the current child.
    has_acted: bool,
}

impl Behavior for RoundRobin {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let (count, wraps) = (context.child_count(), context.read(0, Value::to_bool)?);
        context.begin();
        let mut answer = None;
        if !self.has_acted
            && context.is_child_blind(self.current)
            && let Some((position, status)) = context.ask_guards_before(self.current, Failure)
        {
            self.failed = self.failed.saturating_sub(self.current - position);
            self.current = position;
            answer = Some(status);
        }
        let mut skipped = 0;
        while self.failed + skipped < count && (wraps || self.current < count) {
            self.current %= count;
            match answer.take().unwrap_or_else(|| context.tick_child_noting_actions(self.current, &mut self.has_acted))
            {
                Running => return Ok(Running),
                Success => {
                    *self = Self { current: self.current + 1, ..Self::default() };
                    context.reset_children();
                    return Ok(Success);
                }
                Failure => self.failed += 1,
                _ => skipped += 1,
            }
            self.current += 1;
            self.has_acted = false;
        }
        *self = Self::default();
        context.end();
        Ok(if skipped == count { Skipped } else { Failure })
    }

    fn halt(&mut self, _: &mut Context) {
        *self = Self::default();
    }
}

#[derive(Clone)]
struct Rate {
    next: Duration,
}

impl Behavior for Rate {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let period = Duration::try_from_secs_f64(1.0 / context.read(0, Value::to_positive)?).unwrap_or(Duration::MAX);
        let is_first = context.begin();
        let status = if is_first || context.child_status(0) == Running || context.now() >= self.next {
            context.tick_child(0)
        } else {
            context.wake_at(self.next);
            Running
        };
        if is_first || status == Success {
            self.next = context.now().saturating_add(period);
        }
        Ok(status)
    }
}

#[derive(Clone)]
struct SingleTrigger {
    spent: bool,
}

impl Behavior for SingleTrigger {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if !context.begin() && self.spent {
            context.explain("it has run already");
            return Ok(Failure);
        }
        let status = context.tick_child(0);
        self.spent = status.is_complete();
        Ok(status)
    }
}
