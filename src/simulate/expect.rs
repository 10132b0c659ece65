//! A scenario's `expect:` lines.

use foldhash::{HashMap, HashSet};

use super::scenario::{self, Entries};
use super::{Scenario, Step};
use crate::input::yaml::Yaml;
use crate::input::{Diagnostics, one_of, quoted};
use crate::{Status, Value};

const LISTS: [&str; 4] = ["ticked", "halted", "not_ticked", "not_halted"];

/// What must hold at one tick or, without `tick`, of the run as a whole.
pub(super) struct Expectation {
    yaml: Yaml,
    tick: Option<u64>,
    status: Option<Status>,
    blackboard: Entries,
}

impl Expectation {
    pub fn read(yaml: &Yaml, diagnostics: &mut Diagnostics) -> Self {
        yaml.check_keys(&[&["tick", "status", "blackboard"][..], &LISTS].concat(), diagnostics);
        Self {
            yaml: yaml.clone(),
            tick: yaml.get("tick").and_then(|tick| diagnostics.keep(scenario::tick_number(tick))),
            status: yaml.get("status").and_then(|status| diagnostics.keep(scenario::status(status))),
            blackboard: scenario::entries(yaml.get("blackboard"), diagnostics),
        }
    }

    /// A misspelt leaf under `not_ticked` would pass for ever.
    pub fn check_names(&self, scenario: &Scenario, diagnostics: &mut Diagnostics) {
        for item in LISTS.iter().filter_map(|key| self.yaml.get(key)).flat_map(Yaml::items) {
            if let Some(id) = diagnostics.keep(item.text()).filter(|id| !scenario.leaves.contains_key(*id)) {
                let help = one_of(id, scenario.leaves.keys().map(String::as_str));
                diagnostics
                    .push(item.error("bad-value", format!("{} is not under `leaves`", quoted(id))).maybe_help(help));
            }
        }
    }

    /// `seen` is the leaves that were ticked, and those that were halted, in the time that it speaks of.
    fn judge(&self, step: &Step, seen: [&[&str]; 2], failures: &mut Diagnostics) {
        let when = self.tick.map_or_else(|| "by the end".into(), |tick| format!("at tick {tick}"));
        let mut fail = |key: &str, message: String| {
            failures.push(self.yaml.get(key).unwrap_or(&self.yaml).error("expectation", format!("{when}, {message}")));
        };
        if let Some(status) = self.status.filter(|&status| status != step.status) {
            fail("status", format!("the status is {}, not {status}", step.status));
        }
        for (key, wanted) in &self.blackboard {
            let found = step.tree.get(key);
            let is_close = || Some(wanted.as_ref()?.to_number().ok()?.is_close(found?.to_number().ok()?));
            if wanted.as_ref() != found && is_close() != Some(true) {
                let show = |value: Option<&Value>| value.map_or("unset".into(), |value| format!("{value:?}"));
                fail("blackboard", format!("{} is {}, not {}", quoted(key), show(found), show(wanted.as_ref())));
            }
        }
        for (index, key) in LISTS.into_iter().enumerate() {
            let Some(listed) = self.yaml.get(key) else { continue };
            let mut wanted: Vec<_> = listed.items().iter().filter_map(Yaml::scalar).collect();
            let (mut seen, verb) = (seen[index % 2].to_vec(), LISTS[index % 2]);
            if index == 1 {
                seen.sort_unstable();
                wanted.sort_unstable();
            }
            if index < 2 && (self.tick.is_some() || wanted.is_empty()) {
                if seen != wanted {
                    fail(key, format!("the leaves {verb} are [{}], not [{}]", seen.join(", "), wanted.join(", ")));
                }
            } else {
                for id in wanted.into_iter().filter(|id| seen.contains(id) != (index < 2)) {
                    fail(key, format!("{} was {}{verb}", quoted(id), if index < 2 { "not " } else { "" }));
                }
            }
        }
    }
}

/// Holds a run against its expectations.
pub(super) struct Judge<'a> {
    pending: HashMap<Option<u64>, Vec<&'a Expectation>>,
    ever: [HashSet<String>; 2],
    pub failures: Diagnostics,
}

impl<'a> Judge<'a> {
    pub fn new(expectations: &'a [Expectation]) -> Self {
        let mut pending = HashMap::<_, Vec<_>>::default();
        expectations.iter().for_each(|expectation| pending.entry(expectation.tick).or_default().push(expectation));
        Self { pending, ever: Default::default(), failures: Diagnostics::default() }
    }

    pub fn see(&mut self, step: &Step, is_last: bool) {
        if self.pending.is_empty() {
            return;
        }
        for (ever, now) in self.ever.iter_mut().zip([&step.ticked, &step.halted]) {
            for &id in now {
                if !ever.contains(id) {
                    ever.insert(id.into());
                }
            }
        }
        for expectation in self.pending.remove(&Some(step.number)).unwrap_or_default() {
            expectation.judge(step, [&step.ticked, &step.halted], &mut self.failures);
        }
        if is_last {
            let [ticked, halted] = self.ever.each_ref().map(|ever| ever.iter().map(String::as_str).collect::<Vec<_>>());
            for expectation in self.pending.drain().flat_map(|(_, expectations)| expectations) {
                match expectation.tick {
                    None => expectation.judge(step, [&ticked, &halted], &mut self.failures),
                    Some(tick) => {
                        let message = format!("the run ended at tick {}, before tick {tick}", step.number);
                        self.failures.push(expectation.yaml.error("expectation", message));
                    }
                }
            }
        }
    }
}
