//! A description to diagnostics and, if none is an error, to a [`Program`].

mod calls;
mod elements;
mod keys;
mod layout;
mod ports;
mod reachability;
mod remaps;
mod transforms;

use std::sync::Arc;

pub(crate) use layout::{Layout, NONE};

use crate::input::{Diagnostic, Diagnostics, Place};
use crate::registry::{Kind, Maker, NodeType, Port, Registry};
use crate::script::Script;
use crate::xml::{Document, Element};

/// Choices that the file itself does not make.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which `BehaviorTree` to run. Empty: the file's own choice.
    pub main_tree: String,
    /// Root keys that get their values from outside the tree.
    pub given: Vec<String>,
}

/// The attributes that hold scripts, in the order of [`Hooks`].
pub(crate) const HOOKS: [&str; 8] =
    ["_failureIf", "_successIf", "_skipIf", "_while", "_onSuccess", "_onFailure", "_onHalted", "_post"];

/// The findings that `_allow` can accept.
const ALLOWABLE: [&str; 5] =
    ["masked-safety-failure", "double-inverter", "stacked-transforms", "unreachable", "unwritten-key"];

/// A node's pre- and post-conditions.
#[derive(Default)]
pub(crate) struct Hooks(pub [Option<Arc<Script>>; 8]);

impl Hooks {
    pub const WHILE: usize = 3;
    pub const ON_SUCCESS: usize = 4;
    pub const ON_FAILURE: usize = 5;
    pub const ON_HALTED: usize = 6;
    pub const POST: usize = 7;
}

/// What checking made of an element. Its numbers index the lists of the [`Program`].
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub node_type: u32,
    pub first_port: u32,
    pub hooks: u32,
    /// Its maker or, for a subtree, its call.
    pub detail: u32,
}

/// A checked tree: all that does not change while it runs.
#[derive(Default)]
pub struct Program {
    pub(crate) document: Document,
    pub(crate) types: Vec<Arc<NodeType>>,
    /// By element.
    pub(crate) plans: Vec<Plan>,
    pub(crate) ports: Vec<Port>,
    pub(crate) hooks: Vec<Hooks>,
    pub(crate) makers: Vec<Maker>,
    pub(crate) layout: Layout,
    main: usize,
    /// By element: which of [`ALLOWABLE`] it accepts.
    allowed: foldhash::HashMap<u32, [bool; ALLOWABLE.len()]>,
}

impl Program {
    /// Reads and checks XML text, or the file at a path or `package://` URL.
    ///
    /// Every finding goes to `diagnostics`. There is a program only if that holds no error.
    pub fn load(
        tree: &str,
        registry: &Registry,
        options: &Options,
        diagnostics: &mut Diagnostics,
    ) -> Option<Arc<Self>> {
        Self::check(Document::read(tree, diagnostics)?, registry, options, diagnostics)
    }

    /// Like [`Self::load`], for a document that has been read.
    pub fn check(
        document: Document,
        registry: &Registry,
        options: &Options,
        diagnostics: &mut Diagnostics,
    ) -> Option<Arc<Self>> {
        let mut program = Self { document, ..Self::default() };
        let mut scopes = elements::resolve(&mut program, registry, diagnostics);
        // A tree that is too large is refused before anything is spent on its ports.
        let order = calls::order(&program, &scopes, diagnostics);
        let order = diagnostics.keep(order)?;
        elements::compile(&mut program, &mut scopes, diagnostics)?;
        let order = order?;
        diagnostics.keep(calls::check_key_count(&program, &scopes, &order))?;
        transforms::check_stacks(&program, diagnostics);
        reachability::check(&program, &scopes, &order, diagnostics);
        program.main = calls::main_tree(&program.document, &scopes, &options.main_tree, diagnostics)?;
        let uses = layout::expand(&mut program, &scopes, &options.given);
        transforms::check_masking(&program, diagnostics);
        // A port that could not be read may be the one that writes a key.
        if scopes.understood {
            keys::check(&program, &uses, diagnostics);
        }
        (diagnostics.errors() == 0).then(|| Arc::new(program))
    }

    /// The ID of the tree that runs; empty if it has none.
    pub fn main_tree(&self) -> &str {
        &self.document.symbols[self.document.trees[self.main].id]
    }

    /// Every node with subtrees expanded, each followed by its descendants.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeInfo<'_>> {
        (0..self.layout.nodes.len() as u32).map(|index| self.node(index))
    }

    /// The node at an index of [`Self::nodes`].
    pub fn node(&self, index: u32) -> NodeInfo<'_> {
        NodeInfo { program: self, index }
    }

    /// Each blackboard entry's key, and the subtree node that owns it unless the root does.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Option<u32>)> {
        let slots = self.layout.slots.iter();
        slots.map(|slot| (&*self.document.symbols[slot.key], (slot.owner != NONE).then_some(slot.owner)))
    }

    fn element(&self, element: u32) -> &Element {
        &self.document.elements[element as usize]
    }

    fn type_of(&self, element: u32) -> &NodeType {
        &self.types[self.plans[element as usize].node_type as usize]
    }

    fn place(&self, element: u32) -> Place {
        self.document.place(self.element(element).at)
    }

    /// Whether an element accepts a finding with `_allow`.
    fn allows(&self, element: u32, code: &str) -> bool {
        let index = || ALLOWABLE.iter().position(|known| *known == code);
        self.allowed.get(&element).is_some_and(|allowed| index().is_some_and(|index| allowed[index]))
    }

    fn report(&self, at: impl IntoIterator<Item = u32>, finding: Diagnostic, diagnostics: &mut Diagnostics) {
        if !at.into_iter().any(|element| self.allows(element, finding.code)) {
            diagnostics.push(finding);
        }
    }
}

/// What can be known of a node without running it.
#[derive(Clone, Copy)]
pub struct NodeInfo<'a> {
    program: &'a Program,
    /// Its index in [`Program::nodes`].
    pub index: u32,
}

impl<'a> NodeInfo<'a> {
    fn placed(self) -> layout::Placed {
        self.program.layout.nodes[self.index as usize]
    }

    fn element(self) -> &'a Element {
        self.program.element(self.placed().element)
    }

    pub(crate) fn plan(self) -> Plan {
        self.program.plans[self.placed().element as usize]
    }

    /// Its type.
    pub fn node_type(self) -> &'a NodeType {
        self.program.type_of(self.placed().element)
    }

    /// Its category.
    pub fn kind(self) -> Kind {
        self.node_type().kind
    }

    /// Its type's ID or, for a subtree, the ID of the tree that it calls.
    pub fn id(self) -> &'a str {
        &self.program.document.symbols[self.element().id]
    }

    /// Its `name` attribute, or nothing.
    pub fn name(self) -> &'a str {
        self.program.document.attribute(self.element(), "name").map_or("", |name| name)
    }

    /// Its other attributes.
    pub fn attributes(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let document = &self.program.document;
        let attributes = document.attributes_of(self.element()).iter();
        attributes
            .map(|it| (&*document.symbols[it.name], &*document.symbols[it.value]))
            .filter(|&(name, _)| name != "name")
    }

    /// Where it is written.
    pub fn place(self) -> Place {
        self.program.place(self.placed().element)
    }

    /// Its parent.
    pub fn parent(self) -> Option<Self> {
        let index = self.placed().parent;
        (index != NONE).then_some(Self { index, ..self })
    }

    /// Its children, in order.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let within = move |index: u32| (index < self.placed().end).then_some(Self { index, ..self });
        std::iter::successors(within(self.index + 1), move |child| within(child.placed().end))
    }

    /// Its ID, after its name if it has another.
    pub fn label(self) -> String {
        let (name, id) = (self.name(), self.id());
        if name.is_empty() || name == id { id.into() } else { format!("{name} ({id})") }
    }

    /// The labels from the root down to it.
    pub fn path(self) -> String {
        let mut labels: Vec<_> = std::iter::successors(Some(self), |node| node.parent()).map(Self::label).collect();
        labels.reverse();
        labels.join("/")
    }
}
