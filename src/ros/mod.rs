//! The only code that knows ROS.

pub use crate::bindings::WithoutRos as TypesOnly;
