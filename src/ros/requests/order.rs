//! A goal or a call that a leaf wants sent.

use std::sync::Arc;
use std::time::Duration;

use super::{ActionClient, Promise};
use crate::ros::hub::Caller;
use crate::ros::message::Message;

#[derive(Clone)]
pub enum Server {
    Action(Arc<ActionClient>),
    Service(Arc<Caller>),
}

impl Server {
    /// After remapping.
    pub fn name(&self) -> &str {
        match self {
            Self::Action(client) => &client.name,
            Self::Service(caller) => &caller.name,
        }
    }
}

/// One leaf of one tree. Its address tells that leaf's goals from those of others with the same ID.
pub struct Sender {
    pub leaf: Arc<str>,
}

/// Who an order is from, and how long it waits for what.
pub struct Terms {
    pub sender: Arc<Sender>,
    pub wait_for_server: Duration,
    /// For a goal's acceptance, or a call's response.
    pub reply_timeout: Duration,
    pub cancel_timeout: Duration,
    pub wait_for_cancel: bool,
    /// It is critical or part of a clean-up, and so does not wait for what other leaves have sent.
    pub is_urgent: bool,
    /// It is dropped unless it can go at once. Its leaf is not RUNNING, so no halt would take it back.
    pub is_for_this_tick: bool,
}

pub struct Order {
    pub server: Server,
    pub request: Message,
    pub promise: Promise,
    pub terms: Terms,
}
