//! Publishers and subscriptions.

use std::sync::Arc;
use std::time::Duration;

use r2r::QosProfile;
use r2r_rcl::*;

use super::{Entity, Node, Result, check, check_taken};
use crate::ros::message::{Message, MessageType};

/// Sends messages of one type.
pub struct Publisher {
    entity: Entity<rcl_publisher_t>,
    /// What it sends.
    pub message_type: &'static MessageType,
}

impl Publisher {
    /// Advertises a topic.
    pub fn new(node: &Arc<Node>, name: &str, message_type: &'static MessageType, qos: QosProfile) -> Result<Self> {
        let support = message_type.support()?;
        // SAFETY: `Entity::new` gives valid pointers, and type support is never unloaded.
        let entity = unsafe {
            let options = rcl_publisher_options_t { qos: qos.into(), ..rcl_publisher_get_default_options() };
            let start = |raw, node, name| rcl_publisher_init(raw, node, support, name, &options);
            Entity::new(node, name, rcl_get_zero_initialized_publisher(), start, rcl_publisher_fini)?
        };
        Ok(Self { entity, message_type })
    }

    /// Sends a message. With keep-last history this does not wait for subscribers.
    pub fn publish(&self, message: &Message) -> Result<()> {
        // SAFETY: `raw` checks that the message has this publisher's type.
        check(unsafe { rcl_publish(self.entity.raw(), message.raw(self.message_type), std::ptr::null_mut()) })
    }

    /// How many subscriptions it has matched.
    pub fn subscribers(&self) -> usize {
        let mut count = 0;
        // SAFETY: the publisher is valid.
        check(unsafe { rcl_publisher_get_subscription_count(self.entity.raw(), &mut count) }).map_or(0, |()| count)
    }

    /// Waits, for at most `limit`, until reliable subscribers have all that was sent.
    pub fn flush(&self, limit: Duration) {
        // SAFETY: the publisher is valid.
        let _ = check(unsafe { rcl_publisher_wait_for_all_acked(self.entity.raw(), limit.as_nanos() as i64) });
    }
}

/// Receives messages of one type.
pub struct Subscription {
    pub(super) entity: Entity<rcl_subscription_t>,
    /// What it receives.
    pub message_type: &'static MessageType,
}

impl Subscription {
    /// Subscribes to a topic.
    pub fn new(node: &Arc<Node>, name: &str, message_type: &'static MessageType, qos: QosProfile) -> Result<Arc<Self>> {
        let support = message_type.support()?;
        // SAFETY: `Entity::new` gives valid pointers, and type support is never unloaded.
        let entity = unsafe {
            let options = rcl_subscription_options_t { qos: qos.into(), ..rcl_subscription_get_default_options() };
            let start = |raw, node, name| rcl_subscription_init(raw, node, support, name, &options);
            Entity::new(node, name, rcl_get_zero_initialized_subscription(), start, rcl_subscription_fini)?
        };
        Ok(Arc::new(Self { entity, message_type }))
    }

    /// Takes a message into `message`, and gives its source time in nanoseconds. `None` if there was none.
    pub fn take_into(&self, message: &mut Message) -> Result<Option<i64>> {
        let mut info = rmw_message_info_t::default();
        // SAFETY: `raw_mut` checks that the message has this subscription's type.
        let code =
            unsafe { rcl_take(self.entity.raw(), message.raw_mut(self.message_type), &mut info, std::ptr::null_mut()) };
        Ok(check_taken(code, RCL_RET_SUBSCRIPTION_TAKE_FAILED)?.then_some(info.source_timestamp))
    }

    /// Takes a message. One that cannot be decoded counts as none.
    pub fn take(&self) -> Option<Arc<Message>> {
        let mut message = Message::new(self.message_type);
        self.take_into(&mut message).ok()?.map(|_| Arc::new(message))
    }

    /// Whether a wait has found a message since this was last asked.
    pub fn was_ready(&self) -> bool {
        self.entity.was_ready()
    }

    /// How many publishers it has matched.
    pub fn publishers(&self) -> usize {
        let mut count = 0;
        // SAFETY: the subscription is valid.
        check(unsafe { rcl_subscription_get_publisher_count(self.entity.raw(), &mut count) }).map_or(0, |()| count)
    }
}
