//! The scenario file.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::expect::Expectation;
use super::leaf::{Answer, Answers};
use crate::input::yaml::{Kind, Yaml};
use crate::input::{Diagnostic, Diagnostics, Source};
use crate::{Status, Value};

/// Keys and their values; `None` is unset.
pub(super) type Entries = Vec<(String, Option<Value>)>;

/// What the leaves answer, what happens when, and what must come of it.
pub struct Scenario {
    pub(super) yaml: Yaml,
    pub(super) ticks: Option<u64>,
    pub(super) period: Duration,
    pub(super) halt_before: HashSet<u64>,
    pub(super) set_before: HashMap<u64, Entries>,
    pub(super) leaves: IndexMap<String, Arc<Answers>>,
    pub(super) expectations: Vec<Expectation>,
}

impl Scenario {
    /// Reads a file.
    pub fn read(reference: &str, diagnostics: &mut Diagnostics) -> Option<Self> {
        diagnostics.keep(Yaml::read(reference)).map(|yaml| Self::from_yaml(yaml, diagnostics))
    }

    /// Reads text.
    pub fn parse(text: &str, diagnostics: &mut Diagnostics) -> Option<Self> {
        let yaml = Source::inline("<scenario>", text).and_then(|source| Yaml::parse(&source));
        diagnostics.keep(yaml).map(|yaml| Self::from_yaml(yaml, diagnostics))
    }

    fn from_yaml(yaml: Yaml, diagnostics: &mut Diagnostics) -> Self {
        yaml.check_keys(
            &["ticks", "tick_ms", "halt_before", "blackboard", "set_before", "leaves", "expect"],
            diagnostics,
        );
        let given = |key| yaml.get(key).filter(|value| !value.is_null());
        let items = |key| given(key).map_or(&[][..], Yaml::items);
        let mut set_before = HashMap::<u64, Entries>::default();
        set_before.insert(1, entries(given("blackboard"), diagnostics));
        for (_, tick, values) in given("set_before").map(|it| it.entries(diagnostics)).unwrap_or_default() {
            if let Some(tick) = diagnostics.keep(tick_number(tick)) {
                set_before.entry(tick).or_default().extend(entries(Some(values), diagnostics));
            }
        }
        let leaves = given("leaves").map(|it| it.entries(diagnostics)).unwrap_or_default();
        Self {
            ticks: given("ticks").and_then(|ticks| diagnostics.keep(tick_number(ticks))),
            period: given("tick_ms")
                .and_then(|it| diagnostics.keep(milliseconds(it)))
                .unwrap_or(Duration::from_millis(100)),
            halt_before: items("halt_before").iter().filter_map(|tick| diagnostics.keep(tick_number(tick))).collect(),
            set_before,
            leaves: leaves.into_iter().map(|(id, key, list)| (id.into(), answers(key, list, diagnostics))).collect(),
            expectations: items("expect").iter().map(|item| Expectation::read(item, diagnostics)).collect(),
            yaml: yaml.clone(),
        }
    }

    pub(super) fn given_keys(&self) -> impl Iterator<Item = String> {
        self.set_before.values().flatten().map(|(key, _)| key.clone())
    }

    pub(super) fn leaf_id(&self, index: usize) -> &str {
        self.leaves.get_index(index).map_or("", |(id, _)| id)
    }
}

pub(super) fn tick_number(yaml: &Yaml) -> Result<u64, Diagnostic> {
    let number = yaml.to_value().and_then(|value| u64::try_from(value.to_int().ok()?).ok());
    number.filter(|&number| number > 0).ok_or_else(|| yaml.expected("a whole number from 1"))
}

fn milliseconds(yaml: &Yaml) -> Result<Duration, Diagnostic> {
    let time = yaml.to_value().and_then(|value| value.to_milliseconds().ok());
    time.ok_or_else(|| yaml.expected("a number of milliseconds"))
}

pub(super) fn status(yaml: &Yaml) -> Result<Status, Diagnostic> {
    yaml.choice(&[Status::Success, Status::Failure, Status::Running, Status::Skipped].map(|it| (it.name(), it)))
}

pub(super) fn entries(yaml: Option<&Yaml>, diagnostics: &mut Diagnostics) -> Entries {
    let entries = yaml.map(|yaml| yaml.entries(diagnostics)).unwrap_or_default();
    entries.into_iter().map(|(key, _, value)| (key.to_owned(), value.to_value())).collect()
}

fn answers(key: &Yaml, list: &Yaml, diagnostics: &mut Diagnostics) -> Arc<Answers> {
    if list.items().is_empty() {
        diagnostics.push(key.error("bad-value", "this leaf has no answers").help("give it some, such as `[SUCCESS]`"));
    }
    let answer = |yaml: &Yaml| {
        let is_long = matches!(yaml.kind, Kind::Map(_));
        if is_long {
            yaml.check_keys(&["status", "takes_ms", "outputs"], diagnostics);
        }
        let status = if is_long { yaml.get("status") } else { Some(yaml) }.and_then(|it| diagnostics.keep(status(it)));
        Answer {
            status: status.unwrap_or(Status::Success),
            takes: yaml.get("takes_ms").and_then(|time| diagnostics.keep(milliseconds(time))).unwrap_or_default(),
            outputs: entries(yaml.get("outputs"), diagnostics),
        }
    };
    Arc::new(Answers { key: key.clone(), list: list.items().iter().map(answer).collect(), next: Default::default() })
}
