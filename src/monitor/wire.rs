//! The executor's topics as plain data. Each struct mirrors the file of the same name under `msg/`,
//! which documents its fields.
#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

use crate::Status;

/// `builtin_interfaces/msg/Time`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub sec: i32,
    pub nanosec: u32,
}

impl Stamp {
    /// From nanoseconds since the epoch. Seconds past the range of the message stay at its end.
    pub fn from_nanoseconds(nanoseconds: i64) -> Self {
        let sec = nanoseconds.div_euclid(1_000_000_000).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        Self { sec, nanosec: nanoseconds.rem_euclid(1_000_000_000) as u32 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeStatus {
    pub stamp: Stamp,
    pub run: u64,
    pub tree: String,
    pub status: Status,
    pub paused: bool,
    pub running: Vec<String>,
    pub message: String,
    pub unconfirmed_cancels: Vec<String>,
    pub ticks: u64,
    pub overruns: u64,
    pub tick_rate: f64,
    pub tick_duration_mean: f64,
    pub tick_duration_max: f64,
    pub tick_lateness_max: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeNode {
    pub parent: i32,
    pub id: String,
    pub name: String,
    pub kind: String,
    pub line: u32,
    pub ports: Vec<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeStructure {
    pub run: u64,
    pub tree: String,
    pub main_tree: String,
    pub nodes: Vec<TreeNode>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeEvent {
    pub stamp: Stamp,
    pub tick: u64,
    pub node: u32,
    pub id: String,
    pub status: Status,
    pub reason: String,
    pub hides: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeEvents {
    pub run: u64,
    pub first: u64,
    pub dropped: u64,
    pub events: Vec<NodeEvent>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeNote {
    pub node: u32,
    pub reason: String,
    pub feedback: String,
    pub running_for: f64,
    pub hidden_failures: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BlackboardEntry {
    pub scope: i32,
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeState {
    pub stamp: Stamp,
    pub run: u64,
    pub next_event: u64,
    pub status: Vec<u8>,
    pub result: Vec<u8>,
    pub notes: Vec<NodeNote>,
    pub blackboard: Vec<BlackboardEntry>,
}

/// One message from an executor.
#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    /// From `~/status`.
    Status(TreeStatus),
    /// From `~/tree`.
    Structure(TreeStructure),
    /// From `~/events`.
    Events(TreeEvents),
    /// From `~/state`.
    State(TreeState),
}
