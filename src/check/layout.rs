//! Expands subtrees into one flat array, and gives every key its blackboard slot.

use foldhash::HashMap;

use super::Program;
use super::calls::called_by;
use super::elements::Scopes;
use super::keys::{Use, Uses};
use super::remaps::{Call, Remap, Remaps};
use crate::Value;
use crate::xml::Symbol;

/// No index.
pub(crate) const NONE: u32 = u32::MAX;

/// A node of the expanded tree.
#[derive(Clone, Copy)]
pub(crate) struct Placed {
    pub element: u32,
    pub parent: u32,
    /// The index after its last descendant.
    pub end: u32,
    /// Where the slots of its tree's keys start in [`Layout::frames`].
    pub frame: u32,
}

/// A blackboard entry.
pub(crate) struct Slot {
    pub key: Symbol,
    /// The subtree node that owns it, or [`NONE`] for the root.
    pub owner: u32,
    pub declared: bool,
}

#[derive(Default)]
pub(crate) struct Layout {
    pub nodes: Vec<Placed>,
    /// For each instance of a tree, the slot of each of its keys.
    pub frames: Vec<u32>,
    pub slots: Vec<Slot>,
    /// The literals that subtrees are called with, by slot.
    pub initial: Vec<(u32, Value)>,
    pub root: HashMap<Symbol, u32>,
}

/// Fills in the program's layout, and gives the uses of each slot.
pub(super) fn expand(program: &mut Program, scopes: &Scopes, given: &[String]) -> Vec<Uses> {
    let symbols = &mut program.document.symbols;
    let mut outside: Vec<Symbol> = given.iter().map(|key| symbols.intern(key)).collect();
    let remapped =
        scopes.calls.iter().map(|call| &call.remaps).chain(scopes.defaults.values()).flat_map(Remaps::values);
    let remapped = remapped.filter_map(|remap| if let Remap::Key(key) = remap { Some(key) } else { None });
    let mut rooted = HashMap::default();
    for &key in scopes.trees.iter().flat_map(|scope| scope.0.keys()).chain(remapped) {
        if symbols[key].starts_with('@') {
            let text = symbols[key].clone();
            rooted.insert(key, symbols.intern(text.trim_start_matches('@')));
        }
    }
    let main_model = program.document.tree_models.get(&program.document.trees[program.main].id);
    outside.extend(main_model.into_iter().flat_map(|model| model.keys()));

    let instances = vec![Instance { call: None, defaults: None, node: NONE, own: HashMap::default() }];
    let mut expander = Expander { program, scopes, rooted, instances, layout: Layout::default(), uses: Vec::new() };
    expander.tree(program.main, NONE);
    for key in outside {
        let slot = expander.slot(key);
        expander.uses[slot as usize].all = Use::WRITE | Use::DECLARED;
    }
    let Expander { mut layout, mut instances, uses, .. } = expander;
    layout.root = instances.swap_remove(0).own;
    layout.slots.iter_mut().zip(&uses).for_each(|(slot, uses)| slot.declared = uses.all.has(Use::DECLARED));
    program.layout = layout;
    uses
}

/// A tree that is being expanded.
struct Instance<'a> {
    call: Option<&'a Call>,
    defaults: Option<&'a Remaps>,
    node: u32,
    own: HashMap<Symbol, u32>,
}

struct Expander<'a> {
    program: &'a Program,
    scopes: &'a Scopes,
    /// `@key` to `key`.
    rooted: HashMap<Symbol, Symbol>,
    /// From the main tree down.
    instances: Vec<Instance<'a>>,
    layout: Layout,
    uses: Vec<Uses>,
}

impl Expander<'_> {
    fn tree(&mut self, tree: usize, parent: u32) {
        let frame = self.layout.frames.len() as u32;
        for (&key, &uses) in &self.scopes.trees[tree].0 {
            let slot = self.slot(key);
            self.uses[slot as usize].add(uses);
            self.layout.frames.push(slot);
        }
        let elements = &self.program.document.trees[tree].elements;
        if !elements.is_empty() {
            self.layout.nodes.reserve(elements.len());
            self.node(elements.start, parent, frame);
        }
    }

    fn node(&mut self, element: u32, parent: u32, frame: u32) {
        let (program, index) = (self.program, self.layout.nodes.len() as u32);
        self.layout.nodes.push(Placed { element, parent, end: 0, frame });
        if let Some(tree) = called_by(program, self.scopes, element) {
            let call = &self.scopes.calls[program.plans[element as usize].detail as usize];
            let defaults = self.scopes.defaults.get(&program.element(element).id).filter(|_| !call.autoremap);
            self.instances.push(Instance { call: Some(call), defaults, node: index, own: HashMap::default() });
            self.tree(tree, index);
            self.instances.pop();
        }
        program.document.children(element).for_each(|child| self.node(child, index, frame));
        self.layout.nodes[index as usize].end = self.layout.nodes.len() as u32;
    }

    /// Follows a key of the innermost instance up to the instance that owns it.
    fn slot(&mut self, mut key: Symbol) -> u32 {
        let (mut level, mut literal) = (self.instances.len() - 1, None);
        loop {
            if let Some(&plain) = self.rooted.get(&key) {
                (level, key) = (0, plain);
            }
            let Instance { call: Some(call), defaults, .. } = self.instances[level] else { break };
            match call.remaps.get(&key).or_else(|| defaults?.get(&key)) {
                _ if call.shared => {}
                Some(Remap::Key(outer)) => key = *outer,
                Some(Remap::Literal(value)) => {
                    literal = Some(value);
                    break;
                }
                None if call.autoremap && !self.program.document.symbols[key].starts_with('_') => {}
                None => break,
            }
            level -= 1;
        }
        let Instance { node, own, .. } = &mut self.instances[level];
        *own.entry(key).or_insert_with(|| {
            let slot = self.layout.slots.len() as u32;
            self.layout.slots.push(Slot { key, owner: *node, declared: false });
            self.layout.initial.extend(literal.map(|value| (slot, value.clone())));
            let mut uses = Uses::default();
            uses.all = if literal.is_some() { Use::WRITE } else { Use::NONE };
            self.uses.push(uses);
            slot
        })
    }
}
