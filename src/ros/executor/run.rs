//! One run of one tree.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::tree::Notice;
use crate::{Status, Tree};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Ticking,
    Finished,
    /// With the reason.
    Halted(&'static str),
}

pub struct Run {
    pub id: u64,
    /// What the status calls the tree.
    pub label: Arc<str>,
    pub tree: Tree,
    /// It was started by an `execute_tree` goal, so `on_finish` does not apply.
    pub is_goal: bool,
    pub phase: Phase,
    /// The root's last answer.
    pub status: Status,
    pub failure: String,
    ended_in_error: bool,
    /// The tree's own clock, which stands still in a pause.
    pub time: Duration,
    /// When, on that clock, the tree wants a tick.
    pub deadline: Option<Duration>,
    /// By node.
    pub hidden_failures: HashMap<u32, u64>,
    /// When, on the steady clock, a node's failure or the root's end was last logged.
    logged: HashMap<(Option<u32>, bool), Duration>,
}

impl Run {
    pub fn new(id: u64, label: Arc<str>, tree: Tree, is_goal: bool) -> Self {
        Self {
            id,
            label,
            tree,
            is_goal,
            phase: Phase::Ticking,
            status: Status::Idle,
            failure: String::new(),
            ended_in_error: false,
            time: Duration::ZERO,
            deadline: None,
            hidden_failures: HashMap::default(),
            logged: HashMap::default(),
        }
    }

    pub fn tick(&mut self) {
        let ticked = self.tree.tick(self.time);
        self.tree.history().summary_changed |= ticked.status != self.status;
        self.status = ticked.status;
        self.deadline = ticked.deadline;
    }

    /// Puts the last tick's failure into words. That can wait until the tick's cancels have gone.
    pub fn describe_failure(&mut self) {
        let has_failed = self.status == Status::Failure;
        let failure = if has_failed { self.tree.why_failed() } else { String::new() };
        self.tree.history().summary_changed |= failure != self.failure;
        self.ended_in_error = has_failed && self.tree.fault().is_some();
        self.failure = failure;
    }

    pub fn halt(&mut self, reason: &'static str) {
        let earlier_error = self.tree.fault();
        self.tree.halt();
        if let Some(error) = self.tree.fault().filter(|error| Some(error) != earlier_error.as_ref()) {
            tracing::error!("while the tree was halted: {error}");
        }
        if self.phase == Phase::Ticking {
            (self.phase, self.status, self.deadline) = (Phase::Halted(reason), Status::Idle, None);
        }
    }

    /// The run-time error that ended the last tick.
    pub fn error(&self) -> Option<&str> {
        self.ended_in_error.then_some(&self.failure)
    }

    /// A tree can fail a hundred times a second, so each kind of line comes at most once a second.
    fn may_log(&mut self, kind: (Option<u32>, bool), now: Duration) -> bool {
        let is_due = self.logged.get(&kind).is_none_or(|&last| now - last >= Duration::from_secs(1));
        if is_due {
            self.logged.insert(kind, now);
        }
        is_due
    }

    /// Logs and counts the failures since this was last called.
    pub fn log_failures(&mut self, now: Duration) {
        let mut notices = std::mem::take(&mut self.tree.history().notices);
        for Notice { node, hidden_by, reason, is_expected } in notices.drain(..) {
            if hidden_by.is_some() {
                *self.hidden_failures.entry(node).or_default() += 1;
            }
            if !self.may_log((Some(node), hidden_by.is_some()), now) {
                continue;
            }
            let program = self.tree.program();
            let reason = if reason.is_empty() { self.tree.reason(node) } else { &reason };
            let hidden = hidden_by.map(|by| format!(" (hidden by {})", program.node(by).label())).unwrap_or_default();
            let colon = if reason.is_empty() { "" } else { ": " };
            let line = format!("{} failed{hidden}{colon}{reason}", program.node(node).path());
            if is_expected { tracing::info!("{line}") } else { tracing::warn!("{line}") }
        }
        // The list's capacity is what bounds it.
        self.tree.history().notices = notices;
    }

    /// Logs the failures of the last tick, and its result if that is an end.
    pub fn log_tick(&mut self, now: Duration) {
        self.log_failures(now);
        if self.status != Status::Running && self.may_log((None, self.status == Status::Failure), now) {
            match self.status {
                Status::Failure => tracing::error!("the tree ended in FAILURE: {}", self.failure),
                status => tracing::info!("the tree ended in {status}"),
            }
        }
    }
}
