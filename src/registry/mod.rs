//! Node types. Each is declared once, and the checker, the reference page and the Groot2 palette read that.

mod port;
mod role;

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
pub use port::{Direction, Port, PortSpec, PortType};
pub(crate) use role::{Role, Stepping};

use crate::Status;
use crate::tree::{Behavior, Op};

/// BehaviorTree.CPP's categories of node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A leaf that does something.
    Action,
    /// A leaf that answers a question.
    Condition,
    /// A node with children.
    Control,
    /// A node with exactly one child.
    Decorator,
    /// A call of another tree.
    SubTree,
}

impl Kind {
    /// The tag that stands for it in XML.
    pub fn name(self) -> &'static str {
        ["Action", "Condition", "Control", "Decorator", "SubTree"][self as usize]
    }

    /// Whether it has no children.
    pub fn is_leaf(self) -> bool {
        matches!(self, Self::Action | Self::Condition)
    }
}

/// Whose node type it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Built in here and in BehaviorTree.CPP 4.
    Standard,
    /// Built in here only.
    Extension,
    /// From a bindings file or a program.
    User,
}

/// One use of a node type in a file.
pub struct Site<'a> {
    /// The node's ID.
    pub id: &'a str,
    /// The declared ports in order, then any others that an open type was given.
    pub ports: &'a [Port],
    /// The names of those ports.
    pub names: &'a [Arc<str>],
    /// How many children it has.
    pub children: usize,
}

/// Something wrong with a [`Site`].
#[derive(Debug)]
pub struct SiteError {
    /// The diagnostic's code.
    pub code: &'static str,
    /// The port at fault, if it is one port.
    pub port: Option<usize>,
    /// The cause and the remedy.
    pub message: String,
}

/// Makes the behavior of each instance of a site. It runs when a tree is built, never when one is only checked.
pub type Maker = Box<dyn Fn() -> Result<Box<dyn Behavior>, String> + Send + Sync>;

type Preparer = Box<dyn Fn(&Site) -> Result<Maker, Vec<SiteError>> + Send + Sync>;

pub(crate) enum Implementation {
    Native(Op),
    Custom(Preparer),
}

/// The declaration of a node type.
pub struct NodeType {
    /// Its name in XML.
    pub id: String,
    /// Its category.
    pub kind: Kind,
    /// Whose it is.
    pub origin: Origin,
    /// What it does.
    pub description: String,
    /// Its ports. A behavior names a port by its index here.
    pub ports: Vec<PortSpec>,
    /// How many children it may have.
    pub children: RangeInclusive<usize>,
    /// Any other attribute is a port too.
    pub open: bool,
    /// Hiding its failure is an error.
    pub safety_critical: bool,
    pub(crate) role: Role,
    /// The output ports that it can leave with no value when it fails.
    pub(crate) unset_on_failure: Vec<usize>,
    pub(crate) implementation: Implementation,
}

impl NodeType {
    /// A type with no ports. Until it is given a behavior, it can be checked but not run.
    pub fn new(kind: Kind, id: impl Into<String>, description: impl Into<String>) -> Self {
        let children = match kind {
            Kind::Control => 1..=usize::MAX,
            Kind::Decorator => 1..=1,
            _ => 0..=0,
        };
        // A program's own condition chooses by itself what to answer with no data.
        let role =
            if kind == Kind::Condition { Role::Sensor { when_unknown: Some(Status::Running) } } else { Role::Unknown };
        let unimplemented = |_: &Site| Ok(Box::new(|| Err("nothing implements it".into())) as Maker);
        Self {
            id: id.into(),
            kind,
            origin: Origin::User,
            description: description.into(),
            ports: Vec::new(),
            children,
            open: false,
            safety_critical: false,
            role,
            unset_on_failure: Vec::new(),
            implementation: Implementation::Custom(Box::new(unimplemented)),
        }
    }

    /// The same declaration, with no behavior.
    pub fn declaration(&self) -> Self {
        Self {
            ports: self.ports.clone(),
            children: self.children.clone(),
            open: self.open,
            safety_critical: self.safety_critical,
            role: self.role,
            unset_on_failure: self.unset_on_failure.clone(),
            ..Self::new(self.kind, &self.id, &self.description)
        }
    }

    /// Adds a port.
    pub fn port(mut self, port: PortSpec) -> Self {
        self.ports.push(port);
        self
    }

    /// Sets how many children a control node may have.
    pub fn children(self, children: RangeInclusive<usize>) -> Self {
        Self { children, ..self }
    }

    /// Gives each instance a clone of `behavior`.
    pub fn behavior(self, behavior: impl Behavior + Clone + Sync) -> Self {
        self.checked_behavior(behavior, |_| Vec::new())
    }

    /// Like [`Self::behavior`], with a check of each site at load.
    pub fn checked_behavior(self, behavior: impl Behavior + Clone + Sync, check: fn(&Site) -> Vec<SiteError>) -> Self {
        self.prepared(move |site| {
            let (errors, behavior) = (check(site), behavior.clone());
            if errors.is_empty() { Ok(Box::new(move || Ok(Box::new(behavior.clone())))) } else { Err(errors) }
        })
    }

    /// Calls `prepare` for each site at load, to check its literals and do all that can be done ahead.
    pub fn prepared(self, prepare: impl Fn(&Site) -> Result<Maker, Vec<SiteError>> + Send + Sync + 'static) -> Self {
        Self { implementation: Implementation::Custom(Box::new(prepare)), ..self }
    }

    pub(crate) fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub(crate) fn native(self, op: Op) -> Self {
        Self { implementation: Implementation::Native(op), ..self }
    }
}

/// The node types that a tree may use.
#[derive(Clone)]
pub struct Registry {
    types: IndexMap<String, Arc<NodeType>, RandomState>,
    /// Takes a leaf that is not registered to be the user's own, with any ports, instead of a mistake.
    pub trust_unknown_leaves: bool,
}

/// The built-in nodes.
impl Default for Registry {
    fn default() -> Self {
        let mut registry = Self { types: IndexMap::default(), trust_unknown_leaves: false };
        crate::tree::built_ins().for_each(|node_type| registry.add(node_type));
        registry
    }
}

impl Registry {
    /// Adds a type, in place of any with the same ID.
    pub fn add(&mut self, node_type: NodeType) {
        self.types.insert(node_type.id.clone(), Arc::new(node_type));
    }

    /// The type with an ID.
    pub fn get(&self, id: &str) -> Option<&Arc<NodeType>> {
        self.types.get(id)
    }

    /// Every type, in the order of adding.
    pub fn types(&self) -> impl Iterator<Item = &NodeType> + Clone {
        self.types.values().map(Arc::as_ref)
    }
}
