//! The executor's list of subscriptions, from which each turn takes what has come.

use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{DEPTH, Topic};
use crate::ros::hub::Hub;
use crate::ros::rcl::{Subscription, WaitList};
use crate::ros::{Lock, chores};

#[derive(Default)]
pub struct Intake {
    inlets: Vec<Inlet>,
    /// The topics that have had a message in this turn.
    heard: Vec<Weak<Topic>>,
    /// The topics that are keeping a latched history back.
    awaiting_history: Vec<Weak<Topic>>,
}

struct Inlet {
    topic: Weak<Topic>,
    subscription: Arc<Subscription>,
    is_latched: bool,
}

impl Intake {
    pub fn list(&mut self, hub: &Hub, list: &mut WaitList) {
        if hub.signal.topics_changed.swap(false, Acquire) {
            let (topics, old) = (hub.topics.all(), std::mem::take(&mut self.inlets));
            for topic in &topics {
                self.inlets.extend(topic.subscriptions.held().iter().map(|(policy, subscription)| Inlet {
                    topic: Arc::downgrade(topic),
                    subscription: subscription.clone(),
                    is_latched: policy.latched,
                }));
            }
            chores::discard((topics, old));
        }
        list.subscriptions.extend(self.inlets.iter().map(|inlet| inlet.subscription.clone()));
    }

    /// Takes every message that has come, and tells whether a condition may now answer otherwise.
    pub fn take(&mut self, hub: &Hub, now: Duration) -> bool {
        for inlet in self.inlets.iter().filter(|inlet| inlet.subscription.was_ready()) {
            let Some(topic) = inlet.topic.upgrade() else { continue };
            let mut samples = topic.samples.held();
            for taken in std::iter::from_fn(|| inlet.subscription.take_with_origin()).take(DEPTH) {
                samples.receive(taken, inlet.is_latched, || inlet.subscription.publishers(), now);
            }
            self.heard.push(inlet.topic.clone());
            if samples.awaits_history() && !self.awaiting_history.iter().any(|known| known.ptr_eq(&inlet.topic)) {
                self.awaiting_history.push(inlet.topic.clone());
            }
        }
        hub.signal.publisher_left.swap(false, Acquire) || !self.heard.is_empty()
    }

    /// Lets the latched histories that are complete count, and tells whether one did.
    pub fn release_histories(&mut self, now: Duration) -> bool {
        let before = self.heard.len();
        self.awaiting_history.retain(|weak| {
            let Some(topic) = weak.upgrade() else { return false };
            let mut samples = topic.samples.held();
            if samples.release_history(now) {
                self.heard.push(weak.clone());
            }
            samples.awaits_history()
        });
        self.heard.len() > before
    }

    pub fn awaits_history(&self) -> bool {
        !self.awaiting_history.is_empty()
    }

    /// Frees the messages that newer ones overtook, once the conditions have seen them and the cancels have gone.
    pub fn end_turn(&mut self) {
        for topic in self.heard.drain(..).filter_map(|topic| topic.upgrade()) {
            topic.samples.held().overtaken.clear();
        }
    }
}
