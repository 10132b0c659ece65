//! Nodes that choose one child.

use crate::Status::{self, Failure, Running, Skipped, Success};
use crate::registry::Role;
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType, Value};

pub(super) fn declare() -> Vec<NodeType> {
    let mut types = vec![
        NodeType::new(
            Kind::Control,
            "IfThenElse",
            "Runs its first child, then the second on SUCCESS or the third on FAILURE. With no third, it fails.",
        )
        .children(2..=3)
        .role(Role::Branch { is_reactive: false })
        .behavior(Conditional { reactive: false, branch: 0, has_acted: false }),
        NodeType::new(
            Kind::Control,
            "WhileDoElse",
            "An `IfThenElse` that asks at every tick, and halts the branch when the answer changes or is RUNNING.",
        )
        .children(2..=3)
        .role(Role::Branch { is_reactive: true })
        .behavior(Conditional { reactive: true, branch: 0, has_acted: false }),
    ];
    for cases in 2..=6 {
        let description = "Runs the child of the first case that equals `variable`, or else its last child. It halts a child that no longer matches.";
        let switch = NodeType::new(Kind::Control, format!("Switch{cases}"), description)
            .children(cases + 1..=cases + 1)
            .role(Role::Switch)
            .port(PortSpec::input("variable", PortType::Any, "The value to match. If its key is unset, no case does."));
        let case = |number| PortSpec::input(&format!("case_{number}"), PortType::Any, "A value.").optional();
        types.push((1..=cases).map(case).fold(switch, NodeType::port).behavior(Switch(None)));
    }
    types
}

#[derive(Clone)]
struct Conditional {
    reactive: bool,
    /// The child that runs; 0 until one is chosen.
    branch: usize,
    /// An action has been ticked in that child.
    has_acted: bool,
}

impl Behavior for Conditional {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        context.begin();
        let is_due = self.reactive || self.branch == 0;
        if is_due || (!self.has_acted && context.is_child_blind(self.branch) && context.can_ask_again(0)) {
            let chosen = match if is_due { context.tick_child(0) } else { context.ask_again(0) } {
                Success => 1,
                Failure => 2,
                Running => 0,
                _ => return Err("its condition was skipped, so it cannot choose a branch".into()),
            };
            if self.branch != 0 && self.branch != chosen {
                context.reset_child(self.branch);
            }
            self.has_acted &= self.branch == chosen;
            self.branch = chosen % context.child_count();
            match chosen {
                0 => return Ok(Running),
                // BehaviorTree.CPP's `IfThenElse` leaves the condition's FAILURE in place.
                _ if self.branch == 0 && !self.reactive => return Ok(Failure),
                _ => {}
            }
        }
        let status = if self.branch == 0 {
            Failure
        } else {
            context.tick_child_noting_actions(self.branch, &mut self.has_acted)
        };
        if status != Running {
            self.branch = 0;
            context.reset_children();
        }
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.branch = 0;
    }
}

/// Holds the child that runs.
#[derive(Clone)]
struct Switch(Option<usize>);

fn matches(value: &Value, case: &Value) -> bool {
    let number = |value: &Value| value.number().or_else(|| crate::Number::parse(value.text()?));
    let is_flag = |flag: &Value, other: &Value| matches!(flag, Value::Bool(flag) if other.to_bool() == Ok(*flag));
    value == case || number(value).zip(number(case)).is_some_and(|(a, b)| a.is_close(b)) || is_flag(value, case)
}

impl Behavior for Switch {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let last = context.child_count() - 1;
        let is_match = |&case: &usize| context.get(0).zip(context.get(case + 1)).is_some_and(|(a, b)| matches(a, b));
        let chosen = (0..last).find(is_match).unwrap_or(last);
        if let Some(other) = self.0.filter(|&running| running != chosen) {
            context.reset_child(other);
        }
        let status = context.tick_child(chosen);
        self.0 = (status == Running).then_some(chosen);
        if !matches!(status, Running | Skipped) {
            context.reset_children();
        }
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.0 = None;
    }
}
