//! Nav2's nodes that notice when a value changes.

use std::time::Duration;

use crate::Status::{self, Running};
use crate::registry::Role;
use crate::tree::Watch;
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType, Value};

pub(super) fn declare() -> Vec<NodeType> {
    let watched = |name| PortSpec::input(name, PortType::Any, "A value to watch.").optional();
    let on_goals = |kind, id, description| {
        NodeType::new(kind, id, description).port(watched("goal").or("{goal}")).port(watched("goals").or("{goals}"))
    };
    vec![
        on_goals(
            Kind::Condition,
            "GoalUpdated",
            "Succeeds if the goal has changed since the previous tick, in which it was asked too.",
        )
        .role(Role::ChangeTest)
        .behavior(GoalUpdated { goals: Goals::default(), last_tick: None }),
        on_goals(
            Kind::Condition,
            "GlobalUpdatedGoal",
            "Succeeds at its first tick, and if the goal has changed since its last.",
        )
        .role(Role::ChangeTest)
        .behavior(Goals::default()),
        on_goals(
            Kind::Decorator,
            "GoalUpdatedController",
            "Starts its child at first and whenever the goal changes, and is RUNNING in between.",
        )
        .behavior(OnNewGoal(Goals::default())),
        NodeType::new(
            Kind::Condition,
            "PathExpiringTimer",
            "Succeeds each time the path has stayed the same for a while.",
        )
        .port(watched("path"))
        .port(PortSpec::input("seconds", PortType::Positive, "For how long.").or(1.0))
        .role(Role::ChangeTest)
        .behavior(Expiry { path: Watch::default(), since: Duration::ZERO }),
    ]
}

#[derive(Clone, Default)]
struct Goals([Watch; 2]);

impl Goals {
    fn have_changed(&mut self, context: &Context) -> bool {
        self.0[0].has_changed(context, 0) | self.0[1].has_changed(context, 1)
    }
}

impl Behavior for Goals {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        Ok(self.have_changed(context).into())
    }
}

/// Nav2's forgets the goal whenever it is reset, so under a `ReactiveFallback` it never fires. This one forgets
/// only after a tick that passed it by, so that a goal that is older than a recovery does not skip that recovery.
#[derive(Clone)]
struct GoalUpdated {
    goals: Goals,
    last_tick: Option<u64>,
}

impl Behavior for GoalUpdated {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let tick = context.tick_number();
        let was_watching = self.last_tick.replace(tick).is_some_and(|last| tick - last <= 1);
        Ok((self.goals.have_changed(context) && was_watching).into())
    }
}

#[derive(Clone)]
struct OnNewGoal(Goals);

impl Behavior for OnNewGoal {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let is_due = context.begin() | self.0.have_changed(context) | (context.child_status(0) == Running);
        Ok(if is_due { context.tick_child(0) } else { Running })
    }
}

#[derive(Clone)]
struct Expiry {
    path: Watch,
    since: Duration,
}

impl Behavior for Expiry {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if self.path.has_changed(context, 0) {
            self.since = context.now();
        }
        let has_expired =
            context.now().saturating_sub(self.since).as_secs_f64() >= context.read(1, Value::to_positive)?;
        if has_expired {
            self.since = context.now();
        }
        Ok(has_expired.into())
    }
}
