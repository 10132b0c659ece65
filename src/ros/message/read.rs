//! Parts of a message as values. Only the part that is asked for is converted.

use std::any::Any;
use std::cmp::Ordering;
use std::sync::Arc;

use r2r_rcl::{rosidl_runtime_c__String, rosidl_runtime_c__U16String};

use super::types::Item;
use super::{Message, Path, Shape};
use crate::blackboard::{Compound, extreme};
use crate::ros::rcl::slice;
use crate::{Number, Value, script};

impl Message {
    /// The value at a path. An array or a nested message shares this one.
    pub fn read(self: &Arc<Self>, path: &Path, indexes: &[i128]) -> Result<Value, script::Error> {
        // SAFETY: following the path gives a place of its shape in this message.
        Ok(unsafe { value(self, path.follow(self, indexes)?, path.shape()) })
    }

    /// Whether any text at a path is not UTF-8. Reading it would replace what cannot be decoded.
    pub fn has_broken_text(&self, path: &Path) -> bool {
        // SAFETY: following the path gives a place of its shape in this message.
        path.follow(self, &[]).is_ok_and(|place| unsafe { has_broken_text(place, path.shape()) })
    }

    /// The content of an array of bytes.
    pub fn bytes(&self, path: &Path) -> Option<&[u8]> {
        let Shape { item: Item::Integer { bytes: 1, .. }, array: Some(_), .. } = path.shape() else { return None };
        // SAFETY: the place is an array of bytes in this message.
        Some(unsafe { items(path.follow(self, &[]).ok()?, path.shape()) })
    }
}

/// # Safety
///
/// `place` holds `shape`, an array of `T`, and does not change during `'a`.
unsafe fn items<'a, T>(place: *mut u8, shape: Shape) -> &'a [T] {
    let Some(array) = shape.array else { return &[] };
    // SAFETY: the caller's promise; the items of a C array are contiguous.
    unsafe {
        let length = (array.size)(place.cast());
        if length == 0 { &[] } else { slice((array.item)(place.cast(), 0).cast(), length) }
    }
}

/// # Safety
///
/// `place` holds `shape`.
unsafe fn has_broken_text(place: *mut u8, shape: Shape) -> bool {
    // SAFETY: the caller's promise, and each item and field is within the place.
    unsafe {
        match (shape.array, shape.item) {
            (Some(array), Item::Text { .. } | Item::Message(_)) => (0..(array.size)(place.cast()))
                .any(|index| has_broken_text((array.item)(place.cast(), index).cast(), shape.element())),
            (None, Item::Message(message_type)) => {
                message_type.fields.iter().any(|field| has_broken_text(place.add(field.offset), field.shape))
            }
            (None, Item::Text { .. }) => {
                let text = &*place.cast::<rosidl_runtime_c__String>();
                std::str::from_utf8(slice(text.data.cast(), text.size)).is_err()
            }
            _ => false,
        }
    }
}

/// A `float32` as the decimal that it prints as, so that a reading of 0.7 is not below a threshold of 0.7.
fn widen(float: f32) -> f64 {
    float.to_string().parse().unwrap_or(float.into())
}

/// # Safety
///
/// `place` is in `owner`, and holds `shape`.
unsafe fn value(owner: &Arc<Message>, place: *mut u8, shape: Shape) -> Value {
    let view = || Value::Compound(Arc::new(View { owner: owner.clone(), place, shape }));
    // SAFETY: the caller's promise, and each arm reads the C type of its item.
    unsafe {
        match shape.item {
            _ if shape.array.is_some() => view(),
            Item::Message(_) => view(),
            Item::Bool => Value::Bool(*place != 0),
            Item::Integer { bytes, signed } => Value::from(Number::Int(match (bytes, signed) {
                (1, false) => (*place).into(),
                (1, true) => (*place.cast::<i8>()).into(),
                (2, false) => (*place.cast::<u16>()).into(),
                (2, true) => (*place.cast::<i16>()).into(),
                (4, false) => (*place.cast::<u32>()).into(),
                (4, true) => (*place.cast::<i32>()).into(),
                (_, false) => (*place.cast::<u64>()).into(),
                (_, true) => (*place.cast::<i64>()).into(),
            })),
            Item::Float32 => Value::Float(widen(*place.cast())),
            Item::Float64 => Value::Float(*place.cast()),
            Item::Text { .. } => {
                let text = &*place.cast::<rosidl_runtime_c__String>();
                (&*String::from_utf8_lossy(slice(text.data.cast(), text.size))).into()
            }
            Item::WideText { .. } => {
                let text = &*place.cast::<rosidl_runtime_c__U16String>();
                String::from_utf16_lossy(slice(text.data, text.size)).into()
            }
            Item::Yaw => {
                let [x, y, z, w] = *place.cast::<[f64; 4]>();
                Value::Float((2.0 * (w * z + x * y)).atan2(w * w + x * x - y * y - z * z))
            }
            Item::Seconds => {
                Value::Float(f64::from(*place.cast::<i32>()) + f64::from(*place.add(4).cast::<u32>()) / 1e9)
            }
            Item::Unsupported => Value::Float(f64::NAN),
        }
    }
}

/// An array or a message inside a shared, and so unchanging, message.
pub(super) struct View {
    owner: Arc<Message>,
    pub place: *mut u8,
    pub shape: Shape,
}

// SAFETY: it only reads its owner, which is `Sync`.
unsafe impl Send for View {}
// SAFETY: as for `Send`.
unsafe impl Sync for View {}

impl View {
    /// The view that a value is, if it is one.
    pub fn of(compound: &dyn Compound) -> Option<&Self> {
        (compound as &dyn Any).downcast_ref()
    }

    /// The view that a value is, if it is one message.
    pub fn of_message(compound: &dyn Compound) -> Option<&Self> {
        Self::of(compound).filter(|view| view.shape.array.is_none())
    }

    /// The bytes of an array of numbers or booleans, if its items are of the kind `item`.
    pub fn plain_bytes(&self, item: Item) -> Option<&[u8]> {
        let (array, size) = (self.shape.array?, self.shape.item.plain_size_shared_with(item)?);
        if self.len() == 0 {
            return Some(&[]);
        }
        // SAFETY: the place holds this array, whose items are contiguous and have no padding.
        Some(unsafe { slice((array.item)(self.place.cast(), 0).cast(), self.len() * size) })
    }

    fn fields(&self) -> &'static [super::types::Field] {
        self.shape.message_type().map_or(&[], |message_type| &message_type.fields)
    }
}

impl Compound for View {
    fn type_name(&self) -> &str {
        self.shape.message_type().map_or("list", |message_type| &message_type.name)
    }

    fn is_list(&self) -> bool {
        self.shape.array.is_some()
    }

    fn len(&self) -> usize {
        // SAFETY: the place holds this array.
        self.shape.array.map_or(self.fields().len(), |array| unsafe { (array.size)(self.place.cast()) })
    }

    fn item(&self, index: usize) -> Value {
        assert!(index < self.len());
        // SAFETY: the index is in bounds, so the item or the field is in the owner.
        unsafe {
            match self.shape.array {
                Some(array) => value(&self.owner, (array.item)(self.place.cast(), index).cast(), self.shape.element()),
                None => value(&self.owner, self.place.add(self.fields()[index].offset), self.fields()[index].shape),
            }
        }
    }

    fn name(&self, index: usize) -> &str {
        self.fields().get(index).map_or("", |field| &field.name)
    }

    fn field(&self, name: &str) -> Option<Value> {
        let field = self.shape.message_type()?.field(name)?;
        // SAFETY: the field is one of this message's.
        Some(unsafe { value(&self.owner, self.place.add(field.offset), field.shape) })
    }

    fn extreme(&self, wanted: Ordering) -> Result<Option<Number>, String> {
        // `min` and `max` pass over NaN, and these loops are vectorised.
        macro_rules! fold {
            ($type:ty, $convert:expr) => {{
                // SAFETY: the arm that uses this has matched the items' type.
                let items = unsafe { items::<$type>(self.place, self.shape) }.iter().copied();
                (if wanted.is_lt() { items.reduce(<$type>::min) } else { items.reduce(<$type>::max) }).map($convert)
            }};
        }
        let number = match self.shape.item {
            Item::Float32 => fold!(f32, |it| Number::Float(widen(it))),
            Item::Float64 => fold!(f64, Number::Float),
            Item::Integer { bytes: 1, signed: false } => fold!(u8, |it| Number::Int(it.into())),
            Item::Integer { bytes: 1, signed: true } => fold!(i8, |it| Number::Int(it.into())),
            _ => return extreme((0..self.len()).map(|index| self.item(index)), wanted),
        };
        Ok(number.filter(|number| !number.to_f64().is_nan()))
    }

    fn is_same(&self, other: &dyn Compound) -> bool {
        if let (Some(ours), Some(other)) = (self.shape.message_type(), Self::of_message(other))
            && other.shape.message_type().is_some_and(|theirs| std::ptr::eq(ours, theirs))
            // SAFETY: both places hold this type.
            && unsafe { (ours.are_equal)(self.place.cast(), other.place.cast()) }
        {
            return true;
        }
        if let Some(ours) = self.plain_bytes(self.shape.item)
            && Self::of(other).and_then(|other| other.plain_bytes(self.shape.item)) == Some(ours)
        {
            return true;
        }
        // The generated comparison takes NaN to differ from itself, so its "no" is not final.
        let same_part = |index| self.name(index) == other.name(index) && self.item(index) == other.item(index);
        self.len() == other.len() && (0..self.len()).all(same_part)
    }
}
