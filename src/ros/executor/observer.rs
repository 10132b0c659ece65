//! Decides what to report and when, and copies it out of the tree. Making messages of it is another thread's work.

use std::time::Duration;

use super::run::{Phase, Run};
use crate::monitor::wire::{Stamp, TreeStatus};
use crate::ros::hub::Hub;
use crate::ros::report::{Batch, Heartbeat, Report, Reporter, Snapshot, Summary};
use crate::{Status, Tree};

const HEARTBEAT: Duration = Duration::from_secs(1);
const BATCH_PERIOD: Duration = Duration::from_millis(20);
const BATCH_EVENTS: usize = 4096;
const STATE_PERIOD: Duration = Duration::from_millis(100);
/// About ten times what it costs to publish the state of one node.
const STATE_PERIOD_PER_NODE: Duration = Duration::from_micros(5);

/// The durations and lateness of some ticks.
#[derive(Clone, Copy, Default)]
struct Window {
    ticks: u32,
    total: Duration,
    longest: Duration,
    latest: Duration,
}

/// What the status says besides the run.
pub struct Situation {
    pub paused: bool,
    pub waits_for_clock: bool,
    pub tick_rate: f64,
}

pub struct Observer {
    pub reporter: Reporter,
    /// Something in the status may have changed.
    pub is_outdated: bool,
    pub overruns: u64,
    pub unconfirmed: Vec<String>,
    /// The runs that sent those goals.
    pub cancelling_runs: Vec<u64>,
    /// The newest run-time error since the last heartbeat, which a restart of the tree would otherwise hide.
    pub last_error: Option<String>,
    last: Option<Summary>,
    heartbeat_at: Duration,
    /// The second before this one, and this one.
    windows: [Window; 2],
    /// Whether the events have a subscriber, and when the changes that are being recorded began.
    has_listeners: bool,
    changed_at: Stamp,
    batch: Option<Batch>,
    batch_at: Duration,
    /// The count of events when they were last taken, and after the last one that was sent.
    events_taken: u64,
    events_sent: u64,
    /// When the state was last sent, and the count of ticks and events then.
    state_sent: Option<(Duration, (u64, u64))>,
    state_subscribers: usize,
}

impl Observer {
    pub fn new(reporter: Reporter) -> Self {
        Self {
            reporter,
            is_outdated: true,
            overruns: 0,
            unconfirmed: Vec::new(),
            cancelling_runs: Vec::new(),
            last_error: None,
            last: None,
            heartbeat_at: Duration::ZERO,
            windows: Default::default(),
            has_listeners: false,
            changed_at: Stamp::default(),
            batch: None,
            batch_at: Duration::ZERO,
            events_taken: 0,
            events_sent: 0,
            state_sent: None,
            state_subscribers: 0,
        }
    }

    pub fn begin_run(&mut self, run: Option<&Run>) {
        self.send_batch();
        self.last_error = None;
        (self.events_taken, self.events_sent, self.state_sent, self.is_outdated) = (0, 0, None, true);
        self.reporter.send(Report::Structure(run.map(|run| (run.id, run.label.clone(), run.tree.program().clone()))));
    }

    pub fn count_listeners(&mut self) {
        self.has_listeners = self.reporter.event_subscribers() > 0;
    }

    /// Has the tree record its next changes, if someone listens and the reporter keeps up.
    pub fn before_changes(&mut self, tree: &mut Tree, hub: &Hub) {
        let is_wanted = self.has_listeners && !self.reporter.is_behind();
        if is_wanted {
            self.changed_at = hub.stamp();
        }
        tree.history().capacity = match &self.batch {
            _ if !is_wanted => 0,
            // A batch has no gaps inside it.
            Some(batch) if batch.first + batch.events.len() as u64 != self.events_taken => 0,
            batch => BATCH_EVENTS - batch.as_ref().map_or(0, |batch| batch.events.len()),
        };
    }

    pub fn after_changes(&mut self, run: &mut Run, now: Duration) {
        let history = run.tree.history();
        self.is_outdated |= std::mem::take(&mut history.summary_changed);
        let first = std::mem::replace(&mut self.events_taken, history.count);
        if !history.events.is_empty() {
            let (tick, program) = (run.tree.ticks(), run.tree.program().clone());
            if self.batch.is_none() {
                self.batch_at = now + BATCH_PERIOD;
            }
            let (dropped, stamp) = (first - self.events_sent, self.changed_at);
            let batch =
                self.batch.get_or_insert_with(|| Batch { run: run.id, program, first, dropped, events: Vec::new() });
            batch.events.extend(run.tree.history().events.drain(..).map(|event| (stamp, tick, event)));
        }
    }

    pub fn time_tick(&mut self, duration: Duration, lateness: Duration) {
        let Window { ticks, total, longest, latest } = self.windows[1];
        self.windows[1] = Window {
            ticks: ticks + 1,
            total: total + duration,
            longest: longest.max(duration),
            latest: latest.max(lateness),
        };
    }

    pub fn send_batch(&mut self) {
        if let Some(batch) = self.batch.take() {
            self.events_sent = batch.first + batch.events.len() as u64;
            self.reporter.send(Report::Events(batch));
        }
    }

    /// Sends the status if it has changed, and whatever else is due.
    pub fn report(&mut self, run: Option<&Run>, situation: &Situation, hub: &Hub, now: Duration) {
        if now >= self.batch_at {
            self.send_batch();
        }
        let is_heartbeat = now >= self.heartbeat_at;
        if is_heartbeat || (self.is_outdated && !self.reporter.is_swamped()) {
            self.is_outdated = false;
            let summary = summarise(run, situation, &self.unconfirmed);
            let summary = Summary { cancelling_runs: self.cancelling_runs.clone(), ..summary };
            if is_heartbeat || self.last.as_ref() != Some(&summary) {
                self.send_status(summary, run, situation, hub, is_heartbeat);
            }
        }
        if is_heartbeat {
            self.heartbeat_at = now + HEARTBEAT;
            self.windows = [self.windows[1], Window::default()];
        }
    }

    fn send_status(
        &mut self,
        summary: Summary,
        run: Option<&Run>,
        situation: &Situation,
        hub: &Hub,
        is_heartbeat: bool,
    ) {
        let [old, new] = self.windows;
        let figures = TreeStatus {
            stamp: hub.stamp(),
            tree: run.map(|run| run.label.to_string()).unwrap_or_default(),
            ticks: run.map_or(0, |run| run.tree.ticks()),
            overruns: self.overruns,
            tick_rate: situation.tick_rate,
            tick_duration_mean: (old.total + new.total).as_secs_f64() / f64::from((old.ticks + new.ticks).max(1)),
            tick_duration_max: old.longest.max(new.longest).as_secs_f64(),
            tick_lateness_max: old.latest.max(new.latest).as_secs_f64(),
            ..TreeStatus::default()
        };
        self.last = Some(summary.clone());
        let heartbeat = is_heartbeat
            .then(|| Heartbeat { error: self.last_error.take().or_else(|| run?.error().map(String::from)) });
        self.reporter.send(Report::Status {
            summary,
            figures,
            program: run.map(|run| run.tree.program().clone()),
            heartbeat,
        });
    }

    /// Sends the state if someone listens and it is due, or `at_once`.
    pub fn report_state(&mut self, run: &Run, hub: &Hub, now: Duration, at_once: bool) {
        let subscribers = self.reporter.state_subscribers();
        let has_newcomer = subscribers > std::mem::replace(&mut self.state_subscribers, subscribers);
        let (tree, version) = (&run.tree, (run.tree.ticks(), self.events_taken));
        let shortest = STATE_PERIOD.max(STATE_PERIOD_PER_NODE * tree.program().nodes().len() as u32);
        let is_due = |(then, sent)| now - then >= if sent == version { shortest.max(HEARTBEAT) } else { shortest };
        if subscribers == 0
            || !(at_once || has_newcomer || (self.state_sent.is_none_or(is_due) && !self.reporter.is_behind()))
        {
            return;
        }
        self.send_batch();
        self.state_sent = Some((now, version));
        self.reporter.send(Report::State(Snapshot::of(
            run.id,
            tree,
            self.events_taken,
            &run.hidden_failures,
            hub.stamp(),
        )));
    }

    /// When, on the steady clock, there is next something to send.
    pub fn deadline(&self) -> Duration {
        if self.batch.is_some() { self.batch_at.min(self.heartbeat_at) } else { self.heartbeat_at }
    }
}

fn summarise(run: Option<&Run>, situation: &Situation, unconfirmed: &[String]) -> Summary {
    const REASONS: usize = 8;
    let mut summary = Summary { paused: situation.paused, unconfirmed: unconfirmed.into(), ..Summary::default() };
    let Some(run) = run else {
        return Summary { message: "no tree is loaded; set the parameter `tree`".into(), ..summary };
    };
    (summary.run, summary.status, summary.is_over) = (run.id, run.status, run.phase != Phase::Ticking);
    let mut reasons = Vec::new();
    for node in run.tree.running().filter(|_| run.status == Status::Running) {
        if node.kind().is_leaf() {
            summary.running.push(node.index);
        }
        if reasons.len() < REASONS && !run.tree.reason(node.index).is_empty() {
            reasons.push(format!("{}: {}", node.label(), run.tree.reason(node.index)));
        }
    }
    summary.message = match run.phase {
        Phase::Halted(reason) => reason.into(),
        Phase::Ticking if situation.paused => "paused; call ~/resume to go on".into(),
        Phase::Ticking if situation.waits_for_clock => "waiting for a first message on /clock (use_sim_time)".into(),
        _ if run.status == Status::Failure => run.failure.clone(),
        _ => reasons.join("; "),
    };
    summary
}
