//! What the tree says and does not wait for: messages, and the calls of a clean-up.
//!
//! They go out in the order in which leaves said them. The outbox holds each endpoint until its word has arrived, so a
//! swap or an exit that follows at once loses nothing.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::delivery::Delivery;
use super::{End, Order, Stage, Ticket};
use crate::bindings::Ending;
use crate::ros::message::Message;
use crate::ros::outlet::Outlet;

/// How long a word waits for the call before it to be answered. A goal waits for the words before it no longer either.
pub(super) const TURN: Duration = Duration::from_millis(250);
/// How long a word that has been sent is waited for. Fast DDS asks for an acknowledgement every 3 s.
pub(super) const DELIVERY: Duration = Duration::from_millis(3500);
/// How many calls may wait for their servers.
const MOST_CALLS: usize = 1024;

pub struct Word {
    pub leaf: Arc<str>,
    pub content: Content,
    pub priority: Priority,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    /// Its leaf has waited for discovery.
    Ordinary,
    /// It is part of a clean-up or leads to a critical leaf, so its leaf could not wait.
    LastWord,
    /// It waits for no response, so neither do the words before it.
    Critical,
}

pub enum Content {
    /// Its endpoint may not be open yet.
    Opening(BoxFuture<'static, Result<Content, String>>),
    Message(Arc<Outlet>, Message),
    Call(Order, Ticket),
    /// A call that its leaf had already ordered.
    Called(Ticket),
}

/// A call that has been ordered and not answered.
struct Call {
    leaf: Arc<str>,
    ticket: Ticket,
    /// Until when the words after it wait.
    holds_until: Duration,
    /// Once it has been sent: until when the response is waited for.
    give_up_at: Option<Duration>,
}

#[derive(Default)]
pub struct Outbox {
    /// Each with the time after which it waits for no earlier word.
    waiting: VecDeque<(Word, Duration)>,
    calls: VecDeque<Call>,
    deliveries: Vec<Delivery>,
}

impl Outbox {
    pub fn add(&mut self, word: Word, now: Duration) {
        self.waiting.push_back((word, now + TURN));
    }

    /// Sends whatever may go. `call` takes an order, and sends it at once if it can.
    pub fn flush(&mut self, now: Duration, mut call: impl FnMut(Order)) {
        self.calls.retain_mut(|call| call.is_pending(now));
        self.deliveries.iter_mut().for_each(|delivery| delivery.catch_up(now));
        let mut opening = Vec::new();
        let mut hurried =
            self.waiting.iter().rposition(|(word, _)| word.priority == Priority::Critical).map_or(0, |last| last + 1);
        while let Some((word, due)) = self.waiting.pop_front() {
            let awaits_a_response = hurried == 0 && self.calls.iter().any(|call| now < call.holds_until);
            let is_held = awaits_a_response || !opening.is_empty();
            hurried = hurried.saturating_sub(1);
            if is_held && now < due {
                self.waiting.push_front((word, due));
                break;
            }
            opening.extend(self.send(word, now, &mut call).map(|word| (word, due)));
        }
        opening.into_iter().rev().for_each(|word| self.waiting.push_front(word));
    }

    /// Gives the word back if its endpoint is still being opened.
    fn send(&mut self, mut word: Word, now: Duration, call: &mut impl FnMut(Order)) -> Option<Word> {
        let ticket = match word.content {
            Content::Opening(ref mut opening) => {
                return match opening.now_or_never() {
                    None => Some(word),
                    Some(Ok(content)) => self.send(Word { content, ..word }, now, call),
                    Some(Err(why)) => {
                        tracing::error!("{} could not be sent: {why}", word.leaf);
                        None
                    }
                };
            }
            Content::Message(outlet, message) => {
                self.delivery(outlet).say(message, word.priority, now);
                return None;
            }
            Content::Call(order, ticket) => {
                call(order);
                ticket
            }
            Content::Called(ticket) => ticket,
        };
        if self.calls.len() == MOST_CALLS
            && let Some(oldest) = self.calls.pop_front()
        {
            tracing::error!("a call of {} is dropped: {MOST_CALLS} later ones are waiting too", oldest.leaf);
        }
        self.calls.push_back(Call { leaf: word.leaf, ticket, holds_until: now + TURN, give_up_at: None });
        None
    }

    fn delivery(&mut self, outlet: Arc<Outlet>) -> &mut Delivery {
        let known = self.deliveries.iter().position(|delivery| Arc::ptr_eq(&delivery.outlet, &outlet));
        let position = known.unwrap_or_else(|| {
            self.deliveries.push(Delivery::new(outlet));
            self.deliveries.len() - 1
        });
        &mut self.deliveries[position]
    }

    /// Lets go of the publishers whose words have arrived.
    pub fn tend(&mut self, now: Duration) {
        self.deliveries.retain(|delivery| delivery.needs_its_publisher(now));
    }

    /// Whether a goal or a call that the tree orders now should let earlier words go first.
    pub fn holds_orders(&self, now: Duration) -> bool {
        self.waiting.iter().any(|(_, due)| now < *due)
            || self.calls.iter().any(|call| now < call.holds_until)
            || self.deliveries.iter().any(|delivery| delivery.holds_orders(now))
    }

    /// Whether something waits for a moment that no message will announce.
    pub fn needs_polling(&self) -> bool {
        !self.waiting.is_empty() || self.deliveries.iter().any(Delivery::is_discovering)
    }

    /// Whether every word is known to have arrived, or is no longer waited for.
    pub fn is_delivered(&self, now: Duration) -> bool {
        self.waiting.is_empty() && self.calls.is_empty() && self.deliveries.iter().all(|it| it.has_arrived(now))
    }

    /// For the log of an exit: what has a receiver, and is not known to have reached it.
    pub fn undelivered(&self) -> impl Iterator<Item = String> {
        let leaves = self.waiting.iter().map(|(word, _)| &word.leaf).chain(self.calls.iter().map(|call| &call.leaf));
        let topics = self.deliveries.iter().map(|delivery| &delivery.outlet);
        let unacknowledged = topics.filter(|outlet| !outlet.publisher.flush(Duration::ZERO));
        leaves.map(|leaf| leaf.to_string()).chain(unacknowledged.map(|outlet| format!("a message on {}", outlet.name)))
    }
}

impl Call {
    fn is_pending(&mut self, now: Duration) -> bool {
        match self.ticket.poll_with(Waker::noop()) {
            Poll::Ready(End { ending: Ending::Succeeded, .. }) => false,
            Poll::Ready(End { reason, .. }) => {
                tracing::error!("{} failed after its leaf was halted: {reason}", self.leaf);
                false
            }
            Poll::Pending if self.ticket.progress().stage == Stage::Queued => true,
            Poll::Pending => now < *self.give_up_at.get_or_insert(now + DELIVERY),
        }
    }
}
