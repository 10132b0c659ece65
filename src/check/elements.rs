//! Checks each element against its type. A tree's definition is compiled once, however often it is called.

use std::sync::Arc;

use foldhash::HashMap;

use super::keys::Scope;
use super::ports::PortChecker;
use super::{NONE, Plan, Program};
use crate::Value;
use crate::input::{Diagnostics, did_you_mean, one_of, quoted};
use crate::registry::{Kind, NodeType, Registry};
use crate::tree::Op;
use crate::xml::{Symbol, Tag};

/// What a subtree's key is connected to.
pub(super) enum Remap {
    Key(Symbol),
    Literal(Value),
}

/// A `<SubTree>`.
#[derive(Default)]
pub(super) struct Call {
    pub element: u32,
    /// `None` if there is no such tree.
    pub tree: Option<usize>,
    pub remaps: HashMap<Symbol, Remap>,
    /// Keys that are not remapped are the caller's, unless they are private.
    pub autoremap: bool,
    /// Every key is the caller's.
    pub shared: bool,
}

/// The keys and calls of every tree.
#[derive(Default)]
pub(super) struct Scopes {
    /// By definition.
    pub trees: Vec<Scope>,
    pub calls: Vec<Call>,
    pub by_id: HashMap<Symbol, usize>,
    /// Every use of a key is recorded.
    pub understood: bool,
}

/// The first two of a program's types.
const SUBTREE: u32 = 0;
const UNKNOWN: u32 = 1;

pub(super) fn check(program: &mut Program, registry: &Registry, diagnostics: &mut Diagnostics) -> Scopes {
    let mut scopes = Scopes { understood: true, ..Scopes::default() };
    for (index, tree) in program.document.trees.iter().enumerate() {
        let first = *scopes.by_id.entry(tree.id).or_insert(index);
        if first != index {
            let document = &program.document;
            let (id, other) = (quoted(&document.symbols[tree.id]), document.place(document.trees[first].at));
            let message = format!("the tree {id} is already defined at {}:{}", other.source.name, other.line());
            diagnostics
                .push(document.place(tree.at).error("duplicate-tree", message).help("give each tree its own `ID`"));
        }
    }
    program.types.push(Arc::new(NodeType::new(Kind::SubTree, "SubTree", "").native(Op::SubTree)));
    program.types.push(Arc::new(NodeType { open: true, ..NodeType::new(Kind::Action, "", "") }));
    program.plans.reserve(program.document.elements.len());
    let mut types =
        Types { registry, by_symbol: vec![NONE; program.document.symbols.len()], suggestions: HashMap::default() };
    let mut ports = PortChecker::default();
    for tree in 0..program.document.trees.len() {
        ports.begin_tree();
        for element in program.document.trees[tree].elements.clone() {
            let children = program.document.children(element).count();
            let node_type = types.resolve(program, &scopes, (tree, element), children, diagnostics);
            let mut plan = Plan { node_type, first_port: program.ports.len() as u32, hooks: NONE, detail: NONE };
            if node_type == SUBTREE {
                plan.detail = scopes.calls.len() as u32;
                let call = ports.call(program, element, &mut plan, diagnostics);
                scopes.calls.push(Call { tree: called_tree(program, &scopes, element, diagnostics), ..call });
            } else {
                ports.node(program, element, children, &mut plan, diagnostics);
            }
            program.plans.push(plan);
        }
        scopes.trees.push(std::mem::take(&mut ports.scope));
    }
    scopes.understood = !ports.confused;
    missing_subtree_ports(program, &scopes, diagnostics);
    scopes
}

struct Types<'a> {
    registry: &'a Registry,
    by_symbol: Vec<u32>,
    suggestions: HashMap<Symbol, Option<String>>,
}

impl Types<'_> {
    fn lookup(&mut self, program: &mut Program, id: Symbol) -> u32 {
        let known = &mut self.by_symbol[id.0 as usize];
        if *known == NONE {
            *known = self.registry.get(&program.document.symbols[id]).map_or(UNKNOWN, |node_type| {
                program.types.push(node_type.clone());
                program.types.len() as u32 - 1
            });
        }
        *known
    }

    fn resolve(
        &mut self,
        program: &mut Program,
        scopes: &Scopes,
        (tree, element): (usize, u32),
        children: usize,
        diagnostics: &mut Diagnostics,
    ) -> u32 {
        let &crate::xml::Element { id, tag, bare_keys, .. } = program.element(element);
        let mut index = if tag == Tag::SubTree { SUBTREE } else { self.lookup(program, id) };
        if index == UNKNOWN {
            let is_tree = scopes.by_id.get(&id).is_some_and(|&called| called != tree);
            let may_be_leaf = children == 0 && tag != Tag::Parent && !program.document.symbols[id].is_empty();
            if is_tree && bare_keys && tag == Tag::Plain && may_be_leaf {
                // Format 3 lets a tree's ID be a tag.
                index = SUBTREE;
            } else {
                if !(may_be_leaf && self.registry.trust_unknown_leaves || diagnostics.is_full()) {
                    self.unknown(program, element, is_tree, may_be_leaf, diagnostics);
                }
                return UNKNOWN;
            }
        }
        let allowed = &program.types[index as usize].children;
        if !allowed.contains(&children) {
            let needs = match (*allowed.start(), *allowed.end()) {
                (0, 0) => "none".into(),
                (least, usize::MAX) => format!("at least {least}"),
                (least, most) if least == most => format!("exactly {least}"),
                (least, most) => format!("{least} to {most}"),
            };
            let noun = if children == 1 { "child" } else { "children" };
            let message = format!("{} has {children} {noun}, and takes {needs}", quoted(&program.document.symbols[id]));
            let help = (*allowed.end() > 0 && children > *allowed.end()).then(|| "group some in a `<Sequence>`".into());
            diagnostics.push(program.place(element).error("child-count", message).maybe_help(help));
        }
        index
    }

    fn unknown(
        &mut self,
        program: &Program,
        element: u32,
        is_tree: bool,
        is_leaf: bool,
        diagnostics: &mut Diagnostics,
    ) {
        let symbol = program.element(element).id;
        let (id, place) = (&program.document.symbols[symbol], program.place(element));
        if id.is_empty() {
            return diagnostics.push(place.error("unknown-node", "this node has no `ID`").help("add `ID=\"...\"`"));
        }
        let alike = self.registry.types().filter(|known| known.kind.is_leaf() == is_leaf).map(|known| &*known.id);
        let help = self.suggestions.entry(symbol).or_insert_with(|| {
            if is_tree {
                Some(format!("to call that tree, write `<SubTree ID=\"{id}\"/>`"))
            } else if is_leaf {
                did_you_mean(id, self.registry.types().map(|known| &*known.id))
                    .or_else(|| Some("give it a binding under `leaves` in the bindings file".into()))
            } else {
                one_of(id, alike)
            }
        });
        diagnostics.push(place.error("unknown-node", format!("unknown node {}", quoted(id))).maybe_help(help.clone()));
    }
}

fn called_tree(program: &Program, scopes: &Scopes, element: u32, diagnostics: &mut Diagnostics) -> Option<usize> {
    let (document, id) = (&program.document, program.element(element).id);
    let found = scopes.by_id.get(&id).copied();
    if found.is_none() && !diagnostics.is_full() {
        let name = &document.symbols[id];
        let help = did_you_mean(name, document.trees.iter().map(|tree| &*document.symbols[tree.id]));
        let error = program.place(element).error("unknown-subtree", format!("there is no tree {}", quoted(name)));
        diagnostics.push(error.help("define it, or `<include>` its file").maybe_help(help));
    }
    found
}

/// A model can be stale, so a port without a default is missing only if the tree really needs it.
fn missing_subtree_ports(program: &Program, scopes: &Scopes, diagnostics: &mut Diagnostics) {
    let document = &program.document;
    for call in scopes.calls.iter().filter(|call| !call.autoremap && !call.shared) {
        let id = program.element(call.element).id;
        let (Some(tree), Some(model)) = (call.tree, document.tree_models.get(&id)) else { continue };
        for (name, port) in model {
            let is_missing =
                port.default.is_none() && !call.remaps.contains_key(name) && scopes.trees[tree].needs(*name);
            if is_missing && !diagnostics.is_full() {
                let (id, name) = (quoted(&document.symbols[id]), &document.symbols[*name]);
                let error =
                    program.place(call.element).error("missing-port", format!("{id} needs the port {}", quoted(name)));
                diagnostics.push(error.help(format!("add `{name}=\"...\"`")));
            }
        }
    }
}
