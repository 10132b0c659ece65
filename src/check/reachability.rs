//! Finds branches that can never run, from the results that each node can give. In doubt, it can give any.

use super::calls::called_by;
use super::elements::Scopes;
use super::transforms::Map;
use super::{Hooks, NONE, Program};
use crate::input::{Diagnostics, quoted};
use crate::registry::{Port, Role};
use crate::{Status, Value};

/// A set of results.
pub(super) type Ends = u8;
pub(super) const SUCCESS: Ends = 1;
pub(super) const FAILURE: Ends = 2;
pub(super) const SKIPPED: Ends = 4;
pub(super) const ANY: Ends = 7;

/// The set that holds only SUCCESS, or only FAILURE.
pub(super) fn end(status: Status) -> Ends {
    if status == Status::Success { SUCCESS } else { FAILURE }
}

/// Gives the results that each element can give.
pub(super) fn check(program: &Program, scopes: &Scopes, order: &[usize], diagnostics: &mut Diagnostics) -> Vec<Ends> {
    let mut analysis = Analysis { program, scopes, ends: vec![ANY; program.plans.len()], diagnostics };
    for &tree in order {
        for element in program.document.trees[tree].elements.clone().rev() {
            let ends = analysis.node(element);
            analysis.ends[element as usize] = analysis.with_hooks(element, ends);
        }
    }
    analysis.ends
}

struct Analysis<'a> {
    program: &'a Program,
    scopes: &'a Scopes,
    /// By element.
    ends: Vec<Ends>,
    diagnostics: &'a mut Diagnostics,
}

impl Analysis<'_> {
    fn never_runs(&mut self, dead: u32, cause: u32, why: &str) {
        let program = self.program;
        if self.diagnostics.is_full_of_warnings() {
            return;
        }
        let id = |element| quoted(&program.document.symbols[program.element(element).id]);
        let message =
            format!("{} can never run: {} on line {} {why}", id(dead), id(cause), program.place(cause).line());
        let warning =
            program.place(dead).warning("unreachable", message).help("remove it, or change what comes before");
        program.report([dead, cause], warning, self.diagnostics);
    }

    fn node(&mut self, element: u32) -> Ends {
        let (program, plan) = (self.program, self.program.plans[element as usize]);
        let port = |index: usize| &program.ports[plan.first_port as usize + index];
        let constant = || if let Port::Script(script) = port(0) { script.constant_answer() } else { None };
        let first = program.document.children(element).next();
        let node_type = program.type_of(element);
        match (node_type.role, first) {
            (Role::Constant(status), _) => end(status),
            (Role::Wait | Role::Write { can_fail: false }, _) => SUCCESS,
            (Role::Test, _) if !node_type.ports.is_empty() => constant().map_or(SUCCESS | FAILURE, |it| end(it.into())),
            (_, None) => {
                let tree = called_by(program, self.scopes, element).map(|tree| &program.document.trees[tree]);
                // A leaf is taken to be skipped only by its pre-conditions, as a bound one is.
                let root = tree.and_then(|tree| tree.elements.clone().next());
                root.map_or(SUCCESS | FAILURE, |root| self.ends[root as usize])
            }
            (Role::Series { onward, .. }, _) => self.series(element, end(onward)),
            (Role::Loop { again }, Some(child)) => match port(0).literal() {
                Some(Value::Int(0)) => {
                    self.never_runs(child, element, "has a count of 0");
                    end(again)
                }
                Some(Value::Int(-1)) => self.ends[child as usize] & !end(again),
                Some(_) => self.ends[child as usize],
                None => ANY,
            },
            (Role::UntilFailure, Some(child)) => self.ends[child as usize] & FAILURE,
            (Role::Branch { .. }, Some(condition)) => {
                let branches = program.document.children(element).skip(1);
                for (branch, (needed, why)) in branches.zip([(SUCCESS, "never succeeds"), (FAILURE, "never fails")]) {
                    if self.ends[condition as usize] & needed == 0 {
                        self.never_runs(branch, condition, why);
                    }
                }
                ANY
            }
            (Role::Precondition, Some(child)) => {
                if constant() == Some(false) {
                    self.never_runs(child, element, "is always false");
                }
                ANY
            }
            (Role::Switch, _) => {
                let cases = program.type_of(element).ports.len() - 1;
                for (case, child) in (1..=cases).zip(program.document.children(element)) {
                    if port(case).literal().is_some() && (1..case).any(|it| port(it).literal() == port(case).literal())
                    {
                        self.never_runs(child, element, "has an earlier case with the same value");
                    }
                }
                ANY
            }
            // These are skipped only if a child is.
            (
                Role::Timeout
                | Role::Delay
                | Role::Parallel { .. }
                | Role::TryCatch
                | Role::Pipeline
                | Role::Recovery
                | Role::RoundRobin
                | Role::Rate,
                _,
            ) => program
                .document
                .children(element)
                .fold(SUCCESS | FAILURE, |ends, child| ends | self.ends[child as usize]),
            (_, Some(child)) => Map::of(program, element).map_or(ANY, |map| map.image(self.ends[child as usize])),
        }
    }

    fn series(&mut self, element: u32, onward: Ends) -> Ends {
        let (mut stops, mut skips) = (0, SKIPPED);
        let mut children = self.program.document.children(element);
        while let Some(child) = children.next() {
            let ends = self.ends[child as usize];
            stops |= ends & !(onward | SKIPPED);
            skips &= ends;
            if ends & (onward | SKIPPED) == 0 {
                if let Some(dead) = children.next() {
                    self.never_runs(dead, child, if onward == SUCCESS { "never succeeds" } else { "never fails" });
                }
                return stops;
            }
        }
        stops | onward | skips
    }

    fn with_hooks(&mut self, element: u32, mut ends: Ends) -> Ends {
        let (program, hooks) = (self.program, self.program.plans[element as usize].hooks);
        if hooks == NONE {
            return ends;
        }
        for (hook, end) in [FAILURE, SUCCESS, SKIPPED, SKIPPED].into_iter().enumerate() {
            let Some(script) = &program.hooks[hooks as usize].0[hook] else { continue };
            ends |= end;
            if script.constant_answer() == Some(hook != Hooks::WHILE) {
                self.never_runs(element, element, &format!("has a `{}` that never changes", super::HOOKS[hook]));
            }
        }
        ends
    }
}
