//! A description to diagnostics and, if none is an error, to a [`Program`].

mod blindness;
mod calls;
mod contents;
mod elements;
mod keys;
mod layout;
mod node;
mod ports;
mod reachability;
mod remaps;
mod repeats;
mod timing;
mod transforms;
mod unset;

use std::sync::Arc;

pub(crate) use contents::Contents;
pub(crate) use layout::{Layout, NONE};
pub use node::NodeInfo;

use crate::input::{Diagnostic, Diagnostics, Place};
use crate::registry::{Maker, NodeType, Port, Registry};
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
const ALLOWABLE: [&str; 10] = [
    "masked-safety-failure",
    "unfinished-clean-up",
    "blind-go-ahead",
    "guard-asked-once",
    "starts-over",
    "unset-after-failure",
    "double-inverter",
    "stacked-transforms",
    "unreachable",
    "unwritten-key",
];

/// A node's pre- and post-conditions.
#[derive(Default)]
pub(crate) struct Hooks(pub [Option<Arc<Script>>; 8]);

impl Hooks {
    pub const WHILE: usize = 3;
    pub const ON_SUCCESS: usize = 4;
    pub const ON_FAILURE: usize = 5;
    pub const ON_HALTED: usize = 6;
    pub const POST: usize = 7;

    /// The scripts that are asked before the node starts.
    pub fn before(&self) -> impl Iterator<Item = &Script> {
        self.0[..=Self::WHILE].iter().filter_map(Option::as_deref)
    }

    /// The scripts that run when the node has ended.
    pub fn after(&self, succeeded: bool) -> impl Iterator<Item = &Script> {
        let own = if succeeded { Self::ON_SUCCESS } else { Self::ON_FAILURE };
        [own, Self::POST].into_iter().filter_map(|hook| self.0[hook].as_deref())
    }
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
    /// By node, unless it is empty.
    contents: Vec<Contents>,
    marks: blindness::Marks,
    /// The leaves that keep their answers when their guards are asked again.
    keepers: foldhash::HashSet<u32>,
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
        let ends = reachability::check(&program, &scopes, &order, diagnostics);
        program.main = calls::main_tree(&program.document, &scopes, &options.main_tree, diagnostics)?;
        let uses = layout::expand(&mut program, &scopes, &options.given);
        transforms::check_masking(&program, diagnostics);
        // A port that could not be read may be the one that writes a key.
        if scopes.understood {
            keys::check(&program, &uses, diagnostics);
        }
        program.contents = contents::gather(&program);
        // What follows reads the flow of the tree, which a wrong node, port or number of children would garble.
        if !program.contents.is_empty() && diagnostics.errors() == 0 {
            let (root, mut findings) = (program.node(0), Findings { diagnostics, reported: Default::default() });
            timing::check(root, &mut findings);
            unset::check(root, &ends, &mut findings);
            program.marks = blindness::check(root, &mut findings);
            program.keepers = repeats::leaves_that_keep_their_answers(&program);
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

/// Takes the findings about the expanded tree. A subtree that is called many times gives each of its findings once.
struct Findings<'a> {
    diagnostics: &'a mut Diagnostics,
    reported: foldhash::HashSet<(u32, &'static str)>,
}

impl Findings<'_> {
    /// `_allow` on the node, or on any above it, accepts the finding.
    fn report(&mut self, node: NodeInfo, finding: impl FnOnce() -> Diagnostic) {
        let finding = finding();
        let is_allowed = node.upward().any(|node| node.program.allows(node.element_index(), finding.code));
        if !is_allowed && self.reported.insert((node.element_index(), finding.code)) {
            self.diagnostics.push(finding);
        }
    }
}
