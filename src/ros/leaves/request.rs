//! The leaf that sends a goal or calls a service. While it runs it owns a [`Ticket`], and a halt drops that.

use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use futures::FutureExt;

use super::filling::Unfilled;
use super::{Bound, Endpoint, Type};
use crate::bindings::{Ending, Limit, MessageValues};
use crate::ros::Lock;
use crate::ros::message::Message;
use crate::ros::requests::{End, Order, Server, Stage, Ticket};
use crate::tree::Watch;
use crate::{Behavior, Context, Fault, Status, Value};

/// The indexes of `result` or `response`, and of `feedback`, in [`crate::bindings::Interface::roots`].
const ANSWER: usize = 0;
const FEEDBACK: usize = 1;

pub(super) struct Request {
    bound: Arc<Bound>,
    server: Endpoint<Server>,
    current: Option<Ticket>,
    /// Goals that a newer one took over from. The server ends them, or else this leaf's end cancels them.
    replaced: Vec<Ticket>,
    /// By port of `resend_on`.
    watches: Vec<Watch>,
    feedback: Option<Arc<Message>>,
    /// When the running goal was accepted, or last gave feedback.
    heard_at: Option<Duration>,
}

fn error(reason: String) -> End {
    End { ending: Ending::Error, reason, answer: None }
}

impl Request {
    pub fn new(bound: Arc<Bound>, server: Endpoint<Server>) -> Self {
        let watches = vec![Watch::default(); bound.logic.resend_on.len()];
        Self { bound, server, current: None, replaced: Vec::new(), watches, feedback: None, heard_at: None }
    }

    fn inputs_changed(&mut self, context: &Context) -> bool {
        let watches = self.watches.iter_mut().zip(&self.bound.logic.resend_on);
        watches.fold(false, |any, (watch, &port)| watch.has_changed(context, port) || any)
    }

    /// Orders a goal or a call in place of the current one. Gives the end, if a value does not fit.
    fn send(&mut self, server: Server, context: &Context) -> Result<Option<End>, Fault> {
        let (Bound { id, logic, filling, ros_type, safety_critical, .. }, hub) = (&*self.bound, &self.server.hub);
        logic.require_inputs(context)?;
        let scope = logic.scope(context);
        let request = match filling.fill(scope, hub.stamp()) {
            Ok(request) => request,
            Err(Unfilled::Misfit(why)) => return Ok(Some(error(why))),
            Err(Unfilled::Wrong(error)) => return Err(error.into()),
        };
        self.replaced.extend(self.current.take());
        self.replaced.retain(|ticket| {
            let progress = ticket.progress();
            progress.stage > Stage::Queued && progress.ended_at.is_none()
        });
        let (ticket, promise) = Ticket::new(hub.signal.clone());
        let order = Order {
            server,
            request,
            leaf: id.clone(),
            promise,
            wait_for_server: logic.limit(Limit::WaitForServer, scope)?,
            reply_timeout: logic.limit(
                if matches!(ros_type, Type::Action(_)) { Limit::AcceptTimeout } else { Limit::Timeout },
                scope,
            )?,
            cancel_timeout: logic.limit(Limit::CancelTimeout, scope)?,
            wait_for_cancel: logic.wait_for_cancel && self.replaced.is_empty(),
            is_urgent: *safety_critical,
            is_clean_up: context.is_cleaning_up(),
        };
        hub.orders.held().push(order);
        (self.current, self.heard_at) = (Some(ticket), None);
        Ok(None)
    }

    /// Does a tick's work, and gives the end if it has come.
    fn advance(&mut self, context: &mut Context) -> Result<Option<End>, Fault> {
        let bound = self.bound.clone();
        let is_over = self.current.as_ref().is_some_and(|ticket| ticket.progress().ended_at.is_some());
        let server = match &self.current {
            None => {
                self.feedback = None;
                self.inputs_changed(context);
                self.server.get(&bound.logic, context)?.cloned()
            }
            Some(_) if is_over => None,
            Some(_) => (self.inputs_changed(context) && self.may_resend(context)?)
                .then(|| self.server.current().cloned())
                .flatten(),
        };
        if let Some(end) = server.map(|server| self.send(server, context)).transpose()?.flatten() {
            return Ok(Some(end));
        }
        let Some(ticket) = &mut self.current else { return Ok(None) };
        let polled = ticket.poll_unpin(&mut task::Context::from_waker(context.waker()));
        let (stage, feedback) = {
            let mut progress = ticket.progress();
            context.explain_text(&progress.note);
            (progress.stage, progress.feedback.take())
        };
        if let Some(feedback) = feedback {
            bound.logic.write_outputs(context, FEEDBACK, Some(&bound.fields.of(&feedback)))?;
            (self.feedback, self.heard_at) = (Some(feedback), Some(context.now()));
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
        let (logic, scope) = (&self.bound.logic, self.bound.logic.scope(context));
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
        let limit = self.bound.logic.limit(Limit::FeedbackTimeout, self.bound.logic.scope(context))?;
        let deadline = self.heard_at.get_or_insert(context.now()).saturating_add(limit);
        context.wake_at(deadline);
        let reason = || format!("server lost: no feedback for {} s (feedback_timeout)", limit.as_secs_f64());
        Ok((deadline <= context.now()).then(|| error(reason())))
    }

    /// Drops every goal, writes the outputs, and gives the status.
    fn finish(&mut self, End { mut ending, mut reason, answer }: End, context: &mut Context) -> Result<Status, Fault> {
        self.current = None;
        self.replaced.clear();
        let Bound { logic, fields, .. } = &*self.bound;
        if ending == Ending::Succeeded && answer.is_none() && logic.needs_answer() {
            (ending, reason) = (Ending::Error, "the goal succeeded, but its result never came".into());
        }
        let received = answer.as_ref().map(|answer| fields.of(answer));
        let received = received.as_ref().map(|received| received as &dyn MessageValues);
        // `when` comes first, since an output may overwrite a port that it reads.
        let scope = received.map_or(logic.scope(context), |received| logic.scope(context).with(received));
        let unmet = logic.conditions_of(ending).find_map(|when| match when.test(scope) {
            Ok(met) => (!met).then(|| Ok(format!("`{}` is false", when.text))),
            Err(error) if error.is_no_data() => Some(Ok(format!("`{}` has no answer: {error}", when.text))),
            Err(error) => Some(Err(format!("in `{}`: {error}", when.text))),
        });
        let unmet = unmet.transpose()?;
        let mut no_value = None;
        if received.is_some() {
            no_value = logic.write_outputs(context, ANSWER, received)?;
        } else {
            logic.unset_outputs(context);
        }
        let no_value = no_value.or(logic.write_outputs_of(ending, context, received)?);
        let (status, unmet) = (logic.status_of(ending), unmet.or(no_value.filter(|_| ending == Ending::Succeeded)));
        if ending == Ending::Halted || (status == Status::Success && unmet.is_none()) {
            context.explain_text(&reason);
            return Ok(status);
        }
        if reason.is_empty() {
            reason = unmet.unwrap_or("its `outcomes` make this a failure".into());
        }
        Ok(context.fail(&(reason + &answer.map(|answer| self.details(&answer)).unwrap_or_default())))
    }

    /// The fields in which servers usually say what went wrong.
    fn details(&self, answer: &Arc<Message>) -> String {
        let field = |name| answer.read(&self.bound.fields.root(ANSWER).field(name).ok()?, &[]).ok();
        let given = ["error_code", "error_msg", "message"].into_iter().filter_map(|name| Some((name, field(name)?)));
        given.filter(|(_, value)| value.text() != Some("")).map(|(name, value)| format!(", {name} {value:?}")).collect()
    }
}

impl Behavior for Request {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if context.status().is_complete() {
            context.keep_reason();
            return Ok(context.status());
        }
        self.advance(context)?.map_or(Ok(Status::Running), |end| self.finish(end, context))
    }

    fn halt(&mut self, context: &mut Context) {
        if let Err(fault) = self.finish(End { ending: Ending::Halted, reason: String::new(), answer: None }, context) {
            tracing::warn!("while {} was halted: {fault}", self.bound.id);
        }
    }

    /// What has ended, or cannot be taken back, is kept, so that it is not done twice.
    fn suspend(&mut self, _: &mut Context) {
        let is_call = matches!(self.bound.ros_type, Type::Service(_));
        self.replaced.clear();
        self.current.take_if(|ticket| {
            let progress = ticket.progress();
            progress.ended_at.is_none() && !(is_call && progress.stage == Stage::Sent)
        });
    }

    fn ended_ago(&self, _: Duration) -> Option<Duration> {
        Some(self.server.hub.now().saturating_sub(self.current.as_ref()?.progress().ended_at?))
    }

    fn feedback(&self) -> Option<Value> {
        self.feedback.as_ref()?.read(self.bound.fields.root(FEEDBACK), &[]).ok()
    }
}
