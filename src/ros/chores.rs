//! Slow work that a turn hands to another thread: opening and destroying endpoints, and dropping trees.
//!
//! It is done one job at a time and in order. The middleware makes and destroys entities one at a time anyway, and a
//! leaf that asks for a new name at every tick then waits for its old ones to be destroyed.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use super::Lock;

struct Chores {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    has_worker: bool,
}

static CHORES: Mutex<Chores> = Mutex::new(Chores { jobs: VecDeque::new(), has_worker: false });

/// Queues a job. The caller must be inside the tokio runtime.
pub fn run(job: impl FnOnce() + Send + 'static) {
    let mut chores = CHORES.held();
    chores.jobs.push_back(Box::new(job));
    if !std::mem::replace(&mut chores.has_worker, true) {
        drop(chores);
        tokio::task::spawn_blocking(|| {
            while let Some(job) = next_job() {
                // The panic hook has logged it, and the jobs after it must still be done.
                let _ = catch_unwind(AssertUnwindSafe(job));
            }
        });
    }
}

/// Drops something on the other thread.
pub fn discard(garbage: impl Send + 'static) {
    run(move || drop(garbage));
}

fn next_job() -> Option<Box<dyn FnOnce() + Send>> {
    let mut chores = CHORES.held();
    let job = chores.jobs.pop_front();
    chores.has_worker = job.is_some();
    job
}
