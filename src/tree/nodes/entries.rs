//! Nodes that write a blackboard entry, or notice that one was written.

use crate::Status::{self, Running, Skipped, Success};
use crate::registry::{Direction, Role};
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType};

pub(super) fn declare() -> Vec<NodeType> {
    let key = |name| PortSpec::input(name, PortType::Key, "The key, with or without braces.");
    let on_write = |id, description, otherwise| {
        let gate = OnWrite { seen: Seen(0), in_child: false, otherwise };
        NodeType::new(Kind::Decorator, id, description).port(key("entry")).behavior(gate)
    };
    vec![
        NodeType::new(
            Kind::Action,
            "SetBlackboard",
            "Writes an entry. It fails if `value` names a key that has no value.",
        )
        .port(PortSpec::input("value", PortType::Any, "The value."))
        .port(PortSpec { direction: Direction::InOut, ..key("output_key") })
        .role(Role::Write { can_fail: true })
        .behavior(Set),
        NodeType::new(Kind::Action, "UnsetBlackboard", "Takes away an entry's value.")
            .port(PortSpec { direction: Direction::InOut, ..key("key") })
            .role(Role::Write { can_fail: false })
            .behavior(Unset),
        NodeType::new(Kind::Action, "WasEntryUpdated", "Succeeds if an entry was written since its last tick.")
            .port(key("entry"))
            .role(Role::ChangeTest)
            .behavior(Seen(0)),
        on_write(
            "SkipUnlessUpdated",
            "Starts its child if an entry was written since it last did, and otherwise is skipped.",
            Skipped,
        ),
        on_write("WaitValueUpdate", "Waits until an entry is written, then runs its child.", Running),
    ]
}

#[derive(Clone)]
struct Set;

impl Behavior for Set {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let Some(value) = context.get(0).cloned() else {
            return Ok(context.fail_because("the key that `value` names has no value"));
        };
        context.set(1, Some(value));
        Ok(Success)
    }
}

#[derive(Clone)]
struct Unset;

impl Behavior for Unset {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        context.set(0, None);
        Ok(Success)
    }
}

/// The entry's count of writes at the last look.
#[derive(Clone)]
struct Seen(u64);

impl Seen {
    fn is_outdated(&mut self, context: &Context) -> bool {
        context.get(0).is_some() && std::mem::replace(&mut self.0, context.writes(0)) != self.0
    }
}

impl Behavior for Seen {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        Ok(self.is_outdated(context).into())
    }
}

#[derive(Clone)]
struct OnWrite {
    seen: Seen,
    in_child: bool,
    otherwise: Status,
}

impl Behavior for OnWrite {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if !self.in_child && !context.is_asking_guard_again() && !self.seen.is_outdated(context) {
            context.explain("its entry has not been written since it last ran");
            return Ok(self.otherwise);
        }
        let status = context.tick_child(0);
        self.in_child = status == Running;
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.in_child = false;
    }
}
