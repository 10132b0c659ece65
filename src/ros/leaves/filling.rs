//! Fills in a goal, a request or a message from a leaf's ports.

use crate::bindings::{Binding, Fill, Logic, Scope, Template};
use crate::input::Diagnostics;
use crate::input::yaml::Yaml;
use crate::monitor::wire::Stamp;
use crate::registry::Direction;
use crate::ros::message::{Message, Path};
use crate::script;
use crate::{PortSpec, PortType, Value};

/// Makes a port of each field that is not one already.
pub(super) fn add_ports(message: &Path, ports: &mut Vec<PortSpec>) {
    for field in message.shape().message_type().map_or(&[][..], |it| &it.fields) {
        if !ports.iter().any(|port| *port.name == field.name) {
            // Not optional, for then a misspelt key would silently send a zero. An empty mapping sets nothing.
            ports.push(PortSpec::input(&field.name, PortType::Any, &field.shape.name()).or(Value::map([])));
        }
    }
}

enum Source {
    Value(Template),
    /// An array's length, ahead of its items.
    Length(usize),
}

/// Why a message could not be filled in.
pub(super) enum Unfilled {
    /// A value does not fit its field: the leaf fails.
    Misfit(String),
    /// An expression is wrong: a run-time error.
    Wrong(script::Error),
}

pub(super) struct Filling {
    message: Option<Path>,
    steps: Vec<(Path, Source)>,
}

impl Filling {
    pub fn compile(
        binding: &Binding,
        ports: &[PortSpec],
        message: Option<Path>,
        fill: Option<Fill>,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut filling = Self { message: message.clone(), steps: Vec::new() };
        let Some(message) = message else { return filling };
        if binding.fields_are_ports() {
            let inputs = (0..ports.len()).filter(|&port| ports[port].direction != Direction::Output);
            let step = |port: usize| {
                Some((
                    message.field(&ports[port].name).ok()?,
                    Source::Value(Logic::port_as_template(binding, ports, port)?),
                ))
            };
            filling.steps.extend(inputs.filter_map(step));
        }
        if let Some((fill, yaml)) = fill.zip(binding.interface.fill_key().and_then(|key| binding.yaml.get(key))) {
            filling.add(message.clone(), fill, yaml, &mut Message::new(message.root_type()), diagnostics);
        }
        filling
    }

    /// `trial` takes each constant, to see that it fits.
    fn add(&mut self, path: Path, fill: Fill, at: &Yaml, trial: &mut Message, diagnostics: &mut Diagnostics) {
        match fill {
            Fill::Value(template) => {
                let step = (path, Source::Value(template));
                let is_constant =
                    matches!(&step.1, Source::Value(it) if it.expressions().all(|it| it.ports.is_empty()));
                match is_constant.then(|| apply(&step, Scope::empty(), Stamp::default(), trial)) {
                    Some(Err(unfilled)) => diagnostics.push(at.error("bad-value", unfilled.to_string())),
                    _ => self.steps.push(step),
                }
            }
            Fill::Fields(fields) => {
                for (key, fill) in fields {
                    match path.field(key.scalar().unwrap_or("")) {
                        Ok(field) => self.add(field, fill, &key, trial, diagnostics),
                        Err(why) => diagnostics.push(key.error("unknown-field", why)),
                    }
                }
            }
            Fill::Items(items) => {
                if let Err(why) = trial.resize(&path, items.len()) {
                    return diagnostics.push(at.error("bad-value", why));
                }
                self.steps.push((path.clone(), Source::Length(items.len())));
                for (index, (yaml, fill)) in items.into_iter().enumerate() {
                    if let Ok(item) = path.item(Some(index)) {
                        self.add(item, fill, &yaml, trial, diagnostics);
                    }
                }
            }
        }
    }

    /// The literals of a site that do not fit, each with its port.
    pub fn check<'a>(&'a self, scope: Scope<'a>) -> impl Iterator<Item = (Option<usize>, String)> + 'a {
        let mut trial = self.message.as_ref().map(|message| Message::new(message.root_type()));
        self.steps.iter().filter_map(move |step| {
            let port = match &step.1 {
                Source::Value(template) if !template.is_known(scope) => return None,
                Source::Value(template) => template.expressions().find_map(|it| it.ports.first().copied()),
                Source::Length(_) => None,
            };
            apply(step, scope, Stamp::default(), trial.as_mut()?).err().map(|unfilled| (port, unfilled.to_string()))
        })
    }

    pub fn fill(&self, scope: Scope, now: Stamp) -> Result<Message, Unfilled> {
        let mut message =
            Message::new(self.message.as_ref().expect("only a leaf that sends fills a message").root_type());
        self.steps.iter().try_for_each(|step| apply(step, scope, now, &mut message)).map(|()| message)
    }
}

fn apply((path, source): &(Path, Source), scope: Scope, now: Stamp, message: &mut Message) -> Result<(), Unfilled> {
    let template = match source {
        Source::Length(length) => return message.resize(path, *length).map_err(Unfilled::Misfit),
        Source::Value(template) => template,
    };
    // An optional port with no value leaves the field at its default.
    if template.expressions().any(|expression| expression.lacks_a_port(scope)) {
        return Ok(());
    }
    match template.value(scope) {
        Ok(value) if value.compound().is_some_and(|it| !it.is_list() && it.len() == 0) => Ok(()),
        Ok(value) => message.write(path, &value, now).map_err(Unfilled::Misfit),
        Err(error) => {
            let why = format!("the field `{}`: {error}", path.name);
            Err(if error.is_no_data() { Unfilled::Misfit(why) } else { Unfilled::Wrong(why.into()) })
        }
    }
}

impl std::fmt::Display for Unfilled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Misfit(why) => why.fmt(f),
            Self::Wrong(error) => error.fmt(f),
        }
    }
}
