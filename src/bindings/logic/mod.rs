//! A binding's settings and expressions, as a running leaf uses them.

mod compile;

use std::time::Duration;

use super::Interface;
use super::expression::{Expression, MessageValues, Messages, Scope, Template};
use crate::input::yaml::Yaml;
use crate::registry::{Direction, Port, SiteError};
use crate::{Context, Fault, PortSpec, Status, Value, script};

/// The ways in which a leaf's work can end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The goal succeeded, or the service answered.
    Succeeded,
    /// The server aborted the goal.
    Aborted,
    /// Someone else cancelled the goal.
    Cancelled,
    /// The server rejected the goal.
    Rejected,
    /// There was no server, it did not answer in time, or it was lost.
    Error,
    /// The tree halted the leaf.
    Halted,
    /// A topic has no fresh data.
    Unknown,
}

impl Ending {
    fn name(self) -> &'static str {
        ["succeeded", "aborted", "cancelled", "rejected", "error", "halted", "unknown"][self as usize]
    }

    fn of(interface: Interface) -> &'static [Self] {
        match interface {
            Interface::Action => {
                &[Self::Succeeded, Self::Aborted, Self::Cancelled, Self::Rejected, Self::Error, Self::Halted]
            }
            Interface::Service => &[Self::Succeeded, Self::Error, Self::Halted],
            _ => &[Self::Unknown],
        }
    }
}

/// The times that a binding can set.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Limit {
    WaitForServer,
    AcceptTimeout,
    CancelTimeout,
    FeedbackTimeout,
    Timeout,
}

impl Limit {
    /// What it is unless a binding sets it. `Duration::MAX` is never.
    pub fn default(self) -> Duration {
        LIMITS[self as usize].1
    }
}

/// By [`Limit`]: its key and its default.
const LIMITS: [(&str, Duration); 5] = [
    ("wait_for_server", Duration::from_secs(10)),
    ("accept_timeout", Duration::from_secs(5)),
    ("cancel_timeout", Duration::from_secs(1)),
    ("feedback_timeout", Duration::MAX),
    ("timeout", Duration::from_secs(5)),
];

/// How long a topic's message counts as data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaxAge {
    /// For this long after it arrives. `Duration::MAX` is for ever.
    For(Duration),
    /// As long as its publisher lives.
    WhilePublished,
}

impl MaxAge {
    /// Whatever the publisher's quality of service: all of ros2_control's streams are latched, and they can freeze.
    pub const DEFAULT: Self = Self::For(Duration::from_secs(2));

    fn of(value: &Value) -> Result<Self, String> {
        if value.text().is_some_and(|text| text.trim().eq_ignore_ascii_case("while_published")) {
            return Ok(Self::WhilePublished);
        }
        seconds(value)
            .map(Self::For)
            .map_err(|_| value.is_not("a number of seconds from 0, `while_published` or `never`"))
    }
}

enum MaxAgeSetting {
    Fixed(MaxAge),
    Computed(Expression),
}

enum Seconds {
    Fixed(Duration),
    Computed(Expression),
}

fn seconds(value: &Value) -> Result<Duration, String> {
    if value.text().is_some_and(|text| text.trim().eq_ignore_ascii_case("never")) {
        return Ok(Duration::MAX);
    }
    let number = value.to_number().ok().map(|number| number.to_f64()).filter(|&number| number >= 0.0);
    let time = number.map(|number| Duration::try_from_secs_f64(number).unwrap_or(Duration::MAX));
    time.ok_or_else(|| value.is_not("a number of seconds from 0, or `never`"))
}

/// The quality of service that a binding insists on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Qos {
    /// Reliable, or best-effort.
    pub reliable: Option<bool>,
    /// Transient local, or volatile.
    pub latched: Option<bool>,
}

/// What goes into a field of a message that is sent.
pub enum Fill {
    /// A value, or text with expressions.
    Value(Template),
    /// Fields by name. A name may be a dotted path.
    Fields(Vec<(Yaml, Fill)>),
    /// The items of an array.
    Items(Vec<(Yaml, Fill)>),
}

struct Output {
    port: usize,
    /// `None` unsets the entry.
    value: Option<Expression>,
}

struct Outcome {
    status: Status,
    /// The binding chose the status itself.
    is_stated: bool,
    when: Option<Expression>,
    outputs: Vec<Output>,
}

/// Says which output has no value and why, such as an index past the end of an array.
pub type NoValue = String;

/// All that a leaf does besides talking to ROS.
pub struct Logic {
    /// The ROS name.
    pub name: Template,
    /// The condition for SUCCESS.
    pub when: Option<Expression>,
    /// The message to send.
    pub fill: Option<Fill>,
    /// The ports whose change sends a new goal.
    pub resend_on: Vec<usize>,
    /// The condition for doing so.
    pub resend_when: Option<Expression>,
    /// Whether a new goal waits for halted ones to end.
    pub wait_for_cancel: bool,
    /// See [`Qos`].
    pub qos: Qos,
    outputs: Vec<Output>,
    /// By [`Ending`].
    endings: [Outcome; 7],
    limits: [Option<Seconds>; 5],
    max_age: MaxAgeSetting,
    if_unset: Vec<Option<Value>>,
    required: Vec<usize>,
}

impl Logic {
    /// The values of a running leaf's ports.
    pub fn scope<'a>(&'a self, context: &'a Context<'a>) -> Scope<'a> {
        Scope::running(context, &self.if_unset)
    }

    /// The values of a site's literal ports.
    pub fn scope_at_load<'a>(&'a self, ports: &'a [Port]) -> Scope<'a> {
        Scope::at_load(ports, &self.if_unset)
    }

    /// Fails unless every port that is not optional has a value.
    pub fn require_inputs(&self, context: &Context) -> Result<(), Fault> {
        self.required.iter().try_for_each(|&port| context.read(port, |_| Ok(())))
    }

    /// A time, or its default. `Duration::MAX` is never.
    pub fn limit(&self, limit: Limit, scope: Scope) -> Result<Duration, String> {
        self.limit_at(limit as usize, scope)
    }

    fn limit_at(&self, index: usize, scope: Scope) -> Result<Duration, String> {
        let (key, default) = LIMITS[index];
        match &self.limits[index] {
            None => Ok(default),
            Some(Seconds::Fixed(time)) => Ok(*time),
            Some(Seconds::Computed(expression)) => {
                let time = expression.value(scope).map_err(|error| error.to_string()).and_then(|value| seconds(&value));
                time.map_err(|why| format!("`{key}`: {why}"))
            }
        }
    }

    /// How long a message counts as data.
    pub fn max_age(&self, scope: Scope) -> Result<MaxAge, String> {
        match &self.max_age {
            MaxAgeSetting::Fixed(max_age) => Ok(*max_age),
            MaxAgeSetting::Computed(expression) => {
                let value = expression.value(scope).map_err(|error| error.to_string());
                value.and_then(|value| MaxAge::of(&value)).map_err(|why| format!("`max_age`: {why}"))
            }
        }
    }

    /// Whether the binding sets a time.
    pub fn sets(&self, limit: Limit) -> bool {
        self.limits[limit as usize].is_some()
    }

    /// What is wrong with a site's literals: a time that is none, or a type that an expression cannot take.
    pub fn check_site(&self, ports: &[Port], messages: &dyn Messages) -> Vec<SiteError> {
        let scope = self.scope_at_load(ports);
        let error = |port, message| SiteError { code: "bad-port-value", port, message };
        let is_known =
            |&index: &usize| matches!(&self.limits[index], Some(Seconds::Computed(it)) if it.is_known(scope));
        let bad_times = (0..LIMITS.len()).filter(is_known).filter_map(|index| self.limit_at(index, scope).err());
        let mut errors: Vec<_> = bad_times.map(|why| error(None, why)).collect();
        if matches!(&self.max_age, MaxAgeSetting::Computed(it) if it.is_known(scope)) {
            errors.extend(self.max_age(scope).err().map(|why| error(None, why)));
        }

        let conditions = self.when.iter().chain(self.endings.iter().filter_map(|outcome| outcome.when.as_ref()));
        let outputs = self.outputs.iter().chain(self.endings.iter().flat_map(|outcome| &outcome.outputs));
        let written = outputs.filter(|it| matches!(ports[it.port], Port::Key(_))).filter_map(|it| it.value.as_ref());
        for (expression, is_condition) in conditions.map(|it| (it, true)).chain(written.map(|it| (it, false))) {
            let literal = expression.ports.iter().copied().find(|&port| scope.knows(port));
            if literal.is_some()
                && let Err(why) = expression.check_types(Some(scope), messages, is_condition)
            {
                errors.push(error(literal, why));
            }
        }
        errors
    }

    /// Whether an answer or an output depends on the first of the interface's messages.
    pub fn needs_answer(&self) -> bool {
        let outputs = self.outputs.iter().filter_map(|output| output.value.as_ref());
        outputs.chain(&self.when).any(|expression| expression.root == Some(0))
    }

    /// How many ports the binding declares.
    pub fn port_count(&self) -> usize {
        self.if_unset.len()
    }

    /// Whether it ever writes a port.
    pub fn has_outputs(&self) -> bool {
        !self.outputs.is_empty() || self.endings.iter().any(|outcome| !outcome.outputs.is_empty())
    }

    fn outputs_of(&self, root: usize) -> impl Iterator<Item = &Output> {
        self.outputs
            .iter()
            .filter(move |output| output.value.as_ref().and_then(|value| value.root).unwrap_or(0) == root)
    }

    /// Writes the outputs that read the message at `root`. Those that read none go with root 0.
    pub fn write_outputs(
        &self,
        context: &mut Context,
        root: usize,
        messages: Option<&dyn MessageValues>,
    ) -> Result<Option<NoValue>, Fault> {
        self.write(self.outputs_of(root), context, messages)
    }

    /// The first output for which a topic's message has no value. Nothing is written.
    pub fn missing_output(&self, context: &Context, message: &dyn MessageValues) -> Result<Option<NoValue>, Fault> {
        for output in self.outputs_of(0).filter(|output| context.is_key(output.port)) {
            if let Err(missing) = self.value_of(output, context, Some(message))? {
                return Ok(Some(missing));
            }
        }
        Ok(None)
    }

    /// For a run that ended with no answer: unsets its outputs, so that none survives from an earlier run.
    pub fn unset_outputs(&self, context: &mut Context) {
        for output in self.outputs_of(0) {
            if context.node_type().ports[output.port].direction == Direction::Output {
                context.set(output.port, None);
            }
        }
    }

    /// What must be true for an ending to give SUCCESS.
    pub fn conditions_of(&self, ending: Ending) -> impl Iterator<Item = &Expression> {
        self.when.iter().filter(move |_| ending == Ending::Succeeded).chain(&self.endings[ending as usize].when)
    }

    /// Whether the binding says what an ending gives.
    pub fn states(&self, ending: Ending) -> bool {
        self.endings[ending as usize].is_stated
    }

    /// The ports that [`Self::unset_outputs`] unsets, and that some ending with no answer does not write again.
    pub(super) fn outputs_unset_on_failure(&self, interface: Interface, ports: &[PortSpec]) -> Vec<usize> {
        let unanswered = Ending::of(interface).iter().filter(|it| matches!(it, Ending::Rejected | Ending::Error));
        let writes = |ending: Ending, port| {
            self.endings[ending as usize].outputs.iter().any(|output| output.port == port && output.value.is_some())
        };
        let outputs = self.outputs_of(0).map(|output| output.port);
        outputs
            .filter(|&port| ports[port].direction == Direction::Output)
            .filter(|&port| unanswered.clone().any(|&ending| !writes(ending, port)))
            .collect()
    }

    /// The status that an ending gives.
    pub fn status_of(&self, ending: Ending) -> Status {
        self.endings[ending as usize].status
    }

    /// Writes an ending's own outputs.
    pub fn write_outputs_of(
        &self,
        ending: Ending,
        context: &mut Context,
        messages: Option<&dyn MessageValues>,
    ) -> Result<Option<NoValue>, Fault> {
        self.write(self.endings[ending as usize].outputs.iter(), context, messages)
    }

    /// An output that has no value is unset, and the first such is given.
    fn write<'a>(
        &self,
        outputs: impl Iterator<Item = &'a Output>,
        context: &mut Context,
        messages: Option<&dyn MessageValues>,
    ) -> Result<Option<NoValue>, Fault> {
        let mut first_missing = None;
        for output in outputs {
            if context.is_key(output.port) {
                let value = self.value_of(output, context, messages)?.unwrap_or_else(|missing| {
                    first_missing.get_or_insert(missing);
                    None
                });
                context.set(output.port, value);
            }
        }
        Ok(first_missing)
    }

    /// The value is `None` for an output that is written as `null`.
    fn value_of(
        &self,
        output: &Output,
        context: &Context,
        messages: Option<&dyn MessageValues>,
    ) -> Result<Result<Option<Value>, NoValue>, Fault> {
        let Some(expression) = &output.value else { return Ok(Ok(None)) };
        let scope = self.scope(context);
        let name = || &context.node_type().ports[output.port].name;
        match expression.value(messages.map_or(scope, |it| scope.with(it))) {
            Ok(value) => Ok(Ok(Some(value))),
            Err(error) if error.is_no_data() => Ok(Err(format!("the output `{}` has no value: {error}", name()))),
            Err(error) => Err(script::Error::wrong(format!("in the output `{}`: {error}", name())).into()),
        }
    }
}
