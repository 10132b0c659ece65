//! What ticks leave behind for observers. It is bounded, so an observer that falls behind costs a gap and no more.

use std::borrow::Cow;

use crate::Status;

/// A node's status or reason changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The node's index.
    pub node: u32,
    /// Its new status.
    pub status: Status,
    /// Its reason, if it gave one.
    pub reason: Option<Box<str>>,
    /// The node whose failure it has just hidden.
    pub hides: Option<u32>,
}

/// A failure that deserves a line in the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The node that failed.
    pub node: u32,
    /// The decorator that turned the failure into a success.
    pub hidden_by: Option<u32>,
    /// The node's reason when it failed, which a retry in the same tick replaces. It is empty if the node gave none.
    pub reason: Cow<'static, str>,
    /// The failure is a condition's "no", rather than something that went wrong.
    pub is_expected: bool,
}

/// The record of recent ticks.
#[derive(Debug)]
pub struct History {
    /// How many events to hold. With 0, they are only counted.
    pub capacity: usize,
    /// The first of the events since this was emptied.
    pub events: Vec<Event>,
    /// All the events there have been, held or not.
    pub count: u64,
    /// The first failures since this was emptied. It never grows.
    pub notices: Vec<Notice>,
    /// The running leaves or their reasons may differ from when this was cleared.
    pub summary_changed: bool,
}

impl History {
    pub(super) fn new() -> Self {
        Self { capacity: 0, events: Vec::new(), count: 0, notices: Vec::with_capacity(64), summary_changed: false }
    }

    #[inline]
    pub(super) fn has_room_for_notice(&self) -> bool {
        self.notices.len() < self.notices.capacity()
    }
}
