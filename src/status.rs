//! What a tick answers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The state of a node. The numbers are those of `TreeState.msg` and of Groot2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[repr(u8)]
pub enum Status {
    /// Not started, or reset by its parent.
    #[default]
    Idle = 0,
    /// Started and not finished.
    Running = 1,
    /// Finished well.
    Success = 2,
    /// Finished badly.
    Failure = 3,
    /// Passed over.
    Skipped = 4,
}

impl Status {
    /// Every status, in the order of their numbers.
    pub const ALL: [Self; 5] = [Self::Idle, Self::Running, Self::Success, Self::Failure, Self::Skipped];

    /// The name, in capitals.
    pub fn name(self) -> &'static str {
        ["IDLE", "RUNNING", "SUCCESS", "FAILURE", "SKIPPED"][self as usize]
    }

    /// Reads a name, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.name().eq_ignore_ascii_case(name.trim()))
    }

    /// Whether this is SUCCESS or FAILURE.
    pub fn is_complete(self) -> bool {
        matches!(self, Self::Success | Self::Failure)
    }
}

impl From<bool> for Status {
    fn from(success: bool) -> Self {
        if success { Self::Success } else { Self::Failure }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
