//! What the checker and the engine know of a node type without running it.

use crate::Status;

/// How a leaf takes its time and what it touches, or how a parent goes through its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Nothing is known. A leaf of this kind is taken to move the robot.
    Unknown,

    /// A leaf that sends a goal, and so never ends in the tick that starts it.
    Goal,
    /// A leaf that calls a service.
    Call {
        /// Its binding says what a call with no response answers.
        states_error: bool,
    },
    /// A leaf that publishes a message.
    Message,
    /// A leaf that only lets time pass.
    Wait,
    /// A condition that needs data from outside the tree. Whenever it is RUNNING, it is blind.
    Sensor {
        /// What it answers with no data, if its author has chosen.
        when_unknown: Option<Status>,
    },
    /// A condition over the blackboard.
    Test,
    /// A condition that reports each change once, so that asking twice gives another answer.
    ChangeTest,
    /// A leaf that writes the blackboard.
    Write {
        can_fail: bool,
    },
    /// A leaf that always gives this answer.
    Constant(Status),

    /// A parent that goes on to its next child after the answer `onward`.
    Series {
        onward: Status,
        stepping: Stepping,
    },
    /// A parent whose first child chooses the second or the third.
    Branch {
        is_reactive: bool,
    },
    Switch,
    /// A parent that ticks all its children in each tick.
    Parallel {
        /// Only the end of every child ends it.
        waits_for_all: bool,
    },
    Pipeline,
    TryCatch,
    Recovery,
    RoundRobin,
    /// A decorator that runs its child again after the answer `again`, up to the count in its first port.
    Loop {
        again: Status,
    },
    UntilFailure,
    ForEach,
    Timeout,
    Delay,
    Rate,
    Precondition,
}

/// How a series moves through its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stepping {
    /// It resumes at the child that was running.
    Resuming,
    /// It starts from its first child at every tick.
    Reactive,
    /// It resumes, and ends the tick after each instant child.
    GivingWay,
}

impl Role {
    pub fn sequence(stepping: Stepping) -> Self {
        Self::Series { onward: Status::Success, stepping }
    }

    pub fn fallback(stepping: Stepping) -> Self {
        Self::Series { onward: Status::Failure, stepping }
    }

    /// Whether a parent asks its earlier children again while a later one runs, and halts that one if they waver.
    pub fn is_reactive(self) -> bool {
        matches!(self, Self::Series { stepping: Stepping::Reactive, .. } | Self::Branch { is_reactive: true })
    }
}
