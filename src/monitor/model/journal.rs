//! Thins the events to the changes that a person can read.
//!
//! A reactive tree repeats the same events on every tick. These are left out: resets, a start that
//! ends in the same tick, and a result that merely repeats. A node that really does change all the
//! time is told once a second, with a count of the changes in between.

use std::collections::{BTreeMap, HashMap};

use super::node::Timing;
use super::{Change, History, Look, NodeView, seconds};
use crate::Status;
use crate::monitor::text::clipped;
use crate::monitor::wire::NodeEvent;

/// Changes of one node that are told without delay. Five quick retries fit.
const BURST: f64 = 12.0;
/// Seconds between two reports of a node that keeps changing.
const PERIOD: f64 = 1.0;

#[derive(Clone, Default)]
struct Track {
    look: Look,
    reason: String,
    hides: Option<usize>,
    hidden: u64,
    /// When the node last reported anything, repeats included.
    seen_at: Option<f64>,
    told_at: f64,
    /// How much of the burst was used up at `told_at`. It drains by one each period.
    used: f64,
}

impl Track {
    fn periods_since_told(&self, now: f64) -> f64 {
        // A clock that was set back must not hold a change for ever.
        (now - self.told_at).abs() / PERIOD
    }
}

/// Decides which events enter the [`History`].
pub struct Journal {
    /// The changes that were told.
    pub history: History,
    tracks: Vec<Track>,
    /// By node, the newest change that came too soon to be told.
    held: BTreeMap<usize, Change>,
}

impl Journal {
    /// An empty journal for a tree of `count` nodes.
    pub fn new(count: usize) -> Self {
        Self { history: History::new(count), tracks: vec![Track::default(); count], held: BTreeMap::new() }
    }

    /// Marks the events that start a node which completes in the same tick.
    pub fn fleeting(events: &[NodeEvent]) -> Vec<bool> {
        let mut fleeting = vec![false; events.len()];
        let mut starts = HashMap::new();
        for (offset, event) in events.iter().enumerate() {
            if event.status == Status::Running && event.hides < 0 {
                starts.insert(event.node, offset);
            } else if let Some(start) = starts.remove(&event.node) {
                fleeting[start] = event.status != Status::Idle && events[start].tick == event.tick;
            }
        }
        fleeting
    }

    /// Takes the nodes that no event has mentioned to have been like this from the start.
    pub fn seed(&mut self, nodes: &[NodeView]) {
        for (index, (track, node)) in self.tracks.iter_mut().zip(nodes).enumerate() {
            if track.seen_at.is_none() {
                (track.look, track.reason, track.hidden) = (node.look, node.reason.clone(), node.hidden);
                self.history.seed(index, node);
            }
        }
    }

    /// Undoes [`Self::seed`].
    pub fn forget_nodes(&mut self) {
        self.seed(&vec![NodeView::default(); self.tracks.len()]);
    }

    /// Takes in an event, with its node's timing after it.
    pub fn observe(&mut self, event: &NodeEvent, timing: Timing) {
        let node = event.node as usize;
        let hides = usize::try_from(event.hides).ok();
        if let Some(failed) = hides {
            self.tracks[failed].hidden = self.tracks[failed].hidden.saturating_add(1);
        }
        let track = &self.tracks[node];
        let look = track.look.after(event.status);
        if event.status == Status::Idle && look == track.look {
            return;
        }
        let (time, tick, reason) = (seconds(event.stamp), Some(event.tick), clipped(&event.reason));
        self.offer(Change { time, tick, node, look, reason, hides, timing, hidden: track.hidden, merged: 0 });
    }

    /// Records a change if the node is not as the events left it.
    pub fn reconcile(&mut self, node: usize, view: &NodeView, time: f64) {
        let track = &mut self.tracks[node];
        track.hidden = view.hidden;
        if track.look != view.look || (track.reason != view.reason && !view.reason.is_empty()) {
            let NodeView { look, timing, hidden, .. } = *view;
            let reason = view.reason.clone();
            self.offer(Change { time, tick: None, node, look, reason, hides: None, timing, hidden, merged: 0 });
        }
    }

    /// Tells the held changes that are due at `now`.
    pub fn release(&mut self, now: f64) {
        let is_due = |node: &usize| now - self.tracks[*node].told_at >= PERIOD;
        let nodes: Vec<_> = self.held.keys().copied().filter(is_due).collect();
        let mut due: Vec<_> = nodes.iter().filter_map(|node| self.held.remove(node)).collect();
        due.sort_by(|a, b| a.time.total_cmp(&b.time));
        for change in due {
            self.tell(change, now);
        }
    }

    fn offer(&mut self, mut change: Change) {
        let track = &mut self.tracks[change.node];
        let is_recent = track.seen_at.replace(change.time).is_some_and(|seen| (change.time - seen).abs() < PERIOD);
        let is_alike = track.look == change.look && (change.hides.is_none() || track.hides == change.hides);
        if is_alike && is_recent && track.reason == change.reason {
            return;
        }
        (track.look, track.hides) = (change.look, change.hides);
        track.reason.clone_from(&change.reason);

        let earlier = self.held.remove(&change.node);
        change.merged = earlier.as_ref().map_or(0, |earlier| earlier.merged + 1);
        change.hides = change.hides.or(earlier.and_then(|earlier| earlier.hides));
        // A reason with a number in it may differ on every tick, so it gets no burst.
        let has_room = !is_alike && track.used + 1.0 <= BURST;
        if has_room || !is_recent || track.periods_since_told(change.time) >= 1.0 {
            let time = change.time;
            self.tell(change, time);
        } else {
            self.held.insert(change.node, change);
        }
    }

    fn tell(&mut self, change: Change, now: f64) {
        let track = &mut self.tracks[change.node];
        track.used = (track.used - track.periods_since_told(now).floor()).max(0.0) + 1.0;
        track.told_at = now;
        self.history.push(change);
    }
}
