//! Ports: as declared, and as filled in by a tree.

use std::sync::Arc;
use std::time::Duration;

use crate::script::Script;
use crate::{Number, Status, Value};

/// Which way data goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The node reads it.
    Input,
    /// The node writes it.
    Output,
    /// The node may do either.
    InOut,
}

/// What a port holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortType {
    /// Anything. A literal that looks like a number is one.
    Any,
    /// A whole number.
    Integer,
    /// A whole number from 0, or -1 for no end.
    Count,
    /// A number of milliseconds, not negative.
    Milliseconds,
    /// A number above 0.
    Positive,
    /// `true` or `false`.
    Bool,
    /// Text.
    Text,
    /// SUCCESS, FAILURE, RUNNING or SKIPPED.
    Status,
    /// A script, compiled at load.
    Script,
    /// The name of an entry, with or without braces.
    Key,
}

impl PortType {
    /// What the reference page calls it.
    pub fn name(self) -> &'static str {
        ["any", "integer", "count", "milliseconds", "number", "boolean", "text", "status", "script", "key"]
            [self as usize]
    }

    /// Converts a literal, or says why it does not fit.
    pub(crate) fn fit(self, value: Value) -> Result<Value, String> {
        match self {
            Self::Any => Ok(if let Value::Text(text) = value { Value::literal(text) } else { value }),
            Self::Integer => value.to_i64().map(Value::Int),
            Self::Count => value.to_count().and_then(|_| value.to_i64()).map(Value::Int),
            Self::Milliseconds => value.to_milliseconds().and_then(|_| value.to_number()).map(Value::from),
            Self::Positive => value.to_positive().map(Value::Float),
            Self::Bool => value.to_bool().map(Value::Bool),
            Self::Status => value.to_status().map(|status| Value::Int(status as i64)),
            Self::Text | Self::Script | Self::Key => Ok(value),
        }
    }
}

/// The conversions that the types of port stand for.
impl Value {
    /// As [`PortType::Integer`].
    #[inline]
    pub fn to_i64(&self) -> Result<i64, String> {
        if let Self::Int(int) = self {
            return Ok(*int);
        }
        self.to_int()?.try_into().map_err(|_| self.is_not("a 64-bit integer"))
    }

    /// As [`PortType::Count`]; no end is `u64::MAX`.
    #[inline]
    pub fn to_count(&self) -> Result<u64, String> {
        match self.to_i64()? {
            count @ -1.. => Ok(count as u64),
            _ => Err(self.is_not("a count from 0, or -1 for no end")),
        }
    }

    /// As [`PortType::Milliseconds`].
    #[inline]
    pub fn to_milliseconds(&self) -> Result<Duration, String> {
        if let Self::Int(int @ 0..) = self {
            return Ok(Duration::from_millis(*int as u64));
        }
        let time = self.to_number().ok().and_then(|number| Duration::try_from_secs_f64(number.to_f64() / 1e3).ok());
        time.ok_or_else(|| self.is_not("a number of milliseconds, from 0"))
    }

    /// As [`PortType::Positive`].
    pub fn to_positive(&self) -> Result<f64, String> {
        self.to_number().map(Number::to_f64).ok().filter(|&it| it > 0.0).ok_or_else(|| self.is_not("a number above 0"))
    }

    /// As [`PortType::Status`].
    pub fn to_status(&self) -> Result<Status, String> {
        let status = match self {
            Self::Int(number) => Status::ALL.get(*number as usize).copied(),
            _ => self.text().and_then(Status::from_name),
        };
        status.filter(|&it| it != Status::Idle).ok_or_else(|| self.is_not("SUCCESS, FAILURE, RUNNING or SKIPPED"))
    }
}

/// The declaration of a port.
#[derive(Clone, Debug)]
pub struct PortSpec {
    /// The attribute's name.
    pub name: Arc<str>,
    /// Which way data goes.
    pub direction: Direction,
    /// What it holds.
    pub port_type: PortType,
    /// What a tree that leaves it out gets. Text such as `{goal}` names a key.
    pub default: Option<Value>,
    /// A tree may leave it out, and the key that it names may have no value.
    pub optional: bool,
    /// What it means.
    pub description: String,
}

impl PortSpec {
    /// An input that a tree must give.
    pub fn input(name: &str, port_type: PortType, description: &str) -> Self {
        let (name, description) = (name.into(), description.into());
        Self { name, direction: Direction::Input, port_type, default: None, optional: false, description }
    }

    /// An output, which a tree may leave out.
    pub fn output(name: &str, description: &str) -> Self {
        Self { direction: Direction::Output, ..Self::input(name, PortType::Any, description).optional() }
    }

    /// Gives it a default.
    pub fn or(self, default: impl Into<Value>) -> Self {
        Self { default: Some(default.into()), ..self }
    }

    /// Lets it have no value.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// Makes it one that a tree must give.
    pub fn required(self) -> Self {
        Self { optional: false, ..self }
    }
}

/// What a tree gives a port.
#[derive(Clone, Debug)]
pub enum Port {
    /// Nothing.
    Absent,
    /// A value, converted to the port's type.
    Literal(Value),
    /// A blackboard key, by its number within its tree.
    Key(u32),
    /// A compiled script.
    Script(Arc<Script>),
}

impl Port {
    /// Its value, if that is known at load.
    pub fn literal(&self) -> Option<&Value> {
        if let Self::Literal(value) = self { Some(value) } else { None }
    }
}
