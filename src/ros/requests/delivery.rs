//! Gets the messages of one topic to every subscriber that was there, when their leaves could not wait for discovery.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::outbox::{DELIVERY, Priority, TURN};
use crate::ros::message::Message;
use crate::ros::outlet::Outlet;

/// A best-effort subscriber acknowledges nothing, so a message that must not be lost keeps its publisher this long.
const LINGERING: Duration = Duration::from_secs(1);
/// How many messages are kept for a first subscriber that discovery has yet to find.
const MOST_UNHEARD: usize = 10;

/// A topic on which something has lately been said. Times are on the steady clock.
pub struct Delivery {
    pub outlet: Arc<Outlet>,
    /// What was said while discovery had found no subscriber, whether any of it is critical, and when the first was.
    unheard: VecDeque<Message>,
    is_critical: bool,
    unheard_since: Duration,
    /// The last message and how many heard it, while discovery may find more subscribers. Only that one is repeated
    /// for them, since an older one could undo it for the others.
    newest: Option<(Message, usize)>,
    sent_at: Duration,
    kept_until: Duration,
}

impl Delivery {
    pub fn new(outlet: Arc<Outlet>) -> Self {
        Self {
            outlet,
            unheard: VecDeque::new(),
            is_critical: false,
            unheard_since: Duration::ZERO,
            newest: None,
            sent_at: Duration::ZERO,
            kept_until: Duration::ZERO,
        }
    }

    pub fn say(&mut self, message: Message, priority: Priority, now: Duration) {
        if self.unheard.is_empty() {
            self.unheard_since = now;
        }
        self.unheard.push_back(message);
        self.is_critical |= priority == Priority::Critical;
        if priority == Priority::Ordinary {
            // Nothing is repeated after it: its own leaf does that, for as long as the tree still wants it.
            self.publish_unheard(now);
            self.newest = None;
            return;
        }
        self.kept_until = now + LINGERING;
        self.catch_up(now);
        if self.unheard.len() > MOST_UNHEARD {
            self.unheard.pop_front();
        }
    }

    /// Sends what has not been heard by all the subscribers that discovery has found.
    pub fn catch_up(&mut self, now: Duration) {
        if !self.is_discovering() {
            return;
        }
        let (is_discovered, listeners) = (self.outlet.is_discovered(), self.outlet.listeners());
        if self.unheard.is_empty() {
            let missed = self.newest.take_if(|(_, heard_by)| listeners > *heard_by);
            self.unheard.extend(missed.map(|(message, _)| message));
        } else if !(is_discovered || listeners > 0 || (self.is_critical && self.outlet.publisher.subscribers() > 0)) {
            return self.outlet.log_wait();
        }
        if let Some(last) = self.publish_unheard(now) {
            self.newest = Some((last, listeners));
        }
        if is_discovered {
            self.newest = None;
        }
    }

    /// Gives the last message that it sent.
    fn publish_unheard(&mut self, now: Duration) -> Option<Message> {
        self.is_critical = false;
        for message in &self.unheard {
            if let Err(why) = self.outlet.publisher.publish(message) {
                tracing::error!("cannot publish on {}: {why}", self.outlet.name);
            }
            self.sent_at = now;
        }
        self.unheard.drain(..).next_back()
    }

    pub fn is_discovering(&self) -> bool {
        !self.unheard.is_empty() || self.newest.is_some()
    }

    /// Whether goals and calls should let its messages go first.
    pub fn holds_orders(&self, now: Duration) -> bool {
        !self.unheard.is_empty() && now < self.unheard_since + TURN
    }

    pub fn has_arrived(&self, now: Duration) -> bool {
        let publisher = &self.outlet.publisher;
        !self.is_discovering()
            && (publisher.subscribers() == 0 || (now >= self.kept_until && publisher.flush(Duration::ZERO)))
    }

    /// Whether a message may still be on its way. The subscribers are asked only once no leaf holds the publisher.
    pub fn needs_its_publisher(&self, now: Duration) -> bool {
        let is_overdue = !self.is_discovering() && now >= self.sent_at + DELIVERY;
        !(is_overdue || (Arc::strong_count(&self.outlet) == 1 && self.has_arrived(now)))
    }
}
