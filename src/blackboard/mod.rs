//! Values, and the entries that hold them. Keys become slot numbers at load.

mod compound;
mod json;
mod number;
mod value;

pub use compound::{Compound, extreme};
pub(crate) use number::EXACT_IN_FLOAT;
pub use number::Number;
pub use value::{Numeral, Value};

/// One entry of the blackboard.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub value: Option<Value>,
    /// Counts writes, so that a change test need not compare a large value.
    pub writes: u64,
    /// A port names the entry, which lets a script assign to it with `=` before it has a value.
    pub declared: bool,
}

impl Entry {
    pub fn set(&mut self, value: Option<Value>) {
        self.value = value;
        self.writes += 1;
    }
}
