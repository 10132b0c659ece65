//! The YAML file that binds leaves to ROS interfaces. Nothing here needs ROS.
//!
//! [`Bindings::read`] checks the file's shape. [`Logic::compile`] compiles a leaf's expressions, against
//! its real message types if a [`Backend`] has them.

mod expression;
mod logic;
mod ports;
mod predicate;

use std::sync::Arc;

pub use expression::{Expression, MessageValues, Messages, Scope, Template};
use indexmap::IndexMap;
pub use logic::{Ending, Fill, Limit, Logic, MaxAge, Qos};

use crate::check::Options;
use crate::input::yaml::{self, Kind as Shape, Yaml};
use crate::input::{Diagnostic, Diagnostics, Includes, Place, did_you_mean, quoted};
use crate::registry::{Origin, Role};
use crate::xml::Document;
use crate::{Kind, NodeType, PortSpec, Program, Registry, Value};

/// What a leaf is bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    /// It sends a goal.
    Action,
    /// It calls a service.
    Service,
    /// It reads a topic.
    Topic,
    /// It publishes a message.
    Publish,
    /// It computes from its ports alone.
    Predicate,
}

impl Interface {
    const NAMED: [Self; 4] = [Self::Action, Self::Service, Self::Topic, Self::Publish];

    /// The key that holds the ROS name.
    pub fn key(self) -> &'static str {
        ["action", "service", "topic", "publish", "when"][self as usize]
    }

    /// The key that fills in the message that it sends.
    pub fn fill_key(self) -> Option<&'static str> {
        [Some("goal"), Some("request"), None, Some("message"), None][self as usize]
    }

    /// The middle part of its type's name.
    pub fn category(self) -> &'static str {
        ["action", "srv", "msg", "msg", ""][self as usize]
    }

    /// What its expressions call the messages that it receives. The first is the one that `when` reads.
    pub fn roots(self) -> &'static [&'static str] {
        [&["result", "feedback"][..], &["response"], &["msg"], &[], &[]][self as usize]
    }

    /// The keys that only some interfaces take.
    fn own_keys(self) -> &'static [&'static str] {
        match self {
            Self::Action => &[
                "type",
                "goal",
                "when",
                "outputs",
                "outcomes",
                "wait_for_server",
                "accept_timeout",
                "cancel_timeout",
                "wait_for_cancel",
                "feedback_timeout",
                "resend_on",
                "resend_when",
            ],
            Self::Service => &["type", "request", "when", "outputs", "outcomes", "wait_for_server", "timeout"],
            Self::Topic => &["type", "when", "outputs", "outcomes", "max_age", "when_unknown", "qos"],
            Self::Publish => &["type", "message", "qos"],
            Self::Predicate => &["outputs"],
        }
    }
}

/// One entry under `leaves`.
pub struct Binding {
    /// The leaf's ID.
    pub id: String,
    /// What it is bound to.
    pub interface: Interface,
    /// Such as `std_msgs/msg/Bool`; empty for a predicate.
    pub type_name: String,
    /// The entry as written.
    pub yaml: Yaml,
    /// Its inputs, then its outputs.
    pub ports: Vec<PortSpec>,
    /// By port: what stands in for a key that has no value.
    pub if_unset: Vec<Option<Value>>,
    /// Hiding its failure is an error, and it does not wait for other leaves' goals, calls or guards.
    pub safety_critical: bool,
    description: String,
    key: Yaml,
}

impl Binding {
    fn read(id: &str, key: &Yaml, yaml: &Yaml, diagnostics: &mut Diagnostics) -> Option<Self> {
        let interface = diagnostics.keep(interface_of(key, yaml))?;
        let common = [interface.key(), "ports", "description", "safety_critical"];
        yaml.check_keys(&[&common, interface.own_keys()].concat(), diagnostics);
        let type_name = match yaml.get("type") {
            _ if interface == Interface::Predicate => Ok(String::new()),
            Some(name) => full_type_name(name, interface.category()),
            None => Err(key
                .error("missing-key", format!("{} has no `type`", quoted(id)))
                .help(type_help(interface.category()))),
        };
        let (ports, if_unset) = ports::read(yaml, diagnostics).into_iter().unzip();
        let safety_critical =
            yaml.get("safety_critical").and_then(|flag| diagnostics.keep(flag.flag())).unwrap_or(false);
        let description = yaml.get("description").and_then(Yaml::scalar).unwrap_or("").to_owned();
        let (id, type_name, yaml, key) = (id.to_owned(), diagnostics.keep(type_name)?, yaml.clone(), key.clone());
        Some(Self { id, interface, type_name, yaml, ports, if_unset, safety_critical, description, key })
    }

    /// Whether the fields of the message that it sends are its ports.
    pub fn fields_are_ports(&self) -> bool {
        self.interface.fill_key().is_some_and(|key| self.yaml.get(key).is_none())
    }

    /// Its declaration, with no behavior. `ports` are its own, and any that its message's fields add.
    pub fn declaration(&self, ports: Vec<PortSpec>, logic: &Logic) -> NodeType {
        let asks = matches!(self.interface, Interface::Topic | Interface::Predicate) && self.yaml.get("when").is_some();
        let declared = NodeType::new(if asks { Kind::Condition } else { Kind::Action }, &self.id, &self.description);
        let role = match self.interface {
            Interface::Action => Role::Goal,
            Interface::Service => Role::Call { states_error: logic.states(Ending::Error) },
            Interface::Publish => Role::Message,
            Interface::Predicate => Role::Test,
            Interface::Topic => {
                Role::Sensor { when_unknown: logic.states(Ending::Unknown).then(|| logic.status_of(Ending::Unknown)) }
            }
        };
        let unset_on_failure = logic.outputs_unset_on_failure(self.interface, &ports);
        NodeType { ports, safety_critical: self.safety_critical, role, unset_on_failure, ..declared }
    }
}

fn interface_of(key: &Yaml, yaml: &Yaml) -> Result<Interface, Diagnostic> {
    let Shape::Map(entries) = &yaml.kind else {
        return Err(yaml.expected("a mapping with `action`, `topic` or the like"));
    };
    let mut named = Interface::NAMED.into_iter().filter(|interface| yaml.get(interface.key()).is_some());
    match (named.next(), named.next()) {
        (Some(one), None) => Ok(one),
        (Some(one), Some(other)) => {
            Err(key.error("bad-value", format!("a leaf cannot have both `{}` and `{}`", one.key(), other.key())))
        }
        _ if yaml.get("type").is_none() && yaml.get("when").or(yaml.get("outputs")).is_some() => {
            Ok(Interface::Predicate)
        }
        _ => {
            let misspelt = entries.iter().find_map(|(key, _)| {
                let help = did_you_mean(key.scalar()?, Interface::NAMED.map(Interface::key))?;
                Some(key.error("unknown-key", format!("unknown key {}", quoted(key.scalar()?))).help(help))
            });
            let help = "give it `action`, `service`, `topic` or `publish`, or only `when`";
            Err(misspelt.unwrap_or_else(|| key.error("missing-key", "this leaf is bound to nothing").help(help)))
        }
    }
}

fn type_help(category: &str) -> String {
    format!("write `type: package/{category}/Name`")
}

fn full_type_name(yaml: &Yaml, category: &str) -> Result<String, Diagnostic> {
    let text = yaml.text()?.trim().replace("::", "/");
    let is_word = |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let parts: Vec<_> = text.split('/').collect();
    match parts[..] {
        [package, name] if parts.iter().all(is_word) => Ok(format!("{package}/{category}/{name}")),
        [_, middle, _] if middle == category && parts.iter().all(is_word) => Ok(text),
        _ => Err(yaml
            .error("unknown-type", format!("{} is not the name of such a type", quoted(&text)))
            .help(type_help(category))),
    }
}

/// Implements the leaves that use ROS.
pub trait Backend {
    /// The node type of a binding, or `None` if its types are not to be had. `is_used`: the tree may name it.
    fn node_type(&self, binding: &Binding, is_used: bool, diagnostics: &mut Diagnostics) -> Option<NodeType>;
}

/// The backend where there is no ROS. Types and fields go unchecked, and its leaves cannot run.
pub struct WithoutRos;

impl Backend for WithoutRos {
    fn node_type(&self, _: &Binding, _: bool, _: &mut Diagnostics) -> Option<NodeType> {
        None
    }
}

const TOP_KEYS: [&str; 3] = ["leaves", "include", "given"];

/// Any path can be given, so what is not a bindings file is refused without a word of its content.
fn not_bindings(name: &str) -> Diagnostic {
    let error = Place::whole(name).error("not-bindings", "this is not a bindings file");
    error.help("its leaves go under a top-level `leaves:`")
}

/// A bindings file and all that it includes.
#[derive(Default)]
pub struct Bindings {
    leaves: IndexMap<String, Binding>,
    /// The IDs of entries that could not be read.
    broken: Vec<String>,
    /// A file could not be read, so any leaf may have been in it.
    incomplete: bool,
    given: Vec<String>,
    weight: yaml::Weight,
}

impl Bindings {
    /// Reads the file at a path or `package://` URL. An empty reference binds nothing.
    pub fn read(reference: &str, diagnostics: &mut Diagnostics) -> Self {
        let mut bindings = Self::default();
        if !reference.is_empty() {
            bindings.file(&mut yaml::files(), reference, None, diagnostics);
        }
        bindings
    }

    /// Reads bindings from text.
    pub fn parse(text: &str, diagnostics: &mut Diagnostics) -> Self {
        let mut bindings = Self::default();
        let parsed = crate::input::Source::inline("<bindings>", text).and_then(|source| Yaml::parse(&source));
        let outcome = parsed.and_then(|yaml| bindings.document(&mut yaml::files(), &yaml, diagnostics));
        bindings.incomplete |= diagnostics.keep(outcome).is_none();
        bindings
    }

    fn file(&mut self, files: &mut Includes, reference: &str, from: Option<&Place>, diagnostics: &mut Diagnostics) {
        let outcome = files.enter(reference, from).and_then(|source| {
            let Some(source) = source else { return Ok(()) };
            let parsed = Yaml::parse_after(&source, &mut self.weight).map_err(|error| {
                let may_be_ours = error.code == "limit" || TOP_KEYS.iter().any(|key| source.text.contains(key));
                if may_be_ours { error } else { not_bindings(&source.name) }
            });
            let outcome = parsed.and_then(|yaml| self.document(files, &yaml, diagnostics));
            files.leave();
            outcome
        });
        self.incomplete |= diagnostics.keep(outcome).is_none();
    }

    fn document(&mut self, files: &mut Includes, yaml: &Yaml, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        let is_ours = |(key, _): &(Yaml, Yaml)| key.scalar().and_then(|key| did_you_mean(key, TOP_KEYS)).is_some();
        if !yaml.is_null()
            && !matches!(&yaml.kind, Shape::Map(entries) if entries.is_empty() || entries.iter().any(is_ours))
        {
            return Err(not_bindings(&yaml.place().source.name));
        }
        yaml.check_keys(&TOP_KEYS, diagnostics);
        for item in yaml.get("include").map_or(&[][..], Yaml::items) {
            if !diagnostics.is_full() {
                self.file(files, item.text()?, Some(&item.place()), diagnostics);
            }
        }
        for item in yaml.get("given").map_or(&[][..], Yaml::items) {
            self.given.extend(diagnostics.keep(item.text()).map(str::to_owned));
        }
        for (id, key, entry) in yaml.get("leaves").map(|leaves| leaves.entries(diagnostics)).unwrap_or_default() {
            match Binding::read(id, key, entry, diagnostics) {
                Some(binding) => drop(self.leaves.insert(id.to_owned(), binding)),
                None => self.broken.push(id.to_owned()),
            }
        }
        Ok(())
    }

    /// The root keys that the file says come from outside the tree.
    pub fn given(&self) -> &[String] {
        &self.given
    }

    /// What a leaf is bound to.
    pub fn interface(&self, id: &str) -> Option<Interface> {
        self.leaves.get(id).map(|binding| binding.interface)
    }

    /// Adds a node type for each leaf.
    pub fn register(
        &self,
        registry: &mut Registry,
        backend: &dyn Backend,
        is_used: impl Fn(&str) -> bool,
        diagnostics: &mut Diagnostics,
    ) {
        registry.trust_unknown_leaves |= self.incomplete;
        for id in &self.broken {
            registry.add(NodeType { open: true, ..NodeType::new(Kind::Action, id, "") });
        }
        for (id, binding) in &self.leaves {
            if registry.get(id).is_some_and(|known| known.origin == Origin::Standard || !known.kind.is_leaf()) {
                let error = binding.key.error("bad-value", format!("{} is a built-in node", quoted(id)));
                diagnostics.push(error.help("give the leaf another ID"));
                continue;
            }
            let is_predicate = binding.interface == Interface::Predicate;
            let implemented = if is_predicate { None } else { backend.node_type(binding, is_used(id), diagnostics) };
            registry.add(implemented.unwrap_or_else(|| {
                let logic =
                    Logic::compile(binding, &binding.ports, &mut expression::Unchecked(binding.interface), diagnostics);
                let declared =
                    NodeType { open: binding.fields_are_ports(), ..binding.declaration(binding.ports.clone(), &logic) };
                if is_predicate { predicate::implement(declared, logic) } else { declared }
            }));
        }
    }

    /// Reads a tree and checks it against these bindings and the types in `registry`.
    pub fn load(
        &self,
        tree: &str,
        mut registry: Registry,
        backend: &dyn Backend,
        options: &Options,
        diagnostics: &mut Diagnostics,
    ) -> Option<Arc<Program>> {
        let document = Document::read(tree, diagnostics);
        self.register(&mut registry, backend, |id| document.as_ref().is_none_or(|it| it.mentions(id)), diagnostics);
        let options = Options { given: [&options.given[..], &self.given].concat(), ..options.clone() };
        Program::check(document?, &registry, &options, diagnostics)
    }
}
