//! Runs BehaviorTree.CPP trees on ROS 2.
//!
//! A [`Registry`] declares the node types, [`Program::load`] checks a file against it, and a [`Tree`] is ticked.
//!
//! ```
//! use std::time::Duration;
//! use bt_executor::{Diagnostics, Kind, NodeType, Outcome, Program, Registry, Status, Tree};
//!
//! let mut registry = Registry::default();
//! registry.add(NodeType::new(Kind::Action, "Wave", "Waves.").action(|_| async { Ok(Outcome::success()) }));
//!
//! let mut diagnostics = Diagnostics::default();
//! let xml = "<Sequence><Wave/><Sleep msec='50'/></Sequence>";
//! let program = Program::load(xml, &registry, &Default::default(), &mut diagnostics).ok_or(diagnostics)?;
//! let mut tree = Tree::new(program)?;
//! assert_eq!(tree.tick(Duration::ZERO).deadline, Some(Duration::from_millis(50)));
//! assert_eq!(tree.tick(Duration::from_millis(50)).status, Status::Success);
//! # Ok::<(), Diagnostics>(())
//! ```
#![warn(missing_docs)]
#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

pub mod bindings;
pub mod blackboard;
pub mod check;
pub mod describe;
pub mod goal;
pub mod input;
pub mod limits;
#[cfg(feature = "ros")]
pub mod monitor;
pub mod registry;
#[cfg(feature = "ros")]
pub mod ros;
pub mod script;
pub mod simulate;
mod status;
pub mod tree;
pub mod xml;

pub use blackboard::{Number, Value};
pub use check::Program;
pub use input::Diagnostics;
pub use registry::{Kind, NodeType, PortSpec, PortType, Registry};
pub use status::Status;
pub use tree::{Behavior, Context, Fault, Inputs, Outcome, Tree};
