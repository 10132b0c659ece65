//! What kinds of leaf each branch of the expanded tree holds. That is what makes a branch a guard.

use super::{NONE, NodeInfo, Program};
use crate::registry::Role;

/// A set of kinds of leaf.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Contents(u8);

impl Contents {
    pub const SENSOR: Self = Self(1);
    pub const TEST: Self = Self(2);
    /// A `Sleep` or a `Delay`.
    pub const WAIT: Self = Self(4);
    pub const GOAL: Self = Self(8);
    pub const CALL: Self = Self(16);
    pub const MESSAGE: Self = Self(32);
    /// An action of which nothing is known.
    pub const UNKNOWN: Self = Self(64);
    /// An action that is `safety_critical`.
    pub const CRITICAL: Self = Self(128);
    pub const ACTION: Self = Self(Self::GOAL.0 | Self::CALL.0 | Self::MESSAGE.0 | Self::UNKNOWN.0);

    /// Whether it holds any of those kinds.
    #[inline]
    pub fn has(self, any: Self) -> bool {
        self.0 & any.0 != 0
    }

    /// Whether the branch can be blind, and has no action of its own.
    #[inline]
    pub fn is_guard(self) -> bool {
        self.has(Self::SENSOR) && !self.has(Self::ACTION)
    }

    /// Whether all the branch's leaves are conditions and scripts.
    pub fn is_only_conditions(self) -> bool {
        !self.has(Self::ACTION | Self::WAIT)
    }

    /// Whether the branch is only conditions, and its answer can change.
    pub fn can_be_asked_again(self) -> bool {
        self.is_only_conditions() && self.has(Self::SENSOR | Self::TEST)
    }

    fn own(node: NodeInfo) -> Self {
        let own = match node.role() {
            Role::Sensor { .. } => Self::SENSOR,
            Role::Test => Self::TEST,
            Role::Wait | Role::Delay => Self::WAIT,
            Role::Goal => Self::GOAL,
            Role::Call { .. } => Self::CALL,
            Role::Message => Self::MESSAGE,
            Role::Unknown if node.kind().is_leaf() => Self::UNKNOWN,
            _ => Self::default(),
        };
        if own.has(Self::ACTION) && node.node_type().safety_critical { own | Self::CRITICAL } else { own }
    }
}

impl std::ops::BitOr for Contents {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// By node. It is empty for a tree that has nothing to guard or to wait for, which then costs no time to load.
pub(super) fn gather(program: &Program) -> Vec<Contents> {
    let matters = |role| {
        matches!(role, Role::Sensor { .. } | Role::Goal | Role::Call { .. } | Role::Message | Role::Wait | Role::Delay)
    };
    if !program.types.iter().any(|node_type| matters(node_type.role)) {
        return Vec::new();
    }
    let mut contents: Vec<_> = program.nodes().map(Contents::own).collect();
    for (index, placed) in program.layout.nodes.iter().enumerate().rev().filter(|(_, it)| it.parent != NONE) {
        contents[placed.parent as usize] = contents[placed.parent as usize] | contents[index];
    }
    contents
}

impl<'a> NodeInfo<'a> {
    /// The kinds of leaf in its branch.
    #[inline]
    pub(crate) fn contents(self) -> Contents {
        self.program.contents.get(self.index as usize).copied().unwrap_or_default()
    }

    /// The first leaf of one of those kinds in its branch.
    pub(super) fn first_leaf(self, kinds: Contents) -> Option<NodeInfo<'a>> {
        let inner = |node: &Self| node.children().find(|child| child.contents().has(kinds));
        std::iter::successors(Some(self), inner).last().filter(|leaf| leaf.contents().has(kinds))
    }

    /// Whether a child can wait at a blind guard directly after one that must then be asked again.
    pub(crate) fn may_ask_guards_again(self) -> bool {
        let mut follows_a_guard = false;
        self.contents().has(Contents::SENSOR)
            && self.children().map(Self::contents).any(|child| {
                let waits_there = follows_a_guard && child.has(Contents::SENSOR);
                follows_a_guard = child.can_be_asked_again() || (follows_a_guard && child.is_only_conditions());
                waits_there
            })
    }
}
