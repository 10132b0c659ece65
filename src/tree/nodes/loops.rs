//! Decorators that run their child more than once.

use crate::Status::{self, Failure, Idle, Running, Skipped, Success};
use crate::input::yaml;
use crate::registry::{Role, Site, SiteError};
use crate::tree::Repetition;
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType, Value};

pub(super) fn declare() -> Vec<NodeType> {
    let counted = |id, description, port, again| {
        let back_to_back =
            "Repeat an instant child within one tick, as format 3 does. An endless loop still gives way.";
        NodeType::new(Kind::Decorator, id, description)
            .port(PortSpec::input(port, PortType::Count, "How many times; -1 for no end."))
            .port(PortSpec::input("back_to_back", PortType::Bool, back_to_back).or(false))
            .role(Role::Loop { again })
            .behavior(Counted { again, done: 0 })
    };
    let mut types = vec![
        counted("Repeat", "Runs its child until it has succeeded a number of times, or fails.", "num_cycles", Success),
        counted(
            "RetryUntilSuccessful",
            "Runs its child until it succeeds, or has failed a number of times. Also spelled `Retry`.",
            "num_attempts",
            Failure,
        ),
        NodeType::new(
            Kind::Decorator,
            "KeepRunningUntilFailure",
            "Runs its child again at the next tick after each success.",
        )
        .role(Role::UntilFailure)
        .behavior(UntilFailure),
    ];
    types.extend(["LoopInt", "LoopBool", "LoopDouble", "LoopString"].map(|id| {
        NodeType::new(Kind::Decorator, id, "Runs its child once for each item, until it fails.")
            .port(PortSpec::input(
                "queue",
                PortType::Text,
                "A list or an array, or text such as `1;2;3` or `[1, 2, 3]`.",
            ))
            .port(PortSpec::output("value", "The current item."))
            .port(PortSpec::input("if_empty", PortType::Status, "The answer when no item is left.").or("SUCCESS"))
            .role(Role::ForEach)
            .checked_behavior(ForEach { convert: item_type(id), items: None, next: 0, in_child: false }, check_items)
    }));
    types
}

#[derive(Clone)]
struct Counted {
    again: Status,
    done: u64,
}

impl Behavior for Counted {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let mut limit = context.read(0, Value::to_count)?;
        context.begin();
        while self.done < limit {
            let is_instant = context.child_status(0) == Idle;
            let status = context.tick_child(0);
            if status == Running {
                return Ok(Running);
            }
            context.reset_child(0);
            if status != self.again {
                self.done = if status == Skipped { self.done } else { 0 };
                return Ok(status);
            }
            self.done += 1;
            let is_counted = self.again == Success && limit != u64::MAX;
            context.go_round(if is_counted { Repetition::Counted } else { Repetition::Open });
            if self.again == Failure {
                context.note_blind_failure();
                limit = context.read(0, Value::to_count)?;
            }
            if is_instant && limit == u64::MAX {
                // No early tick is asked for, so that an endless loop goes round at the tick rate.
                return Ok(Running);
            }
            if is_instant && self.done < limit && !(context.read(1, Value::to_bool)? && context.may_loop()) {
                return Ok(context.give_way());
            }
        }
        self.done = 0;
        if limit == 0 && self.again == Failure {
            context.explain("it may make no attempts");
        }
        Ok(self.again)
    }

    fn halt(&mut self, _: &mut Context) {
        self.done = 0;
    }
}

#[derive(Clone)]
struct UntilFailure;

impl Behavior for UntilFailure {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        context.begin();
        let was_running = context.child_status(0) == Running;
        let status = context.tick_child(0);
        if status == Success {
            context.go_round(Repetition::Open);
        }
        Ok(match status {
            Failure => Failure,
            Success if was_running => context.give_way(),
            _ => Running,
        })
    }
}

type Convert = fn(Value) -> Result<Value, String>;

fn item_type(id: &str) -> Convert {
    match id {
        "LoopInt" => |item| item.to_int().map(|int| crate::Number::Int(int).into()),
        "LoopBool" => |item| item.to_bool().map(Value::Bool),
        "LoopDouble" => |item| item.to_number().map(|number| number.to_f64().into()),
        _ => |item| match item {
            Value::Text(_) => Ok(item),
            Value::Numeral(numeral) => Ok(Value::Text(numeral.text.clone())),
            _ => item.to_text().map(|text| (&*text).into()),
        },
    }
}

fn items(queue: &Value) -> Result<Value, String> {
    if queue.as_list().is_some() {
        return Ok(queue.clone());
    }
    let text = queue.to_text()?;
    let unprefixed = text.trim().trim_start_matches("json:").trim_start();
    if !unprefixed.starts_with('[') {
        return Ok(Value::split(&text));
    }
    match yaml::value_of(unprefixed) {
        // `[a];[b]` is two items.
        Err(_) if text.contains(';') => Ok(Value::split(&text)),
        list => list,
    }
}

fn check_items(site: &Site) -> Vec<SiteError> {
    let wrong = match site.ports[0].literal().map(items) {
        None => None,
        Some(Err(why)) => Some(why),
        Some(Ok(queue)) => {
            queue.as_list().and_then(|list| (0..list.len()).find_map(|it| item_type(site.id)(list.item(it)).err()))
        }
    };
    let error = |why| SiteError { code: "bad-port-value", port: Some(0), message: format!("in `queue`: {why}") };
    wrong.map(error).into_iter().collect()
}

#[derive(Clone)]
struct ForEach {
    convert: Convert,
    /// The queue as it was given, and as a list. It is kept so that the same text is split only once.
    items: Option<(Value, Value)>,
    next: usize,
    in_child: bool,
}

impl Behavior for ForEach {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if context.status() == Idle {
            (self.next, self.in_child) = (0, false);
            if self.items.as_ref().is_none_or(|(given, _)| context.get(0) != Some(given)) {
                self.items = Some(context.read(0, |queue| Ok((queue.clone(), items(queue)?)))?);
            }
        }
        if !self.in_child {
            let list = self.items.as_ref().and_then(|(_, list)| list.as_list()).filter(|list| self.next < list.len());
            let Some(list) = list else {
                context.explain("no item is left");
                return context.read(2, Value::to_status);
            };
            context.set(1, Some((self.convert)(list.item(self.next)).map_err(|why| format!("in `queue`: {why}"))?));
            self.next += 1;
        }
        context.begin();
        let status = context.tick_child(0);
        self.in_child = status == Running;
        Ok(match status {
            Failure | Running => status,
            _ => {
                context.go_round(Repetition::Counted);
                context.give_way()
            }
        })
    }
}
