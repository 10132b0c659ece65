//! Nodes that wait. They follow the time that ticks are given, whatever clock that comes from.

use std::time::Duration;

use crate::Status::{self, Failure, Running, Success};
use crate::registry::Role;
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType, Value};

pub(super) fn declare() -> Vec<NodeType> {
    let time = |name, description| PortSpec::input(name, PortType::Milliseconds, description);
    vec![
        NodeType::new(Kind::Decorator, "Timeout", "Halts its child and fails if the child runs too long. Over a blind guard, it then fails at once until the data is back.")
            .port(time("msec", "The limit; 0 for none."))
            .role(Role::Timeout)
            .behavior(Timeout { timer: Timer(None), has_given_up: false, last_tick: 0 }),
        NodeType::new(Kind::Decorator, "Delay", "Waits, then runs its child.")
            .port(time("delay_msec", "How long to wait."))
            .role(Role::Delay)
            .behavior(Delay(Timer(None))),
        NodeType::new(Kind::Action, "Sleep", "Waits, then succeeds.")
            .port(time("msec", "How long to wait."))
            .role(Role::Wait)
            .behavior(Sleep(Timer(None))),
    ]
}

/// A deadline, taken from a node's first port.
#[derive(Clone)]
struct Timer(Option<Duration>);

impl Timer {
    /// Starts it unless it runs, and gives the deadline.
    fn deadline(&mut self, context: &Context) -> Result<Duration, Fault> {
        match self.0 {
            Some(deadline) => Ok(deadline),
            None => Ok(*self.0.insert(context.now().saturating_add(context.read(0, Value::to_milliseconds)?))),
        }
    }
}

#[derive(Clone)]
struct Timeout {
    timer: Timer,
    /// The limit passed while the child waited for an answer, and the child has given none since.
    has_given_up: bool,
    last_tick: u64,
}

impl Timeout {
    fn expire(&mut self, context: &mut Context) -> Status {
        const REASON: &str = "its time limit passed";
        let is_news = !self.has_given_up;
        self.has_given_up = context.child_only_asks(0) && context.child_awaits_an_answer(0);
        self.timer = Timer(None);
        context.explain(REASON);
        context.cause_halts();
        context.reset_child(0);
        if is_news { context.fail_because(REASON) } else { Failure }
    }
}

impl Behavior for Timeout {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        context.begin();
        // While the tree was elsewhere, the data may have come and gone, so this is a new wait.
        self.has_given_up &= context.tick_number() - std::mem::replace(&mut self.last_tick, context.tick_number()) <= 1;
        let timer = &mut self.timer;
        if timer.0.is_some_and(|deadline| deadline <= context.now()) && context.child_status(0) != Running {
            timer.0 = None;
        }
        if timer.0.is_none() && context.read(0, Value::to_milliseconds)?.is_zero() {
            timer.0 = Some(Duration::MAX);
        }
        let deadline = timer.deadline(context)?;
        let is_late = deadline <= context.now();
        // With slow ticks, work that ended in time may be seen only after the deadline. Asking a guard does no harm.
        let is_hopeless =
            is_late && !context.work_ended_by(deadline) && !(context.is_child_blind(0) && context.child_only_asks(0));
        let status = if is_hopeless { Running } else { context.tick_child(0) };
        // Starting over would make a reactive parent stop and start its next child once in every limit.
        self.has_given_up &= status == Running
            && (context.is_child_blind(0) || (context.is_asked_again() && context.child_awaits_an_answer(0)));
        if status.is_complete() {
            self.timer = Timer(None);
        } else if is_late || self.has_given_up {
            return Ok(self.expire(context));
        } else if deadline != Duration::MAX {
            context.wake_at(deadline);
        }
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.timer = Timer(None);
        self.has_given_up = false;
    }
}

#[derive(Clone)]
struct Delay(Timer);

impl Behavior for Delay {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        context.begin();
        let is_first_tick = self.0.0.is_none();
        let deadline = self.0.deadline(context)?;
        if is_first_tick || context.now() < deadline {
            context.explain("waiting before it starts its child");
            context.wake_at(deadline);
            return Ok(Running);
        }
        let status = context.tick_child(0);
        if matches!(status, Success | Failure) {
            self.0 = Timer(None);
        }
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.0 = Timer(None);
    }
}

#[derive(Clone)]
struct Sleep(Timer);

impl Behavior for Sleep {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if context.status() == Success {
            return Ok(Success);
        }
        let deadline = self.0.deadline(context)?;
        if context.now() < deadline {
            context.explain("sleeping");
            context.wake_at(deadline);
            return Ok(Running);
        }
        self.0 = Timer(None);
        Ok(Success)
    }

    fn halt(&mut self, _: &mut Context) {
        self.0 = Timer(None);
    }

    /// A pause stops the tree's clock, so the deadline stands.
    fn suspend(&mut self, _: &mut Context) {}
}
