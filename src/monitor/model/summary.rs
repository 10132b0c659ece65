//! The few lines that every viewer puts first: what the tree is doing, and why.

use std::time::Instant;

use serde::Serialize;

use super::Model;
use crate::Status;
use crate::monitor::text::{clipped, counted, duration};
use crate::monitor::wire::TreeStatus;

/// The executor's condition in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    /// No status has arrived.
    Waiting,
    /// Messages have stopped.
    Silent,
    /// The tree is paused.
    Paused,
    /// The status of the tree.
    #[serde(untagged)]
    Tree(Status),
}

impl Verdict {
    /// The word, in capitals.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "WAITING",
            Self::Silent => "SILENT",
            Self::Paused => "PAUSED",
            Self::Tree(status) => status.name(),
        }
    }
}

/// The answer to "why is it not moving?". Its texts may hold control characters.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// The executor's condition.
    pub verdict: Verdict,
    /// Why, in a sentence.
    pub headline: String,
    /// Unconfirmed cancels, and reasons to doubt what is shown.
    pub warnings: Vec<String>,
    /// The executor's name and its tree's.
    pub source: String,
    /// The ticks' count, rate and timing.
    pub timing: String,
}

impl Model {
    /// Sums up the executor as of `now`.
    pub fn summary(&self, now: Instant) -> Summary {
        let (mut verdict, mut headline) = match &self.status {
            None => (Verdict::Waiting, format!("No status from {} yet", self.executor)),
            Some(status) if status.paused => (Verdict::Paused, headline(status)),
            Some(status) => (Verdict::Tree(status.status), headline(status)),
        };
        if let Some(silence) = self.silence(now) {
            let silence = silence.as_secs();
            headline = format!("No message for {silence} s. Last heard: {}, {headline}", verdict.name());
            verdict = Verdict::Silent;
        }
        let loaded = self.status.as_ref().filter(|status| status.run != 0);
        let tree = loaded.map(|status| format!(" · {}", clipped(&status.tree))).unwrap_or_default();
        let source = format!("{}{tree}", self.executor);
        Summary { verdict, headline, warnings: self.warnings(), source, timing: loaded.map(timing).unwrap_or_default() }
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(status) = &self.status {
            if !status.unconfirmed_cancels.is_empty() {
                let goals = clipped(&status.unconfirmed_cancels.join(", "));
                warnings.push(format!("Cancel not confirmed, so the robot may still be acting: {goals}"));
            }
            match &self.run {
                None if status.run != 0 => warnings.push("No tree has arrived on ~/tree".to_owned()),
                Some(run) if run.tree.run != status.run => {
                    warnings.push("The tree shown is not the executor's current one".to_owned());
                }
                _ => {}
            }
        }
        if let Some(run) = self.run.as_ref().filter(|run| run.missed > 0) {
            let repair = if run.has_open_gap() { "nodes may be out of date" } else { "the nodes are up to date" };
            warnings.push(format!("Missed {}; {repair}", counted(run.missed, "event")));
        }
        if self.malformed > 0 {
            warnings.push(format!("Ignored {}", counted(self.malformed, "malformed message")));
        }
        warnings
    }
}

fn headline(status: &TreeStatus) -> String {
    let explanation = match status.status {
        _ if status.paused && status.message.is_empty() => "Call ~/resume to go on",
        _ if !status.message.is_empty() => &status.message,
        _ if status.run == 0 => "No tree is loaded",
        Status::Running if !status.running.is_empty() => &status.running.join(", "),
        Status::Running => "The tree is running",
        Status::Idle => "The tree has not started, or was halted",
        Status::Success => "The tree has finished",
        Status::Failure => "The tree has failed",
        Status::Skipped => "The tree was skipped",
    };
    clipped(explanation)
}

fn timing(status: &TreeStatus) -> String {
    format!(
        "tick {} at {} Hz · mean {}, max {} · late by up to {} · {}",
        status.ticks,
        status.tick_rate,
        duration(status.tick_duration_mean),
        duration(status.tick_duration_max),
        duration(status.tick_lateness_max),
        counted(status.overruns, "overrun"),
    )
}
