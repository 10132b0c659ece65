//! When a new endpoint can be trusted to deliver.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Lock;

/// How long a process takes to find all the others that are up: 3.2 s at the 99th percentile with Fast DDS. It finds
/// them one by one, up to 2 s apart, so finding some says nothing of the rest.
pub const DISCOVERY_TIME: Duration = Duration::from_secs(4);

/// The other side matches an endpoint a little after the endpoint has matched it. A reply or a best-effort message
/// that is sent in between is lost, and rclcpp drops a goal whose acceptance it cannot deliver.
const SETTLING_TIME: Duration = Duration::from_millis(200);

/// Follows something about an endpoint's matches, such as their number, and tells what it has settled at.
pub struct Settling<T>(Mutex<State<T>>);

struct State<T> {
    newest: T,
    since: Instant,
    settled: T,
}

impl<T: Copy + Default + PartialEq> Default for Settling<T> {
    fn default() -> Self {
        Self(Mutex::new(State { newest: T::default(), since: Instant::now(), settled: T::default() }))
    }
}

impl<T: Copy + PartialEq> Settling<T> {
    /// Notes the value now, and gives the last one that stood for long enough.
    pub fn note(&self, value: T) -> T {
        let mut state = self.0.held();
        if state.since.elapsed() >= SETTLING_TIME {
            state.settled = state.newest;
        }
        if state.newest != value {
            state.newest = value;
            state.since = Instant::now();
        }
        state.settled
    }

    /// Notes the value now, and tells whether it has stood for long enough.
    pub fn has_settled_at(&self, value: T) -> bool {
        self.note(value);
        self.0.held().since.elapsed() >= SETTLING_TIME
    }
}
