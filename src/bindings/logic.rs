//! A binding's settings and expressions, compiled.

use std::time::Duration;

use super::expression::{Compiler, Expression, MessageValues, Messages, Scope, Template};
use super::{Binding, Interface};
use crate::input::yaml::{Kind, Yaml};
use crate::input::{Diagnostic, Diagnostics, one_of, quoted};
use crate::registry::{Direction, Port};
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
    MaxAge,
}

impl Limit {
    /// What it is unless a binding sets it. `Duration::MAX` is never.
    pub fn default(self) -> Duration {
        LIMITS[self as usize].1
    }
}

/// By [`Limit`]: its key and its default.
const LIMITS: [(&str, Duration); 6] = [
    ("wait_for_server", Duration::from_secs(10)),
    ("accept_timeout", Duration::from_secs(5)),
    ("cancel_timeout", Duration::from_secs(1)),
    ("feedback_timeout", Duration::MAX),
    ("timeout", Duration::from_secs(5)),
    ("max_age", Duration::from_secs(2)),
];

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
    when: Option<Expression>,
    outputs: Vec<Output>,
}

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
    limits: [Option<Seconds>; 6],
    if_unset: Vec<Option<Value>>,
    required: Vec<usize>,
}

impl Logic {
    /// Compiles a binding whose leaf has `ports`. What is wrong is reported and left out.
    pub fn compile(
        binding: &Binding,
        ports: &[PortSpec],
        messages: &mut dyn Messages,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let (yaml, interface) = (&binding.yaml, binding.interface);
        let mut reader = Reader { compiler: Compiler { ports, messages }, diagnostics, yaml };
        let (roots, answer) = (interface.roots(), interface.roots().get(..1).unwrap_or_default());
        let is_named = interface != Interface::Predicate;
        let mut logic = Self {
            name: is_named.then(|| reader.read(interface.key(), Compiler::template)).flatten().unwrap_or_default(),
            when: reader.read("when", |compiler, when| compiler.setting(when, answer)),
            fill: interface.fill_key().and_then(|key| reader.fill(yaml.get(key)?)),
            resend_on: reader.resend_on(),
            resend_when: reader.read("resend_when", |compiler, when| compiler.setting(when, &[])),
            wait_for_cancel: reader.read("wait_for_cancel", |_, flag| flag.flag()).unwrap_or(true)
                && !binding.safety_critical,
            qos: reader.qos(),
            outputs: reader.outputs(yaml, roots),
            endings: std::array::from_fn(|_| Outcome { status: Status::Failure, when: None, outputs: Vec::new() }),
            limits: LIMITS.map(|(key, _)| reader.read(key, read_seconds)),
            if_unset: binding.if_unset.clone(),
            required: (0..ports.len())
                .filter(|&it| !ports[it].optional && ports[it].direction != Direction::Output)
                .collect(),
        };
        let unknown = [("wait", Status::Running), ("failure", Status::Failure), ("success", Status::Success)];
        logic.endings[Ending::Succeeded as usize].status = Status::Success;
        logic.endings[Ending::Unknown as usize].status =
            reader.read("when_unknown", |_, it| it.choice(&unknown)).unwrap_or(Status::Running);
        reader.endings(interface, &mut logic);
        logic
    }

    /// Gives it a `when` if it has none.
    pub fn default_when(&mut self, binding: &Binding, code: &str, messages: &mut dyn Messages) {
        if self.when.is_none() {
            self.when =
                Compiler { ports: &[], messages }.expression(code, binding.interface.roots(), &binding.yaml).ok();
        }
    }

    /// The value of one of `ports`, as a template.
    pub fn port_as_template(binding: &Binding, ports: &[PortSpec], port: usize) -> Option<Template> {
        let mut compiler = Compiler { ports, messages: &mut super::expression::Unchecked(binding.interface) };
        compiler.expression(&ports[port].name, &[], &binding.yaml).ok().map(Template::of)
    }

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

    /// Whether the binding sets a time.
    pub fn sets(&self, limit: Limit) -> bool {
        self.limits[limit as usize].is_some()
    }

    /// What is wrong with the times that a site's literals settle.
    pub fn check_limits(&self, scope: Scope) -> Vec<String> {
        let is_known =
            |&index: &usize| matches!(&self.limits[index], Some(Seconds::Computed(it)) if it.is_known(scope));
        (0..LIMITS.len()).filter(is_known).filter_map(|index| self.limit_at(index, scope).err()).collect()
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
    ) -> Result<(), Fault> {
        self.outputs_of(root).try_for_each(|output| self.write(output, context, messages))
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

    /// The status that an ending gives.
    pub fn status_of(&self, ending: Ending) -> Status {
        self.endings[ending as usize].status
    }

    /// Writes an ending's own outputs, and gives its status.
    pub fn end(
        &self,
        ending: Ending,
        context: &mut Context,
        messages: Option<&dyn MessageValues>,
    ) -> Result<Status, Fault> {
        let Outcome { status, outputs, .. } = &self.endings[ending as usize];
        outputs.iter().try_for_each(|output| self.write(output, context, messages))?;
        Ok(*status)
    }

    fn write(&self, output: &Output, context: &mut Context, messages: Option<&dyn MessageValues>) -> Result<(), Fault> {
        if !context.is_key(output.port) {
            return Ok(());
        }
        let scope = self.scope(context);
        let value = match output.value.as_ref().map(|value| value.value(messages.map_or(scope, |it| scope.with(it)))) {
            Some(Err(error)) if !error.is_no_data() => {
                let name = &context.node_type().ports[output.port].name;
                return Err(script::Error::wrong(format!("in the output `{name}`: {error}")).into());
            }
            value => value.and_then(Result::ok),
        };
        context.set(output.port, value);
        Ok(())
    }
}

fn read_seconds(compiler: &mut Compiler, yaml: &Yaml) -> Result<Seconds, Diagnostic> {
    let value = yaml.to_value().filter(|_| yaml.scalar().is_some());
    if let Some(Ok(time)) = value.as_ref().map(seconds) {
        return Ok(Seconds::Fixed(time));
    }
    match compiler.setting(yaml, &[]) {
        Ok(expression) if !expression.ports.is_empty() => Ok(Seconds::Computed(expression)),
        Err(error) if yaml.scalar().is_some_and(|text| text.starts_with(char::is_alphabetic)) => {
            Err(error.help("a time is seconds, `never`, or an expression over ports"))
        }
        _ => Err(yaml.expected("a number of seconds from 0, `never`, or an expression over ports")),
    }
}

struct Reader<'a> {
    compiler: Compiler<'a>,
    diagnostics: &'a mut Diagnostics,
    yaml: &'a Yaml,
}

impl<'a> Reader<'a> {
    fn read<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Compiler<'a>, &Yaml) -> Result<T, Diagnostic>,
    ) -> Option<T> {
        let wanted = !self.diagnostics.is_full();
        self.diagnostics.keep(read(&mut self.compiler, self.yaml.get(key).filter(|_| wanted)?))
    }

    fn port(&self, name: &str) -> Option<usize> {
        self.compiler.ports.iter().position(|port| &*port.name == name)
    }

    fn fill(&mut self, yaml: &Yaml) -> Option<Fill> {
        match &yaml.kind {
            Kind::Null => None,
            _ if self.diagnostics.is_full() => None,
            Kind::Map(entries) if yaml.unquoted_braces().is_none() => Some(Fill::Fields(
                entries.iter().filter_map(|(key, value)| Some((key.clone(), self.fill(value)?))).collect(),
            )),
            Kind::List(items) => {
                let empty = || Fill::Value(Template::default());
                Some(Fill::Items(
                    items.iter().map(|item| (item.clone(), self.fill(item).unwrap_or_else(empty))).collect(),
                ))
            }
            _ => self.diagnostics.keep(self.compiler.template(yaml)).map(Fill::Value),
        }
    }

    fn resend_on(&mut self) -> Vec<usize> {
        let mut ports = Vec::new();
        for item in self.yaml.get("resend_on").map_or(&[][..], Yaml::items) {
            let Some(name) = self.diagnostics.keep(item.text()) else { continue };
            if let Some(port) = self.port(name) {
                ports.push(port);
            } else if !self.diagnostics.is_full() {
                let help = one_of(name, self.compiler.ports.iter().map(|port| &*port.name));
                let error = item.error("unknown-port", format!("{} is not a port", quoted(name)));
                self.diagnostics.push(error.maybe_help(help));
            }
        }
        ports
    }

    fn qos(&mut self) -> Qos {
        let Some(qos) = self.yaml.get("qos") else { return Qos::default() };
        qos.check_keys(&["reliability", "durability"], self.diagnostics);
        let mut read = |key, yes, no| self.diagnostics.keep(qos.get(key)?.choice(&[(yes, true), (no, false)]));
        Qos {
            reliable: read("reliability", "reliable", "best_effort"),
            latched: read("durability", "transient_local", "volatile"),
        }
    }

    fn outputs(&mut self, holder: &Yaml, roots: &[&str]) -> Vec<Output> {
        // Its shape was reported when the ports were read.
        let entries = holder.get("outputs").map(|it| it.entries(&mut Diagnostics::default())).unwrap_or_default();
        let output = |(name, _, yaml): (&str, &Yaml, &Yaml)| {
            let port = self.port(name).filter(|_| !self.diagnostics.is_full())?;
            let value =
                if yaml.is_null() { None } else { Some(self.diagnostics.keep(self.compiler.setting(yaml, roots))?) };
            Some(Output { port, value })
        };
        entries.into_iter().filter_map(output).collect()
    }

    fn endings(&mut self, interface: Interface, logic: &mut Logic) {
        let Some(outcomes) = self.yaml.get("outcomes").filter(|_| !interface.roots().is_empty()) else { return };
        let endings = Ending::of(interface);
        outcomes.check_keys(&endings.iter().map(|ending| ending.name()).collect::<Vec<_>>(), self.diagnostics);
        for &ending in endings {
            let Some(yaml) = outcomes.get(ending.name()) else { continue };
            let has_status = !matches!(ending, Ending::Halted | Ending::Unknown);
            let is_short = yaml.scalar().is_some() && has_status;
            if !is_short {
                yaml.check_keys(
                    if has_status { &["status", "when", "outputs"] } else { &["outputs"] },
                    self.diagnostics,
                );
            }
            let status = if is_short { Some(yaml) } else { yaml.get("status").filter(|_| has_status) };
            let choices = [("success", Status::Success), ("failure", Status::Failure)];
            let (outcome, answer) = (&mut logic.endings[ending as usize], &interface.roots()[..1]);
            outcome.when = yaml.get("when").and_then(|when| self.diagnostics.keep(self.compiler.setting(when, answer)));
            let implied = if outcome.when.is_some() { Status::Success } else { outcome.status };
            outcome.status =
                status.and_then(|status| self.diagnostics.keep(status.choice(&choices))).unwrap_or(implied);
            outcome.outputs = self.outputs(yaml, answer);
        }
    }
}
