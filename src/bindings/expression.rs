//! Expressions over a leaf's ports and messages, and text with such expressions in braces.

use super::Interface;
use crate::input::yaml::Yaml;
use crate::input::{Diagnostic, one_of, quoted};
use crate::registry::Port;
use crate::script::{self, Access, Environment, Resolver, Script, Step, Target};
use crate::{Context, PortSpec, Value};

/// What is known at load of the messages that a leaf sends and receives.
pub trait Messages {
    /// Resolves steps into the message at an index of [`Interface::roots`].
    fn path(&mut self, root: usize, steps: &[Step]) -> Result<Target, String>;

    /// A value of the type that is at a path which [`Self::path`] gave, if that type is known.
    fn example(&self, path: u32) -> Option<Value>;

    /// The value of a constant that one of the messages defines, or a suggestion.
    fn constant(&self, name: &str) -> Result<Value, Option<String>>;
}

/// Stands in where the types cannot be loaded.
pub(super) struct Unchecked(pub Interface);

impl Messages for Unchecked {
    fn path(&mut self, _: usize, _: &[Step]) -> Result<Target, String> {
        Ok(Target::Path(0))
    }

    fn example(&self, _: u32) -> Option<Value> {
        None
    }

    fn constant(&self, name: &str) -> Result<Value, Option<String>> {
        let may_be_one = self.0 != Interface::Predicate && !name.contains(char::is_lowercase);
        may_be_one.then_some(Value::Int(0)).ok_or(None)
    }
}

/// The messages that a leaf holds at run time.
pub trait MessageValues {
    /// The value at a path that [`Messages::path`] gave.
    fn read(&self, path: u32, indexes: &[i128]) -> Result<Value, script::Error>;
}

/// Where expressions get their values.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    ports: Ports<'a>,
    if_unset: &'a [Option<Value>],
    messages: Option<&'a dyn MessageValues>,
}

#[derive(Clone, Copy)]
enum Ports<'a> {
    Running(&'a Context<'a>),
    Literals(&'a [Port]),
}

impl<'a> Scope<'a> {
    pub(super) fn running(context: &'a Context<'a>, if_unset: &'a [Option<Value>]) -> Self {
        Self { ports: Ports::Running(context), if_unset, messages: None }
    }

    pub(super) fn at_load(ports: &'a [Port], if_unset: &'a [Option<Value>]) -> Self {
        Self { ports: Ports::Literals(ports), if_unset, messages: None }
    }

    /// For expressions that read no port.
    pub fn empty() -> Self {
        Self::at_load(&[], &[])
    }

    /// Adds the messages.
    pub fn with(self, messages: &'a dyn MessageValues) -> Self {
        Self { messages: Some(messages), ..self }
    }

    /// Whether a port's value is settled: always at run time, and at load unless it names a key.
    pub fn knows(&self, port: usize) -> bool {
        !matches!(self.ports, Ports::Literals(ports) if matches!(ports[port], Port::Key(_)))
    }
}

impl Environment for Scope<'_> {
    fn get(&self, port: u32) -> Option<&Value> {
        let given = match self.ports {
            Ports::Running(context) => context.get(port as usize),
            Ports::Literals(ports) => ports[port as usize].literal(),
        };
        given.or_else(|| self.if_unset.get(port as usize)?.as_ref())
    }

    fn path(&self, path: u32, indexes: &[i128]) -> Result<Value, script::Error> {
        self.messages.ok_or_else(|| script::Error::no_data("there is no message yet"))?.read(path, indexes)
    }
}

/// What is known at load: the literal ports of a site, if there is one, and the types in the messages.
struct AtLoad<'a> {
    site: Option<Scope<'a>>,
    messages: &'a dyn Messages,
}

impl Environment for AtLoad<'_> {
    fn get(&self, port: u32) -> Option<&Value> {
        self.site.as_ref().filter(|site| site.knows(port as usize))?.get(port)
    }

    fn path(&self, path: u32, _: &[i128]) -> Result<Value, script::Error> {
        self.messages.example(path).ok_or_else(|| script::Error::no_data("the type is not known"))
    }
}

/// A compiled expression.
#[derive(Debug)]
pub struct Expression {
    script: Script,
    /// As written.
    pub text: String,
    /// The ports that it reads.
    pub ports: Vec<usize>,
    /// Those of its ports that it does not test with `is_set`.
    needed_ports: Vec<u32>,
    /// The message that it reads, as an index of [`Interface::roots`].
    pub root: Option<usize>,
}

impl Expression {
    /// Its value.
    pub fn value(&self, mut scope: Scope) -> Result<Value, script::Error> {
        self.script.value(&mut scope)
    }

    /// Whether it is true.
    pub fn test(&self, mut scope: Scope) -> Result<bool, script::Error> {
        self.script.test(&mut scope)
    }

    /// The port that it reads, if that is all it does.
    pub fn as_port(&self) -> Option<usize> {
        self.script.as_variable().map(|port| port as usize)
    }

    /// Whether it needs a port that has no value.
    pub fn lacks_a_port(&self, scope: Scope) -> bool {
        self.needed_ports.iter().any(|&port| scope.get(port).is_none())
    }

    /// Finds what would be a type error with any message, given the literals of `site` if there is one.
    pub fn check_types(&self, site: Option<Scope>, messages: &dyn Messages, is_condition: bool) -> Result<(), String> {
        let checked = self.script.check_types(&AtLoad { site, messages }, is_condition);
        checked.map_err(|error| format!("in {}: {error}", quoted(&self.text)))
    }

    /// Whether it can be evaluated in `scope` with no message.
    pub fn is_known(&self, scope: Scope) -> bool {
        self.root.is_none() && self.ports.iter().all(|&port| scope.knows(port))
    }
}

/// Compiles the expressions of one binding.
pub(super) struct Compiler<'a> {
    pub ports: &'a [PortSpec],
    pub messages: &'a mut dyn Messages,
}

impl Compiler<'_> {
    /// `roots` are the messages that may be read here.
    pub fn expression(&mut self, code: &str, roots: &[&str], at: &Yaml) -> Result<Expression, Diagnostic> {
        let mut names = Names { ports: self.ports, messages: self.messages, roots, read: Vec::new(), root: None };
        match Script::compile(code, &mut names) {
            Ok(script) => {
                let needed_ports = script.needed_variables().collect();
                let text = code.trim().into();
                let expression = Expression { script, text, ports: names.read, needed_ports, root: names.root };
                expression.check_types(None, self.messages, false).map_err(|why| at.error("bad-script", why))?;
                Ok(expression)
            }
            Err(why) => {
                let code_of_error = if why.contains(" has no field ") { "unknown-field" } else { "bad-script" };
                Err(at.error(code_of_error, format!("in {}: {why}", quoted(code.trim()))))
            }
        }
    }

    /// Compiles a setting that is one expression. Braces around it are not needed, and do no harm.
    pub fn setting(&mut self, yaml: &Yaml, roots: &[&str]) -> Result<Expression, Diagnostic> {
        let text = yaml.unquoted_braces().map_or_else(|| yaml.text(), Ok)?.trim();
        self.expression(text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text), roots, yaml)
    }

    /// Like [`Self::setting`], for an expression that must be true or false.
    pub fn condition(&mut self, yaml: &Yaml, roots: &[&str]) -> Result<Expression, Diagnostic> {
        let expression = self.setting(yaml, roots)?;
        expression.check_types(None, self.messages, true).map_err(|why| yaml.error("bad-script", why))?;
        Ok(expression)
    }

    pub fn template(&mut self, yaml: &Yaml) -> Result<Template, Diagnostic> {
        let (mut rest, mut text, mut pieces) = (yaml.text()?, String::new(), Vec::new());
        let is_json =
            |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text.trim_start_matches("json:")).is_ok();
        if is_json(rest) {
            return Ok(Template { pieces, tail: rest.into() });
        }
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = (&rest[at..=at], &rest[at + 1..]);
            text.push_str(&rest[..at]);
            rest = match after.split_once('}') {
                Some((code, after)) if brace == "{" && !code.starts_with('{') => {
                    let help = "braces hold an expression; write `{{` for a brace itself";
                    let expression = self.expression(code, &[], yaml).map_err(|error| error.help(help))?;
                    pieces.push((std::mem::take(&mut text), expression));
                    after
                }
                None if brace == "{" && !after.starts_with('{') => {
                    return Err(yaml.error("bad-script", "a `{` is not closed").help("write `{{` for a brace itself"));
                }
                _ => {
                    text.push_str(brace);
                    after.strip_prefix(brace).unwrap_or(after)
                }
            };
        }
        Ok(Template { pieces, tail: text + rest })
    }
}

struct Names<'a> {
    ports: &'a [PortSpec],
    messages: &'a mut dyn Messages,
    roots: &'a [&'a str],
    read: Vec<usize>,
    root: Option<usize>,
}

impl Resolver for Names<'_> {
    fn resolve(&mut self, name: &str, steps: &[Step], access: Access) -> Result<Target, String> {
        if matches!(access, Access::Write | Access::Update) {
            return Err("a binding's expression cannot assign; `==` compares".into());
        }
        if let Some(root) = self.roots.iter().position(|root| *root == name) {
            if self.root.replace(root).is_some_and(|other| other != root) {
                return Err("one expression cannot read both `result` and `feedback`".into());
            }
            return self.messages.path(root, steps);
        }
        if let Some(port) = self.ports.iter().position(|port| &*port.name == name) {
            self.read.push(port);
            return Ok(Target::Variable(port as u32));
        }
        self.messages.constant(name).map(Target::Constant).map_err(|suggestion| {
            let names = self.roots.iter().copied().chain(self.ports.iter().map(|port| &*port.name));
            let help = suggestion.or_else(|| one_of(name, names)).unwrap_or("declare it under `ports`".into());
            format!("{} is not a port, a message or a constant here; {help}", quoted(name))
        })
    }
}

/// Text with expressions in braces. If it is one expression and no more, its value need not be text.
#[derive(Debug, Default)]
pub struct Template {
    /// Each expression, with the text before it.
    pieces: Vec<(String, Expression)>,
    tail: String,
}

impl Template {
    pub(super) fn of(expression: Expression) -> Self {
        Self { pieces: vec![(String::new(), expression)], tail: String::new() }
    }

    /// Its expressions.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.pieces.iter().map(|(_, expression)| expression)
    }

    /// Its expression, if it is one and no more.
    pub fn as_expression(&self) -> Option<&Expression> {
        match &self.pieces[..] {
            [(before, expression)] if before.is_empty() && self.tail.is_empty() => Some(expression),
            _ => None,
        }
    }

    /// Whether it can be evaluated in `scope`.
    pub fn is_known(&self, scope: Scope) -> bool {
        self.expressions().all(|expression| expression.is_known(scope))
    }

    /// Its value.
    pub fn value(&self, scope: Scope) -> Result<Value, script::Error> {
        if let Some(expression) = self.as_expression() {
            return expression.value(scope);
        }
        let mut text = String::new();
        for (before, expression) in &self.pieces {
            text.extend([before, &*expression.value(scope)?.to_text()?]);
        }
        Ok((text + &self.tail).into())
    }
}
