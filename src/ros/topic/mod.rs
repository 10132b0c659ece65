//! A topic that leaves read: its newest message, and a subscription that suits whoever publishes it.

use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use r2r::QosProfile;
use r2r::qos::{DurabilityPolicy, ReliabilityPolicy};

use super::Lock;
use super::hub::{Hub, Signal};
use super::message::{Message, MessageType};
use super::rcl::{Node, Result, Subscription, WaitList};
use crate::bindings::Qos;

/// The newest message.
#[derive(Clone)]
pub struct Sample {
    pub message: Arc<Message>,
    /// Counts the topic's messages.
    pub number: u64,
    /// On the node's clock.
    pub received: Duration,
    /// Only latched publishers could have sent it.
    pub latched: bool,
    sent: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Policy {
    reliable: bool,
    latched: bool,
}

/// A leaf's need for data no older than a limit or, with `None`, than the default.
pub struct Need(pub Option<Duration>);

impl Need {
    pub fn max_age(&self, sample: &Sample) -> Duration {
        self.0.unwrap_or(if sample.latched { Duration::MAX } else { crate::bindings::Limit::MaxAge.default() })
    }
}

pub struct Topic {
    /// After remapping.
    pub name: String,
    given_name: String,
    message_type: &'static MessageType,
    insisted: Qos,
    /// One, unless latched and other publishers share the topic: no single subscription hears all from both.
    subscriptions: Mutex<Vec<(Policy, Arc<Subscription>)>>,
    newest: Mutex<Option<Sample>>,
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
            newest: Mutex::default(),
            obstacle: Mutex::default(),
            needs: Mutex::default(),
            signal: hub.signal.clone(),
        };
        topic.adapt(&hub.node).map(|()| topic)
    }

    /// Subscribes anew if the publishers call for another quality of service.
    pub fn adapt(&self, node: &Arc<Node>) -> Result<()> {
        let (ours, others): (Vec<_>, Vec<_>) =
            node.publishers_of(&self.name)?.into_iter().partition(|it| it.type_name == self.message_type.name);
        let offered: Vec<_> = ours
            .iter()
            .map(|publisher| Policy {
                reliable: publisher.qos.reliability != ReliabilityPolicy::BestEffort,
                latched: publisher.qos.durability == DurabilityPolicy::TransientLocal,
            })
            .collect();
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
            // With another publisher there, what a latched one once said may no longer be the last word.
            if let Some(sample) = self.newest.held().as_mut() {
                sample.latched &= wanted.iter().all(|policy| policy.latched);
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
        self.newest.held().clone()
    }

    /// Says that there has been no message, and why if that is known.
    pub fn describe_silence(&self, text: &mut String) {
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
        let is_met =
            |need: Arc<Need>| newest.as_ref().is_some_and(|it| now.saturating_sub(it.received) < need.max_age(it));
        !needs.iter().filter_map(Weak::upgrade).all(is_met)
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        self.signal.change_topics();
    }
}

fn profile(policy: Policy) -> QosProfile {
    let profile = QosProfile::default().keep_last(1);
    let profile = if policy.reliable { profile } else { profile.best_effort() };
    if policy.latched { profile.transient_local() } else { profile }
}

/// The tick thread's list of subscriptions.
#[derive(Default)]
pub struct Intake(Vec<Inlet>);

struct Inlet {
    topic: Weak<Topic>,
    subscription: Arc<Subscription>,
    latched: bool,
    is_alone: bool,
    /// The message before the newest, to take the next one into.
    spare: Option<Message>,
}

impl Intake {
    pub fn list(&mut self, hub: &Hub, list: &mut WaitList) {
        if hub.signal.topics_changed.swap(false, Acquire) {
            let (topics, old) = (hub.topics.all(), std::mem::take(&mut self.0));
            for topic in &topics {
                let subscriptions = topic.subscriptions.held();
                self.0.extend(subscriptions.iter().map(|(policy, subscription)| Inlet {
                    topic: Arc::downgrade(topic),
                    subscription: subscription.clone(),
                    latched: policy.latched,
                    is_alone: subscriptions.len() == 1,
                    spare: None,
                }));
            }
            hub.discard((topics, old));
        }
        list.subscriptions.extend(self.0.iter().map(|inlet| inlet.subscription.clone()));
    }

    /// Takes what has come, and tells whether anything had.
    pub fn take(&mut self, now: Duration) -> bool {
        self.0.iter_mut().filter(|inlet| inlet.subscription.was_ready()).filter_map(|inlet| inlet.take(now)).count() > 0
    }
}

impl Inlet {
    fn take(&mut self, received: Duration) -> Option<()> {
        let mut message = self.spare.take().unwrap_or_else(|| Message::new(self.subscription.message_type));
        let sent = self.subscription.take_into(&mut message).ok()??;
        let topic = self.topic.upgrade()?;
        let mut newest = topic.newest.held();
        // A latched publisher's history can arrive after another publisher's newer message.
        if self.latched
            && newest.as_ref().is_some_and(|newest| sent < newest.sent && !(newest.latched && self.is_alone))
        {
            return None;
        }
        let number = newest.as_ref().map_or(1, |newest| newest.number + 1);
        let sample =
            Sample { message: Arc::new(message), number, received, latched: self.latched && self.is_alone, sent };
        self.spare = newest.replace(sample).and_then(|old| Arc::into_inner(old.message));
        Some(())
    }
}
