//! A binding's YAML to its [`Logic`].

use super::{Ending, Fill, LIMITS, Logic, MaxAge, MaxAgeSetting, Outcome, Output, Qos, Seconds, seconds};
use crate::bindings::expression::{Compiler, Messages, Template, Unchecked};
use crate::bindings::{Binding, Interface};
use crate::input::yaml::{Kind, Yaml};
use crate::input::{Diagnostic, Diagnostics, one_of, quoted};
use crate::registry::Direction;
use crate::{PortSpec, Status};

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
            when: reader.read("when", |compiler, when| compiler.condition(when, answer)),
            fill: interface.fill_key().and_then(|key| reader.fill(yaml.get(key)?)),
            resend_on: reader.resend_on(),
            resend_when: reader.read("resend_when", |compiler, when| compiler.condition(when, &[])),
            wait_for_cancel: reader.read("wait_for_cancel", |_, flag| flag.flag()).unwrap_or(true)
                && !binding.safety_critical,
            qos: reader.qos(),
            outputs: reader.outputs(yaml, roots),
            endings: std::array::from_fn(|_| Outcome {
                status: Status::Failure,
                is_stated: false,
                when: None,
                outputs: Vec::new(),
            }),
            limits: LIMITS.map(|(key, _)| reader.read(key, read_seconds)),
            max_age: reader.read("max_age", read_max_age).unwrap_or(MaxAgeSetting::Fixed(MaxAge::DEFAULT)),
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
        logic.endings[Ending::Unknown as usize].is_stated = yaml.get("when_unknown").is_some();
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
        let mut compiler = Compiler { ports, messages: &mut Unchecked(binding.interface) };
        compiler.expression(&ports[port].name, &[], &binding.yaml).ok().map(Template::of)
    }
}

fn read_max_age(compiler: &mut Compiler, yaml: &Yaml) -> Result<MaxAgeSetting, Diagnostic> {
    if let Some(Ok(max_age)) = yaml.to_value().as_ref().map(MaxAge::of) {
        return Ok(MaxAgeSetting::Fixed(max_age));
    }
    let help = "`max_age` is seconds from 0, `while_published`, `never`, or an expression over ports";
    Ok(match read_seconds(compiler, yaml).map_err(|error| error.help(help))? {
        Seconds::Fixed(time) => MaxAgeSetting::Fixed(MaxAge::For(time)),
        Seconds::Computed(expression) => MaxAgeSetting::Computed(expression),
    })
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
            outcome.when =
                yaml.get("when").and_then(|when| self.diagnostics.keep(self.compiler.condition(when, answer)));
            let implied = if outcome.when.is_some() { Status::Success } else { outcome.status };
            outcome.status =
                status.and_then(|status| self.diagnostics.keep(status.choice(&choices))).unwrap_or(implied);
            outcome.is_stated = status.is_some() || outcome.when.is_some();
            outcome.outputs = self.outputs(yaml, answer);
        }
    }
}
