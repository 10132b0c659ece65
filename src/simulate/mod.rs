//! Runs a tree with scripted leaves on a virtual clock.

mod expect;
mod leaf;
mod scenario;

use std::sync::Arc;
use std::time::Duration;

pub use scenario::Scenario;

use crate::bindings::{Bindings, Interface, WithoutRos};
use crate::check::Options;
use crate::input::{Diagnostics, did_you_mean};
use crate::registry::Origin;
use crate::xml::Document;
use crate::{Kind, NodeType, Program, Registry, Status, Tree, Value};

/// What one tick did.
pub struct Step<'a> {
    /// From 1.
    pub number: u64,
    /// On the virtual clock.
    pub time: Duration,
    /// The root's answer.
    pub status: Status,
    /// The IDs of the scripted leaves that were ticked, in order.
    pub ticked: Vec<&'a str>,
    /// Those that were halted while running.
    pub halted: Vec<&'a str>,
    /// The tree, after the tick.
    pub tree: &'a Tree,
}

impl<'a> Step<'a> {
    /// The root's entries that have a value.
    pub fn blackboard(&self) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        let entries = self.tree.program().entries().zip(self.tree.values());
        entries.filter_map(|((key, owner), value)| Some((key, value.filter(|_| owner.is_none())?)))
    }

    /// The object that `bt simulate --json` prints.
    pub fn to_json(&self) -> serde_json::Value {
        let blackboard: serde_json::Value = self.blackboard().map(|(key, value)| (key, value.to_json())).collect();
        let mut json = serde_json::json!({ "status": self.status, "ticked": self.ticked, "halted": self.halted });
        json["blackboard"] = blackboard;
        if self.status == Status::Failure {
            json["message"] = self.tree.why_failed().into();
        }
        json
    }
}

/// Which ticks an observer is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Show {
    /// All of them.
    EveryTick,
    /// Only the last.
    End,
}

/// A tree and a scenario, ready to run.
pub struct Simulation {
    scenario: Scenario,
    tree: Tree,
    log: Arc<leaf::Log>,
}

impl Simulation {
    /// Loads a tree. Its leaves are the scenario's, with the ports that `bindings` declares, if it does.
    pub fn load(
        tree: &str,
        scenario: Scenario,
        bindings: &Bindings,
        main_tree: &str,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let document = Document::read(tree, diagnostics)?;
        let mut registry = Registry::default();
        registry.trust_unknown_leaves = true;
        bindings.register(&mut registry, &WithoutRos, |_| true, diagnostics);
        let log = Arc::new(leaf::Log::default());
        for (index, (id, script)) in scenario.leaves.iter().enumerate() {
            let declared = match registry.get(id).map(Arc::as_ref) {
                Some(known) if known.origin == Origin::Standard || !known.kind.is_leaf() => {
                    diagnostics
                        .push(script.key.error("bad-value", format!("`{id}` is built in, and cannot be scripted")));
                    continue;
                }
                Some(known) => known.declaration(),
                None => NodeType { open: true, ..NodeType::new(Kind::Action, id, "") },
            };
            registry.add(leaf::scripted(declared, index, script.clone(), log.clone()));
        }
        let given = scenario.given_keys().chain(bindings.given().iter().cloned()).collect();
        let program =
            Program::check(document, &registry, &Options { main_tree: main_tree.into(), given }, diagnostics)?;
        report_unscripted(&program, &scenario, bindings, diagnostics);
        scenario.expectations.iter().for_each(|expectation| expectation.check_names(&scenario, diagnostics));
        if diagnostics.errors() > 0 {
            return None;
        }
        let tree = Tree::new(program)
            .map_err(|errors| errors.sorted().into_iter().for_each(|it| diagnostics.push(it.clone())));
        Some(Self { scenario, tree: tree.ok()?, log })
    }

    /// Runs to the end, and gives the expectations that failed. An error from `observe` stops the run.
    pub fn run<E>(self, show: Show, mut observe: impl FnMut(&Step) -> Result<(), E>) -> Result<Diagnostics, E> {
        /// For a scenario with no `ticks` whose tree never finishes.
        const MOST_TICKS: u64 = 100_000;
        let Self { scenario, mut tree, log } = self;
        let mut judge = expect::Judge::new(&scenario.expectations);
        let needs_every_step = show == Show::EveryTick || !scenario.expectations.is_empty();
        let (mut time, last) = (Duration::ZERO, scenario.ticks.unwrap_or(MOST_TICKS));
        for number in 1..=last {
            log.begin(needs_every_step || number == last || scenario.ticks.is_none());
            if scenario.halt_before.contains(&number) {
                tree.halt();
            }
            for (key, value) in scenario.set_before.get(&number).into_iter().flatten() {
                tree.set(key, value.clone());
            }
            let status = tree.tick(time).status;
            let is_last = number == last || (scenario.ticks.is_none() && status != Status::Running);
            if needs_every_step || is_last {
                let [ticked, halted] =
                    log.take().map(|leaves| leaves.into_iter().map(|leaf| scenario.leaf_id(leaf)).collect());
                let step = Step { number, time, status, ticked, halted, tree: &tree };
                judge.see(&step, is_last);
                if show == Show::EveryTick || is_last {
                    observe(&step)?;
                }
            }
            if is_last {
                if scenario.ticks.is_none() && status == Status::Running {
                    let error =
                        scenario.yaml.error("limit", format!("the tree still runs at the limit of {MOST_TICKS} ticks"));
                    judge.failures.push(error.help("set `ticks`"));
                }
                break;
            }
            time = time.saturating_add(scenario.period);
        }
        Ok(judge.failures)
    }
}

fn report_unscripted(program: &Program, scenario: &Scenario, bindings: &Bindings, diagnostics: &mut Diagnostics) {
    let mut seen = foldhash::HashSet::default();
    for node in program.nodes().filter(|node| node.node_type().origin == Origin::User && node.kind().is_leaf()) {
        let id = node.id();
        let runs = || scenario.leaves.contains_key(id) || bindings.interface(id) == Some(Interface::Predicate);
        if seen.insert(id) && !runs() && !diagnostics.is_full() {
            let help = did_you_mean(id, scenario.leaves.keys().map(String::as_str));
            let error = node.place().error("unscripted-leaf", format!("the scenario has no answers for `{id}`"));
            diagnostics.push(error.help(format!("add `{id}: [SUCCESS]` under `leaves`")).maybe_help(help));
        }
    }
}
