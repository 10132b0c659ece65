//! The leaf that tests a topic's messages, or reads them into the blackboard.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use super::{Bound, Endpoint};
use crate::bindings::{Ending, Logic, MaxAge};
use crate::ros::topic::{Need, Sample, Topic};
use crate::tree::Trust;
use crate::{Behavior, Context, Fault, Status};

/// What diagnostics hold the topic to. A leaf that succeeds without data, such as a selector, needs none.
pub(super) fn need(logic: &Logic, max_age: MaxAge) -> Option<Arc<Need>> {
    (logic.status_of(Ending::Unknown) != Status::Success).then(|| Arc::new(Need(max_age)))
}

#[derive(Clone, PartialEq)]
enum Answer {
    Known(bool),
    Silent,
    Stale {
        max_age: MaxAge,
        is_latched: bool,
    },
    /// The message holds NaN, or nothing, where it is tested or read.
    Unusable(String),
}

/// What an answer was worked out from: the topic, the message's number, and the writes to the ports' entries.
type Basis = (usize, u64, u64);

/// An answer and, if the data is fresh, the message and how long it stays so.
type Assessment = (Answer, Option<(Sample, Duration)>);

pub(super) struct Subscribe {
    bound: Arc<Bound>,
    topic: Endpoint<Arc<Topic>>,
    /// So that an expression runs once for each message, not for each tick.
    tested: Option<(Basis, Answer)>,
    written: Option<Basis>,
    /// What the last tick found, and that tick's [`Context::watch_number`].
    answer: Answer,
    asked_in: u64,
    reason: String,
    /// The number of the newest message that has been looked at.
    seen: u64,
    /// An answer since the last tick that differs from that tick's.
    change: Option<Assessment>,
}

fn basis(topic: &Arc<Topic>, number: u64, logic: &Logic, context: &Context) -> Basis {
    (Arc::as_ptr(topic) as usize, number, (0..logic.port_count()).map(|port| context.writes(port)).sum())
}

impl Subscribe {
    pub fn new(bound: Arc<Bound>, topic: Endpoint<Arc<Topic>>) -> Self {
        Self {
            bound,
            topic,
            tested: None,
            written: None,
            answer: Answer::Silent,
            asked_in: 0,
            reason: String::new(),
            seen: 0,
            change: None,
        }
    }

    fn status_of(&self, answer: &Answer) -> Status {
        if let Answer::Known(known) = answer { (*known).into() } else { self.bound.logic.status_of(Ending::Unknown) }
    }

    fn assess_newest(&mut self, context: &Context) -> Result<Assessment, Fault> {
        // A selector succeeds with or without data, and any latched message serves it better than its default.
        let logic = &self.bound.logic;
        let is_selector = || logic.when.is_none() && logic.status_of(Ending::Unknown) == Status::Success;
        let newest = |topic: &Arc<Topic>| topic.newest().or_else(|| is_selector().then(|| topic.provisional())?);
        match self.topic.current().and_then(newest) {
            Some(sample) => self.assess(sample, context),
            None => Ok((Answer::Silent, None)),
        }
    }

    fn assess(&mut self, sample: Sample, context: &Context) -> Result<Assessment, Fault> {
        let (logic, Some(topic)) = (&self.bound.logic, self.topic.current()) else { return Ok((Answer::Silent, None)) };
        self.seen = sample.number;
        let max_age = logic.max_age(logic.scope(context))?;
        let left = topic.time_left(&sample, max_age, self.topic.hub.now());
        if left.is_zero() {
            return Ok((Answer::Stale { max_age, is_latched: sample.is_latched }, None));
        }
        let basis = basis(topic, sample.number, logic, context);
        let answer = match &self.tested {
            Some((tested, answer)) if *tested == basis => answer.clone(),
            _ => self.tested.insert((basis, test(&self.bound, &sample, context)?)).1.clone(),
        };
        Ok((answer, Some((sample, left))))
    }

    /// Keeps an answer that differs from the last tick's. A definite one takes the place of a mere lack of data.
    fn note_change(&mut self, assessment: &Assessment) {
        let (before, now) = (self.status_of(&self.answer), self.status_of(&assessment.0));
        let has_definite = self.change.as_ref().is_some_and(|(kept, _)| self.status_of(kept).is_complete());
        // Nothing runs on a blind guard, so there is nothing that an answer which has passed should stop.
        if before.is_complete() && now != before && !has_definite {
            self.change = Some(assessment.clone());
        }
    }

    /// The answer for this tick: the newest, unless that would hide a change since the last tick.
    fn choose(&mut self, context: &mut Context) -> Result<Assessment, Fault> {
        let newest = self.assess_newest(context)?;
        let was_watching = context.watch_number() - std::mem::replace(&mut self.asked_in, context.watch_number()) <= 1;
        let Some(change) = self.change.take().filter(|_| was_watching) else { return Ok(newest) };
        let now = self.status_of(&newest.0);
        let is_hidden =
            now == self.status_of(&self.answer) || (!now.is_complete() && self.status_of(&change.0).is_complete());
        if !is_hidden {
            return Ok(newest);
        }
        context.lower_trust(Trust::Passed);
        context.wake_at(context.now());
        Ok(change)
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
            (Answer::Stale { max_age: MaxAge::For(limit), is_latched }, _) => {
                let _ = write!(text, "waiting for {}: no message in the last {} s", topic.name, limit.as_secs_f64());
                if *is_latched {
                    text.push_str(
                        "; if it is latched and sent only on change, bind it with `max_age: while_published`",
                    );
                }
            }
            (Answer::Stale { .. }, _) => text.extend(["waiting for ", &topic.name, ": its publisher is gone"]),
            (Answer::Unusable(why), _) => text.extend(["waiting for usable data on ", &topic.name, ": ", why]),
        }
        context.explain_text(text);
    }

    /// Outputs are written once for each message, so that `WasEntryUpdated` means a new one.
    fn write_outputs(&mut self, sample: Option<&Sample>, context: &mut Context) -> Result<(), Fault> {
        let (Bound { logic, fields, .. }, Some(topic)) = (&*self.bound, self.topic.current()) else { return Ok(()) };
        let number = sample.map_or(0, |sample| sample.number);
        if logic.has_outputs() && self.written != Some(basis(topic, number, logic, context)) {
            match sample {
                Some(sample) => logic.write_outputs(context, 0, Some(&fields.of(&sample.message)))?,
                None => logic.write_outputs_of(Ending::Unknown, context, None)?,
            };
            self.written = Some(basis(topic, number, logic, context));
        }
        Ok(())
    }
}

/// The answer that one fresh message gives.
fn test(Bound { logic, fields, .. }: &Bound, sample: &Sample, context: &Context) -> Result<Answer, Fault> {
    let message = fields.of(&sample.message);
    if let Some(when) = &logic.when {
        match when.test(logic.scope(context).with(&message)) {
            Ok(true) => {}
            Ok(false) => return Ok(Answer::Known(false)),
            Err(error) if error.is_no_data() => return Ok(Answer::Unusable(error.to_string())),
            Err(error) => return Err(format!("in `{}`: {error}", when.text).into()),
        }
    }
    Ok(logic.missing_output(context, &message)?.map_or(Answer::Known(true), Answer::Unusable))
}

impl Behavior for Subscribe {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        self.bound.logic.require_inputs(context)?;
        if self.topic.get(&self.bound.logic, context)?.is_none() {
            self.change = None;
            return Ok(Status::Running);
        }
        let (answer, fresh) = self.choose(context)?;
        let status = self.status_of(&answer);
        if status != self.status_of(&self.answer) {
            context.cause_halts();
        }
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
        let is_known = matches!(self.answer, Answer::Known(_));
        self.write_outputs(fresh.as_ref().map(|(sample, _)| sample).filter(|_| is_known), context)?;
        Ok(status)
    }

    fn has_news(&mut self, context: &mut Context) -> bool {
        for sample in self.topic.current().map(|topic| topic.overtaken_since(self.seen)).unwrap_or_default() {
            // An error comes up again in the tick, if the newest message has it too.
            if let Ok(assessment) = self.assess(sample, context) {
                self.note_change(&assessment);
            }
        }
        let Ok(newest) = self.assess_newest(context) else { return true };
        self.note_change(&newest);
        self.change.is_some() || newest.0 != self.answer
    }

    fn lacks_data(&mut self, context: &mut Context) -> bool {
        !self.assess_newest(context).is_ok_and(|(answer, _)| self.status_of(&answer).is_complete())
    }
}
