//! A goal or a call as a future. The leaf holds the [`Ticket`], and the tick's thread holds the [`Promise`].

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::bindings::Ending;
use crate::ros::Lock;
use crate::ros::hub::Signal;
use crate::ros::message::Message;

/// How a goal or a call ended.
pub struct End {
    pub ending: Ending,
    pub reason: String,
    /// The result or the response.
    pub answer: Option<Arc<Message>>,
}

impl End {
    pub fn error(reason: String) -> Self {
        Self { ending: Ending::Error, reason, answer: None }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    Queued,
    Sent,
    Accepted,
}

/// What is known before the end.
#[derive(Default)]
pub struct Progress {
    pub stage: Stage,
    /// What it waits for, if that is worth saying.
    pub note: String,
    /// Feedback that the leaf has not taken yet.
    pub feedback: Option<Arc<Message>>,
    /// What to send in place of the order's own request, which has been outdated while it waited.
    pub newer_request: Option<Message>,
    /// Its leaf has ordered a newer goal in its place.
    pub is_replaced: bool,
    /// Why its leaf let go of it, for the log.
    pub halt_cause: Option<String>,
    /// On the node's clock.
    pub sent_at: Option<Duration>,
    pub ended_at: Option<Duration>,
    end: Option<End>,
    waker: Option<Waker>,
    abandoned: bool,
}

/// The future of a goal or a call. Dropping it cancels the goal.
pub struct Ticket {
    shared: Arc<Mutex<Progress>>,
    signal: Arc<Signal>,
}

impl Ticket {
    pub fn new(signal: Arc<Signal>) -> (Self, Promise) {
        let shared = Arc::<Mutex<Progress>>::default();
        (Self { shared: shared.clone(), signal }, Promise(shared))
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.shared.held()
    }

    pub fn poll_with(&mut self, waker: &Waker) -> Poll<End> {
        Pin::new(self).poll(&mut Context::from_waker(waker))
    }

    /// Takes the end, if it has come and is that the server did not answer.
    pub fn take_error(&self) -> Option<End> {
        self.progress().end.take_if(|end| end.ending == Ending::Error)
    }
}

impl Future for Ticket {
    type Output = End;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<End> {
        let mut progress = self.progress();
        progress.waker.get_or_insert_with(|| context.waker().clone()).clone_from(context.waker());
        progress.end.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.progress().abandoned = true;
        self.signal.nudge();
    }
}

pub struct Promise(Arc<Mutex<Progress>>);

impl Promise {
    pub fn is_abandoned(&self) -> bool {
        self.0.held().abandoned
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.0.held()
    }

    pub fn mark_sent(&self, now: Duration) {
        self.reach(Stage::Sent);
        self.0.held().sent_at = Some(now);
    }

    pub fn reach(&self, stage: Stage) {
        let mut progress = self.0.held();
        if progress.stage != stage {
            progress.stage = stage;
            progress.note.clear();
        }
    }

    pub fn note(&self, parts: &[&str]) {
        let note = &mut self.0.held().note;
        note.clear();
        note.extend(parts.iter().copied());
    }

    pub fn give_feedback(&self, feedback: Arc<Message>) {
        self.0.held().feedback = Some(feedback);
    }

    pub fn end(&self, end: End, now: Duration) {
        let mut progress = self.0.held();
        (progress.end, progress.ended_at) = (Some(end), Some(now));
        if let Some(waker) = progress.waker.take().filter(|_| !progress.abandoned) {
            drop(progress);
            waker.wake();
        }
    }

    pub fn fail(&self, reason: String, now: Duration) {
        self.end(End::error(reason), now);
    }
}
