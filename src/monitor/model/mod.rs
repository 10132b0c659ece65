//! What a viewer knows, folded from the executor's messages. It has no I/O and no clock.
//!
//! Each topic is in order, but the topics are in no order relative to each other. `~/tree` alone
//! decides which run is shown; states and events of another run wait in case their tree follows.

mod history;
mod journal;
mod node;
mod run;
mod summary;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use self::history::{Change, History};
pub use self::node::{Look, NodeView};
pub use self::run::Run;
pub use self::summary::{Summary, Verdict};
pub use self::tree::Tree;
use super::wire::{Stamp, TreeStatus, TreeStructure, Update};

/// An executor reports once a second, so this is three missed reports.
const SILENT_AFTER: Duration = Duration::from_millis(3500);
/// How many messages may wait for their tree. The next state makes up for any that are dropped.
const MAX_EARLY: usize = 32;

/// Everything known about one executor.
pub struct Model {
    executor: String,
    status: Option<TreeStatus>,
    run: Option<Run>,
    epoch: u64,
    early: VecDeque<Update>,
    heard: Option<Instant>,
    malformed: u64,
}

impl Model {
    /// A model that has heard nothing yet from the executor of that name.
    pub fn new(executor: String) -> Self {
        Self { executor, status: None, run: None, epoch: 0, early: VecDeque::new(), heard: None, malformed: 0 }
    }

    /// Takes in a message that arrived at `now`. One that contradicts its tree is counted and ignored.
    pub fn apply(&mut self, update: Update, now: Instant) {
        self.heard = Some(now);
        self.fold(update);
    }

    /// The run that is shown, once its tree has arrived.
    pub fn run(&self) -> Option<&Run> {
        self.run.as_ref()
    }

    /// The newest `~/status`.
    pub fn status(&self) -> Option<&TreeStatus> {
        self.status.as_ref()
    }

    /// Changes whenever [`Self::run`] starts afresh: on a swap, and when a bag goes back in time.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// How long the executor has been silent, if that is too long.
    pub fn silence(&self, now: Instant) -> Option<Duration> {
        self.heard.map(|heard| now.saturating_duration_since(heard)).filter(|silence| *silence >= SILENT_AFTER)
    }

    fn fold(&mut self, update: Update) {
        let id = match &update {
            Update::Structure(structure) => structure.run,
            Update::Status(status) => status.run,
            Update::Events(events) => events.run,
            Update::State(state) => state.run,
        };
        let mut run = self.run.as_mut().filter(|run| run.tree.run == id);
        if let Some(run) = &mut run {
            if !run.fits(&update) {
                self.malformed += 1;
                return;
            }
            if run.is_rewound_by(&update) {
                **run = Run::new(Arc::clone(&run.tree));
                self.epoch += 1;
            }
        }
        match (update, run) {
            (Update::Structure(structure), _) => self.begin(structure),
            (Update::Status(status), run) => {
                if let Some(run) = run {
                    run.apply_status(&status);
                }
                self.status = Some(status);
            }
            (Update::Events(events), Some(run)) => run.apply_events(&events),
            (Update::State(state), Some(run)) => run.apply_state(state),
            (early, None) => self.keep(early),
        }
    }

    fn keep(&mut self, early: Update) {
        if self.early.len() == MAX_EARLY {
            self.early.pop_front();
        }
        self.early.push_back(early);
    }

    fn begin(&mut self, structure: TreeStructure) {
        if self.run.as_ref().is_some_and(|run| run.tree.run == structure.run && run.tree.nodes == structure.nodes) {
            return;
        }
        self.epoch += 1;
        let is_empty = structure.nodes.is_empty();
        self.run = Tree::new(structure).map(|tree| Run::new(Arc::new(tree)));
        self.malformed += u64::from(self.run.is_none() && !is_empty);
        let status = self.status.take().map(Update::Status);
        for update in std::mem::take(&mut self.early).into_iter().chain(status) {
            self.fold(update);
        }
    }
}

/// A model that several tasks read.
#[derive(Clone)]
pub struct SharedModel(Arc<Mutex<Model>>);

impl SharedModel {
    /// Shares `model`.
    pub fn new(model: Model) -> Self {
        Self(Arc::new(Mutex::new(model)))
    }

    /// Locks the model. Do not hold the guard across an `await`.
    pub fn lock(&self) -> MutexGuard<'_, Model> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn seconds(stamp: Stamp) -> f64 {
    f64::from(stamp.sec) + f64::from(stamp.nanosec) * 1e-9
}
