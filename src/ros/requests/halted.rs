//! How long a new goal waits for halted ones to end.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::{Sender, Terms};

/// How many of one leaf's halted goals may be running before its next goal waits, whatever its binding says.
const PILE: usize = 4;

/// A summary of the goals that have been halted and not seen to end. Times are on the steady clock.
#[derive(Default)]
pub struct HaltedGoals {
    /// For each `cancel_timeout`, when the newest goal that has it was halted.
    newest: HashMap<Duration, Duration>,
    /// Until when orphans are waited for. One is found some time after the order that waits for it.
    orphans_until: Duration,
    /// How many each leaf has, by its address.
    counts: HashMap<*const Sender, usize>,
}

impl HaltedGoals {
    /// `may_have_orphan`: a goal runs whose author may soon turn out to be dead.
    pub fn new(may_have_orphan: bool) -> Self {
        Self { orphans_until: if may_have_orphan { Duration::MAX } else { Duration::ZERO }, ..Self::default() }
    }

    pub fn add(&mut self, sender: &Arc<Sender>, halted: Duration, cancel_timeout: Duration, is_orphan: bool) {
        if is_orphan {
            self.orphans_until = self.orphans_until.max(halted.saturating_add(cancel_timeout));
        } else {
            let newest = self.newest.entry(cancel_timeout).or_default();
            *newest = halted.max(*newest);
            *self.counts.entry(Arc::as_ptr(sender)).or_default() += 1;
        }
    }

    /// Whether a goal that was ordered at `ordered` must still wait.
    ///
    /// It waits for each halted goal at most that one's `cancel_timeout`. Goals that are halted later do not prolong that.
    pub fn hold_up(&self, terms: &Terms, ordered: Duration, now: Duration) -> bool {
        let is_awaited =
            |(timeout, halted): (&Duration, &Duration)| now < ordered.min(*halted).saturating_add(*timeout);
        // A flapping guard would otherwise pile goals on a slow server without bound.
        let has_piled_up = self.counts.get(&Arc::as_ptr(&terms.sender)).is_some_and(|&count| count >= PILE);
        (terms.wait_for_cancel && (now < self.orphans_until || self.newest.iter().any(is_awaited)))
            || (has_piled_up && now < ordered.saturating_add(terms.cancel_timeout))
    }
}
