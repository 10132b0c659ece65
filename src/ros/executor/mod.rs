//! The tick's thread. Each turn it waits, takes what has come, ticks if there is cause, sends, and reports.
//!
//! It waits on rcl itself, so a guard's message, the tick that it causes and the cancel that follows share one thread.

mod clock;
mod observer;
mod operate;
mod run;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use clock::{Clock, Grid, Haste};
use observer::{Observer, Situation};
pub use operate::{Command, OnFinish, Operation, Pace, Reply};
use run::Phase;
pub use run::Run;

use super::hub::{Hub, ON_TICK_THREAD};
use super::rcl::{Result, WaitSet};
use super::report::Reporter;
use super::requests::Requests;
use super::topic::Intake;
use crate::Status;

/// How often servers are checked, and the state is considered.
const TEND_PERIOD: Duration = Duration::from_millis(100);
/// `ros2 launch` follows SIGINT with SIGTERM after 5 s, and the rest of the shutdown must fit in too.
const CANCEL_PATIENCE: Duration = Duration::from_millis(3500);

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

/// Tells another thread when the tick's thread should have woken.
pub struct Alarm {
    start: Instant,
    nanoseconds: AtomicU64,
}

impl Alarm {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { start: Instant::now(), nanoseconds: 0.into() })
    }

    /// Some builds of the middleware time their waits by the wall clock, and oversleep when it is set back.
    pub fn is_overdue(&self) -> bool {
        self.start.elapsed() > Duration::from_nanos(self.nanoseconds.load(Relaxed)) + Duration::from_millis(5)
    }
}

pub struct Executor {
    hub: Arc<Hub>,
    commands: mpsc::Receiver<(Command, Reply)>,
    wait_set: WaitSet,
    alarm: Arc<Alarm>,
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
}

impl Executor {
    pub fn new(
        hub: Arc<Hub>,
        commands: mpsc::Receiver<(Command, Reply)>,
        reporter: Reporter,
        alarm: Arc<Alarm>,
    ) -> Result<Self> {
        let pace = Pace::default();
        Ok(Self {
            commands,
            wait_set: WaitSet::new(hub.signal.guard.clone())?,
            clock: Clock::new(alarm.start),
            alarm,
            grid: Grid { period: pace.period(), next: Duration::ZERO },
            haste: Haste::default(),
            pace,
            intake: Intake::default(),
            requests: Requests::new(&hub),
            observer: Observer::new(reporter),
            run: None,
            mode: Mode::Normal,
            tick_now: false,
            tend_at: Duration::ZERO,
            exit: None,
            hub,
        })
    }

    /// Runs until it is stopped or its tree ends it, cancels what is left, and gives the exit status.
    pub fn serve(mut self) -> u8 {
        ON_TICK_THREAD.set(true);
        let runtime = self.hub.runtime.clone();
        let _for_async_leaves = runtime.enter();
        let served = catch_unwind(AssertUnwindSafe(|| {
            while self.exit.is_none() {
                self.turn()?;
            }
            self.halt_tree("the executor has shut down");
            Ok::<_, String>(())
        }));
        let status = match served {
            Ok(Ok(())) => self.exit.unwrap_or(0),
            Ok(Err(why)) => {
                tracing::error!("the executor cannot go on: {why}");
                self.abandon_tree("the executor has failed", FAILED)
            }
            Err(_) => self.abandon_tree("the executor has panicked", PANICKED),
        };
        self.exit = Some(status);
        if self.await_cancels() || status == PANICKED { status } else { UNCONFIRMED }
    }

    /// Ends the run without calling into its tree, whose state cannot be trusted.
    fn abandon_tree(&mut self, reason: &'static str, status: u8) -> u8 {
        self.requests.abandon_all(&self.hub, self.clock.steady_now());
        if let Some(run) = &mut self.run {
            (run.phase, run.status) = (Phase::Halted(reason), Status::Failure);
        }
        status
    }

    /// Tells whether every goal was seen to end.
    fn await_cancels(&mut self) -> bool {
        let give_up = self.clock.steady_now() + CANCEL_PATIENCE;
        self.observer.is_outdated = true;
        self.send_and_report();
        while !self.observer.unconfirmed.is_empty() && self.clock.steady_now() < give_up && self.turn().is_ok() {}
        self.observer.send_batch();
        if let Some(run) = &self.run {
            self.observer.report_state(run, &self.hub, self.clock.times.steady, true);
        }
        self.observer.unconfirmed.iter().for_each(|goal| tracing::error!("this may still be running: {goal}"));
        self.observer.unconfirmed.is_empty()
    }

    fn turn(&mut self) -> Result<()> {
        self.wait()?;
        let step = self.clock.advance(&self.hub);
        let times = self.clock.times;
        if let Some(run) = self.run.as_mut().filter(|_| self.mode != Mode::Paused) {
            run.time += step;
        }
        let has_data = self.intake.take(times.clock);
        self.requests.receive(times);
        // A guard's trigger can be lost, so the queue is looked at on every wake.
        let mut replies = Vec::new();
        while let Ok((command, reply)) = self.commands.try_recv() {
            replies.push((self.obey(command), reply));
        }
        if matches!(self.mode, Mode::Stepping(Some(ended)) if ended != self.requests.ended) {
            self.pause();
        }
        let ticked = self.tick_if_due(has_data);
        let is_tending = times.steady >= self.tend_at;
        if is_tending {
            self.requests.tend(&self.hub, times.steady);
        }
        self.requests.flush(&self.hub, times);
        if ticked {
            self.after_tick();
        }
        self.report(is_tending);
        // The caller hears of a halt only after its cancels have gone out.
        for (outcome, reply) in replies {
            let _ = reply.send(outcome);
        }
        Ok(())
    }

    fn is_ticking(&self) -> bool {
        let has_work = self.run.as_ref().is_some_and(|run| run.phase == Phase::Ticking);
        has_work && self.mode != Mode::Paused && self.clock.has_started() && self.exit.is_none()
    }

    fn wait(&mut self) -> Result<()> {
        let times = self.clock.times;
        let mut wake = self.observer.deadline().min(self.tend_at);
        let mut wake_by = |time: Option<Duration>| wake = time.map_or(wake, |time| time.min(wake));
        wake_by(self.requests.deadline(times.steady));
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
        self.clock.list(&mut self.wait_set);
        self.intake.list(&self.hub, &mut self.wait_set);
        self.requests.list(&mut self.wait_set);
        self.alarm.nanoseconds.store(wake.as_nanos() as u64, Relaxed);
        let waited = self.wait_set.wait(wake.saturating_sub(self.clock.steady_now()));
        self.wait_set.subscriptions.clear();
        self.wait_set.clients.clear();
        waited.map(drop)
    }

    fn tick_if_due(&mut self, has_data: bool) -> bool {
        let (is_ticking, now) = (self.is_ticking(), self.clock.times.clock);
        let scheduled = self.grid.take_due(now);
        let Some(run) = self.run.as_mut().filter(|_| is_ticking) else { return false };
        let is_woken = self.hub.signal.wants_tick.swap(false, Acquire);
        // After a time without ticks, those that were not due are no overruns.
        let is_starting = std::mem::take(&mut self.tick_now);
        let mut has_event =
            || is_woken || run.deadline.is_some_and(|it| it <= run.time) || (has_data && run.tree.has_news());
        if !(is_starting || scheduled.is_some() || (self.pace.tick_on_event && has_event())) {
            return false;
        }
        // Simulated time comes in steps, which can be longer than a period through no fault of ours.
        let (lateness, missed) = scheduled.filter(|_| !is_starting && !self.clock.is_simulated()).unwrap_or_default();
        self.observer.overruns += missed;
        self.observer.before_changes(&mut run.tree);
        let (was_running, began) = (run.status == Status::Running, self.clock.steady_now());
        run.tick();
        let ended = self.clock.steady_now();
        self.observer.time_tick(ended - began, lateness);

        let restarts = self.pace.on_finish == OnFinish::Restart && !run.is_goal;
        let wants_more = run.deadline.take_if(|deadline| *deadline <= run.time).is_some()
            | self.hub.signal.wants_tick.swap(false, Acquire)
            | (restarts && was_running && run.status != Status::Running);
        if wants_more && self.haste.allows(ended - began, ended) {
            run.deadline = Some(run.time);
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
        run.log_tick(self.clock.times.steady);
        self.observer.after_changes(run, &self.hub, self.clock.times.steady);
        match self.mode {
            Mode::Stepping(_) if !self.requests.is_busy() => self.pause(),
            Mode::Stepping(None) => self.mode = Mode::Stepping(Some(self.requests.ended)),
            _ => {}
        }
    }

    fn send_and_report(&mut self) {
        self.requests.flush(&self.hub, self.clock.times);
        self.report(false);
    }

    fn report(&mut self, is_tending: bool) {
        let now = self.clock.times.steady;
        if std::mem::take(&mut self.requests.goals.changed) {
            (self.observer.unconfirmed, self.observer.is_outdated) = (self.requests.goals.unconfirmed(), true);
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
