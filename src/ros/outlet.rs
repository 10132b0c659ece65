//! A topic that leaves publish on, and how far discovery has got with its subscribers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use r2r::QosProfile;
use r2r::qos::{DurabilityPolicy, ReliabilityPolicy};

use super::discovery::{DISCOVERY_TIME, Settling};
use super::hub::Hub;
use super::message::MessageType;
use super::rcl::{EndpointInfo, Node, Publisher, Result};
use crate::bindings::Qos;

pub struct Outlet {
    /// After remapping.
    pub name: String,
    pub publisher: Publisher,
    qos: Qos,
    node_started: Instant,
    opened: Instant,
    /// How many subscriptions in the graph can match it.
    expected: AtomicUsize,
    matched: Settling<usize>,
    is_discovered: AtomicBool,
    has_logged_wait: AtomicBool,
}

impl Outlet {
    pub fn new(
        hub: &Hub,
        given_name: &str,
        name: String,
        message_type: &'static MessageType,
        qos: Qos,
    ) -> Result<Self> {
        /// A burst must stay in the history until a stalled subscriber has it.
        const DEPTH: usize = 100;
        let profile = match qos.latched {
            Some(true) => QosProfile::default().keep_last(1).transient_local(),
            _ => QosProfile::default().keep_last(DEPTH),
        };
        let profile = if qos.reliable == Some(false) { profile.best_effort() } else { profile };
        let outlet = Self {
            name,
            publisher: Publisher::new(&hub.node, given_name, message_type, profile)?,
            qos,
            node_started: hub.started,
            opened: Instant::now(),
            expected: 0.into(),
            matched: Settling::default(),
            is_discovered: false.into(),
            has_logged_wait: false.into(),
        };
        outlet.follow_graph(&hub.node);
        Ok(outlet)
    }

    pub fn follow_graph(&self, node: &Arc<Node>) {
        let can_match = |subscription: &&EndpointInfo| {
            let needs_latch = subscription.qos.durability == DurabilityPolicy::TransientLocal;
            let needs_reliable = subscription.qos.reliability == ReliabilityPolicy::Reliable;
            subscription.type_name == self.publisher.message_type.name
                && (!needs_latch || self.qos.latched == Some(true))
                && (!needs_reliable || self.qos.reliable != Some(false))
        };
        if !self.is_discovered.load(Relaxed) {
            self.expected
                .store(node.subscriptions_of(&self.name).unwrap_or_default().iter().filter(can_match).count(), Relaxed);
            self.is_discovered();
        }
    }

    /// How many subscribers would get a message that is sent now.
    pub fn listeners(&self) -> usize {
        let matched = self.publisher.subscribers();
        self.matched.note(matched).min(matched)
    }

    /// Whether every subscriber that was there when it was opened has had time to match it. Once true, it stays so.
    pub fn is_discovered(&self) -> bool {
        if !self.is_discovered.load(Relaxed) {
            let has_all = self.listeners() >= self.expected.load(Relaxed).max(self.publisher.subscribers()).max(1);
            // The graph shows every subscriber only once the node has found every process.
            let is_over =
                self.opened.elapsed() >= DISCOVERY_TIME || (has_all && self.node_started.elapsed() >= DISCOVERY_TIME);
            self.is_discovered.fetch_or(is_over, Relaxed);
        }
        self.is_discovered.load(Relaxed)
    }

    /// Says in the log, once, that a message waits for discovery.
    pub fn log_wait(&self) {
        if !self.has_logged_wait.swap(true, Relaxed) {
            let seconds = DISCOVERY_TIME.as_secs();
            tracing::info!("waiting up to {seconds} s for discovery to find the subscribers of {}", self.name);
        }
    }
}
