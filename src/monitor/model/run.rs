//! Merges the states and the events of one run.
//!
//! Either topic may be ahead. Event numbers settle it node by node: an event that a state already
//! includes changes no node, and a state does not overwrite a node that a later event has changed.

use std::sync::Arc;

use super::journal::Journal;
use super::{History, Look, NodeView, Tree, seconds};
use crate::Status;
use crate::monitor::text::clipped;
use crate::monitor::wire::{BlackboardEntry, NodeEvent, Stamp, TreeEvents, TreeState, TreeStatus, Update};

/// Events that trail this many states are taken not to come, as from a bag that lacks them.
const MAX_STATES_AHEAD: u32 = 5;

/// One run of one tree.
pub struct Run {
    /// The tree's shape.
    pub tree: Arc<Tree>,
    /// Each node as it is now.
    pub nodes: Vec<NodeView>,
    /// The blackboards' entries.
    pub blackboard: Arc<[BlackboardEntry]>,
    /// The executor's time in its latest message.
    pub clock: f64,
    /// How many events were lost between the batches that arrived.
    pub missed: u64,
    /// Counts the messages that were applied.
    pub revision: u64,
    /// By node, the revision that last changed it.
    pub revised: Vec<u64>,
    /// The revision that last changed the blackboard.
    pub blackboard_revised: u64,
    journal: Journal,
    /// The number of the event that should come next.
    next_event: Option<u64>,
    /// The `next_event` and the stamp of the newest state.
    state: Option<(u64, Stamp)>,
    /// The number after the newest event that never arrived.
    gap_end: u64,
    /// How many states have changed the nodes since the journal was last compared with them.
    unjournaled_states: u32,
}

impl Run {
    /// A run in which nothing has happened.
    pub fn new(tree: Arc<Tree>) -> Self {
        let count = tree.nodes.len();
        Self {
            tree,
            nodes: vec![NodeView::default(); count],
            blackboard: Arc::default(),
            clock: 0.0,
            missed: 0,
            revision: 0,
            revised: vec![0; count],
            blackboard_revised: 0,
            journal: Journal::new(count),
            next_event: None,
            state: None,
            gap_end: 0,
            unjournaled_states: 0,
        }
    }

    /// What has happened so far.
    pub fn history(&self) -> &History {
        &self.journal.history
    }

    /// Whether a state has arrived.
    pub fn has_state(&self) -> bool {
        self.state.is_some()
    }

    /// Whether events were lost that no state has made up for yet.
    pub fn has_open_gap(&self) -> bool {
        self.gap_end > self.state_covers()
    }

    fn state_covers(&self) -> u64 {
        self.state.map_or(0, |(next_event, _)| next_event)
    }

    /// Whether every index, length and status in the message is valid. Apply no other.
    pub(super) fn fits(&self, update: &Update) -> bool {
        let count = self.nodes.len();
        let is_node = |index: u32| (index as usize) < count;
        let is_node_or_none = |index: i32| index == -1 || u32::try_from(index).is_ok_and(is_node);
        let are_statuses =
            |codes: &[u8]| codes.len() == count && codes.iter().all(|&code| usize::from(code) < Status::ALL.len());
        match update {
            Update::Events(batch) => {
                batch.first.checked_add(batch.events.len() as u64).is_some()
                    && batch.events.iter().all(|event| is_node(event.node) && is_node_or_none(event.hides))
            }
            Update::State(state) => {
                are_statuses(&state.status)
                    && are_statuses(&state.result)
                    && state.notes.iter().all(|note| is_node(note.node))
                    && state.blackboard.iter().all(|entry| is_node_or_none(entry.scope))
            }
            Update::Status(_) | Update::Structure(_) => true,
        }
    }

    /// Whether the message is older than the last on its own topic, as when a bag loops.
    pub(super) fn is_rewound_by(&self, update: &Update) -> bool {
        match update {
            Update::Events(batch) => self.next_event.is_some_and(|next| batch.first < next),
            Update::State(state) => self.state.is_some_and(|newest| (state.next_event, state.stamp) < newest),
            Update::Status(_) | Update::Structure(_) => false,
        }
    }

    pub(super) fn apply_status(&mut self, status: &TreeStatus) {
        self.clock = self.clock.max(seconds(status.stamp));
        self.journal.history.note_message(seconds(status.stamp), &status.message);
        self.journal.release(self.clock);
    }

    pub(super) fn apply_events(&mut self, batch: &TreeEvents) {
        self.revision += 1;
        if batch.first > self.next_event.unwrap_or(0) {
            self.gap_end = batch.first;
            // What happened before a viewer joined is not lost.
            self.missed += self.next_event.map_or(0, |next| batch.first - next);
        } else if self.next_event.is_none() {
            // The events start from the beginning, so they tell more than a state that overtook them.
            self.journal.forget_nodes();
        }
        self.next_event = Some(batch.first + batch.events.len() as u64);

        let fleeting = Journal::fleeting(&batch.events);
        for (offset, event) in batch.events.iter().enumerate() {
            self.apply_event(batch.first + offset as u64, event);
            if !fleeting[offset] {
                self.journal.observe(event, self.nodes[event.node as usize].timing);
            }
        }
        self.journal.release(self.clock);
        self.catch_up();
    }

    fn apply_event(&mut self, number: u64, event: &NodeEvent) {
        let is_news = number >= self.state_covers();
        let index = event.node as usize;
        self.clock = seconds(event.stamp);
        self.revised[index] = self.revision;
        let node = &mut self.nodes[index];
        node.timing.observe(event.status, self.clock);
        node.changed_by = number + 1;
        if is_news {
            let look = node.look.after(event.status);
            let is_reset = event.status == Status::Idle && look == node.look;
            if !is_reset {
                node.reason = clipped(&event.reason);
            }
            if look == Look::Running && node.look != Look::Running {
                node.feedback.clear();
            }
            (node.status, node.look) = (event.status, look);
        }
        if let Ok(failed) = usize::try_from(event.hides) {
            let node = &mut self.nodes[failed];
            node.hidden = node.hidden.saturating_add(u64::from(is_news));
            node.hidden_by = Some(index);
            self.revised[failed] = self.revision;
        }
    }

    pub(super) fn apply_state(&mut self, state: TreeState) {
        self.revision += 1;
        self.clock = seconds(state.stamp);
        let mut notes = vec![None; self.nodes.len()];
        for note in &state.notes {
            notes[note.node as usize] = Some(note);
        }
        for (index, (node, note)) in self.nodes.iter_mut().zip(notes).enumerate() {
            let mut next = node.clone();
            next.hidden = next.hidden.max(note.map_or(0, |note| note.hidden_failures));
            let is_current = node.changed_by <= state.next_event;
            if is_current {
                next.status = Status::ALL[usize::from(state.status[index])];
                next.look = look_in_state(node.look, next.status, Status::ALL[usize::from(state.result[index])]);
                let reason = note.map_or("", |note| &note.reason);
                if !reason.is_empty() || next.look != node.look || next.look == Look::Running {
                    next.reason = clipped(reason);
                }
                next.feedback = clipped(note.map_or("", |note| &note.feedback));
                if let Some(note) = note.filter(|note| note.running_for > 0.0 && note.running_for.is_finite()) {
                    next.timing.since = Some(self.clock - note.running_for);
                }
            }
            if next != *node {
                *node = next;
                self.revised[index] = self.revision;
            }
        }
        if !self.has_state() || *self.blackboard != *state.blackboard {
            self.blackboard = state.blackboard.into();
            self.blackboard_revised = self.revision;
            self.journal.history.note_blackboard(self.clock, Arc::clone(&self.blackboard));
        }
        if self.state.replace((state.next_event, state.stamp)).is_none() {
            self.journal.seed(&self.nodes);
        }
        self.unjournaled_states += 1;
        self.journal.release(self.clock);
        self.catch_up();
    }

    /// Tells the journal what only a state has said, unless the events may yet say it better.
    fn catch_up(&mut self) {
        let is_in_step = self.next_event.unwrap_or(0) >= self.state_covers();
        if self.unjournaled_states < if is_in_step { 1 } else { MAX_STATES_AHEAD } {
            return;
        }
        self.unjournaled_states = 0;
        for (index, node) in self.nodes.iter_mut().enumerate() {
            if node.look != Look::Running {
                node.timing.since = None;
            }
            self.journal.reconcile(index, node, self.clock);
        }
    }
}

/// A state does not tell a halted node from one that never ran, but what came before it does.
fn look_in_state(before: Look, status: Status, result: Status) -> Look {
    match (status, result) {
        (Status::Idle, Status::Idle) if before == Look::Idle => Look::Idle,
        (Status::Idle, Status::Idle) => Look::Halted,
        (Status::Idle, result) => before.after(result),
        (status, _) => before.after(status),
    }
}
