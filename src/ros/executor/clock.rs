//! The executor's time: steady or simulated, and the grid that ticks fall on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::monitor::wire::Stamp;
use crate::ros::hub::Hub;
use crate::ros::rcl::{Subscription, WaitList};
use crate::ros::requests::Times;

pub struct Clock {
    start: Instant,
    pub times: Times,
    /// `/clock`, with `use_sim_time`.
    source: Option<Arc<Subscription>>,
    /// Its newest time, in nanoseconds.
    simulated: Option<i64>,
}

#[derive(serde::Deserialize)]
struct ClockMessage {
    clock: Stamp,
}

impl Clock {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            times: Times { steady: Duration::ZERO, clock: Duration::ZERO },
            source: None,
            simulated: None,
        }
    }

    pub fn follow(&mut self, source: Option<Arc<Subscription>>) {
        (self.source, self.simulated) = (source, None);
    }

    pub fn is_simulated(&self) -> bool {
        self.source.is_some()
    }

    /// Whether there is a time yet.
    pub fn has_started(&self) -> bool {
        !self.is_simulated() || self.simulated.is_some()
    }

    pub fn list(&self, list: &mut WaitList) {
        list.subscriptions.extend(self.source.clone());
    }

    /// The steady clock at this moment, rather than at the start of the turn.
    pub fn steady_now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Reads the time, and gives how much has passed. A jump back counts as none, so timers keep what they have run.
    pub fn advance(&mut self, hub: &Hub) -> Duration {
        let steady = self.steady_now();
        let step = match &self.source {
            None => steady - self.times.steady,
            Some(source) => {
                let message = source.was_ready().then(|| source.take()?.to_plain::<ClockMessage>().ok()).flatten();
                let time = message.map(|it| i64::from(it.clock.sec) * 1_000_000_000 + i64::from(it.clock.nanosec));
                let step = time.and_then(|time| Some(time - self.simulated.replace(time)?)).unwrap_or(0);
                Duration::from_nanos(step.max(0) as u64)
            }
        };
        self.times = Times { steady, clock: self.times.clock + step };
        hub.set_time(self.times.clock, self.is_simulated().then(|| self.simulated.unwrap_or(0).max(0)));
        step
    }

    /// When on the steady clock the node's clock will have run `ahead`. Simulated time wakes the executor by itself.
    pub fn steady_time_in(&self, ahead: Duration) -> Option<Duration> {
        (!self.is_simulated() || ahead.is_zero()).then(|| self.times.steady.saturating_add(ahead))
    }
}

/// The times at which ticks are due. Each is a whole number of periods after the first, so they do not drift.
pub struct Grid {
    pub period: Duration,
    pub next: Duration,
}

impl Grid {
    /// If a tick is due: how late it is, and how many before it were missed. Those are not made up for.
    pub fn take_due(&mut self, now: Duration) -> Option<(Duration, u64)> {
        let late = now.checked_sub(self.next)?;
        let (late_nanos, period) = (late.as_nanos() as u64, self.period.as_nanos() as u64);
        self.next = now + Duration::from_nanos(period - late_nanos % period);
        Some((late, late_nanos / period))
    }
}

/// Bounds the ticks that a tree asks to have at once, so that a loop over instant nodes cannot spin a core.
#[derive(Default)]
pub struct Haste {
    /// On the steady clock: when all that has been spent is earned back.
    paid_by: Duration,
}

impl Haste {
    /// Each such tick is charged ten times its duration and at least this, which allows 1,000 a second.
    const LEAST_CHARGE: Duration = Duration::from_millis(1);
    const CREDIT: Duration = Duration::from_millis(200);

    /// Charges for one more, and gives how long it must wait.
    pub fn delay(&mut self, tick_duration: Duration, now: Duration) -> Duration {
        self.paid_by = self.paid_by.clamp(now, now + Self::CREDIT) + (tick_duration * 10).max(Self::LEAST_CHARGE);
        self.paid_by.saturating_sub(now + Self::CREDIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_tick_skips_to_the_same_grid_with_no_burst() {
        let ms = Duration::from_millis;
        let mut grid = Grid { period: ms(10), next: ms(10) };
        let due = [9, 11, 19, 47, 48, 50].map(|now| grid.take_due(ms(now)));
        assert_eq!(due, [None, Some((ms(1), 0)), None, Some((ms(27), 2)), None, Some((ms(0), 0))]);
    }

    #[test]
    fn haste_allows_a_burst_and_then_a_tenth_of_the_time() {
        let (mut haste, ms) = (Haste::default(), Duration::from_millis);
        assert_eq!((0..1000).filter(|_| haste.delay(Duration::ZERO, Duration::ZERO).is_zero()).count(), 200);
        assert_eq!(haste.delay(Duration::ZERO, Duration::ZERO), ms(1));
        assert_eq!(haste.delay(ms(3), ms(1)), ms(30));
    }
}
