//! The executor. In each turn it takes what has come, ticks if there is cause, sends, and reports. No turn waits.

mod clock;
mod driver;
mod observer;
mod operate;
mod run;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use clock::{Clock, Grid, Haste};
pub use driver::Driver;
use observer::{Observer, Situation};
pub use operate::{Command, HALTED_BY_OPERATOR, OnFinish, Operation, Pace, Reply};
use run::Phase;
pub use run::Run;

use super::hub::Hub;
use super::rcl::{Result, WaitList};
use super::report::Reporter;
use super::requests::Requests;
use super::topic::Intake;
use crate::Status;

/// How often servers are checked, and the state is considered.
const TEND_PERIOD: Duration = Duration::from_millis(100);
/// `ros2 launch` follows SIGINT with SIGTERM after 5 s, and the rest of the shutdown must fit in too.
const CANCEL_PATIENCE: Duration = Duration::from_millis(3500);

/// How often to look at what no message announces: the end of a latched history, and an acknowledgement.
const POLL: Duration = Duration::from_millis(10);

/// The exit statuses.
pub const FAILED: u8 = 1;
pub const UNCONFIRMED: u8 = 3;
pub const PANICKED: u8 = 101;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Normal,
    Paused,
    /// Paused, but ticking until a goal or a call ends. It holds their count at the step's tick, once that is done.
    Stepping(Option<u64>),
}

/// Why a turn is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// A wait has ended, and anything may have come.
    Arrival,
    /// It is due. Nothing has come, so most such turns do not look.
    Time,
}

pub struct Executor {
    hub: Arc<Hub>,
    commands: mpsc::Receiver<(Command, Reply)>,
    clock: Clock,
    grid: Grid,
    haste: Haste,
    pace: Pace,
    intake: Intake,
    requests: Requests,
    observer: Observer,
    run: Option<Run>,
    mode: Mode,
    /// Tick as soon as there is a time, whatever the grid says.
    tick_now: bool,
    tend_at: Duration,
    /// The status to exit with, once that is decided.
    exit: Option<u8>,
    /// Once the tree has been halted for that: until when to wait for its goals to end.
    give_up_at: Option<Duration>,
    has_stopped: bool,
}

impl Executor {
    pub fn new(hub: Arc<Hub>, commands: mpsc::Receiver<(Command, Reply)>, reporter: Reporter) -> Result<Self> {
        let pace = Pace::default();
        hub.set_tick_period(pace.period());
        Ok(Self {
            commands,
            clock: Clock::new(),
            grid: Grid { period: pace.period(), next: Duration::ZERO },
            haste: Haste::default(),
            pace,
            intake: Intake::default(),
            requests: Requests::new(&hub)?,
            observer: Observer::new(reporter),
            run: None,
            mode: Mode::Normal,
            tick_now: false,
            tend_at: Duration::ZERO,
            exit: None,
            give_up_at: None,
            has_stopped: false,
            hub,
        })
    }

    fn now(&self) -> Duration {
        self.clock.steady_now()
    }

    /// Once it has stopped, and its goals have ended or been given up.
    fn exit_status(&self) -> Option<u8> {
        let is_clean = self.observer.unconfirmed.is_empty() || self.exit == Some(PANICKED);
        self.exit.filter(|_| self.has_stopped).map(|status| if is_clean { status } else { UNCONFIRMED })
    }

    fn turn(&mut self, cause: Cause) {
        if !self.has_stopped && catch_unwind(AssertUnwindSafe(|| self.work(cause))).is_err() {
            self.has_stopped |= self.give_up_at.is_some_and(|time| time <= self.now());
            self.abandon("the executor has panicked", PANICKED);
        }
    }

    /// Stops without calling into the tree, whose state cannot be trusted.
    fn abandon(&mut self, reason: &'static str, status: u8) {
        let now = self.now();
        self.requests.abandon_all(&self.hub, now);
        if let Some(run) = &mut self.run {
            (run.phase, run.status) = (Phase::Halted(reason), Status::Failure);
        }
        self.give_up_at.get_or_insert(now + CANCEL_PATIENCE);
        (self.exit, self.observer.is_outdated, self.tend_at) = (Some(status), true, now);
    }

    /// Halts the tree, and says the last words once there is nothing more to wait for.
    fn wind_down(&mut self) {
        let now = self.clock.times.steady;
        if self.give_up_at.is_none() {
            self.give_up_at = Some(now + CANCEL_PATIENCE);
            self.halt_tree("the executor has shut down");
            self.send_and_report();
        }
        let is_done = self.observer.unconfirmed.is_empty() && self.requests.outbox.is_delivered(now);
        if is_done || self.give_up_at.is_some_and(|time| time <= now) {
            self.has_stopped = true;
            self.observer.send_batch();
            if let Some(run) = &self.run {
                self.observer.report_state(run, &self.hub, now, true);
            }
            self.observer.unconfirmed.iter().for_each(|goal| tracing::error!("this may still be running: {goal}"));
            self.requests.outbox.undelivered().for_each(|word| tracing::warn!("this may not have arrived: {word}"));
        }
    }

    fn work(&mut self, cause: Cause) {
        let step = self.clock.advance(&self.hub);
        let times = self.clock.times;
        if let Some(run) = self.run.as_mut().filter(|_| self.mode != Mode::Paused) {
            run.time += step;
        }
        let is_tending = times.steady >= self.tend_at;
        let (mut has_data, mut replies) = (false, Vec::new());
        // A guard's trigger can be lost, so the commands are looked at when tending too.
        if cause == Cause::Arrival || is_tending {
            has_data = self.intake.take(&self.hub, times.clock);
            self.requests.receive(times);
            if is_tending {
                self.observer.count_listeners();
            }
            while let Ok((command, reply)) = self.commands.try_recv() {
                self.observer.count_listeners();
                replies.push((self.obey(command), reply));
            }
        }
        has_data |= self.intake.release_histories(times.clock);
        self.requests.expire(times);
        if matches!(self.mode, Mode::Stepping(Some(ended)) if ended != self.requests.ended) {
            self.pause();
        }
        let ticked = self.tick_if_due(has_data);
        if is_tending {
            self.requests.tend(&self.hub, times.steady);
        }
        self.send();
        self.intake.end_turn();
        if ticked {
            self.after_tick();
        }
        self.report(is_tending);
        // The caller hears of a halt only after its cancels have gone out.
        for (outcome, reply) in replies {
            let _ = reply.send(outcome);
        }
        if self.exit.is_some() {
            self.wind_down();
        }
    }

    fn is_ticking(&self) -> bool {
        let has_work = self.run.as_ref().is_some_and(|run| run.phase == Phase::Ticking);
        has_work && self.mode != Mode::Paused && self.clock.has_started() && self.exit.is_none()
    }

    /// When, on the steady clock, a turn is due if nothing arrives first.
    fn next_turn(&self) -> Duration {
        let times = self.clock.times;
        let mut wake = self.observer.deadline().min(self.tend_at);
        let mut wake_by = |time: Option<Duration>| wake = time.map_or(wake, |time| time.min(wake));
        wake_by(self.requests.deadline(times.steady));
        wake_by((self.intake.awaits_history() || self.exit.is_some()).then_some(times.steady + POLL));
        if let Some(run) = self.run.as_ref().filter(|_| self.is_ticking()) {
            let on_event = self.pace.tick_on_event;
            wake_by(self.clock.steady_time_in(self.grid.next.saturating_sub(times.clock)));
            wake_by(
                run.deadline.filter(|_| on_event).and_then(|it| self.clock.steady_time_in(it.saturating_sub(run.time))),
            );
            wake_by(
                (self.tick_now || (on_event && self.hub.signal.wants_tick.load(Acquire))).then_some(Duration::ZERO),
            );
        }
        wake
    }

    /// Lists what should cause a turn by arriving.
    fn list(&mut self, list: &mut WaitList) {
        self.clock.list(list);
        self.intake.list(&self.hub, list);
        self.requests.list(list);
    }

    fn tick_if_due(&mut self, has_data: bool) -> bool {
        let (is_ticking, now) = (self.is_ticking(), self.clock.times.clock);
        let scheduled = self.grid.take_due(now);
        let Some(run) = self.run.as_mut().filter(|_| is_ticking) else { return false };
        let is_woken = self.hub.signal.wants_tick.swap(false, Acquire);
        // After a time without ticks, those that were not due are no overruns.
        let is_starting = std::mem::take(&mut self.tick_now);
        // The conditions see every message, whether or not that brings a tick.
        let has_news = has_data && run.tree.has_news();
        let has_event = has_news || is_woken || run.deadline.is_some_and(|it| it <= run.time);
        if !(is_starting || scheduled.is_some() || (self.pace.tick_on_event && has_event)) {
            return false;
        }
        // Simulated time comes in steps, which can be longer than a period through no fault of ours.
        let (lateness, missed) = scheduled.filter(|_| !is_starting && !self.clock.is_simulated()).unwrap_or_default();
        self.observer.overruns += missed;
        self.observer.before_changes(&mut run.tree, &self.hub);
        let (was_running, began) = (run.status == Status::Running, self.clock.steady_now());
        run.tick();
        let ended = self.clock.steady_now();
        self.observer.time_tick(ended - began, lateness);

        let restarts = self.pace.on_finish == OnFinish::Restart && !run.is_goal;
        let wants_more = run.deadline.take_if(|deadline| *deadline <= run.time).is_some()
            | self.hub.signal.wants_tick.swap(false, Acquire)
            | (restarts && was_running && run.status != Status::Running);
        if wants_more {
            let soon = run.time + self.haste.delay(ended - began, ended);
            run.deadline = Some(run.deadline.map_or(soon, |other| other.min(soon)));
        }
        if run.status != Status::Running && !restarts {
            run.phase = Phase::Finished;
            if self.pace.on_finish == OnFinish::Exit && !run.is_goal {
                self.exit = Some(if run.status == Status::Failure { FAILED } else { 0 });
            }
        }
        true
    }

    /// What can wait until the tick's cancels and goals have been sent.
    fn after_tick(&mut self) {
        let Some(run) = &mut self.run else { return };
        run.describe_failure();
        run.log_tick(self.clock.times.steady);
        self.observer.last_error = run.error().map(String::from).or(self.observer.last_error.take());
        self.observer.after_changes(run, self.clock.times.steady);
        match self.mode {
            Mode::Stepping(_) if !self.requests.is_busy() => self.pause(),
            Mode::Stepping(None) => self.mode = Mode::Stepping(Some(self.requests.ended)),
            _ => {}
        }
    }

    fn send(&mut self) {
        let trust = self.run.as_ref().map(|run| run.tree.trust()).unwrap_or_default();
        self.requests.flush(&self.hub, trust, self.clock.times);
    }

    fn send_and_report(&mut self) {
        self.send();
        self.report(false);
    }

    fn report(&mut self, is_tending: bool) {
        let now = self.clock.times.steady;
        if std::mem::take(&mut self.requests.goals.changed) {
            self.observer.unconfirmed = self.requests.goals.unconfirmed();
            self.observer.cancelling_runs = self.requests.goals.cancelling_runs();
            self.observer.is_outdated = true;
        }
        let situation = Situation {
            paused: self.mode == Mode::Paused,
            waits_for_clock: !self.clock.has_started(),
            tick_rate: self.pace.tick_rate,
        };
        self.observer.report(self.run.as_ref(), &situation, &self.hub, now);
        if is_tending {
            // Where ticks are frequent, tending rides on one instead of waking the thread by itself.
            let next_tick = self.grid.next.saturating_sub(self.clock.times.clock);
            let rides = self.is_ticking() && self.grid.period <= TEND_PERIOD && !self.clock.is_simulated();
            let periods = (TEND_PERIOD.as_nanos() / self.grid.period.as_nanos()) as u32;
            self.tend_at = now + if rides { next_tick + self.grid.period * (periods - 1) } else { TEND_PERIOD };
            if let Some(run) = &self.run {
                self.observer.report_state(run, &self.hub, now, false);
            }
        }
    }
}
