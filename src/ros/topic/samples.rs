//! Which of a topic's messages count, and which is the newest.
//!
//! A latched publisher hands a new subscription its history one message at a time, oldest first, and each publisher
//! does so when it is found. Only the newest of all those is true, so they are kept back until all must have come.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::ros::discovery::DISCOVERY_TIME;
use crate::ros::message::Message;
use crate::ros::rcl::{Gid, Origin};

/// A publisher sends its whole history at once. This allows for a busy machine.
const HISTORY_TIME: Duration = Duration::from_millis(100);
/// How many latched publishers a topic remembers. One that is forgotten has one more message taken for history.
const REMEMBERED_PUBLISHERS: usize = 64;

/// A message that counts.
#[derive(Clone)]
pub struct Sample {
    pub message: Arc<Message>,
    /// Counts the topic's messages.
    pub number: u64,
    /// On the node's clock.
    pub received: Duration,
    /// It came from a latched publisher.
    pub is_latched: bool,
    origin: Origin,
    /// The topic's counts when it came: of the looks at the graph that had begun, and of the publishers that had left.
    looks: u64,
    departures: u64,
}

/// A latched message that is kept back.
struct History {
    sample: Sample,
    /// It was sent while the topic was being watched, though discovery may have delayed it.
    is_news: bool,
}

pub(super) struct Samples {
    pub newest: Option<Sample>,
    count: u64,
    /// When the first message that counted was sent. What was sent before that is no news.
    watched_since: Option<i64>,
    /// Those that came in this turn before the newest.
    pub overtaken: Vec<Sample>,
    /// The newest message of the latched histories that are still arriving.
    history: Option<History>,
    /// The publishers that the latched subscription has heard, each with when its history is complete.
    heard: Vec<(Gid, Instant)>,
    node_started: Instant,
    /// The publishers in the graph, how many of them are latched, and when one last came.
    publishers: Vec<Gid>,
    latched_publishers: usize,
    last_joined: Instant,
    /// Counts the looks at the graph that have begun, and those that have ended.
    looks_begun: u64,
    looks_ended: u64,
    departures: u64,
}

impl Samples {
    pub fn new(node_started: Instant) -> Self {
        Self {
            newest: None,
            count: 0,
            watched_since: None,
            overtaken: Vec::new(),
            history: None,
            heard: Vec::new(),
            node_started,
            publishers: Vec::new(),
            latched_publishers: 0,
            last_joined: Instant::now(),
            looks_begun: 0,
            looks_ended: 0,
            departures: 0,
        }
    }

    pub fn begin_look(&mut self) {
        self.looks_begun += 1;
    }

    /// Takes in what a look at the graph found, and tells whether a publisher has left.
    pub fn end_look(&mut self, publishers: Vec<Gid>, latched_publishers: usize) -> bool {
        let has_one_left = self.publishers.iter().any(|known| !publishers.contains(known));
        if publishers.iter().any(|found| !self.publishers.contains(found)) {
            self.last_joined = Instant::now();
        }
        self.departures += u64::from(has_one_left);
        self.looks_ended = self.looks_begun;
        self.publishers = publishers;
        self.latched_publishers = latched_publishers;
        has_one_left
    }

    /// A new latched subscription is handed every history again.
    pub fn expect_histories(&mut self) {
        self.heard.clear();
        self.watched_since = self.newest.as_ref().map(|newest| newest.origin.sent);
        self.last_joined = Instant::now();
    }

    /// Whether the publisher of a sample is still there. Where that cannot be told, any that has left may be the one.
    pub fn is_published(&self, sample: &Sample) -> bool {
        let publisher = sample.origin.publisher;
        if self.looks_ended <= sample.looks {
            true
        } else if publisher.is_as_in_graph() {
            self.publishers.contains(&publisher)
        } else {
            !self.publishers.is_empty() && self.departures == sample.departures
        }
    }

    /// The newest of the histories so far, for a leaf that would otherwise go on with its defaults.
    pub fn provisional(&self) -> Option<Sample> {
        self.history.as_ref().map(|history| history.sample.clone())
    }

    pub fn awaits_history(&self) -> bool {
        self.history.is_some()
    }

    /// Takes in a message. `matched` counts the publishers that its subscription has matched.
    pub fn receive(
        &mut self,
        (message, origin): (Arc<Message>, Origin),
        is_latched: bool,
        matched: impl FnOnce() -> usize,
        now: Duration,
    ) {
        // Another host's clock can be behind, so what a publisher that has gone once said is no measure.
        let is_news = self.watched_since.is_none_or(|since| since < origin.sent)
            || self.newest.as_ref().is_some_and(|newest| !self.is_published(newest));
        self.count += 1;
        let (number, looks, departures) = (self.count, self.looks_begun, self.departures);
        let sample = Sample { message, number, received: now, is_latched, origin, looks, departures };
        let history_ends = self.heard.iter().find(|(known, _)| *known == origin.publisher).map(|(_, end)| *end);
        if !is_latched {
            // Where a topic has both subscriptions, each hears the latched publishers.
            if history_ends.is_none_or(|end| Instant::now() < end) {
                self.accept(sample);
            }
            return;
        }
        let history_ends = history_ends.unwrap_or_else(|| {
            // A publisher that was matched long ago has no history left to send.
            let is_long_known = self.last_joined.elapsed() >= DISCOVERY_TIME && matched() == self.latched_publishers;
            let end = Instant::now() + if is_long_known { Duration::ZERO } else { HISTORY_TIME };
            if self.heard.len() == REMEMBERED_PUBLISHERS {
                self.heard.remove(0);
            }
            self.heard.push((origin.publisher, end));
            end
        });
        let kept = self.history.as_ref().map(|history| history.sample.origin);
        if Instant::now() >= history_ends {
            self.history.take_if(|history| history.sample.origin.publisher == origin.publisher);
            self.accept(sample);
        } else if kept.is_none_or(|kept| kept.publisher == origin.publisher || kept.sent <= origin.sent) {
            self.history = Some(History { sample, is_news });
        }
    }

    /// Lets the newest of the histories count, once they have all come. Tells whether that was news.
    pub fn release_history(&mut self, now: Duration) -> bool {
        let are_complete = self.heard.iter().all(|(_, end)| *end <= Instant::now());
        // A latched publisher that has never published sends nothing, so it is waited for only as long as discovery takes.
        let has_heard_all = self.heard.len() >= self.latched_publishers || self.last_joined.elapsed() >= DISCOVERY_TIME;
        let has_found_all = has_heard_all && self.node_started.elapsed() >= DISCOVERY_TIME;
        let Some(history) = self.history.take_if(|_| are_complete && (has_found_all || self.newest.is_some())) else {
            return false;
        };
        if !history.is_news {
            return false;
        }
        self.count += 1;
        let mut sample = Sample { number: self.count, ..history.sample };
        // Time spent here does not count against `max_age`, unless the publisher has gone meanwhile.
        if self.is_published(&sample) {
            sample.received = now;
        }
        // What another publisher has said since is newer, and conditions still get to see this.
        if self
            .newest
            .as_ref()
            .is_some_and(|newest| newest.origin.sent >= sample.origin.sent && self.is_published(newest))
        {
            self.overtaken.push(sample);
        } else {
            self.accept(sample);
        }
        true
    }

    fn accept(&mut self, sample: Sample) {
        self.watched_since.get_or_insert(sample.origin.sent);
        self.overtaken.extend(self.newest.replace(sample));
    }
}
