//! What the leaves that send goals and those that call services share: ordering, pacing, and making a status of the end.

use std::sync::Arc;
use std::time::Duration;

use super::filling::Unfilled;
use super::{Bound, Endpoint, Type};
use crate::bindings::{Ending, Limit, MessageValues};
use crate::ros::Lock;
use crate::ros::message::Message;
use crate::ros::requests::{End, Order, Sender, Server, Terms, Ticket};
use crate::tree::Repetition;
use crate::{Context, Fault, Status};

/// The indexes of `result` or `response`, and of `feedback`, in [`crate::bindings::Interface::roots`].
const ANSWER: usize = 0;
pub(super) const FEEDBACK: usize = 1;

pub(super) struct Requester {
    pub bound: Arc<Bound>,
    pub server: Endpoint<Server>,
    sender: Arc<Sender>,
    /// When on the node's clock the leaf's last request went out, and how that ended.
    last_sent: Option<(Duration, Ending)>,
}

impl Requester {
    pub fn new(bound: Arc<Bound>, server: Endpoint<Server>) -> Self {
        let sender = Arc::new(Sender { leaf: bound.id.clone() });
        Self { bound, server, sender, last_sent: None }
    }

    /// Lets go of a ticket, which cancels its goal, and remembers it for [`Self::pause_left`].
    pub fn release(&mut self, ticket: Ticket, ending: Ending, context: &Context) {
        let mut progress = ticket.progress();
        if let Some(sent_at) = progress.sent_at {
            self.last_sent = Some((sent_at, ending));
        }
        if progress.ended_at.is_none() {
            progress.halt_cause = context.halt_cause();
        }
    }

    /// How long the leaf must wait before it sends again.
    ///
    /// An answer brings a tick at once, so a retry would otherwise send as fast as its server can say no.
    pub fn pause_left(&self, context: &Context) -> Option<Duration> {
        let (hub, (sent_at, ending)) = (&self.server.hub, self.last_sent?);
        let left = (sent_at + hub.tick_period()).saturating_sub(hub.now());
        // A tick of the grid can come a little less than a period after the one before it.
        if left <= hub.tick_period() / 10 {
            return None;
        }
        let is_paced = match (ending, context.repetition()) {
            (Ending::Halted, repetition) => repetition == Repetition::Open && !self.bound.safety_critical,
            (Ending::Succeeded, repetition) => repetition != Repetition::Counted,
            _ => true,
        };
        is_paced.then_some(left)
    }

    /// Whether the leaf may send now. If not, it asks for a tick when it may.
    pub fn is_its_turn(&self, context: &mut Context) -> bool {
        let Some(left) = self.pause_left(context) else { return true };
        context.wake_at(context.now() + left);
        // The reason of the last attempt is what a reader of the status wants to know.
        context.keep_reason();
        false
    }

    /// The goal or the request, from the ports; or the end, if a value does not fit.
    pub fn fill(&self, context: &Context) -> Result<Result<Message, End>, Fault> {
        let Bound { logic, filling, .. } = &*self.bound;
        logic.require_inputs(context)?;
        match filling.fill(logic.scope(context), self.server.hub.stamp()) {
            Ok(request) => Ok(Ok(request)),
            Err(Unfilled::Misfit(why)) => Ok(Err(End::error(why))),
            Err(Unfilled::Wrong(error)) => Err(error.into()),
        }
    }

    pub fn terms(&self, context: &Context) -> Result<Terms, Fault> {
        let Bound { logic, ros_type, safety_critical, .. } = &*self.bound;
        let scope = logic.scope(context);
        let reply_limit = if matches!(ros_type, Type::Action(_)) { Limit::AcceptTimeout } else { Limit::Timeout };
        Ok(Terms {
            sender: self.sender.clone(),
            wait_for_server: logic.limit(Limit::WaitForServer, scope)?,
            reply_timeout: logic.limit(reply_limit, scope)?,
            cancel_timeout: logic.limit(Limit::CancelTimeout, scope)?,
            wait_for_cancel: logic.wait_for_cancel,
            is_urgent: *safety_critical,
            is_for_this_tick: false,
        })
    }

    /// Has a goal or a call sent after the tick.
    pub fn order(&self, server: Server, request: Message, terms: Terms) -> Ticket {
        let hub = &self.server.hub;
        let (ticket, promise) = Ticket::new(hub.signal.clone());
        hub.orders.held().push(Order { server, request, promise, terms });
        ticket
    }

    /// Writes the outputs, and gives the status.
    pub fn conclude(
        &self,
        End { mut ending, mut reason, answer }: End,
        context: &mut Context,
    ) -> Result<Status, Fault> {
        let Bound { logic, fields, safety_critical, .. } = &*self.bound;
        if ending == Ending::Succeeded && answer.is_none() && logic.needs_answer() {
            ending = Ending::Error;
            reason = "the goal succeeded, but its result never came".into();
        }
        let received = answer.as_ref().map(|answer| fields.of(answer));
        let received = received.as_ref().map(|received| received as &dyn MessageValues);
        // `when` comes first, since an output may overwrite a port that it reads.
        let scope = received.map_or(logic.scope(context), |received| logic.scope(context).with(received));
        let mut is_a_no = false;
        let unmet = logic.conditions_of(ending).find_map(|when| match when.test(scope) {
            Ok(true) => None,
            Ok(false) => {
                is_a_no = ending == Ending::Succeeded && !safety_critical;
                Some(Ok(format!("`{}` is false", when.text)))
            }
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
        let unmet = unmet.or(no_value.filter(|_| ending == Ending::Succeeded));
        let status = logic.status_of(ending);
        if ending == Ending::Halted || (status == Status::Success && unmet.is_none()) {
            context.explain_text(&reason);
            return Ok(status);
        }
        if reason.is_empty() {
            reason = unmet.unwrap_or("its `outcomes` make this a failure".into());
        }
        reason += &answer.map(|answer| self.details(&answer)).unwrap_or_default();
        Ok(if is_a_no { context.answer_no(&reason) } else { context.fail(&reason) })
    }

    /// Writes the outputs of a leaf that is halted. An error there has no tick to end.
    pub fn conclude_halt(&self, context: &mut Context) {
        if let Err(fault) = self.conclude(End { ending: Ending::Halted, reason: String::new(), answer: None }, context)
        {
            tracing::warn!("while {} was halted: {fault}", self.bound.id);
        }
    }

    /// The fields in which servers usually say what went wrong, a code with its constant's name.
    fn details(&self, answer: &Arc<Message>) -> String {
        let detail = |name| {
            let path = self.bound.fields.root(ANSWER).field(name).ok()?;
            let value = answer.read(&path, &[]).ok().filter(|value| value.text() != Some(""))?;
            let constant = path.shape().constant_name(&value).map(|constant| format!(" ({constant})"));
            Some(format!(", {name} {value:?}{}", constant.unwrap_or_default()))
        };
        ["error_code", "error_msg", "message"].into_iter().filter_map(detail).collect()
    }
}
