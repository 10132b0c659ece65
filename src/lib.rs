//! Runs BehaviorTree.CPP trees on ROS 2.

#[cfg(feature = "ros")]
pub mod monitor;
mod status;

pub use status::Status;
