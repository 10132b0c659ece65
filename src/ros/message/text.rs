//! Messages and arrays typed as text: JSON after `json:`, YAML in brackets, or the fields in order between `;`.

use std::iter::Peekable;
use std::str::Split;

use super::Shape;
use super::types::Length;
use crate::Value;
use crate::input::{quoted, yaml};

/// Whether a value is text in one of these forms, rather than one word or number.
pub(super) fn is_composite(value: &Value) -> bool {
    value.text().is_some_and(|text| text.contains([';', '{']))
}

/// The list or mapping that text stands for, in a place of `shape`.
pub(super) fn parse(text: &str, shape: Shape) -> Result<Value, String> {
    let trimmed = text.trim();
    let value = if let Some(json) = trimmed.strip_prefix("json:") {
        serde_json::from_str::<serde_json::Value>(json)
            .map_err(|error| format!("the JSON does not parse: {error}"))?
            .into()
    } else if trimmed.starts_with(['{', '[']) {
        yaml::value_of(trimmed)?
    } else {
        return in_order(text, shape);
    };
    if value.compound().is_some() { Ok(value) } else { Err(value.is_not(&format!("a {}", shape.name()))) }
}

fn in_order(text: &str, shape: Shape) -> Result<Value, String> {
    let mut parts = text.split(';').peekable();
    if text.is_empty() && shape.array.is_some() {
        parts.next();
    }
    let value = take_parts(&mut parts, shape).filter(|_| is_finished(&mut parts));
    value.ok_or_else(|| {
        let mut names = Vec::new();
        list_parts(shape, "", &mut names);
        format!("{} is not a {}, which is written `{}`", quoted(text), shape.name(), names.join(";"))
    })
}

type Parts<'a> = Peekable<Split<'a, char>>;

/// A `;` at the very end adds nothing.
fn is_finished(parts: &mut Parts) -> bool {
    let mut rest = parts.clone();
    rest.next().is_none_or(|part| part.trim().is_empty() && rest.next().is_none())
}

fn take(parts: &mut Parts, shape: Shape) -> Option<Value> {
    match shape.message_type() {
        // Nav2 writes a stamp as one number of nanoseconds.
        Some(time) if time.is_time() => parts.next().map(|part| match part.trim().parse::<i64>() {
            Ok(nanoseconds) if time.name.ends_with("/Time") => {
                let (sec, nanosec) = (nanoseconds.div_euclid(1_000_000_000), nanoseconds.rem_euclid(1_000_000_000));
                Value::map([("sec".into(), sec.into()), ("nanosec".into(), nanosec.into())])
            }
            _ => part.into(),
        }),
        None if shape.array.is_none() => parts.next().map(Value::from),
        _ => take_parts(parts, shape),
    }
}

fn take_parts(parts: &mut Parts, shape: Shape) -> Option<Value> {
    let Some(array) = shape.array else {
        let fields = shape
            .message_type()?
            .fields
            .iter()
            .map(|field| Some((field.name.as_str().into(), take(parts, field.shape)?)));
        return fields.collect::<Option<Vec<_>>>().map(Value::map);
    };
    let mut items = Vec::new();
    while array.length != Length::Exactly(items.len()) && !is_finished(parts) {
        let before = parts.peek().map(|part| part.as_ptr());
        items.push(take(parts, shape.element())?);
        // Items with no fields would never use the text up.
        if parts.peek().map(|part| part.as_ptr()) == before {
            return None;
        }
    }
    Some(Value::list(items))
}

fn list_parts(shape: Shape, name: &str, names: &mut Vec<String>) {
    match shape.element().message_type().filter(|it| !it.is_time() || name.is_empty()) {
        Some(message_type) => message_type.fields.iter().for_each(|field| list_parts(field.shape, &field.name, names)),
        None => names.push(if name.is_empty() { "item" } else { name }.into()),
    }
    if shape.array.is_some() {
        names.push("...".into());
    }
}
