//! A node of the expanded tree, as the checker, the engine and the viewers look at it.

use super::{Hooks, NONE, Plan, Program, layout};
use crate::input::{Place, quoted};
use crate::registry::{Kind, NodeType, Port, Role};
use crate::xml::Element;

/// What can be known of a node without running it.
#[derive(Clone, Copy)]
pub struct NodeInfo<'a> {
    pub(super) program: &'a Program,
    /// Its index in [`Program::nodes`].
    pub index: u32,
}

impl<'a> NodeInfo<'a> {
    pub(super) fn placed(self) -> layout::Placed {
        self.program.layout.nodes[self.index as usize]
    }

    fn element(self) -> &'a Element {
        self.program.element(self.placed().element)
    }

    pub(crate) fn plan(self) -> Plan {
        self.program.plans[self.placed().element as usize]
    }

    pub(super) fn element_index(self) -> u32 {
        self.placed().element
    }

    pub(crate) fn role(self) -> Role {
        self.node_type().role
    }

    /// What the tree gives each of its declared ports.
    pub(super) fn ports(self) -> &'a [Port] {
        &self.program.ports[self.plan().first_port as usize..][..self.node_type().ports.len()]
    }

    pub(super) fn port(self, name: &str) -> Option<&'a Port> {
        self.node_type().ports.iter().position(|port| &*port.name == name).map(|index| &self.ports()[index])
    }

    /// The entry that a key of its ports or scripts stands for.
    pub(super) fn slot(self, key: u32) -> u32 {
        self.program.layout.frames[(self.placed().frame + key) as usize]
    }

    /// Where the slots of its tree's keys start.
    pub(crate) fn frame(self) -> u32 {
        self.placed().frame
    }

    pub(super) fn hooks(self) -> Option<&'a Hooks> {
        self.program.hooks.get(self.plan().hooks as usize)
    }

    /// Whether a `safety_critical` leaf starts straight after this leaf's message or call.
    pub(crate) fn precedes_critical(self) -> bool {
        self.program.marks.precedes_critical.contains(&self.index)
    }

    /// Whether this service leaf guards an action under a reactive parent, and its FAILURE lets that action start.
    pub(crate) fn failure_is_go_ahead(self) -> bool {
        self.program.marks.failure_is_go_ahead.contains(&self.index)
    }

    /// Whether this leaf gives its last answer, without running, when its guard is asked again.
    pub(crate) fn keeps_its_answer(self) -> bool {
        self.program.keepers.contains(&self.index)
    }

    /// Its ID and its line, for a finding at another node.
    pub(super) fn mention(self) -> String {
        let place = self.place();
        format!("{} ({}:{})", quoted(self.id()), place.source.name, place.line())
    }

    /// Itself, and then each node above it.
    pub(crate) fn upward(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| node.parent())
    }

    /// Itself, and all the nodes below it.
    pub(crate) fn branch(self) -> impl Iterator<Item = Self> {
        (self.index..self.placed().end).map(move |index| Self { index, ..self })
    }

    pub(super) fn last_child(self) -> Option<Self> {
        Self { index: self.placed().end - 1, ..self }.upward().find(|node| node.placed().parent == self.index)
    }

    /// The children of its parent that come after it.
    pub(crate) fn later_siblings(self) -> impl Iterator<Item = Self> {
        let end = self.parent().map_or(0, |parent| parent.placed().end);
        let after = move |node: &Self| Some(Self { index: node.placed().end, ..self }).filter(|next| next.index < end);
        std::iter::successors(after(&self), after)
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
        let mut labels: Vec<_> = self.upward().map(Self::label).collect();
        labels.reverse();
        labels.join("/")
    }
}
