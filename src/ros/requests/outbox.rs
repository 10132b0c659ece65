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

use super::{End, Order, Stage, Ticket};
use crate::bindings::Ending;
use crate::ros::message::Message;
use crate::ros::outlet::Outlet;

/// How long a word waits for the call before it to be answered. A goal waits for the words before it no longer either.
const TURN: Duration = Duration::from_millis(250);
/// How long a word that has been sent is waited for. Fast DDS asks for an acknowledgement every 3 s.
const DELIVERY: Duration = Duration::from_millis(3500);
/// A best-effort subscriber acknowledges nothing, so a word that must not be lost keeps its publisher this long.
const LINGERING: Duration = Duration::from_secs(1);
/// How many calls may wait for their servers.
const MOST_CALLS: usize = 1024;
/// How many messages a topic keeps for a first subscriber that discovery has yet to find.
const MOST_UNHEARD: usize = 100;

pub struct Word {
    pub leaf: Arc<str>,
    pub content: Content,
    /// It waits for nothing, so neither do the words before it.
    pub is_critical: bool,
    /// It is part of a clean-up or leads to a critical leaf, so the tree may be about to go.
    pub is_last_word: bool,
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

/// A topic on which something has lately been said.
struct Delivery {
    outlet: Arc<Outlet>,
    /// What was said while discovery had found no subscriber.
    unheard: VecDeque<Message>,
    /// The last message and how many heard it, while discovery may find more subscribers. Only that one is repeated
    /// for them, since an older one could undo it for the others.
    newest: Option<(Message, usize)>,
    /// Until when the words after it wait for the unheard ones.
    holds_until: Duration,
    sent_at: Duration,
    kept_until: Duration,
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
        if word.is_critical {
            self.waiting.iter_mut().for_each(|(_, due)| *due = now);
        }
        let due = if word.is_critical { now } else { now + TURN };
        self.waiting.push_back((word, due));
    }

    /// Sends whatever may go. `call` takes an order, and sends it at once if it can.
    pub fn flush(&mut self, now: Duration, mut call: impl FnMut(Order)) {
        self.calls.retain_mut(|call| call.is_pending(now));
        self.deliveries.iter_mut().for_each(|delivery| delivery.catch_up(now));
        let mut opening = Vec::new();
        while let Some((word, due)) = self.waiting.pop_front() {
            let is_held = !opening.is_empty() || self.calls.iter().any(|call| now < call.holds_until);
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
                let lingering = if word.is_critical || word.is_last_word { LINGERING } else { Duration::ZERO };
                self.delivery(outlet).say(message, lingering, now);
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
            self.deliveries.push(Delivery {
                outlet,
                unheard: VecDeque::new(),
                newest: None,
                holds_until: Duration::ZERO,
                sent_at: Duration::ZERO,
                kept_until: Duration::ZERO,
            });
            self.deliveries.len() - 1
        });
        &mut self.deliveries[position]
    }

    /// Lets go of the publishers whose words have arrived. Only one that no leaf holds any more is asked about that.
    pub fn tend(&mut self, now: Duration) {
        self.deliveries.retain(|delivery| {
            let is_overdue = !delivery.is_discovering() && now >= delivery.sent_at + DELIVERY;
            !(is_overdue || (Arc::strong_count(&delivery.outlet) == 1 && delivery.has_arrived(now)))
        });
    }

    /// Whether a goal or a call that the tree orders now should let earlier words go first.
    pub fn holds_orders(&self, now: Duration) -> bool {
        self.waiting.iter().any(|(_, due)| now < *due)
            || self.calls.iter().any(|call| now < call.holds_until)
            || self.deliveries.iter().any(|delivery| !delivery.unheard.is_empty() && now < delivery.holds_until)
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

impl Delivery {
    fn say(&mut self, message: Message, lingering: Duration, now: Duration) {
        if self.unheard.len() == MOST_UNHEARD {
            self.unheard.pop_front();
        }
        self.unheard.push_back(message);
        self.holds_until = now + TURN;
        self.kept_until = self.kept_until.max(now + lingering);
        self.catch_up(now);
    }

    /// Sends what has not been heard by all the subscribers that discovery has found.
    fn catch_up(&mut self, now: Duration) {
        if !self.is_discovering() {
            return;
        }
        let is_discovered = self.outlet.is_discovered();
        let listeners = if is_discovered && self.newest.is_none() { 0 } else { self.outlet.listeners() };
        if self.unheard.is_empty() {
            let missed = self.newest.take_if(|(_, heard_by)| listeners > *heard_by);
            self.unheard.extend(missed.map(|(message, _)| message));
        } else if listeners == 0 && !is_discovered {
            return self.outlet.log_wait();
        }
        for message in self.unheard.drain(..) {
            if let Err(why) = self.outlet.publisher.publish(&message) {
                tracing::error!("cannot publish on {}: {why}", self.outlet.name);
            }
            self.newest = Some((message, listeners));
            self.sent_at = now;
        }
        if is_discovered {
            self.newest = None;
        }
    }

    fn is_discovering(&self) -> bool {
        !self.unheard.is_empty() || self.newest.is_some()
    }

    fn has_arrived(&self, now: Duration) -> bool {
        let is_heeded = self.outlet.publisher.subscribers() > 0;
        !self.is_discovering()
            && (!is_heeded || (now >= self.kept_until && self.outlet.publisher.flush(Duration::ZERO)))
    }
}
