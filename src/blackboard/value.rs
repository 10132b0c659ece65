//! What an entry, a port or an expression holds.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::{Compound, Number};
use crate::input::quoted;

/// A value. Cloning never copies text or a message.
#[derive(Clone)]
pub enum Value {
    /// A boolean, which counts as 0 or 1 among numbers.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// An integer above `i64::MAX`.
    UInt(u64),
    /// A double.
    Float(f64),
    /// Text.
    Text(Arc<str>),
    /// A number as someone typed it.
    Numeral(Arc<Numeral>),
    /// A list, a mapping, a message or an array in a message.
    Compound(Arc<dyn Compound>),
}

/// A literal that is a number in arithmetic and comparisons, and keeps its spelling (`007`) as text.
#[derive(Debug)]
pub struct Numeral {
    /// As typed.
    pub text: Arc<str>,
    /// What it means.
    pub number: Number,
}

impl Value {
    /// The value of a literal port whose type is not declared.
    pub fn literal(text: impl Into<Arc<str>>) -> Self {
        let text = text.into();
        match Number::parse(&text) {
            Some(number) if number.to_f64().is_finite() => Self::Numeral(Arc::new(Numeral { text, number })),
            _ => Self::Text(text),
        }
    }

    /// Its number, if it is one. Text is not.
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Bool(flag) => Some(Number::Int((*flag).into())),
            Self::Int(int) => Some(Number::Int((*int).into())),
            Self::UInt(int) => Some(Number::Int((*int).into())),
            Self::Float(float) => Some(Number::Float(*float)),
            Self::Numeral(numeral) => Some(numeral.number),
            Self::Text(_) | Self::Compound(_) => None,
        }
    }

    /// Its text, if it was written as text.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Numeral(numeral) => Some(&numeral.text),
            _ => None,
        }
    }

    /// Its content, if it is a list, a mapping or a message.
    pub fn compound(&self) -> Option<&dyn Compound> {
        if let Self::Compound(compound) = self { Some(&**compound) } else { None }
    }

    /// As a number, reading text if need be.
    pub fn to_number(&self) -> Result<Number, String> {
        let from_text = |text: &str| Number::parse(text).or_else(|| Some(Number::Int(parse_bool(text)?.into())));
        self.number().or_else(|| from_text(self.text()?)).ok_or_else(|| self.is_not_a_number())
    }

    /// As an integer. A fraction is an error.
    pub fn to_int(&self) -> Result<i128, String> {
        self.to_number().ok().and_then(Number::to_int).ok_or_else(|| self.is_not("a whole number"))
    }

    /// As a boolean: `true`, `false`, 0 or 1.
    pub fn to_bool(&self) -> Result<bool, String> {
        match self.to_int() {
            Ok(int @ (0 | 1)) => Ok(int == 1),
            _ => Err(self.is_not("`true` or `false`")),
        }
    }

    /// As text. Only a compound has none.
    pub fn to_text(&self) -> Result<Cow<'_, str>, String> {
        match self {
            Self::Compound(_) => Err(self.is_not("text")),
            _ => Ok(self.text().map_or_else(|| self.to_string().into(), Cow::from)),
        }
    }

    /// The complaint that this value is no number, with the cause if it looks like one.
    pub(crate) fn is_not_a_number(&self) -> String {
        match self {
            Self::Text(text) if Number::parse(text).is_some() => {
                format!("{} is text, not a number; write it without quotes", quoted(text))
            }
            _ => self.is_not("a number"),
        }
    }

    /// The complaint that this value is not `what`.
    pub fn is_not(&self, what: &str) -> String {
        match self {
            Self::Compound(compound) => format!("a {} is not {what}", compound.type_name()),
            _ => format!("{} is not {what}", quoted(&self.to_string())),
        }
    }
}

fn parse_bool(text: &str) -> Option<bool> {
    let is = |word: &str| text.trim().eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

/// Sameness, for noticing a change. NaN is the same as NaN.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        if let (Self::Compound(a), Self::Compound(b)) = (self, other) {
            return Arc::ptr_eq(a, b) || a.is_same(&**b);
        }
        match (self.number(), other.number()) {
            (Some(a), Some(b)) => a.compare(b).map_or(a.to_f64().is_nan() && b.to_f64().is_nan(), |it| it.is_eq()),
            _ => self.text().is_some() && self.text() == other.text(),
        }
    }
}

/// Text as it is; anything else as short JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(int) => int.fmt(f),
            Self::UInt(int) => int.fmt(f),
            Self::Float(float) => float.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Numeral(numeral) => numeral.text.fmt(f),
            Self::Compound(_) => self.to_short_json().fmt(f),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.to_short_json())
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        let Number::Int(int) = number else { return Self::Float(number.to_f64()) };
        int.try_into().map(Self::Int).or_else(|_| int.try_into().map(Self::UInt)).unwrap_or(Self::Float(int as f64))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(int: i64) -> Self {
        Self::Int(int)
    }
}

impl From<f64> for Value {
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}
