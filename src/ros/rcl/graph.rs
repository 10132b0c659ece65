//! Questions about the ROS graph.

use r2r::QosProfile;
use r2r_rcl::*;

use super::{Node, Result, c_string, check, slice, text};

/// Differs for every publisher there has been.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Gid([u8; 16]);

impl Gid {
    pub(super) fn new(bytes: &[u8]) -> Self {
        Self(std::array::from_fn(|index| bytes[index]))
    }

    /// Whether a message's ID for its publisher is the one in the graph. Cyclone DDS gives a shorter one, of its own.
    pub fn is_as_in_graph(self) -> bool {
        self.0[12..] != [0; 4]
    }
}

/// A publisher or a subscription that discovery has found.
pub struct EndpointInfo {
    pub id: Gid,
    /// Such as `std_msgs/msg/Bool`.
    pub type_name: String,
    /// What it offers or asks for.
    pub qos: QosProfile,
    /// The full name of its node, which can become known seconds after the endpoint.
    pub node: Option<String>,
}

type EndpointQuery = unsafe extern "C" fn(
    *const rcl_node_t,
    *mut rcutils_allocator_t,
    *const std::ffi::c_char,
    bool,
    *mut rmw_topic_endpoint_info_array_t,
) -> rcl_ret_t;

impl Node {
    /// The publishers of a topic, by its full name.
    pub fn publishers_of(&self, topic: &str) -> Result<Vec<EndpointInfo>> {
        self.endpoints_of(topic, rcl_get_publishers_info_by_topic)
    }

    /// The subscriptions to a topic, by its full name.
    pub fn subscriptions_of(&self, topic: &str) -> Result<Vec<EndpointInfo>> {
        self.endpoints_of(topic, rcl_get_subscriptions_info_by_topic)
    }

    fn endpoints_of(&self, topic: &str, query: EndpointQuery) -> Result<Vec<EndpointInfo>> {
        let topic = c_string(topic)?;
        // SAFETY: the array starts zeroed, is read only after rcl has filled it, and is freed by its allocator.
        unsafe {
            let (mut allocator, mut array) =
                (rcutils_get_default_allocator(), rmw_get_zero_initialized_topic_endpoint_info_array());
            check(query(self.raw(), &mut allocator, topic.as_ptr(), false, &mut array))?;
            let read = |info: &rmw_topic_endpoint_info_t| {
                let (namespace, name) = (text(info.node_namespace), text(info.node_name));
                EndpointInfo {
                    id: Gid::new(&info.endpoint_gid),
                    type_name: text(info.topic_type),
                    qos: info.qos_profile.into(),
                    node: namespace.starts_with('/').then(|| format!("{}/{name}", namespace.trim_end_matches('/'))),
                }
            };
            let endpoints = slice(array.info_array, array.size).iter().map(read).collect();
            rmw_topic_endpoint_info_array_fini(&mut array, &mut allocator);
            Ok(endpoints)
        }
    }

    /// Every topic, with each of its types.
    pub fn topics(&self) -> Result<Vec<(String, String)>> {
        // SAFETY: `names_and_types` gives valid pointers.
        names_and_types(|allocator, list| unsafe { rcl_get_topic_names_and_types(self.raw(), allocator, false, list) })
    }

    /// Every service, with each of its types.
    pub fn services(&self) -> Result<Vec<(String, String)>> {
        // SAFETY: `names_and_types` gives valid pointers.
        names_and_types(|allocator, list| unsafe { rcl_get_service_names_and_types(self.raw(), allocator, list) })
    }
}

fn names_and_types(
    fill: impl FnOnce(*mut rcl_allocator_t, *mut rcl_names_and_types_t) -> rcl_ret_t,
) -> Result<Vec<(String, String)>> {
    // SAFETY: the list starts zeroed. Once filled, it has an array of types for each name.
    unsafe {
        let mut list = rmw_get_zero_initialized_names_and_types();
        check(fill(&mut rcutils_get_default_allocator(), &mut list))?;
        let mut pairs = Vec::new();
        for (&name, types) in slice(list.names.data, list.names.size).iter().zip(slice(list.types, list.names.size)) {
            pairs.extend(slice(types.data, types.size).iter().map(|&type_name| (text(name), text(type_name))));
        }
        rcl_names_and_types_fini(&mut list);
        Ok(pairs)
    }
}
