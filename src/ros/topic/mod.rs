//! A topic that leaves read: its messages, and a subscription that suits whoever publishes it.

mod intake;
mod samples;

use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

pub use intake::Intake;
use r2r::QosProfile;
use r2r::qos::{DurabilityPolicy, ReliabilityPolicy};
pub use samples::Sample;
use samples::Samples;

use super::Lock;
use super::hub::{Hub, Signal};
use super::message::MessageType;
use super::rcl::{Node, Result, Subscription};
use crate::bindings::{MaxAge, Qos};

/// How many messages can come between two turns with none lost. Every turn takes them all, so they seldom pile up.
const DEPTH: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Policy {
    reliable: bool,
    latched: bool,
}

/// A leaf's need for data that is no older than this.
pub struct Need(pub MaxAge);

pub struct Topic {
    /// After remapping.
    pub name: String,
    given_name: String,
    message_type: &'static MessageType,
    insisted: Qos,
    /// One, unless latched and other publishers share the topic: no single subscription hears all from both.
    subscriptions: Mutex<Vec<(Policy, Arc<Subscription>)>>,
    samples: Mutex<Samples>,
    /// Why a publisher that is there cannot be heard.
    obstacle: Mutex<String>,
    needs: Mutex<Vec<Weak<Need>>>,
    signal: Arc<Signal>,
}

impl Topic {
    pub fn new(
        hub: &Hub,
        given_name: &str,
        name: String,
        message_type: &'static MessageType,
        insisted: Qos,
    ) -> Result<Self> {
        let topic = Self {
            name,
            given_name: given_name.into(),
            message_type,
            insisted,
            subscriptions: Mutex::default(),
            samples: Mutex::new(Samples::new(hub.started)),
            obstacle: Mutex::default(),
            needs: Mutex::default(),
            signal: hub.signal.clone(),
        };
        topic.adapt(&hub.node).map(|()| topic)
    }

    /// Subscribes anew if the publishers call for another quality of service.
    pub fn adapt(&self, node: &Arc<Node>) -> Result<()> {
        self.samples.held().begin_look();
        let (ours, others): (Vec<_>, Vec<_>) =
            node.publishers_of(&self.name)?.into_iter().partition(|it| it.type_name == self.message_type.name);
        let offered: Vec<_> = ours
            .iter()
            .map(|publisher| Policy {
                reliable: publisher.qos.reliability != ReliabilityPolicy::BestEffort,
                latched: publisher.qos.durability == DurabilityPolicy::TransientLocal,
            })
            .collect();
        let latched = offered.iter().filter(|policy| policy.latched).count();
        if self.samples.held().end_look(ours.iter().map(|publisher| publisher.id).collect(), latched) {
            self.signal.publisher_left.store(true, Release);
            self.signal.guard.trigger();
        }
        let current = self.subscriptions.held().clone();
        let wanted = if offered.is_empty() && !current.is_empty() {
            current.iter().map(|it| it.0).collect()
        } else {
            self.policies(&offered)
        };
        let is_heard =
            |it: &Policy| wanted.iter().any(|ours| (it.reliable || !ours.reliable) && (it.latched || !ours.latched));
        *self.obstacle.held() = match others.first() {
            Some(other) if offered.is_empty() => {
                format!(" (it is published as {}, not {})", other.type_name, self.message_type.name)
            }
            _ if !offered.is_empty() && !offered.iter().any(is_heard) => {
                " (its publisher does not offer the binding's `qos`)".into()
            }
            _ => String::new(),
        };
        if !wanted.iter().eq(current.iter().map(|(policy, _)| policy)) {
            let subscribe = |policy: Policy| match current.iter().find(|(open, _)| *open == policy) {
                Some(kept) => Ok(kept.clone()),
                None => {
                    Subscription::new(node, &self.given_name, self.message_type, profile(policy)).map(|it| (policy, it))
                }
            };
            if wanted.iter().any(|policy| policy.latched && !current.iter().any(|(open, _)| open == policy)) {
                self.samples.held().expect_histories();
            }
            let subscriptions = wanted.into_iter().map(subscribe).collect::<Result<_>>()?;
            *self.subscriptions.held() = subscriptions;
            self.signal.change_topics();
        }
        Ok(())
    }

    /// With no publisher yet it is reliable. A best-effort publisher sends again soon, and a latched one keeps its
    /// message, so changing over to either loses nothing; a reliable one may speak only once.
    fn policies(&self, offered: &[Policy]) -> Vec<Policy> {
        let kinds = match self.insisted.latched {
            Some(latched) => vec![latched],
            None if offered.is_empty() => vec![false],
            None => {
                [true, false].into_iter().filter(|&latched| offered.iter().any(|it| it.latched == latched)).collect()
            }
        };
        let all_reliable = |latched: bool| offered.iter().filter(|it| it.latched || !latched).all(|it| it.reliable);
        kinds
            .into_iter()
            .map(|latched| Policy {
                latched,
                reliable: self.insisted.reliable.unwrap_or_else(|| all_reliable(latched)),
            })
            .collect()
    }

    pub fn newest(&self) -> Option<Sample> {
        self.samples.held().newest.clone()
    }

    /// The best that is known while there is no [`Self::newest`], because latched histories are still arriving.
    pub fn provisional(&self) -> Option<Sample> {
        self.samples.held().provisional()
    }

    /// The messages after the one numbered `seen` that came in this turn, but for the newest.
    pub fn overtaken_since(&self, seen: u64) -> Vec<Sample> {
        self.samples.held().overtaken.iter().filter(|sample| sample.number > seen).cloned().collect()
    }

    /// For how much longer a message counts as data; zero if it no longer does.
    pub fn time_left(&self, sample: &Sample, max_age: MaxAge, now: Duration) -> Duration {
        match max_age {
            MaxAge::For(limit) => limit.saturating_sub(now.saturating_sub(sample.received)),
            MaxAge::WhilePublished if self.samples.held().is_published(sample) => Duration::MAX,
            MaxAge::WhilePublished => Duration::ZERO,
        }
    }

    /// Says that there has been no message, and why if that is known.
    pub fn describe_silence(&self, text: &mut String) {
        if self.samples.held().awaits_history() {
            return text.extend(["waiting for discovery to find every latched publisher of ", &self.name]);
        }
        text.extend(["waiting for a first message on ", &self.name, &self.obstacle.held()]);
    }

    /// Has [`Self::is_silent`] mind a need for as long as it lives.
    pub fn add_need(&self, need: &Arc<Need>) {
        let mut needs = self.needs.held();
        if needs.len() == needs.capacity() {
            needs.retain(|need| need.strong_count() > 0);
        }
        needs.push(Arc::downgrade(need));
    }

    /// Whether some leaf lacks the data that it needs.
    pub fn is_silent(&self, now: Duration) -> bool {
        let (newest, needs) = (self.newest(), self.needs.held());
        let is_met = |need: Arc<Need>| newest.as_ref().is_some_and(|it| !self.time_left(it, need.0, now).is_zero());
        !needs.iter().filter_map(Weak::upgrade).all(is_met)
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        self.signal.change_topics();
    }
}

fn profile(policy: Policy) -> QosProfile {
    let profile = QosProfile::default().keep_last(DEPTH);
    let profile = if policy.reliable { profile } else { profile.best_effort() };
    if policy.latched { profile.transient_local() } else { profile }
}
