//! The leaf that calls a service.
//!
//! A reactive parent asks it again at every tick. Answering RUNNING then would halt the branch that it guards, so it
//! keeps its last answer while the new call is under way. With no response for `timeout`, it is blind.

use std::task::Poll;
use std::time::{Duration, Instant};

use futures::{FutureExt, TryFutureExt};

use super::request::Requester;
use crate::bindings::{Ending, Limit};
use crate::ros::Lock;
use crate::ros::requests::{Content, End, Order, Priority, Stage, Terms, Ticket, Word};
use crate::tree::Trust;
use crate::{Behavior, Context, Fault, Status};

/// What the leaf knows, between two responses.
enum Knowledge {
    Nothing,
    Answer {
        status: Status,
        reason: String,
        /// When the leaf was first asked again after it.
        doubted_since: Option<Instant>,
        /// The tree has not been asking all along, as during a pause.
        is_old: bool,
    },
    /// It guards a branch and gets no response, for this reason.
    Blind(String),
}

pub(super) struct Call {
    requester: Requester,
    ticket: Option<Ticket>,
    /// That call was ordered while the leaf was asked again. It is sent after that tick or not at all.
    is_repeat: bool,
    knowledge: Knowledge,
    /// The tick's number and its [`Context::watch_number`], when the leaf was last ticked.
    last_ticked: (u64, u64),
}

impl Call {
    pub fn new(requester: Requester) -> Self {
        Self { requester, ticket: None, is_repeat: false, knowledge: Knowledge::Nothing, last_ticked: (0, 0) }
    }

    fn release(&mut self, ending: Ending, context: &Context) {
        if let Some(ticket) = self.ticket.take() {
            self.requester.release(ticket, ending, context);
        }
    }

    /// At the start of a new question: keeps what is known only if the same question has been asked all along.
    fn begin(&mut self, is_asked_again: bool, context: &Context) {
        let (tick, watch) = self.last_ticked;
        if !(is_asked_again && (context.tick_number() - tick <= 1 || context.is_first_asked_again())) {
            self.knowledge = Knowledge::Nothing;
            self.release(Ending::Halted, context);
        } else if context.watch_number() - watch > 1 {
            self.release(Ending::Halted, context);
            if let Knowledge::Answer { doubted_since, is_old, .. } = &mut self.knowledge {
                *doubted_since = None;
                *is_old = true;
            }
        }
    }

    /// Orders a call unless one is under way, and gives the end if it has come.
    fn advance(&mut self, is_asked_again: bool, context: &mut Context) -> Result<Option<End>, Fault> {
        self.ticket.take_if(|ticket| self.is_repeat && ticket.progress().stage == Stage::Queued);
        if self.ticket.is_none() {
            // A repeat waits for a tick that comes anyway.
            let may_send = if is_asked_again {
                self.requester.pause_left(context).is_none()
            } else {
                self.requester.is_its_turn(context)
            };
            let bound = self.requester.bound.clone();
            let server = if may_send { self.requester.server.get(&bound.logic, context)?.cloned() } else { None };
            let Some(server) = server else { return Ok(None) };
            let request = match self.requester.fill(context)? {
                Ok(request) => request,
                Err(misfit) => return Ok(Some(misfit)),
            };
            self.is_repeat = is_asked_again;
            let terms = Terms { is_for_this_tick: self.is_repeat, ..self.requester.terms(context)? };
            self.ticket = Some(self.requester.order(server, request, terms));
        }
        let Some(ticket) = &mut self.ticket else { return Ok(None) };
        context.explain_text(&ticket.progress().note);
        Ok(if let Poll::Ready(end) = ticket.poll_with(context.waker()) { Some(end) } else { None })
    }

    /// Takes in a response, or the lack of one.
    fn hear(&mut self, end: End, context: &mut Context) -> Result<Status, Fault> {
        let is_guard = !matches!(self.knowledge, Knowledge::Nothing) || context.failure_is_go_ahead();
        let is_unanswered = end.ending == Ending::Error && !self.requester.bound.logic.states(Ending::Error);
        let before = if let Knowledge::Answer { status, .. } = self.knowledge { status } else { Status::Running };
        self.release(end.ending, context);
        let status = if is_guard && is_unanswered {
            context.explain_text(&end.reason);
            self.knowledge = Knowledge::Blind(end.reason);
            context.wake_at(context.now() + self.requester.server.hub.tick_period());
            Status::Running
        } else {
            let status = self.requester.conclude(end, context)?;
            let reason = context.reason().into();
            self.knowledge = Knowledge::Answer { status, reason, doubted_since: None, is_old: false };
            status
        };
        if before != status && before != Status::Running {
            context.cause_halts();
        }
        Ok(status)
    }

    /// The answer while a call is under way.
    fn meanwhile(&mut self, context: &mut Context) -> Result<Status, Fault> {
        match &mut self.knowledge {
            Knowledge::Nothing => Ok(Status::Running),
            Knowledge::Blind(reason) => {
                context.explain_text(reason);
                Ok(Status::Running)
            }
            Knowledge::Answer { status, reason, doubted_since, is_old } => {
                let logic = &self.requester.bound.logic;
                let timeout = logic.limit(Limit::Timeout, logic.scope(context))?;
                let is_under_way = self.ticket.is_some();
                let waited = if is_under_way {
                    doubted_since.get_or_insert_with(Instant::now).elapsed()
                } else {
                    Duration::ZERO
                };
                if waited > timeout {
                    // The call's own limit covers a slow server. This covers one that is gone, to which nothing is sent.
                    let name = self.requester.server.current().map_or("", |server| server.name());
                    let reason = format!("no response from {name} within {} s (timeout)", timeout.as_secs_f64());
                    return self.hear(End::error(reason), context);
                }
                if *is_old {
                    context.lower_trust(Trust::Outdated);
                }
                context.explain_text(reason);
                Ok(*status)
            }
        }
    }

    fn hand_to_outbox(&self, content: Content) {
        let Requester { bound, server, .. } = &self.requester;
        let priority = if bound.safety_critical { Priority::Critical } else { Priority::LastWord };
        server.hub.words.held().push(Word { leaf: bound.id.clone(), content, priority });
    }

    /// A clean-up has one tick, so the outbox makes the call, and the leaves after this one go on as if it succeeded.
    fn call_for_clean_up(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let is_running = context.status() == Status::Running;
        self.knowledge = Knowledge::Nothing;
        if let Some(ticket) = self.ticket.take().filter(|ticket| is_running && ticket.progress().stage == Stage::Sent) {
            self.hand_to_outbox(Content::Called(ticket));
            return Ok(Status::Success);
        }
        let request = match self.requester.fill(context)? {
            Ok(request) => request,
            Err(misfit) => return self.requester.conclude(misfit, context),
        };
        let terms = Terms { is_urgent: true, ..self.requester.terms(context)? };
        let (ticket, promise) = Ticket::new(self.requester.server.hub.signal.clone());
        let server = self.requester.server.eventually(&self.requester.bound.logic, context)?;
        let call = server.map_ok(|server| Content::Call(Order { server, request, promise, terms }, ticket));
        self.hand_to_outbox(Content::Opening(call.boxed()));
        Ok(Status::Success)
    }
}

impl Behavior for Call {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let is_new_question = context.status() != Status::Running;
        let is_asked_again = is_new_question && context.is_asked_again();
        if context.status().is_complete() && !is_asked_again {
            context.keep_reason();
            return Ok(context.status());
        }
        if context.is_cleaning_up() {
            return self.call_for_clean_up(context);
        }
        if is_new_question {
            self.begin(is_asked_again, context);
        }
        let end = self.advance(is_asked_again, context)?;
        self.last_ticked = (context.tick_number(), context.watch_number());
        match end {
            Some(end) => self.hear(end, context),
            None => self.meanwhile(context),
        }
    }

    fn halt(&mut self, context: &mut Context) {
        let is_sent = |ticket: &mut Ticket| ticket.progress().stage == Stage::Sent;
        if self.is_repeat && context.is_asked_again() {
            // A `Timeout` that has given up halts the leaf at every tick, and goes on only when a call gets through.
        } else if self.requester.bound.safety_critical
            && let Some(ticket) = self.ticket.take_if(is_sent)
        {
            // The client must live until the server has the request.
            self.hand_to_outbox(Content::Called(ticket));
        } else {
            self.release(Ending::Halted, context);
        }
        self.requester.conclude_halt(context);
    }

    /// A call that has been sent cannot be taken back, so it is kept, and not made twice.
    fn suspend(&mut self, _: &mut Context) {
        self.ticket.take_if(|ticket| {
            let progress = ticket.progress();
            progress.stage == Stage::Queued && progress.ended_at.is_none()
        });
    }

    fn ended_ago(&self, _: Duration) -> Option<Duration> {
        Some(self.requester.server.hub.now().saturating_sub(self.ticket.as_ref()?.progress().ended_at?))
    }
}
