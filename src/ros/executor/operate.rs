//! What other threads ask of the tick's thread.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::run::{Phase, Run};
use super::{Executor, Mode};
use crate::Value;
use crate::ros::chores;
use crate::ros::rcl::Subscription;

pub const HALTED_BY_OPERATOR: &str = "halted by ~/halt; call ~/restart to start again";

/// What to do when the tree ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFinish {
    Hold,
    Restart,
    Exit,
}

/// The settings that say when to tick.
#[derive(Clone, Copy, PartialEq)]
pub struct Pace {
    pub tick_rate: f64,
    pub tick_on_event: bool,
    pub on_finish: OnFinish,
}

impl Default for Pace {
    fn default() -> Self {
        Self { tick_rate: 100.0, tick_on_event: true, on_finish: OnFinish::Hold }
    }
}

impl Pace {
    pub(super) fn period(&self) -> Duration {
        Duration::from_secs_f64(1.0 / self.tick_rate)
    }
}

#[derive(Clone, Copy)]
pub enum Operation {
    Pause,
    Resume,
    Step,
    Halt,
}

pub enum Command {
    /// Halts the tree and starts another, or none. A pause lasts through it unless `unpause`.
    Swap {
        run: Option<Box<Run>>,
        unpause: bool,
    },
    /// Sets root entries, all before the next tick.
    Set(Vec<(String, Option<Value>)>),
    Pace(Pace),
    /// Follows `/clock` through this subscription, or else the steady clock.
    Clock(Option<Arc<Subscription>>),
    Operate(Operation),
    /// Halts the tree if it is still that run.
    Cancel(u64),
    /// Cancels every goal, and exits with this status.
    Stop(u8),
}

/// What was done, or why it was not.
pub type Reply = oneshot::Sender<Result<&'static str, &'static str>>;

impl Executor {
    pub(super) fn obey(&mut self, command: Command) -> Result<&'static str, &'static str> {
        self.observer.is_outdated = true;
        match command {
            _ if self.exit.is_some() => return Err("the executor is shutting down"),
            Command::Swap { run, unpause } => self.swap(run.map(|run| *run), unpause),
            Command::Set(entries) => {
                if let Some(run) = &mut self.run {
                    entries.into_iter().for_each(|(key, value)| run.tree.set(&key, value));
                    run.deadline = Some(run.time);
                }
            }
            Command::Pace(pace) => {
                if pace.tick_rate != self.pace.tick_rate {
                    self.grid.period = pace.period();
                    self.hub.set_tick_period(pace.period());
                    self.grid.next = self.clock.times.clock + self.grid.period;
                }
                self.pace = pace;
            }
            Command::Clock(source) => {
                // Nothing ticks before the first message on /clock, and no goal may run unwatched until then.
                if let Some(run) = self.run.as_mut().filter(|_| source.is_some()) {
                    run.tree.suspend();
                }
                self.clock.follow(source);
                self.start_ticking();
            }
            Command::Operate(operation) => return self.operate(operation),
            Command::Cancel(id) if self.run.as_ref().is_some_and(|run| run.id == id) => {
                self.halt_tree("its goal was cancelled")
            }
            Command::Cancel(_) => {}
            Command::Stop(status) => self.exit = Some(status),
        }
        Ok("")
    }

    fn swap(&mut self, mut run: Option<Run>, unpause: bool) {
        self.halt_tree("another tree has taken its place");
        // The goal that started the old run ends when it hears this.
        if self.run.as_ref().is_some_and(|run| run.is_goal) {
            self.send_and_report();
        }
        if let Some(run) = &mut run {
            run.tree.set_waker(self.hub.signal.clone().into());
        }
        self.observer.begin_run(run.as_ref());
        self.requests.begin_run(&self.hub, run.as_ref().map_or(0, |run| run.id));
        chores::discard(std::mem::replace(&mut self.run, run));
        self.mode = if unpause || self.mode == Mode::Normal { Mode::Normal } else { Mode::Paused };
        self.start_ticking();
    }

    fn start_ticking(&mut self) {
        self.tick_now = true;
        self.grid.next = self.clock.times.clock;
    }

    pub(super) fn halt_tree(&mut self, reason: &'static str) {
        let Some(run) = &mut self.run else { return };
        self.observer.before_changes(&mut run.tree, &self.hub);
        run.halt(reason);
        run.log_failures(self.clock.times.steady);
        self.requests.goals.halt_cause = Some(reason);
        self.observer.after_changes(run, self.clock.times.steady);
        self.observer.is_outdated = true;
    }

    pub(super) fn pause(&mut self) {
        if let Some(run) = &mut self.run {
            run.tree.suspend();
        }
        (self.mode, self.observer.is_outdated) = (Mode::Paused, true);
        self.requests.goals.halt_cause = Some("the tree is paused");
        self.send();
    }

    fn operate(&mut self, operation: Operation) -> Result<&'static str, &'static str> {
        let is_live = self.run.as_ref().is_some_and(|run| run.phase == Phase::Ticking);
        let done = match (operation, self.mode) {
            (Operation::Halt, _) if is_live => {
                self.halt_tree(HALTED_BY_OPERATOR);
                self.mode = Mode::Normal;
                "halted"
            }
            (Operation::Halt, _) => {
                // Nothing should run in a tree that has ended, and an operator's halt does not rely on that.
                self.halt_tree(HALTED_BY_OPERATOR);
                return Ok("no tree is running");
            }
            (Operation::Pause, _) => {
                self.pause();
                "paused"
            }
            (Operation::Resume, Mode::Normal) if is_live => return Ok("the tree is not paused"),
            (Operation::Resume | Operation::Step, Mode::Normal) if !is_live => {
                return Err("no tree is running; call ~/restart or set `tree`");
            }
            (Operation::Resume, _) => {
                self.mode = Mode::Normal;
                self.start_ticking();
                "resumed"
            }
            (Operation::Step, Mode::Normal) => return Err("the tree is not paused; call ~/pause first"),
            (Operation::Step, Mode::Stepping(_)) => return Err("the last step has not ended"),
            (Operation::Step, Mode::Paused) => {
                let run =
                    self.run.as_mut().filter(|_| is_live).ok_or("no tree is running; call ~/restart or set `tree`")?;
                run.time += self.grid.period;
                self.mode = Mode::Stepping(None);
                self.start_ticking();
                "stepping"
            }
        };
        tracing::info!("{done}");
        Ok(done)
    }
}
