//! The leaf that tests a topic's newest message, or reads it into the blackboard.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use super::{Bound, Endpoint};
use crate::bindings::{Ending, Limit, Logic, Scope};
use crate::ros::topic::{Need, Sample, Topic};
use crate::{Behavior, Context, Fault, Status};

/// The `max_age` that a binding sets, if it does and that is known at load.
pub(super) fn max_age_at_load(logic: &Logic, scope: Scope) -> Option<Duration> {
    logic.sets(Limit::MaxAge).then(|| logic.limit(Limit::MaxAge, scope).ok())?
}

/// What diagnostics hold the topic to. A leaf that succeeds without data, such as a selector, needs none.
pub(super) fn need(logic: &Logic, max_age: Option<Duration>) -> Option<Arc<Need>> {
    (logic.status_of(Ending::Unknown) != Status::Success).then(|| Arc::new(Need(max_age)))
}

#[derive(Clone, PartialEq)]
enum Answer {
    Known(bool),
    Silent,
    Stale(Duration),
    /// The message holds NaN, or nothing, where it is tested.
    Unusable(String),
}

/// What an answer was worked out from: the topic, the message's number, and the writes to the ports' entries.
type Basis = (usize, u64, u64);

pub(super) struct Subscribe {
    bound: Arc<Bound>,
    topic: Endpoint<Arc<Topic>>,
    /// So that an expression runs once for each message, not for each tick.
    tested: Option<(Basis, Answer)>,
    written: Option<Basis>,
    /// What the last tick found.
    answer: Answer,
    reason: String,
}

fn basis(topic: &Arc<Topic>, number: u64, logic: &Logic, context: &Context) -> Basis {
    (Arc::as_ptr(topic) as usize, number, (0..logic.port_count()).map(|port| context.writes(port)).sum())
}

impl Subscribe {
    pub fn new(bound: Arc<Bound>, topic: Endpoint<Arc<Topic>>) -> Self {
        Self { bound, topic, tested: None, written: None, answer: Answer::Silent, reason: String::new() }
    }

    /// The answer now and, if the data is fresh, the message and how long it stays so.
    fn assess(&mut self, context: &Context) -> Result<(Answer, Option<(Sample, Duration)>), Fault> {
        let Bound { logic, fields, .. } = &*self.bound;
        let Some((topic, sample)) = self.topic.current().and_then(|it| Some((it, it.newest()?))) else {
            return Ok((Answer::Silent, None));
        };
        let set = logic.sets(Limit::MaxAge).then(|| logic.limit(Limit::MaxAge, logic.scope(context))).transpose()?;
        let max_age = Need(set).max_age(&sample);
        let left = max_age.saturating_sub(self.topic.hub.now().saturating_sub(sample.received));
        if left.is_zero() {
            return Ok((Answer::Stale(max_age), None));
        }
        let basis = basis(topic, sample.number, logic, context);
        let answer = match (&self.tested, &logic.when) {
            (_, None) => Answer::Known(true),
            (Some((tested, answer)), _) if *tested == basis => answer.clone(),
            (_, Some(when)) => {
                let answer = match when.test(logic.scope(context).with(&fields.of(&sample.message))) {
                    Ok(known) => Answer::Known(known),
                    Err(error) if error.is_no_data() => Answer::Unusable(error.to_string()),
                    Err(error) => return Err(format!("in `{}`: {error}", when.text).into()),
                };
                self.tested.insert((basis, answer)).1.clone()
            }
        };
        Ok((answer, Some((sample, left))))
    }

    fn explain(&mut self, context: &mut Context) {
        let (Some(topic), text) = (self.topic.current(), &mut self.reason) else { return };
        text.clear();
        match (&self.answer, &self.bound.logic.when) {
            (Answer::Known(_), None) => {}
            (Answer::Known(known), Some(when)) => {
                text.extend(["`", &when.text, if *known { "` is true on " } else { "` is false on " }, &topic.name])
            }
            (Answer::Silent, _) => topic.describe_silence(text),
            (Answer::Stale(limit), _) => {
                let _ = write!(text, "waiting for {}: no message in the last {} s", topic.name, limit.as_secs_f64());
            }
            (Answer::Unusable(why), _) => text.extend(["waiting for usable data on ", &topic.name, ": ", why]),
        }
        context.explain_text(text);
    }
}

impl Behavior for Subscribe {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        self.bound.logic.require_inputs(context)?;
        if self.topic.get(&self.bound.logic, context)?.is_none() {
            return Ok(Status::Running);
        }
        let (answer, fresh) = self.assess(context)?;
        if matches!(answer, Answer::Known(_)) && answer == self.answer && self.topic.is_fixed() {
            context.explain_text(&self.reason);
        } else {
            self.answer = answer;
            self.explain(context);
        }
        context.watch();
        if let Some(stale_at) = fresh.as_ref().and_then(|(_, left)| context.now().checked_add(*left)) {
            context.wake_at(stale_at);
        }
        let (Bound { logic, fields, .. }, Some(topic)) = (&*self.bound, self.topic.current()) else {
            return Ok(Status::Running);
        };
        let known = if let (Answer::Known(known), Some((sample, _))) = (&self.answer, &fresh) {
            Some((*known, sample))
        } else {
            None
        };
        // Outputs are written once for each message, so that `WasEntryUpdated` means a new one.
        let number = known.map_or(0, |(_, sample)| sample.number);
        if logic.has_outputs() && self.written != Some(basis(topic, number, logic, context)) {
            match known {
                Some((_, sample)) => logic.write_outputs(context, 0, Some(&fields.of(&sample.message)))?,
                None => logic.write_outputs_of(Ending::Unknown, context, None)?,
            };
            self.written = Some(basis(topic, number, logic, context));
        }
        Ok(known.map_or(logic.status_of(Ending::Unknown), |(known, _)| known.into()))
    }

    fn has_news(&mut self, context: &mut Context) -> bool {
        !self.assess(context).is_ok_and(|(answer, _)| answer == self.answer)
    }
}
