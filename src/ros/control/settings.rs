//! The node's parameters: which there are, and what they may hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use r2r::ParameterValue;

use super::Entries;
use crate::Value;
use crate::input::{one_of, quoted};
use crate::ros::executor::{OnFinish, Pace};

const ENTRY_PREFIX: &str = "blackboard.";
const RATES: std::ops::RangeInclusive<f64> = 0.001..=10_000.0;
const ON_FINISH: [(&str, OnFinish); 3] =
    [("hold", OnFinish::Hold), ("restart", OnFinish::Restart), ("exit", OnFinish::Exit)];

/// Each parameter's name and description.
pub const DECLARED: [(&str, &str); 7] = [
    ("tree", "A path, a package:// URL, or XML text. Setting it loads and swaps the tree. Empty: idle."),
    ("bindings", "The bindings file: a path or a package:// URL. Setting it reloads the tree."),
    ("main_tree", "Which BehaviorTree of the file to run. Empty: the file's own choice. Setting it reloads the tree."),
    ("tick_rate", "Ticks a second, from 0.001 to 10000."),
    ("tick_on_event", "Also tick at once when a goal ends, a condition's answer changes or a deadline passes."),
    ("on_finish", "When the tree ends: hold (stay up and report), restart, or exit (status 0, or 1 on FAILURE)."),
    ("use_sim_time", "Follow /clock instead of the steady clock."),
];

/// Whether setting a parameter loads the tree again.
pub fn reloads(name: &str) -> bool {
    matches!(name, "tree" | "bindings" | "main_tree")
}

pub fn is_entry(name: &str) -> bool {
    name.strip_prefix(ENTRY_PREFIX).is_some_and(|key| !key.is_empty())
}

#[derive(Clone)]
pub struct Settings(pub BTreeMap<String, ParameterValue>);

impl Default for Settings {
    fn default() -> Self {
        use ParameterValue::{Bool, Double, String};
        let (pace, empty) = (Pace::default(), || String("".into()));
        let values = [
            empty(),
            empty(),
            empty(),
            Double(pace.tick_rate),
            Bool(pace.tick_on_event),
            String("hold".into()),
            Bool(false),
        ];
        Self(DECLARED.iter().map(|(name, _)| name.to_string()).zip(values).collect())
    }
}

impl Settings {
    /// These settings with some changed, or why one of those cannot be.
    pub fn with(&self, changes: &[(String, ParameterValue)]) -> Result<Self, String> {
        let mut new = self.clone();
        for (name, value) in changes {
            match value {
                ParameterValue::NotSet if is_entry(name) => new.0.remove(name),
                _ => new.0.insert(name.clone(), self.checked(name, value)?),
            };
        }
        Ok(new)
    }

    /// Why one change cannot be made, if it cannot.
    pub fn check(&self, (name, value): &(String, ParameterValue)) -> Result<(), String> {
        self.checked(name, value).map(drop)
    }

    fn checked(&self, name: &str, value: &ParameterValue) -> Result<ParameterValue, String> {
        use ParameterValue::{Double, Integer, String};
        if is_entry(name) {
            let is_too_deep = name.split('.').count() > crate::limits::YAML_DEPTH;
            return if is_too_deep { Err("the name has too many parts".into()) } else { Ok(value.clone()) };
        }
        let Some(old) = self.0.get(name) else {
            let help =
                one_of(name, DECLARED.iter().map(|(name, _)| *name).chain(["blackboard.KEY"])).unwrap_or_default();
            return Err(format!("there is no parameter {}; {help}", quoted(name)));
        };
        match (name, value) {
            ("tick_rate", Integer(rate)) => self.checked(name, &Double(*rate as f64)),
            ("tick_rate", Double(rate)) if !RATES.contains(rate) => {
                Err(format!("`tick_rate` is {rate}, and must be from {} to {}", RATES.start(), RATES.end()))
            }
            ("on_finish", String(word)) if !ON_FINISH.iter().any(|(known, _)| known == word) => {
                Err(format!("`on_finish` is {}, and must be `hold`, `restart` or `exit`", quoted(word)))
            }
            // A tree's ID may be all digits, which the command line takes for a number.
            ("main_tree", Integer(id)) => Ok(String(id.to_string())),
            _ if old.type_name() == value.type_name() => Ok(value.clone()),
            _ => Err(format!("`{name}` must be of type {}, not {}", old.type_name(), value.type_name())),
        }
    }

    pub fn text(&self, name: &str) -> &str {
        if let Some(ParameterValue::String(text)) = self.0.get(name) { text.trim() } else { "" }
    }

    fn is_true(&self, name: &str) -> bool {
        self.0.get(name) == Some(&ParameterValue::Bool(true))
    }

    pub fn uses_sim_time(&self) -> bool {
        self.is_true("use_sim_time")
    }

    pub fn pace(&self) -> Pace {
        let default = Pace::default();
        Pace {
            tick_rate: if let Some(ParameterValue::Double(rate)) = self.0.get("tick_rate") {
                *rate
            } else {
                default.tick_rate
            },
            tick_on_event: self.is_true("tick_on_event"),
            on_finish: ON_FINISH
                .iter()
                .find(|(word, _)| *word == self.text("on_finish"))
                .map_or(default.on_finish, |it| it.1),
        }
    }

    /// The root entries that the parameters give. `blackboard.goal.x` is also the field `x` of the entry `goal`.
    pub fn entries(&self) -> Entries {
        let flat: Vec<_> = self
            .0
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(ENTRY_PREFIX)?, to_value(value)?)))
            .collect();
        let dotted =
            flat.iter().filter(|(key, _)| key.contains('.')).map(|(key, value)| (key.to_string(), Some(value.clone())));
        nest(&flat).into_iter().map(|(key, value)| (key.to_string(), Some(value))).chain(dotted).collect()
    }

    /// The entries that some changes bear on, as they are now.
    pub fn entries_changed_by(&self, changes: &[(String, ParameterValue)]) -> Entries {
        let keys = changes.iter().filter_map(|(name, _)| name.strip_prefix(ENTRY_PREFIX));
        let mut keys: Vec<_> = keys.flat_map(|key| [key, key.split('.').next().unwrap_or(key)]).collect();
        keys.dedup();
        let all: BTreeMap<_, _> = if keys.is_empty() { BTreeMap::new() } else { self.entries().into_iter().collect() };
        keys.into_iter().map(|key| (key.to_owned(), all.get(key).cloned().flatten())).collect()
    }
}

/// Groups values by the first part of their dotted keys. A key with a value of its own wins over its parts.
fn nest(flat: &[(&str, Value)]) -> Vec<(Arc<str>, Value)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in flat {
        let (first, rest) = key.split_once('.').unwrap_or((key, ""));
        groups.entry(first).or_default().push((rest, value.clone()));
    }
    let whole = |parts: Vec<(&str, Value)>| {
        parts.iter().find(|(rest, _)| rest.is_empty()).map_or_else(|| Value::map(nest(&parts)), |it| it.1.clone())
    };
    groups.into_iter().map(|(key, parts)| (key.into(), whole(parts))).collect()
}

fn to_value(parameter: &ParameterValue) -> Option<Value> {
    Some(match parameter {
        ParameterValue::NotSet => return None,
        ParameterValue::Bool(flag) => (*flag).into(),
        ParameterValue::Integer(int) => (*int).into(),
        ParameterValue::Double(float) => (*float).into(),
        ParameterValue::String(text) => text.as_str().into(),
        ParameterValue::BoolArray(items) => Value::list(items.iter().map(|&flag| flag.into())),
        ParameterValue::ByteArray(items) => Value::list(items.iter().map(|&byte| Value::Int(byte.into()))),
        ParameterValue::IntegerArray(items) => Value::list(items.iter().map(|&int| int.into())),
        ParameterValue::DoubleArray(items) => Value::list(items.iter().map(|&float| float.into())),
        ParameterValue::StringArray(items) => Value::list(items.iter().map(|text| text.as_str().into())),
    })
}
