//! Questions about the ROS graph.

use r2r::QosProfile;
use r2r_rcl::*;

use super::{Node, Result, c_string, check, slice, text};

/// A publisher that discovery has found.
pub struct PublisherInfo {
    /// Differs for every publisher there has been.
    pub id: Vec<u8>,
    /// Such as `std_msgs/msg/Bool`.
    pub type_name: String,
    /// What it offers.
    pub qos: QosProfile,
}

impl Node {
    /// The publishers of a topic, by its full name.
    pub fn publishers_of(&self, topic: &str) -> Result<Vec<PublisherInfo>> {
        let topic = c_string(topic)?;
        // SAFETY: the array starts zeroed, is read only after rcl has filled it, and is freed by its allocator.
        unsafe {
            let (mut allocator, mut array) =
                (rcutils_get_default_allocator(), rmw_get_zero_initialized_topic_endpoint_info_array());
            check(rcl_get_publishers_info_by_topic(self.raw(), &mut allocator, topic.as_ptr(), false, &mut array))?;
            let read = |info: &rmw_topic_endpoint_info_t| PublisherInfo {
                id: info.endpoint_gid.into(),
                type_name: text(info.topic_type),
                qos: info.qos_profile.into(),
            };
            let publishers = slice(array.info_array, array.size).iter().map(read).collect();
            rmw_topic_endpoint_info_array_fini(&mut array, &mut allocator);
            Ok(publishers)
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
