//! Numbers that keep every bit of a 64-bit integer.

use std::cmp::Ordering;

/// Below this magnitude, a float holds every integer.
pub(crate) const EXACT_IN_FLOAT: f64 = (1u64 << 53) as f64;

/// A number of either kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Wide enough for both `int64` and `uint64`.
    Int(i128),
    /// A double.
    Float(f64),
}

impl Number {
    /// Reads a decimal number; spaces around it do not matter.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        text.parse().map(Self::Int).or_else(|_| text.parse().map(Self::Float)).ok()
    }

    /// The nearest float.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }

    /// The integer that it equals, if any.
    pub fn to_int(self) -> Option<i128> {
        match self {
            Self::Int(int) => Some(int),
            Self::Float(float) => (float.fract() == 0.0 && float.abs() < 1e38).then_some(float as i128),
        }
    }

    /// The order of two numbers; `None` if one is NaN.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self.to_int(), other.to_int()) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            _ => self.to_f64().partial_cmp(&other.to_f64()),
        }
    }

    /// Equality as scripts and `Switch` mean it.
    pub fn is_close(self, other: Self) -> bool {
        match (self.to_int(), other.to_int()) {
            (Some(a), Some(b)) => a == b,
            _ => Self::floats_are_close(self.to_f64(), other.to_f64()),
        }
    }

    /// BehaviorTree.CPP's tolerance.
    pub(crate) fn floats_are_close(a: f64, b: f64) -> bool {
        a == b || (a - b).abs() <= f64::from(f32::EPSILON)
    }
}
