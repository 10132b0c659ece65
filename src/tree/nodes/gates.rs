//! Decorators that decide whether their child runs.

use std::io::{Cursor, Write};

use crate::Status::{self, Skipped};
use crate::registry::Role;
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType, Value};

pub(super) fn declare() -> Vec<NodeType> {
    let then_skip =
        "Afterwards answer SKIPPED, not the recorded result. Without `BTCPP_format=\"4\"` the default is false.";
    vec![
        NodeType::new(
            Kind::Decorator,
            "RunOnce",
            "Runs its child to its end once, until the tree is swapped or restarted.",
        )
        .port(PortSpec::input("then_skip", PortType::Bool, then_skip).or(true))
        .behavior(RunOnce(None)),
        NodeType::new(
            Kind::Decorator,
            "Precondition",
            "Starts its child only if a script is true. It does not ask again while the child runs.",
        )
        .port(PortSpec::input("if", PortType::Script, "The condition."))
        .port(PortSpec::input("else", PortType::Status, "The answer if it is false.").or("FAILURE"))
        .role(Role::Precondition)
        .behavior(Precondition { open: false }),
    ]
}

pub(super) fn declare_format3() -> Vec<NodeType> {
    let types: [(&str, Same); 4] = [
        ("Int", |a, b| Some(a.to_int().ok()? == b.to_int().ok()?)),
        ("Double", |a, b| Some(a.to_number().ok()?.is_close(b.to_number().ok()?))),
        ("String", |a, b| have_same_text(a, b)),
        ("Bool", |a, b| Some(a.to_bool().ok()? == b.to_bool().ok()?)),
    ];
    let declare = |(name, same)| {
        let description = "From format 3. Runs its child while two values are equal, and halts it when they are not.";
        NodeType::new(Kind::Decorator, format!("BlackboardCheck{name}"), description)
            .port(PortSpec::input("value_A", PortType::Any, "One value. An unset key equals nothing."))
            .port(PortSpec::input("value_B", PortType::Any, "The other."))
            .port(PortSpec::input("return_on_mismatch", PortType::Status, "The answer if they differ.").or("FAILURE"))
            .behavior(Check(same))
    };
    types.map(declare).into()
}

#[derive(Clone)]
struct RunOnce(Option<Status>);

impl Behavior for RunOnce {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if let Some(result) = self.0 {
            context.explain("it has run already");
            return Ok(if context.read(0, Value::to_bool)? { Skipped } else { result });
        }
        context.begin();
        let status = context.tick_child(0);
        self.0 = status.is_complete().then_some(status);
        Ok(status)
    }
}

#[derive(Clone)]
struct Precondition {
    open: bool,
}

impl Behavior for Precondition {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if !self.open && !context.test(0)? {
            context.explain("its condition is false");
            return context.read(1, Value::to_status);
        }
        let status = context.tick_child(0);
        self.open = !status.is_complete();
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.open = false;
    }
}

/// Compares as text without building any.
fn have_same_text(a: &Value, b: &Value) -> Option<bool> {
    let (text, other) = match (a.text(), b.text()) {
        _ if a.compound().or(b.compound()).is_some() => return None,
        (Some(a), Some(b)) => return Some(a == b),
        (Some(text), None) => (text, b),
        (None, Some(text)) => (text, a),
        (None, None) => return Some(a == b && matches!(a, Value::Bool(_)) == matches!(b, Value::Bool(_))),
    };
    // The longest number, the least double written out in full, has 327 characters.
    let mut spelling = Cursor::new([0; 400]);
    write!(spelling, "{other}").ok()?;
    Some(text.as_bytes() == &spelling.get_ref()[..spelling.position() as usize])
}

type Same = fn(&Value, &Value) -> Option<bool>;

#[derive(Clone)]
struct Check(Same);

impl Behavior for Check {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        context.begin();
        if context.get(0).zip(context.get(1)).and_then(|(a, b)| (self.0)(a, b)) == Some(true) {
            return Ok(context.tick_child(0));
        }
        context.reset_child(0);
        context.explain("its two values differ");
        context.read(2, Value::to_status)
    }
}
