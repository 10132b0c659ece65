//! The leaf that sends a goal. While it runs it owns a [`Ticket`], and a halt drops that.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::request::{FEEDBACK, Requester};
use crate::bindings::{Ending, Limit};
use crate::ros::message::Message;
use crate::ros::requests::{End, Server, Stage, Terms, Ticket};
use crate::tree::Watch;
use crate::{Behavior, Context, Fault, Status, Value};

pub(super) struct Goal {
    requester: Requester,
    current: Option<Ticket>,
    /// Goals that a newer one took over from. The server ends them, or else this leaf's end cancels them.
    replaced: Vec<Ticket>,
    /// How many of the oldest of those no longer matter, since the server has accepted a later one.
    superseded: usize,
    /// By port of `resend_on`.
    watches: Vec<Watch>,
    feedback: Option<Arc<Message>>,
    /// When the running goal was accepted, or last gave feedback.
    heard_at: Option<Duration>,
}

impl Goal {
    pub fn new(requester: Requester) -> Self {
        let watches = vec![Watch::default(); requester.bound.logic.resend_on.len()];
        Self { requester, current: None, replaced: Vec::new(), superseded: 0, watches, feedback: None, heard_at: None }
    }

    fn inputs_changed(&mut self, context: &Context) -> bool {
        let watches = self.watches.iter_mut().zip(&self.requester.bound.logic.resend_on);
        watches.fold(false, |any, (watch, &port)| watch.has_changed(context, port) || any)
    }

    /// Orders a goal in place of the current one. Gives the end, if a value does not fit.
    fn send(&mut self, server: Server, context: &Context) -> Result<Option<End>, Fault> {
        let request = match self.requester.fill(context)? {
            Ok(request) => request,
            Err(misfit) => return Ok(Some(misfit)),
        };
        // A goal that has not gone yet keeps its place in the queue, so that its time limits do not start over.
        if let Some(waiting) = self.current.as_ref().filter(|ticket| ticket.progress().stage == Stage::Queued) {
            waiting.progress().newer_request = Some(request);
            return Ok(None);
        }
        self.replaced.extend(self.current.take().inspect(|ticket| ticket.progress().is_replaced = true));
        let is_live = |ticket: &Ticket| ticket.progress().ended_at.is_none();
        self.superseded = self.replaced[..self.superseded].iter().filter(|ticket| is_live(ticket)).count();
        self.replaced.retain(is_live);
        let terms = self.requester.terms(context)?;
        let terms = Terms { wait_for_cancel: terms.wait_for_cancel && self.replaced.is_empty(), ..terms };
        self.current = Some(self.requester.order(server, request, terms));
        self.heard_at = None;
        Ok(None)
    }

    /// The end of a replaced goal that was never accepted, or was lost, while no later one has been accepted either.
    ///
    /// Without it, each resend would give a dead server its `accept_timeout` anew.
    fn unanswered_end(&mut self) -> Option<End> {
        let mut tickets = self.replaced.iter().chain(&self.current).enumerate();
        let is_accepted = |(_, ticket): &(usize, &Ticket)| ticket.progress().stage == Stage::Accepted;
        let newest_accepted = tickets.by_ref().filter(is_accepted).last().map_or(0, |(position, _)| position);
        self.superseded = self.superseded.max(newest_accepted);
        self.replaced[self.superseded..].iter().find_map(Ticket::take_error)
    }

    /// Does a tick's work, and gives the end if it has come.
    fn advance(&mut self, context: &mut Context) -> Result<Option<End>, Fault> {
        let bound = self.requester.bound.clone();
        if !self.replaced.is_empty()
            && let Some(end) = self.unanswered_end()
        {
            return Ok(Some(end));
        }
        let is_over = self.current.as_ref().is_some_and(|ticket| ticket.progress().ended_at.is_some());
        let server = match &self.current {
            None if !self.requester.is_its_turn(context) => None,
            None => {
                self.feedback = None;
                self.inputs_changed(context);
                self.requester.server.get(&bound.logic, context)?.cloned()
            }
            Some(_) if is_over => None,
            Some(_) => (self.inputs_changed(context) && self.may_resend(context)?)
                .then(|| self.requester.server.current().cloned())
                .flatten(),
        };
        if let Some(end) = server.map(|server| self.send(server, context)).transpose()?.flatten() {
            return Ok(Some(end));
        }
        let Some(ticket) = &mut self.current else { return Ok(None) };
        let polled = ticket.poll_with(context.waker());
        let (stage, feedback) = {
            let mut progress = ticket.progress();
            context.explain_text(&progress.note);
            (progress.stage, progress.feedback.take())
        };
        if let Some(feedback) = feedback {
            bound.logic.write_outputs(context, FEEDBACK, Some(&bound.fields.of(&feedback)))?;
            self.feedback = Some(feedback);
            self.heard_at = Some(context.now());
        }
        match polled {
            Poll::Ready(end) => Ok(Some(end)),
            Poll::Pending if stage == Stage::Accepted && bound.logic.sets(Limit::FeedbackTimeout) => {
                self.check_feedback(context)
            }
            Poll::Pending => Ok(None),
        }
    }

    /// An input that has lost its value is no reason to replace a goal that runs.
    fn may_resend(&self, context: &Context) -> Result<bool, Fault> {
        let logic = &self.requester.bound.logic;
        let scope = logic.scope(context);
        match &logic.resend_when {
            _ if logic.require_inputs(context).is_err() => Ok(false),
            None => Ok(true),
            Some(when) if when.lacks_a_port(scope) => Ok(false),
            Some(when) => {
                when.test(scope).or_else(|error| if error.is_no_data() { Ok(false) } else { Err(error.into()) })
            }
        }
    }

    fn check_feedback(&mut self, context: &mut Context) -> Result<Option<End>, Fault> {
        let logic = &self.requester.bound.logic;
        let limit = logic.limit(Limit::FeedbackTimeout, logic.scope(context))?;
        let deadline = self.heard_at.get_or_insert(context.now()).saturating_add(limit);
        context.wake_at(deadline);
        let reason = || format!("server lost: no feedback for {} s (feedback_timeout)", limit.as_secs_f64());
        Ok((deadline <= context.now()).then(|| End::error(reason())))
    }

    /// Cancels every goal that still runs.
    fn release_all(&mut self, ending: Ending, context: &Context) {
        self.superseded = 0;
        for ticket in self.replaced.drain(..).chain(self.current.take()) {
            self.requester.release(ticket, ending, context);
        }
    }
}

impl Behavior for Goal {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if context.status().is_complete() {
            context.keep_reason();
            return Ok(context.status());
        }
        let Some(end) = self.advance(context)? else { return Ok(Status::Running) };
        let ending = end.ending;
        let status = self.requester.conclude(end, context);
        // A goal that still runs is cancelled because of its own leaf's failure.
        if self.current.as_ref().is_some_and(|ticket| ticket.progress().ended_at.is_none()) {
            context.cause_halts();
        }
        self.release_all(ending, context);
        status
    }

    fn halt(&mut self, context: &mut Context) {
        self.release_all(Ending::Halted, context);
        self.requester.conclude_halt(context);
    }

    /// A goal that has ended is kept, so that it is not done twice.
    fn suspend(&mut self, context: &mut Context) {
        let ended = self.current.take_if(|ticket| ticket.progress().ended_at.is_some());
        self.release_all(Ending::Halted, context);
        self.current = ended;
    }

    fn ended_ago(&self, _: Duration) -> Option<Duration> {
        Some(self.requester.server.hub.now().saturating_sub(self.current.as_ref()?.progress().ended_at?))
    }

    fn feedback(&self) -> Option<Value> {
        self.feedback.as_ref()?.read(self.requester.bound.fields.root(FEEDBACK), &[]).ok()
    }
}
