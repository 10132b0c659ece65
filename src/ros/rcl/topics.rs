//! Publishers and subscriptions.

use std::sync::Arc;
use std::time::Duration;

use r2r::QosProfile;
use r2r_rcl::*;

use super::{Entity, Gid, Node, Result, check, check_taken};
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

    /// Waits, for at most `limit`, until reliable subscribers have all that was sent, and tells whether they do.
    pub fn flush(&self, limit: Duration) -> bool {
        // SAFETY: the publisher is valid.
        let code = unsafe { rcl_publisher_wait_for_all_acked(self.entity.raw(), limit.as_nanos() as i64) };
        // A middleware that cannot tell gives another error, and waiting for it would never end.
        check_taken(code, RCL_RET_TIMEOUT).unwrap_or(true)
    }
}

/// Where a message came from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub publisher: Gid,
    /// In nanoseconds, on the publisher's wall clock.
    pub sent: i64,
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

    /// Takes a message. One that cannot be decoded counts as none.
    ///
    /// Each is taken into a new struct, since Cyclone DDS does not free the arrays of one that is used again.
    pub fn take_with_origin(&self) -> Option<(Arc<Message>, Origin)> {
        let (mut message, mut info) = (Message::new(self.message_type), rmw_message_info_t::default());
        // SAFETY: `raw_mut` checks that the message has this subscription's type.
        let code =
            unsafe { rcl_take(self.entity.raw(), message.raw_mut(self.message_type), &mut info, std::ptr::null_mut()) };
        let origin = Origin { publisher: Gid::new(&info.publisher_gid.data), sent: info.source_timestamp };
        check_taken(code, RCL_RET_SUBSCRIPTION_TAKE_FAILED).ok()?.then(|| (Arc::new(message), origin))
    }

    /// Like [`Self::take_with_origin`], for the message alone.
    pub fn take(&self) -> Option<Arc<Message>> {
        self.take_with_origin().map(|(message, _)| message)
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
