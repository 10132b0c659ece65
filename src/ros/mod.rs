//! The only code that knows ROS: the node, the leaves that it runs, and what the tool needs of the graph.

mod bind;
mod chores;
mod console;
mod control;
mod discovery;
mod executor;
mod feed;
mod health;
mod hub;
mod leaves;
mod log;
mod message;
mod outlet;
mod process;
mod rcl;
mod report;
mod requests;
mod spinner;
mod topic;

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use bind::starting_binding;
pub use feed::Feed;
pub use leaves::TypesOnly;
pub use process::{Signals, run};

thread_local! {
    /// This thread takes the executor's turns, and so must never wait.
    static ON_TICK_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Locks without minding a panic elsewhere, since goals must still be cancelled after one.
trait Lock<T> {
    fn held(&self) -> MutexGuard<'_, T>;
}

impl<T> Lock<T> for Mutex<T> {
    fn held(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
