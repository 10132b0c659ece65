//! Nodes that tick all their children in each tick. A child that has finished keeps its status, and is passed over.

use crate::Status::{self, Failure, Running, Skipped, Success};
use crate::registry::{Role, Site, SiteError};
use crate::{Behavior, Context, Fault, Kind, NodeType, PortSpec, PortType, Value};

pub(super) fn declare() -> Vec<NodeType> {
    let count = |name, default: i64, what| {
        PortSpec::input(name, PortType::Integer, &format!("{what} -1 is all of them, -2 all but one.")).or(default)
    };
    vec![
        NodeType::new(
            Kind::Control,
            "Parallel",
            "Runs its children together until enough succeed or fail, then halts the rest.",
        )
        .port(count("success_count", -1, "How many must succeed."))
        .port(count("failure_count", 1, "How many failures end it."))
        .role(Role::Parallel { waits_for_all: false })
        .checked_behavior(Parallel::default(), check_thresholds),
        NodeType::new(Kind::Control, "ParallelAll", "Runs its children together until all have ended.")
            .port(count("max_failures", 1, "How many failures make it fail."))
            .role(Role::Parallel { waits_for_all: true })
            .checked_behavior(ParallelAll::default(), check_thresholds),
    ]
}

#[inline]
fn threshold(value: &Value, children: usize) -> Result<usize, String> {
    match value.to_i64()? {
        count @ ..0 => Ok((children as i64 + count + 1).max(0) as usize),
        count if count as usize <= children => Ok(count as usize),
        count => Err(format!("{count} can never be reached by {children} children")),
    }
}

fn check_thresholds(site: &Site) -> Vec<SiteError> {
    let check = |(index, port): (usize, &crate::registry::Port)| {
        let why = threshold(port.literal()?, site.children.max(1)).err()?;
        let message = format!("`{}`: {why}; -1 means all of them", site.names[index]);
        Some(SiteError { code: "impossible-threshold", port: Some(index), message })
    };
    site.ports.iter().enumerate().filter_map(check).collect()
}

#[derive(Clone, Default)]
struct Tally {
    successes: usize,
    failures: usize,
    culprit: Option<u32>,
    /// A guard was blind when this tick began, so the answers of those that have finished are growing old.
    has_waited: bool,
    /// The [`Context::watch_number`] of the last tick.
    watched_in: u64,
}

impl Tally {
    #[inline]
    fn begin(&mut self, context: &mut Context) {
        self.has_waited = context.has_blind_guard();
        let was_paused = context.watch_number() - std::mem::replace(&mut self.watched_in, context.watch_number()) > 1;
        if context.begin() || was_paused {
            context.look_ahead_for_blind_guards();
        }
    }

    /// Ticks a child unless it has finished, and tells whether it was skipped.
    #[inline]
    fn tick(&mut self, context: &mut Context, child: usize) -> bool {
        let before = context.child_status(child);
        let status = if !before.is_complete() {
            context.tick_child(child)
        } else if self.has_waited && context.can_ask_again(child) {
            *(if before == Success { &mut self.successes } else { &mut self.failures }) -= 1;
            context.ask_again(child)
        } else {
            return false;
        };
        match status {
            Success => self.successes += 1,
            Failure => (self.failures, self.culprit) = (self.failures + 1, Some(context.culprit())),
            status => return status == Skipped,
        }
        false
    }

    #[inline]
    fn conclude(&mut self, context: &mut Context, succeeded: bool) -> Status {
        context.reset_children();
        if let Some(culprit) = std::mem::take(self).culprit {
            context.blame(culprit);
        }
        succeeded.into()
    }
}

#[derive(Clone, Default)]
struct Parallel(Tally);

impl Behavior for Parallel {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let (tally, count) = (&mut self.0, context.child_count());
        let (needed, skips_count) = context.read(0, |value| Ok((threshold(value, count)?, value.to_i64()? < 0)))?;
        let tolerated = context.read(1, |value| threshold(value, count))?;
        tally.begin(context);
        let mut skipped = 0;
        for child in 0..count {
            skipped += usize::from(tally.tick(context, child));
            let succeeded = tally.successes + if skips_count { skipped } else { 0 } >= needed;
            // After a wait, the guards that come later must be asked again too before anything goes ahead.
            let is_sure = !tally.has_waited || child + 1 == count;
            if (succeeded && is_sure) || count - tally.failures < needed || tally.failures == tolerated {
                return Ok(tally.conclude(context, succeeded));
            }
        }
        Ok(if skipped == count { Skipped } else { Running })
    }

    fn halt(&mut self, _: &mut Context) {
        *self = Self::default();
    }
}

#[derive(Clone, Default)]
struct ParallelAll(Tally);

impl Behavior for ParallelAll {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let (tally, count) = (&mut self.0, context.child_count());
        let tolerated = context.read(0, |value| threshold(value, count))?;
        tally.begin(context);
        let skipped = (0..count).filter(|&child| tally.tick(context, child)).count();
        Ok(if skipped == count {
            Skipped
        } else if skipped + tally.successes + tally.failures >= count {
            tally.conclude(context, tally.failures < tolerated)
        } else {
            Running
        })
    }

    fn halt(&mut self, _: &mut Context) {
        *self = Self::default();
    }
}
