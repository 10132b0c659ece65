//! The recent past of a run, in bounded memory.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::node::Timing;
use super::{Look, NodeView};
use crate::Status;
use crate::monitor::text::clipped;
use crate::monitor::wire::BlackboardEntry;

/// Room for about 50,000 changes.
const CHANGE_BYTES: usize = 8 << 20;
const BLACKBOARD_BYTES: usize = 16 << 20;
const MESSAGE_BYTES: usize = 1 << 20;
/// States are sent ten times a second, so the effect of a change shows within this many seconds.
const SETTLE: f64 = 0.15;

/// A node's look or reason changed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// Seconds on the executor's clock.
    pub time: f64,
    /// The tick, or `None` if a state showed the change and no event did.
    pub tick: Option<u64>,
    /// The node's index.
    pub node: usize,
    /// Its new look.
    pub look: Look,
    /// Its new reason.
    pub reason: String,
    /// The node whose failure it hid.
    pub hides: Option<usize>,
    /// The time that it had spent.
    #[serde(flatten)]
    pub timing: Timing,
    /// How many of its own failures had been hidden.
    pub hidden: u64,
    /// How many changes of this node, just before this one, came too fast to list.
    pub merged: u64,
}

impl Change {
    fn apply(&self, number: u64, nodes: &mut [NodeView]) {
        let node = &mut nodes[self.node];
        node.status = if self.look == Look::Running { Status::Running } else { Status::Idle };
        (node.look, node.timing, node.hidden, node.changed_by) = (self.look, self.timing, self.hidden, number + 1);
        node.reason.clone_from(&self.reason);
        if let Some(failed) = self.hides {
            nodes[failed].hidden = nodes[failed].hidden.saturating_add(1);
            nodes[failed].hidden_by = Some(self.node);
        }
    }
}

/// A queue that drops its oldest items to stay within a size. It always keeps the newest.
struct Ring<T> {
    items: VecDeque<(T, usize)>,
    bytes: usize,
    limit: usize,
}

impl<T> Ring<T> {
    fn new(limit: usize) -> Self {
        Self { items: VecDeque::new(), bytes: 0, limit }
    }

    fn push(&mut self, item: T, heap_bytes: usize, mut dropped: impl FnMut(T)) {
        let bytes = size_of::<(T, usize)>() + heap_bytes;
        while self.bytes + bytes > self.limit
            && let Some((oldest, freed)) = self.items.pop_front()
        {
            self.bytes -= freed;
            dropped(oldest);
        }
        self.bytes += bytes;
        self.items.push_back((item, bytes));
    }
}

impl<T> Ring<(f64, T)> {
    fn before(&self, time: f64) -> Option<&T> {
        self.items.iter().rev().find(|((since, _), _)| *since < time).map(|((_, value), _)| value)
    }
}

/// The tree just after some change.
pub struct Moment<'a> {
    /// When that was.
    pub time: f64,
    /// Each node. Feedback is not kept.
    pub nodes: Vec<NodeView>,
    /// The executor's message, or nothing if it is no longer kept.
    pub message: &'a str,
    /// The blackboard, if it is still kept.
    pub blackboard: Option<&'a [BlackboardEntry]>,
}

/// Numbered changes, and the tree as it was before the oldest of them.
pub struct History {
    base: Vec<NodeView>,
    first: u64,
    changes: Ring<Change>,
    blackboards: Ring<(f64, Arc<[BlackboardEntry]>)>,
    messages: Ring<(f64, String)>,
}

impl History {
    pub(super) fn new(count: usize) -> Self {
        Self {
            base: vec![NodeView::default(); count],
            first: 0,
            changes: Ring::new(CHANGE_BYTES),
            blackboards: Ring::new(BLACKBOARD_BYTES),
            messages: Ring::new(MESSAGE_BYTES),
        }
    }

    /// The numbers of the changes that are kept.
    pub fn range(&self) -> Range<u64> {
        self.first..self.first + self.changes.items.len() as u64
    }

    /// The kept changes whose numbers are `from` or more, with those numbers.
    pub fn since(&self, from: u64) -> impl Iterator<Item = (u64, &Change)> {
        let from = from.clamp(self.first, self.range().end);
        (from..).zip(self.changes.items.range((from - self.first) as usize..).map(|(change, _)| change))
    }

    /// The tree just after the change of that number, if it is kept.
    pub fn moment(&self, number: u64) -> Option<Moment<'_>> {
        let time = self.since(number).next().filter(|(found, _)| *found == number)?.1.time;
        let mut nodes = self.base.clone();
        for (earlier, change) in self.since(0).take_while(|(earlier, _)| *earlier <= number) {
            change.apply(earlier, &mut nodes);
        }
        let next = self.since(number).map(|(_, change)| change.time).find(|next| *next > time);
        let settled = next.unwrap_or(f64::INFINITY).min(time + SETTLE);
        let message = self.messages.before(settled).map_or("", String::as_str);
        Some(Moment { time, nodes, message, blackboard: self.blackboards.before(settled).map(Arc::as_ref) })
    }

    pub(super) fn seed(&mut self, index: usize, node: &NodeView) {
        self.base[index] = NodeView { feedback: String::new(), changed_by: 0, ..node.clone() };
    }

    pub(super) fn push(&mut self, change: Change) {
        let bytes = change.reason.len();
        self.changes.push(change, bytes, |oldest| {
            oldest.apply(self.first, &mut self.base);
            self.first += 1;
        });
    }

    pub(super) fn note_blackboard(&mut self, time: f64, entries: Arc<[BlackboardEntry]>) {
        let bytes = entries.iter().map(|entry| size_of_val(entry) + entry.key.len() + entry.value.len()).sum();
        self.blackboards.push((time, entries), bytes, drop);
    }

    pub(super) fn note_message(&mut self, time: f64, message: &str) {
        let message = clipped(message);
        if self.messages.before(f64::INFINITY) != Some(&message) {
            let bytes = message.len();
            self.messages.push((time, message), bytes, drop);
        }
    }
}
