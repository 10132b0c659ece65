//! Values into a message. What does not fit is an error that names the field; nothing is cut or wrapped.

use r2r_rcl::{rosidl_runtime_c__String__assignn, rosidl_runtime_c__U16String__assignn};

use super::path::no_field;
use super::read::View;
use super::types::{Array, Item, Length};
use super::{Message, MessageType, Path, Shape, text};
use crate::input::did_you_mean;
use crate::monitor::wire::Stamp;
use crate::{Number, Value};

/// Why a value does not fit, and where below the place that was written.
struct Misfit {
    place: String,
    why: String,
}

impl From<String> for Misfit {
    fn from(why: String) -> Self {
        Self { place: String::new(), why }
    }
}

impl Misfit {
    fn within(self, step: String) -> Self {
        Self { place: step + &self.place, ..self }
    }

    fn describe(self, path: &Path) -> String {
        match (path.name.clone() + &self.place).trim_start_matches('.') {
            "" => self.why,
            place => format!("the field `{place}`: {}", self.why),
        }
    }
}

impl Message {
    /// Writes a value at a path. `now` is what the word stands for in a `Time`.
    pub fn write(&mut self, path: &Path, value: &Value, now: Stamp) -> Result<(), String> {
        let place = path.follow(self, &[]).map_err(|error| error.to_string())?;
        // SAFETY: the place holds the path's shape, and `&mut self` means that no value shares this message.
        unsafe { write(place, path.shape(), value, now) }.map_err(|misfit| misfit.describe(path))
    }

    /// Gives the array at a path `length` new items.
    pub fn resize(&mut self, path: &Path, length: usize) -> Result<(), String> {
        let place = path.follow(self, &[]).map_err(|error| error.to_string())?;
        let array = path.shape().array.ok_or_else(|| format!("a list does not fit a {}", path.shape().name()));
        // SAFETY: the place holds this array, and nothing else refers to it.
        array.and_then(|array| unsafe { resize(place, array, length) }).map_err(|why| Misfit::from(why).describe(path))
    }
}

const OUT_OF_MEMORY: &str = "there is not enough memory for it";

/// # Safety
///
/// `place` holds `array`, and nothing else refers to it.
unsafe fn resize(place: *mut u8, array: Array, length: usize) -> Result<(), String> {
    match (array.length, array.resize) {
        (Length::Exactly(needed), _) if needed == length => Ok(()),
        (Length::Exactly(needed), _) => Err(format!("it takes exactly {needed} items, not {length}")),
        (Length::AtMost(bound), _) if length > bound => Err(format!("it takes at most {bound} items, not {length}")),
        // SAFETY: the caller's promise.
        (_, Some(resize)) if unsafe { resize(place.cast(), length) } => Ok(()),
        _ => Err(OUT_OF_MEMORY.into()),
    }
}

/// # Safety
///
/// `place` holds `shape`, and nothing else refers to it.
unsafe fn write(place: *mut u8, shape: Shape, value: &Value, now: Stamp) -> Result<(), Misfit> {
    // SAFETY: the caller's promise. Items are written within the length that the array has just been given.
    unsafe {
        match (shape.array, shape.item, value.compound()) {
            (Some(array), _, Some(list)) if list.is_list() => {
                resize(place, array, list.len())?;
                if let Some(bytes @ [_, ..]) = View::of(list).and_then(|view| view.plain_bytes(shape.item)) {
                    bytes.as_ptr().copy_to_nonoverlapping((array.item)(place.cast(), 0).cast(), bytes.len());
                    return Ok(());
                }
                (0..list.len()).try_for_each(|index| {
                    let item = (array.item)(place.cast(), index).cast();
                    write(item, shape.element(), &list.item(index), now).map_err(|it| it.within(format!("[{index}]")))
                })
            }
            (Some(_), _, Some(_)) => Err(value.is_not("a list").into()),
            (None, Item::Message(message_type), Some(_)) => write_fields(place, message_type, value, now),
            (None, Item::Message(message_type), None) if message_type.is_time() && !text::is_composite(value) => {
                write_time(place, message_type, value, now).map_err(Misfit::from)
            }
            (Some(_), ..) | (_, Item::Message(_), _) => {
                write(place, shape, &text::parse(&value.to_text()?, shape)?, now)
            }
            _ => write_simple(place, shape, value).map_err(Misfit::from),
        }
    }
}

/// # Safety
///
/// `place` holds a `message_type`, and nothing else refers to it.
unsafe fn write_fields(
    place: *mut u8,
    message_type: &'static MessageType,
    value: &Value,
    now: Stamp,
) -> Result<(), Misfit> {
    let mismatch = || Misfit::from(value.is_not(&format!("a {}", message_type.name)));
    let fields = value.compound().filter(|compound| !compound.is_list()).ok_or_else(mismatch)?;
    if let Some(view) = View::of_message(fields) {
        if !view.shape.message_type().is_some_and(|theirs| std::ptr::eq(theirs, message_type)) {
            return Err(mismatch());
        }
        // SAFETY: both places hold this type, and they are in different messages.
        let copied = unsafe { (message_type.copy)(view.place.cast(), place.cast()) };
        return if copied { Ok(()) } else { Err(OUT_OF_MEMORY.to_owned().into()) };
    }
    // BehaviorTree.CPP's JSON names its type in `__type`.
    for index in (0..fields.len()).filter(|&index| fields.name(index) != "__type") {
        let name = fields.name(index);
        let field = message_type.field(name).ok_or_else(|| no_field(Shape::one(Item::Message(message_type)), name))?;
        // SAFETY: the field is one of this message's.
        unsafe { write(place.add(field.offset), field.shape, &fields.item(index), now) }
            .map_err(|it| it.within(format!(".{name}")))?;
    }
    Ok(())
}

/// # Safety
///
/// `place` holds a `Time` or a `Duration`, and nothing else refers to it.
unsafe fn write_time(place: *mut u8, message_type: &MessageType, value: &Value, now: Stamp) -> Result<(), String> {
    let is_now = value.text().is_some_and(|text| text.trim() == "now") && message_type.name.ends_with("/Time");
    // SAFETY: the caller's promise.
    unsafe { store_stamp(place, if is_now { now } else { stamp(value)? }) };
    Ok(())
}

/// # Safety
///
/// As for [`write_time`].
unsafe fn store_stamp(place: *mut u8, stamp: Stamp) {
    // SAFETY: the struct is an `int32` and a `uint32`.
    unsafe { (*place.cast(), *place.add(4).cast()) = (stamp.sec, stamp.nanosec) };
}

fn stamp(value: &Value) -> Result<Stamp, String> {
    let seconds = value.to_number().map(Number::to_f64).ok().filter(|seconds| seconds.abs() < f64::from(i32::MAX));
    let seconds = seconds.ok_or_else(|| value.is_not("a number of seconds that fits in 32 bits"))?;
    let nanoseconds = ((seconds - seconds.floor()) * 1e9).round() as i64;
    Ok(Stamp::from_nanoseconds(seconds.floor() as i64 * 1_000_000_000 + nanoseconds))
}

/// The value, or the constant that it names.
fn number(value: &Value, shape: Shape) -> Result<Number, String> {
    let Value::Text(text) = value else { return value.to_number() };
    let constant = shape.constants.iter().find(|(name, _)| name == text.trim()).and_then(|(_, value)| value.number());
    // YAML spells the infinities and NaN with a dot.
    let special = || {
        Number::parse(&text.replacen('.', "", 1))
            .filter(|it| !it.to_f64().is_finite() && !text.contains(char::is_numeric))
    };
    constant.or_else(|| Number::parse(text)).or_else(special).ok_or_else(|| {
        let help = did_you_mean(text, shape.constants.iter().map(|(name, _)| &**name));
        value.is_not("a number") + &help.map(|help| format!("; {help}")).unwrap_or_default()
    })
}

fn within_bound(length: usize, bound: usize, unit: &str) -> Result<(), String> {
    if bound == 0 || length <= bound { Ok(()) } else { Err(format!("it takes at most {bound} {unit}, not {length}")) }
}

/// # Safety
///
/// `place` holds `shape`, which is neither an array nor a message, and nothing else refers to it.
unsafe fn write_simple(place: *mut u8, shape: Shape, value: &Value) -> Result<(), String> {
    let out_of_range = || value.is_not(&format!("in the range of {}", shape.name()));
    let text =
        || value.to_text().and_then(|it| if it.contains('\0') { Err("text cannot hold a NUL".into()) } else { Ok(it) });
    let assigned = |done: bool| if done { Ok(()) } else { Err(OUT_OF_MEMORY.to_owned()) };
    // SAFETY: the caller's promise, and each arm writes the C type of its item.
    unsafe {
        match shape.item {
            Item::Bool => {
                *place = value
                    .to_bool()
                    .or_else(|why| number(value, shape).and_then(|it| Value::from(it).to_bool()).or(Err(why)))?
                    .into()
            }
            Item::Integer { bytes, signed } => {
                let int = number(value, shape)?.to_int().ok_or_else(|| value.is_not("a whole number"))?;
                let bits = bytes * 8 - u8::from(signed);
                if int >= 1 << bits || int < if signed { -(1 << bits) } else { 0 } {
                    return Err(out_of_range());
                }
                match bytes {
                    1 => *place = int as u8,
                    2 => *place.cast() = int as u16,
                    4 => *place.cast() = int as u32,
                    _ => *place.cast() = int as u64,
                }
            }
            Item::Float32 => {
                let float = number(value, shape)?.to_f64();
                *place.cast() =
                    Some(float as f32).filter(|it| it.is_finite() == float.is_finite()).ok_or_else(out_of_range)?;
            }
            Item::Float64 => *place.cast() = number(value, shape)?.to_f64(),
            Item::Text { bound } => {
                let text = text()?;
                within_bound(text.len(), bound, "bytes")?;
                assigned(rosidl_runtime_c__String__assignn(place.cast(), text.as_ptr().cast(), text.len()))?;
            }
            Item::WideText { bound } => {
                let units: Vec<u16> = text()?.encode_utf16().collect();
                within_bound(units.len(), bound, "UTF-16 units")?;
                assigned(rosidl_runtime_c__U16String__assignn(place.cast(), units.as_ptr(), units.len()))?;
            }
            Item::Yaw => {
                let yaw = Some(value.to_number()?.to_f64())
                    .filter(|yaw| yaw.is_finite())
                    .ok_or_else(|| value.is_not("an angle"))?;
                *place.cast() = [0.0, 0.0, (yaw / 2.0).sin(), (yaw / 2.0).cos()];
            }
            Item::Seconds => store_stamp(place, stamp(value)?),
            Item::Message(_) | Item::Unsupported => return Err(format!("a {} cannot be written", shape.name())),
        }
    }
    Ok(())
}
