//! Values to and from JSON.

use serde_json::Value as Json;

use super::{EXACT_IN_FLOAT, Number, Value};

impl Value {
    /// The whole value. NaN and the infinities become text, as JSON has none.
    pub fn to_json(&self) -> Json {
        self.json_within(usize::MAX, usize::MAX)
    }

    /// The value for a person to glance at: long lists and texts are cut short.
    pub fn to_short_json(&self) -> Json {
        self.json_within(8, 1000)
    }

    fn json_within(&self, items: usize, text_bytes: usize) -> Json {
        match self {
            Self::Bool(flag) => (*flag).into(),
            Self::Int(int) => (*int).into(),
            Self::UInt(int) => (*int).into(),
            Self::Float(float) if float.fract() == 0.0 && float.abs() < EXACT_IN_FLOAT => (*float as i64).into(),
            Self::Float(float) if float.is_finite() => (*float).into(),
            Self::Float(float) => float.to_string().into(),
            Self::Text(text) if text.len() > text_bytes => {
                format!("{}…", &text[..text.floor_char_boundary(text_bytes)]).into()
            }
            Self::Text(text) => (&**text).into(),
            // JSON's own grammar tells `1.50`, a number, from `007`, a label.
            Self::Numeral(numeral) => match numeral.text.parse::<serde_json::Number>() {
                Ok(_) => Self::from(numeral.number).to_json(),
                Err(_) => (&*numeral.text).into(),
            },
            Self::Compound(compound) => {
                let part = |index| compound.item(index).json_within(items, text_bytes);
                let length = compound.len();
                if compound.is_list() {
                    let rest = (length > items).then(|| format!("… {} more", length - items).into());
                    (0..length.min(items)).map(part).chain(rest).collect()
                } else {
                    (0..length).map(|index| (compound.name(index), part(index))).collect()
                }
            }
        }
    }
}

/// `null` is left out of a mapping, and is empty text elsewhere.
impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => "".into(),
            Json::Bool(flag) => flag.into(),
            Json::Number(number) => {
                number.as_i128().map_or_else(|| Number::Float(number.as_f64().unwrap_or(f64::NAN)), Number::Int).into()
            }
            Json::String(text) => text.into(),
            Json::Array(items) => Self::list(items.into_iter().map(Self::from)),
            Json::Object(entries) => Self::map(
                entries
                    .into_iter()
                    .filter(|(_, value)| !value.is_null())
                    .map(|(key, value)| (key.into(), value.into())),
            ),
        }
    }
}
