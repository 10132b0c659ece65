//! Service clients and servers.

use std::sync::Arc;

use r2r::QosProfile;
use r2r_rcl::*;

use super::{Entity, Node, Result, check, check_taken};
use crate::ros::message::{Message, ServiceType};

/// The default history of 10 would silently drop the results of goals that end together.
const CLIENT_QOS: QosProfile = QosProfile::services_default().keep_last(256);

/// Says which request a reply is for.
#[derive(Clone, Copy)]
pub struct RequestId(rmw_request_id_t);

impl RequestId {
    fn empty() -> Self {
        Self(rmw_request_id_t { writer_guid: Default::default(), sequence_number: 0 })
    }
}

/// Calls a service.
pub struct Client {
    pub(super) entity: Entity<rcl_client_t>,
    /// What it calls.
    pub service_type: ServiceType,
}

impl Client {
    /// Makes a client. The server need not exist yet.
    pub fn new(node: &Arc<Node>, name: &str, service_type: ServiceType) -> Result<Arc<Self>> {
        // SAFETY: `Entity::new` gives valid pointers, and type support is never unloaded.
        let entity = unsafe {
            let options = rcl_client_options_t { qos: CLIENT_QOS.into(), ..rcl_client_get_default_options() };
            let start = |raw, node, name| rcl_client_init(raw, node, service_type.support(), name, &options);
            Entity::new(node, name, rcl_get_zero_initialized_client(), start, rcl_client_fini)?
        };
        Ok(Arc::new(Self { entity, service_type }))
    }

    /// Whether a server has been discovered and matched.
    pub fn has_server(&self) -> bool {
        let mut available = false;
        // SAFETY: the client and its node are valid.
        let code =
            unsafe { rcl_service_server_is_available(self.entity.raw_node(), self.entity.raw(), &mut available) };
        check(code).is_ok() && available
    }

    /// Sends a request, and gives its number.
    pub fn send(&self, request: &Message) -> Result<i64> {
        let mut number = 0;
        // SAFETY: `raw` checks that the message has the request's type.
        check(unsafe { rcl_send_request(self.entity.raw(), request.raw(self.service_type.request), &mut number) })?;
        Ok(number)
    }

    /// Takes a reply, with its request's number.
    pub fn take(&self) -> Option<(i64, Arc<Message>)> {
        let (mut id, mut reply) = (RequestId::empty(), Message::new(self.service_type.response));
        // SAFETY: the message has the response's type.
        let code =
            unsafe { rcl_take_response(self.entity.raw(), &mut id.0, reply.raw_mut(self.service_type.response)) };
        check_taken(code, RCL_RET_CLIENT_TAKE_FAILED).ok()?.then(|| (id.0.sequence_number, Arc::new(reply)))
    }

    /// Whether a wait has found a reply since this was last asked.
    pub fn was_ready(&self) -> bool {
        self.entity.was_ready()
    }
}

/// Serves a service.
pub struct Service {
    pub(super) entity: Entity<rcl_service_t>,
    /// What it serves.
    pub service_type: ServiceType,
}

impl Service {
    /// Advertises a service.
    pub fn new(node: &Arc<Node>, name: &str, service_type: ServiceType) -> Result<Arc<Self>> {
        // SAFETY: `Entity::new` gives valid pointers, and type support is never unloaded.
        let entity = unsafe {
            let options = rcl_service_get_default_options();
            let start = |raw, node, name| rcl_service_init(raw, node, service_type.support(), name, &options);
            Entity::new(node, name, rcl_get_zero_initialized_service(), start, rcl_service_fini)?
        };
        Ok(Arc::new(Self { entity, service_type }))
    }

    /// Takes a request.
    pub fn take(&self) -> Option<(RequestId, Arc<Message>)> {
        let (mut id, mut request) = (RequestId::empty(), Message::new(self.service_type.request));
        // SAFETY: the message has the request's type.
        let code =
            unsafe { rcl_take_request(self.entity.raw(), &mut id.0, request.raw_mut(self.service_type.request)) };
        check_taken(code, RCL_RET_SERVICE_TAKE_FAILED).ok()?.then(|| (id, Arc::new(request)))
    }

    /// Sends a reply. It can wait a moment for the client to be matched, and fails if that takes too long.
    pub fn reply(&self, mut id: RequestId, reply: &Message) -> Result<()> {
        // SAFETY: `raw` checks the type, and rcl only reads the message.
        check(unsafe {
            rcl_send_response(self.entity.raw(), &mut id.0, reply.raw(self.service_type.response).cast_mut())
        })
    }
}
