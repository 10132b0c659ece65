//! The life of a goal that has been sent, as a state machine with no I/O and no clock.
//!
//! Give it what happens with [`Life::handle`]. Then call [`Life::expire`], send what [`Life::poll_cancel`] and
//! [`Life::poll_result_request`] ask for, and come back by [`Life::deadline`]. Any message may be lost,
//! repeated or late.

use std::time::Duration;

/// How a server ended a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Terminal {
    Succeeded,
    Aborted,
    Cancelled,
}

/// What the leaf that owns a goal is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// The server ended it.
    Ended(Terminal),
    /// The server would not take it.
    Rejected,
    /// The server did not take it in time. It is being cancelled.
    NotAccepted,
    /// The server is gone, or no longer knows it.
    Lost,
}

/// Something that bears on a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// Its owner no longer wants it.
    Halt,
    /// An acceptance, feedback or a status shows that the server runs it.
    Running,
    /// The reply to the goal request is no.
    Rejected,
    /// A cancel reply lists it, or a status shows that it is being cancelled.
    Cancelling,
    /// The server knows it, and will not cancel it.
    CancelRefused,
    /// A cancel reply says that the server does not know it, or that it has ended.
    CancelMissed,
    /// A status shows that it has ended.
    Ended(Terminal),
    /// Its result has come.
    Result(Terminal),
    /// A result reply says that the server does not know it.
    Unknown,
    /// No server is in the graph.
    ServerGone,
    /// A server has come or gone, and one is there now.
    ServerChanged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    /// The server may or may not have it.
    Sent {
        until: Duration,
    },
    Running,
    /// It has ended, and its result is awaited.
    Ending {
        terminal: Terminal,
        until: Duration,
    },
    /// It is presumed dead. Any sign of life brings the cancel back, since a cut link looks like a dead server.
    Dormant,
    Over,
}

/// A request that is repeated, with back-off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Retry {
    at: Duration,
    gap: Duration,
    left: u32,
}

impl Retry {
    const ENDLESS: u32 = u32::MAX;

    fn new(at: Duration, gap: Duration, left: u32) -> Self {
        Self { at, gap, left }
    }

    fn due(&self) -> Option<Duration> {
        (self.left > 0).then_some(self.at)
    }

    fn poll(&mut self, now: Duration, longest_gap: Duration) -> bool {
        let is_due = self.due().is_some_and(|at| at <= now);
        if is_due {
            let left = if self.left == Self::ENDLESS { self.left } else { self.left - 1 };
            *self = Self { at: now + self.gap, gap: (self.gap * 2).min(longest_gap), left };
        }
        is_due
    }
}

/// Long enough for a healthy server to have answered, so that it sees one cancel.
const CANCEL_GAP: Duration = Duration::from_millis(250);
/// Short enough that several cancels fit into a shutdown.
const LONGEST_CANCEL_GAP: Duration = Duration::from_secs(1);
const RESULT_GAP: Duration = Duration::from_millis(100);
const LONGEST_RESULT_GAP: Duration = Duration::from_millis(400);
/// Requests to a server that has just appeared can be lost. This many span slow discovery, about 4 s.
const PROBES: u32 = 12;
/// How long a result may trail the status that shows the end.
const RESULT_PATIENCE: Duration = Duration::from_secs(5);
/// How long a halted goal that no server has ever acknowledged stays listed.
const ACCEPT_PATIENCE: Duration = Duration::from_secs(60);

/// How long a server must go on saying that it does not know such a goal, once its acceptance is overdue. rclcpp drops a
/// goal whose acceptance it cannot deliver, and says no more of it than that.
const DENIAL_PATIENCE: Duration = Duration::from_millis(1500);

/// One goal, from when it is sent until it is known to have ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Life {
    stage: Stage,
    /// When it stopped being wanted.
    halted: Option<Duration>,
    verdict: Option<Verdict>,
    cancel: Retry,
    result: Retry,
    cancel_unanswered: bool,
    refused: bool,
    /// The server has said once that it does not know the goal. A request can overtake an acceptance, so once is not proof.
    doubted: bool,
    accept_by: Duration,
    /// When a cancel's reply first said that the server, which has never acknowledged the goal, does not know it.
    denied_since: Option<Duration>,
}

impl Life {
    /// A goal that has just been sent.
    pub fn sent(now: Duration, accept_timeout: Duration) -> Self {
        Self {
            stage: Stage::Sent { until: now.saturating_add(accept_timeout) },
            halted: None,
            verdict: None,
            cancel: Retry::default(),
            result: Retry::default(),
            cancel_unanswered: false,
            refused: false,
            doubted: false,
            accept_by: now.saturating_add(accept_timeout),
            denied_since: None,
        }
    }

    /// A running goal that a dead executor left behind.
    pub fn orphan(now: Duration) -> Self {
        let mut life = Self::sent(now, Duration::ZERO);
        life.handle(Event::Halt, now);
        life.handle(Event::Running, now);
        life
    }

    /// Takes in an event.
    pub fn handle(&mut self, event: Event, now: Duration) {
        self.cancel_unanswered &= !matches!(event, Event::Cancelling | Event::CancelRefused | Event::CancelMissed);
        self.verdict.take_if(|_| event == Event::Halt);
        match (self.stage, event) {
            (Stage::Over, _) => {}
            (_, Event::Result(terminal)) => self.finish(Verdict::Ended(terminal)),
            (Stage::Ending { terminal, .. }, Event::Unknown | Event::ServerGone) => {
                self.finish(Verdict::Ended(terminal))
            }
            (Stage::Ending { .. }, Event::Halt) => self.stage = Stage::Over,
            (Stage::Ending { .. }, _) => {}
            (_, Event::Halt) => self.abandon(now),
            (_, Event::Ended(_)) if self.halted.is_some() => self.stage = Stage::Over,
            (stage, Event::Ended(terminal)) => {
                // If the result has been asked for, it is most likely on its way.
                let has_asked = stage == Stage::Running && self.result.left == 0;
                self.result = Retry::new(if has_asked { now + RESULT_GAP } else { now }, RESULT_GAP, Retry::ENDLESS);
                self.stage = Stage::Ending { terminal, until: now + RESULT_PATIENCE };
            }
            (Stage::Sent { .. } | Stage::Dormant, Event::Rejected) => self.finish(Verdict::Rejected),
            (_, Event::Running | Event::Cancelling | Event::CancelRefused) => self.see_running(event, now),
            (Stage::Running, Event::Unknown) if self.doubted => self.lose(now),
            (Stage::Running, Event::Unknown) => {
                self.doubted = true;
                self.result = Retry::new(now + RESULT_GAP, RESULT_GAP, PROBES);
            }
            (Stage::Running, Event::CancelMissed) if self.result.left == 0 => {
                self.result = Retry::new(now, RESULT_GAP, 1)
            }
            (Stage::Sent { .. }, Event::CancelMissed) if self.halted.is_some() => {
                let denied_for = now - *self.denied_since.get_or_insert(now);
                if denied_for >= DENIAL_PATIENCE && now >= self.accept_by {
                    self.lose(now);
                }
            }
            (Stage::Sent { .. } | Stage::Running, Event::ServerGone) => self.lose(now),
            (Stage::Running, Event::ServerChanged) => self.result = Retry::new(now, RESULT_GAP, PROBES),
            (Stage::Dormant, Event::ServerChanged) => self.cancel = Retry::new(now, CANCEL_GAP, 4),
            _ => {}
        }
    }

    fn see_running(&mut self, event: Event, now: Duration) {
        if self.stage != Stage::Running {
            (self.stage, self.doubted) = (Stage::Running, false);
            self.result = Retry::new(now, RESULT_GAP, 1);
            // A cancel that came before the server knew the goal did nothing.
            self.keep_cancelling(if event == Event::Running { now } else { now + CANCEL_GAP });
        }
        self.doubted &= event != Event::Running;
        self.refused = (self.refused || event == Event::CancelRefused) && event != Event::Cancelling;
        if event == Event::Cancelling {
            self.cancel = Retry::default();
        }
    }

    fn keep_cancelling(&mut self, from: Duration) {
        if self.halted.is_some() {
            self.cancel = Retry::new(from, CANCEL_GAP, Retry::ENDLESS);
        }
    }

    fn abandon(&mut self, now: Duration) {
        if self.halted.is_none() {
            self.halted = Some(now);
            self.keep_cancelling(now);
            if let Stage::Sent { until } = &mut self.stage {
                *until = now + ACCEPT_PATIENCE;
            }
        }
    }

    fn tell(&mut self, verdict: Verdict) {
        if self.halted.is_none() {
            self.verdict = Some(verdict);
        }
    }

    fn finish(&mut self, verdict: Verdict) {
        self.tell(verdict);
        self.stage = Stage::Over;
    }

    fn lose(&mut self, now: Duration) {
        self.tell(Verdict::Lost);
        self.abandon(now);
        (self.stage, self.cancel, self.result) = (Stage::Dormant, Retry::new(now, CANCEL_GAP, 1), Retry::default());
    }

    /// Applies the time limits that have passed.
    pub fn expire(&mut self, now: Duration) {
        match self.stage {
            Stage::Sent { until } if until <= now && self.halted.is_none() => {
                self.tell(Verdict::NotAccepted);
                self.abandon(now);
            }
            Stage::Sent { until } if until <= now => self.lose(now),
            Stage::Ending { terminal, until } if until <= now => self.finish(Verdict::Ended(terminal)),
            _ => {}
        }
    }

    /// When a cancel is next to be sent.
    pub fn cancel_due(&self) -> Option<Duration> {
        self.cancel.due().filter(|_| !self.is_over())
    }

    /// Whether to send a cancel now.
    pub fn poll_cancel(&mut self, now: Duration) -> bool {
        let is_due = !self.is_over() && self.cancel.poll(now, LONGEST_CANCEL_GAP);
        self.cancel_unanswered |= is_due;
        is_due
    }

    /// Whether to ask for the result now.
    pub fn poll_result_request(&mut self, now: Duration) -> bool {
        !self.is_over() && self.result.poll(now, LONGEST_RESULT_GAP)
    }

    /// What to tell the owner. It is given at most once, and never after a halt.
    pub fn take_verdict(&mut self) -> Option<Verdict> {
        self.verdict.take()
    }

    /// When it next has something to do, if no event comes first.
    pub fn deadline(&self) -> Option<Duration> {
        let limit = match self.stage {
            Stage::Over => return None,
            Stage::Sent { until } | Stage::Ending { until, .. } => Some(until),
            Stage::Running | Stage::Dormant => None,
        };
        [limit, self.cancel.due(), self.result.due()].into_iter().flatten().min()
    }

    /// When it was halted, if it was and may still be running.
    pub fn unconfirmed_since(&self) -> Option<Duration> {
        self.halted.filter(|_| matches!(self.stage, Stage::Sent { .. } | Stage::Running))
    }

    /// Whether its owner still waits for the server to take it.
    pub fn awaits_acceptance(&self) -> bool {
        self.halted.is_none() && matches!(self.stage, Stage::Sent { .. })
    }

    /// Whether a cancel is on its way, and not yet overdue.
    pub fn awaits_cancel_reply(&self, now: Duration) -> bool {
        self.cancel_unanswered && !self.is_over() && self.cancel.due().is_some_and(|again| now < again)
    }

    /// Whether the server's latest word is a refusal to cancel it.
    pub fn is_refused(&self) -> bool {
        self.refused
    }

    /// Whether it is presumed dead, without proof.
    pub fn is_dormant(&self) -> bool {
        self.stage == Stage::Dormant
    }

    /// Whether it is known not to run, so that it can be forgotten.
    pub fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }
}
