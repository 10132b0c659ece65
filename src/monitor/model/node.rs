//! What is shown of one node.

use serde::Serialize;

use crate::Status;
use crate::monitor::text;

/// A node's status, or how it last ended if it is idle.
///
/// A reactive parent resets its conditions on every tick, so the status alone is nearly always IDLE.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Look {
    /// Not known to have run.
    #[default]
    Idle,
    /// Running now.
    Running,
    /// Last succeeded.
    Success,
    /// Last failed.
    Failure,
    /// Last skipped.
    Skipped,
    /// Stopped while it ran.
    Halted,
}

impl Look {
    /// The look of a node that looked like this and now has `status`.
    pub fn after(self, status: Status) -> Self {
        match status {
            Status::Idle if self == Self::Running => Self::Halted,
            Status::Idle => self,
            Status::Running => Self::Running,
            Status::Success => Self::Success,
            Status::Failure => Self::Failure,
            Status::Skipped => Self::Skipped,
        }
    }

    /// The name, in capitals.
    pub fn name(self) -> &'static str {
        ["IDLE", "RUNNING", "SUCCESS", "FAILURE", "SKIPPED", "HALTED"][self as usize]
    }
}

/// The time that a node has been seen to spend running, in seconds on the executor's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Timing {
    /// When it started, while it runs.
    pub since: Option<f64>,
    /// How long it ran for the last time.
    pub last: Option<f64>,
    /// The sum over the times that it ran to an end.
    pub total: f64,
}

impl Timing {
    /// Notes that the node has `status` from `time` on.
    pub fn observe(&mut self, status: Status, time: f64) {
        if status == Status::Running {
            self.since.get_or_insert(time);
        } else if let Some(since) = self.since.take() {
            let took = (time - since).max(0.0);
            self.last = Some(took);
            self.total += took;
        } else if status != Status::Idle {
            self.last = None;
        }
    }
}

/// One node at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct NodeView {
    /// Its status.
    pub status: Status,
    /// Its status, or its last result.
    pub look: Look,
    /// Why it waits, or why it ended as it did.
    pub reason: String,
    /// An action's newest feedback.
    pub feedback: String,
    /// The time that it has spent.
    #[serde(flatten)]
    pub timing: Timing,
    /// How many of its failures were hidden.
    pub hidden: u64,
    /// The decorator that hid the last of them, if that was seen.
    pub hidden_by: Option<usize>,
    /// One more than the number of the last event that changed it, or 0.
    #[serde(skip)]
    pub changed_by: u64,
}

impl NodeView {
    /// How long it has been running at `now`, if it runs and its start is known.
    pub fn running_for(&self, now: f64) -> Option<f64> {
        self.timing.since.filter(|_| self.look == Look::Running).map(|since| now - since)
    }

    /// Its running time, reason, feedback and hidden failures on one line.
    pub fn remarks(&self, now: f64) -> String {
        let hidden = if self.hidden > 0 { text::counted(self.hidden, "hidden failure") } else { String::new() };
        let time = self.running_for(now).map(text::duration).unwrap_or_default();
        let parts = [&time, &self.reason, &self.feedback, &hidden];
        parts.map(String::as_str).into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
    }
}
