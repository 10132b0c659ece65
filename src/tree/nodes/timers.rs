//! Nodes that wait. They follow the time that ticks are given, whatever clock that comes from.

use std::time::Duration;

use crate::Status::{self, Failure, Running, Success};
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType, Value};

pub(super) fn declare() -> Vec<NodeType> {
    let time = |name, description| PortSpec::input(name, PortType::Milliseconds, description);
    vec![
        NodeType::new(Kind::Decorator, "Timeout", "Halts its child and fails if the child runs too long.")
            .port(time("msec", "The limit; 0 for none."))
            .behavior(Timeout(Timer(None))),
        NodeType::new(Kind::Decorator, "Delay", "Waits, then runs its child.")
            .port(time("delay_msec", "How long to wait."))
            .behavior(Delay(Timer(None))),
        NodeType::new(Kind::Action, "Sleep", "Waits, then succeeds.")
            .port(time("msec", "How long to wait."))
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
struct Timeout(Timer);

impl Behavior for Timeout {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        context.begin();
        let Self(timer) = self;
        if timer.0.is_some_and(|deadline| deadline <= context.now()) && context.child_status(0) != Running {
            timer.0 = None;
        }
        if timer.0.is_none() && context.read(0, Value::to_milliseconds)?.is_zero() {
            timer.0 = Some(Duration::MAX);
        }
        let deadline = timer.deadline(context)?;
        let is_late = deadline <= context.now();
        // With slow ticks, work that ended in time may be seen only after the deadline.
        let status = if is_late && !context.work_ended_by(deadline) { Running } else { context.tick_child(0) };
        if status.is_complete() {
            timer.0 = None;
        } else if is_late {
            timer.0 = None;
            context.reset_child(0);
            return Ok(context.fail_because("its time limit passed"));
        } else if deadline != Duration::MAX {
            context.wake_at(deadline);
        }
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.0 = Timer(None);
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
