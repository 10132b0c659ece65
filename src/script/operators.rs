//! What the operators and functions do to values.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::{Error, position};
use crate::blackboard::EXACT_IN_FLOAT;
use crate::input::quoted;
use crate::{Number, Value, limits};

fn number(value: &Value) -> Result<Number, Error> {
    value.number().ok_or_else(|| Error::wrong(value.is_not_a_number()))
}

fn integer(value: &Value) -> Result<i128, Error> {
    number(value)?.to_int().ok_or_else(|| Error::wrong(value.is_not("a whole number")))
}

/// BehaviorTree.CPP computes in doubles, so a result is one unless that would lose digits.
fn computed(int: i128) -> Value {
    if (int as f64).abs() < EXACT_IN_FLOAT { Value::Float(int as f64) } else { Number::Int(int).into() }
}

fn not_a_number() -> Error {
    Error::no_data("a tested value is NaN")
}

/// Whether a value counts as true.
pub(super) fn truth(value: &Value) -> Result<bool, Error> {
    let number = value.to_number().map_err(|_| value.is_not("true or false"))?.to_f64();
    if number.is_nan() { Err(not_a_number()) } else { Ok(number != 0.0) }
}

/// The condition of `c ? a : b`, for which any text but the empty one and a false one is true.
pub(super) fn chooses_first(condition: &Value) -> Result<bool, Error> {
    match condition {
        Value::Text(text) => Ok(condition.to_bool().unwrap_or(!text.is_empty())),
        _ => truth(condition),
    }
}

pub(super) fn field(whole: &Value, name: &str) -> Result<Value, Error> {
    let field = whole.compound().and_then(|compound| compound.field(name));
    field.ok_or_else(|| Error::wrong(whole.is_not(&format!("a message with a field {}", quoted(name)))))
}

pub(super) fn item(whole: &Value, index: &Value) -> Result<Value, Error> {
    let list = whole.as_list().ok_or_else(|| whole.is_not("a list"))?;
    Ok(list.item(position(index.to_int()?, list.len())?))
}

/// Without the limits, `a := [a, a]` in a loop would overflow the stack when dropped, and take for ever to compare.
pub(super) fn list(items: Vec<Value>) -> Result<Value, Error> {
    let list = Value::list(items);
    let extent = list.extent();
    if extent.levels > limits::LIST_DEPTH {
        return Err(Error::wrong(format!("the list would pass the limit of {} levels", limits::LIST_DEPTH)));
    }
    if extent.values > limits::LIST_VALUES {
        return Err(Error::wrong(format!("the list would pass the limit of {} values", limits::LIST_VALUES)));
    }
    Ok(list)
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Unary {
    Negate,
    Complement,
    Not,
}

impl Unary {
    pub fn apply(self, value: &Value) -> Result<Value, Error> {
        Ok(match self {
            Self::Negate => match number(value)? {
                Number::Int(int) => computed(int.saturating_neg()),
                Number::Float(float) => Value::Float(-float),
            },
            Self::Complement => computed(!number(value)?.to_int().unwrap_or(number(value)?.to_f64() as i128)),
            Self::Not => Value::Bool(!truth(value)?),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    BitAnd,
    BitOr,
    BitXor,
    Join,
}

impl Arithmetic {
    /// The result for doubles; NaN for an operator that is not about them.
    #[inline]
    pub fn on_floats(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            _ => f64::NAN,
        }
    }

    pub fn apply(self, left: &Value, right: &Value) -> Result<Value, Error> {
        let both_text = left.text().is_some() && right.text().is_some();
        match self {
            Self::Join => join(left, right),
            Self::Add if both_text && (left.number().is_none() || right.number().is_none()) => join(left, right),
            Self::BitAnd => Ok(computed(integer(left)? & integer(right)?)),
            Self::BitOr => Ok(computed(integer(left)? | integer(right)?)),
            Self::BitXor => Ok(computed(integer(left)? ^ integer(right)?)),
            _ => {
                let (a, b) = (number(left)?, number(right)?);
                let exact = a.to_int().zip(b.to_int()).and_then(|(a, b)| match self {
                    Self::Add => a.checked_add(b),
                    Self::Subtract => a.checked_sub(b),
                    Self::Multiply => a.checked_mul(b),
                    _ => a.checked_div(b).filter(|quotient| quotient * b == a),
                });
                Ok(exact.map_or_else(|| Value::Float(self.on_floats(a.to_f64(), b.to_f64())), computed))
            }
        }
    }
}

fn join(left: &Value, right: &Value) -> Result<Value, Error> {
    /// BehaviorTree.CPP writes a double with six decimals, and its booleans are doubles. So is the result of all
    /// arithmetic, so a whole number is written without them: `'loc' .. (i + 1)` must name a place.
    fn text(value: &Value) -> Result<Cow<'_, str>, String> {
        match value {
            Value::Float(_) | Value::Bool(_) => {
                let number = value.to_number()?;
                Ok(number.to_int().map_or_else(|| format!("{:.6}", number.to_f64()), |int| int.to_string()).into())
            }
            _ => value.to_text(),
        }
    }
    let (left, right) = (text(left)?, text(right)?);
    if left.len() + right.len() > limits::TEXT_BYTES {
        return Err(Error::wrong(format!("the text would pass the limit of {} MiB", limits::TEXT_BYTES >> 20)));
    }
    Ok([left, right].concat().into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
}

impl Comparison {
    /// The answer, given whether the sides count as equal, and their exact order.
    #[inline]
    pub fn decide(self, equal: bool, order: Ordering) -> bool {
        match self {
            Self::Equal | Self::In => equal,
            Self::NotEqual => !equal,
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    pub fn apply(self, left: &Value, right: &Value) -> Result<bool, Error> {
        if self == Self::In {
            return contains(right, left);
        }
        if left.compound().is_some() && right.compound().is_some() && matches!(self, Self::Equal | Self::NotEqual) {
            return Ok((left == right) == (self == Self::Equal));
        }
        if let (Some(a), Some(b)) = (left.text(), right.text())
            && (left.number().is_none() || right.number().is_none())
        {
            return Ok(self.decide(a == b, a.cmp(b)));
        }
        let (a, b) = (left.to_number()?, right.to_number()?);
        Ok(self.decide(a.is_close(b), a.compare(b).ok_or_else(not_a_number)?))
    }
}

fn contains(whole: &Value, part: &Value) -> Result<bool, Error> {
    match (whole.text(), part) {
        (Some(whole), Value::Text(part)) => return Ok(whole.contains(&**part)),
        // A number is looked for in a list typed as text, so that 10 is not found in `100;104`.
        (Some(text), _) => {
            let items = text.trim().trim_matches(['[', ']']).split([';', ',']).filter(|item| !item.trim().is_empty());
            return contains(&Value::list(items.map(Value::from)), part);
        }
        (None, _) => {}
    }
    let list = whole.as_list().ok_or_else(|| whole.is_not("a list"))?;
    for index in 0..list.len() {
        if Comparison::Equal.apply(part, &list.item(index))? {
            return Ok(true);
        }
    }
    Ok(false)
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    Len,
    Extreme(Ordering),
    Abs,
    Hypot,
}

impl Function {
    /// Each function's name, and how many arguments it takes.
    pub const ALL: [(&str, Self, RangeInclusive<usize>); 5] = [
        ("len", Self::Len, 1..=1),
        ("min", Self::Extreme(Ordering::Less), 1..=usize::MAX),
        ("max", Self::Extreme(Ordering::Greater), 1..=usize::MAX),
        ("abs", Self::Abs, 1..=1),
        ("hypot", Self::Hypot, 2..=3),
    ];

    /// Applies the function to its only argument.
    pub fn of_one(self, value: &Value) -> Result<Value, Error> {
        match self {
            Self::Len => {
                let length = value.as_list().map(|list| list.len()).or_else(|| Some(value.text()?.chars().count()));
                Ok(Value::Int(length.ok_or_else(|| value.is_not("a list or text"))? as i64))
            }
            // As REP 117 has it, NaN is an invalid reading, and the infinities are "too near" and "nothing seen".
            Self::Extreme(wanted) => {
                let extreme = value.as_list().ok_or_else(|| value.is_not("a list"))?.extreme(wanted)?;
                Ok(extreme.ok_or_else(|| Error::no_data("the array holds no valid reading"))?.into())
            }
            Self::Abs | Self::Hypot => Ok(match number(value)? {
                Number::Int(int) => Number::Int(int.saturating_abs()).into(),
                Number::Float(float) => Value::Float(float.abs()),
            }),
        }
    }

    /// Folds one more argument into the result so far.
    pub fn of_two(self, left: &Value, right: &Value) -> Result<Value, Error> {
        let (a, b) = (number(left)?, number(right)?);
        let order = b.compare(a).ok_or_else(not_a_number)?;
        Ok(match self {
            Self::Extreme(wanted) => if order == wanted { b } else { a }.into(),
            _ => Value::Float(a.to_f64().hypot(b.to_f64())),
        })
    }
}

/// The value that an entry holding `old` takes from an assignment. An entry keeps its type.
pub(super) fn assigned(old: &Value, new: Value) -> Result<Value, String> {
    match (old, &new) {
        (Value::Numeral(_), _) | (Value::Text(_), Value::Text(_) | Value::Numeral(_)) => Ok(new),
        (Value::Compound(_), Value::Compound(_) | Value::Text(_)) | (Value::Text(_), Value::Compound(_)) => Ok(new),
        (Value::Text(text), _) if matches!(&**text, "true" | "false") => Ok(new),
        (Value::Text(_), _) => Err(new.is_not("text")),
        (Value::Compound(compound), _) => Err(new.is_not(&format!("a {}", compound.type_name()))),
        (Value::Bool(_), Value::Bool(_)) => Ok(new),
        (Value::Int(_) | Value::UInt(_), _) => {
            new.to_number().map(|number| number.to_int().map_or(number, Number::Int).into())
        }
        _ => new.to_number().map(|number| number.to_int().map_or(number.into(), computed)),
    }
}
