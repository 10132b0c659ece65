//! Values with parts.

use std::any::Any;
use std::sync::Arc;

use super::{Number, Value};

/// A list, or a record of named parts. A ROS message is one, and converts a part only when asked for it.
#[allow(clippy::len_without_is_empty)]
pub trait Compound: Any + Send + Sync {
    /// What messages call it.
    fn type_name(&self) -> &str;

    /// Whether its parts have no names.
    fn is_list(&self) -> bool;

    /// How many parts it has.
    fn len(&self) -> usize;

    /// A part. Panics unless `index < len()`.
    fn item(&self, index: usize) -> Value;

    /// The name of a record's part.
    fn name(&self, _index: usize) -> &str {
        ""
    }

    /// A record's part, by name.
    fn field(&self, name: &str) -> Option<Value> {
        let index = if self.is_list() { None } else { (0..self.len()).find(|&index| self.name(index) == name) };
        index.map(|index| self.item(index))
    }

    /// The least (`wanted` is `Less`) or greatest number in a list, passing over NaN.
    fn extreme(&self, wanted: std::cmp::Ordering) -> Result<Option<Number>, String> {
        extreme((0..self.len()).map(|index| self.item(index)), wanted)
    }

    /// Whether both hold the same.
    fn is_same(&self, other: &dyn Compound) -> bool {
        let same_part = |index| self.name(index) == other.name(index) && self.item(index) == other.item(index);
        self.len() == other.len() && (0..self.len()).all(same_part)
    }
}

/// The least (`wanted` is `Less`) or greatest of some numbers, passing over NaN.
pub fn extreme(values: impl Iterator<Item = Value>, wanted: std::cmp::Ordering) -> Result<Option<Number>, String> {
    let mut best: Option<Number> = None;
    for value in values {
        let number = value.number().ok_or_else(|| value.is_not_a_number())?;
        if !number.to_f64().is_nan() && best.is_none_or(|best| number.compare(best) == Some(wanted)) {
            best = Some(number);
        }
    }
    Ok(best)
}

/// A list or a mapping that owns its parts.
struct Parts {
    names: Option<Vec<Arc<str>>>,
    values: Vec<Value>,
    extent: Extent,
}

impl Parts {
    fn into_value(names: Option<Vec<Arc<str>>>, values: Vec<Value>) -> Value {
        let mut extent = Extent { levels: 1, values: 1 };
        for part in values.iter().map(Value::extent) {
            extent.levels = extent.levels.max(part.levels + 1);
            extent.values = extent.values.saturating_add(part.values);
        }
        Value::Compound(Arc::new(Self { names, values, extent }))
    }
}

/// How far lists and mappings nest in a value, and how many values they hold in all. A message counts as one value.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub levels: usize,
    pub values: usize,
}

impl Compound for Parts {
    fn type_name(&self) -> &str {
        if self.is_list() { "list" } else { "mapping" }
    }

    fn is_list(&self) -> bool {
        self.names.is_none()
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn item(&self, index: usize) -> Value {
        self.values[index].clone()
    }

    fn name(&self, index: usize) -> &str {
        self.names.as_ref().map_or("", |names| &names[index])
    }
}

impl Value {
    /// A list.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Parts::into_value(None, items.into_iter().collect())
    }

    /// A mapping.
    pub fn map(entries: impl IntoIterator<Item = (Arc<str>, Self)>) -> Self {
        let (names, values) = entries.into_iter().unzip();
        Parts::into_value(Some(names), values)
    }

    pub(crate) fn extent(&self) -> Extent {
        let parts = self.compound().and_then(|compound| (compound as &dyn Any).downcast_ref::<Parts>());
        parts.map_or(Extent { levels: 0, values: 1 }, |parts| parts.extent)
    }

    /// Its items, if it is a list.
    pub fn as_list(&self) -> Option<&dyn Compound> {
        self.compound().filter(|compound| compound.is_list())
    }

    /// The list that text such as `1;2;3` stands for.
    pub fn split(text: &str) -> Self {
        Self::list(text.split_terminator(';').map(Self::literal))
    }
}
