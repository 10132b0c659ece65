//! The two threads that take the executor's turns: one when something arrives, and one when it is time.
//!
//! Whichever wakes does the whole turn, so a guard's message, the tick that it causes and the cancel that follows need
//! no hand-over. Ticks are not timed by rcl's own wait, which costs more to set up than a tick does, and which some
//! builds of the middleware time by the wall clock.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::{Cause, Executor, FAILED};
use crate::ros::hub::Hub;
use crate::ros::rcl::{Result, WaitList, WaitSet};
use crate::ros::{Lock, ON_TICK_THREAD};

/// A guard's trigger can be lost, so it is repeated.
const REMINDER: Duration = Duration::from_millis(10);
/// In case the last trigger is lost too.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// After a stall this long, messages may be waiting that the next tick must see.
const STALL: Duration = Duration::from_millis(5);

struct State {
    executor: Executor,
    /// When the timer takes a turn. `None`: the next turn is the listener's.
    timer_due: Option<Duration>,
    /// What the listener waits on.
    waited: Vec<usize>,
}

pub struct Driver {
    hub: Arc<Hub>,
    state: Mutex<State>,
    timer_moved: Condvar,
}

impl Driver {
    pub fn new(executor: Executor) -> Self {
        let hub = executor.hub.clone();
        Self {
            hub,
            state: Mutex::new(State { executor, timer_due: None, waited: Vec::new() }),
            timer_moved: Condvar::new(),
        }
    }

    /// Runs until the executor has stopped and its goals have ended, and gives the exit status.
    pub fn run(self) -> Result<u8> {
        let wait_set = WaitSet::new(self.hub.signal.guard.clone())?;
        let driver = Arc::new(self);
        let timer = driver.clone();
        let timer = crate::ros::process::spawn("timer", move || timer.on_tick_thread(|| timer.keep_time()))?;
        let status = driver.on_tick_thread(|| driver.listen(wait_set));
        driver.timer_moved.notify_one();
        timer.join().map(|()| status).map_err(|_| "the timer has panicked".into())
    }

    fn on_tick_thread<T>(&self, work: impl FnOnce() -> T) -> T {
        let _for_async_leaves = self.hub.runtime.enter();
        ON_TICK_THREAD.set(true);
        let outcome = work();
        ON_TICK_THREAD.set(false);
        outcome
    }

    fn listen(&self, mut wait_set: WaitSet) -> u8 {
        let mut list = WaitList::default();
        loop {
            let mut state = self.state.held();
            let State { executor, timer_due, waited } = &mut *state;
            executor.turn(Cause::Arrival);
            if let Some(status) = executor.exit_status() {
                return status;
            }
            executor.list(&mut list);
            waited.clear();
            waited.extend(list.addresses());
            let due = Some(executor.next_turn()).filter(|&due| due > executor.now());
            let before = std::mem::replace(timer_due, due);
            drop(state);
            if due.is_some_and(|due| before.is_none_or(|before| due < before)) {
                self.timer_moved.notify_one();
            }
            if let Err(why) = wait_set.wait(&list, if due.is_some() { LONGEST_WAIT } else { Duration::ZERO }) {
                tracing::error!("cannot wait for messages: {why}");
                self.state.held().executor.abandon("the executor has failed", FAILED);
                std::thread::sleep(REMINDER);
            }
            list.clear();
        }
    }

    /// Takes only the routine turns. It never takes two without sleeping, so it cannot keep messages from a tick.
    fn keep_time(&self) {
        let (mut state, mut list) = (self.state.held(), WaitList::default());
        while state.executor.exit_status().is_none() {
            let State { executor, timer_due, waited } = &mut *state;
            let mut now = executor.now();
            if timer_due.is_some_and(|due| due <= now && now - due < STALL) {
                executor.turn(Cause::Time);
                executor.list(&mut list);
                now = executor.now();
                let is_routine = list.addresses().eq(waited.iter().copied()) && executor.exit_status().is_none();
                *timer_due = is_routine.then(|| executor.next_turn());
                list.clear();
            }
            timer_due.take_if(|due| *due <= now);
            if timer_due.is_none() {
                self.hub.signal.guard.trigger();
            }
            let sleep = timer_due.map_or(REMINDER, |due| due - now);
            state = self.timer_moved.wait_timeout(state, sleep).unwrap_or_else(PoisonError::into_inner).0;
        }
        self.hub.signal.guard.trigger();
    }
}
