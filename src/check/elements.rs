//! Checks each element against its type. A tree's definition is compiled once, however often it is called.

use std::sync::Arc;

use foldhash::HashMap;

use super::keys::Scope;
use super::ports::PortChecker;
use super::remaps::{self, Call};
use super::{NONE, Plan, Program};
use crate::input::{Diagnostics, did_you_mean, one_of, quoted};
use crate::limits;
use crate::registry::{Kind, NodeType, Registry};
use crate::tree::Op;
use crate::xml::{Symbol, Tag};

/// The keys and calls of every tree.
#[derive(Default)]
pub(super) struct Scopes {
    /// By definition.
    pub trees: Vec<Scope>,
    pub calls: Vec<Call>,
    pub by_id: HashMap<Symbol, usize>,
    /// By tree's ID: the ports that its model gives a default.
    pub defaults: HashMap<Symbol, remaps::Remaps>,
    /// Every use of a key is recorded.
    pub understood: bool,
}

/// The first two of a program's types.
const SUBTREE: u32 = 0;
const UNKNOWN: u32 = 1;

/// Finds each element's type, and the tree that each subtree calls.
pub(super) fn resolve(program: &mut Program, registry: &Registry, diagnostics: &mut Diagnostics) -> Scopes {
    let mut scopes = Scopes::default();
    for (index, tree) in program.document.trees.iter().enumerate() {
        let first = *scopes.by_id.entry(tree.id).or_insert(index);
        if first != index && !diagnostics.is_full() {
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
    for tree in 0..program.document.trees.len() {
        for element in program.document.trees[tree].elements.clone() {
            let node_type = types.resolve(program, &scopes, (tree, element), diagnostics);
            let mut plan = Plan { node_type, first_port: 0, hooks: NONE, detail: NONE };
            if node_type == SUBTREE {
                plan.detail = scopes.calls.len() as u32;
                let tree = called_tree(program, &scopes, element, diagnostics);
                scopes.calls.push(Call { element, tree, ..Call::default() });
            }
            program.plans.push(plan);
        }
    }
    scopes
}

/// Compiles each element's ports and scripts. `None` if they pass a limit.
pub(super) fn compile(program: &mut Program, scopes: &mut Scopes, diagnostics: &mut Diagnostics) -> Option<()> {
    scopes.defaults = remaps::defaults(&mut program.document);
    let mut ports = PortChecker::default();
    for tree in 0..program.document.trees.len() {
        ports.begin_tree();
        for element in program.document.trees[tree].elements.clone() {
            let mut plan = Plan { first_port: program.ports.len() as u32, ..program.plans[element as usize] };
            if plan.node_type == SUBTREE {
                let defaults = scopes.defaults.get(&program.element(element).id);
                ports.call(program, &mut scopes.calls[plan.detail as usize], defaults, &mut plan, diagnostics);
            } else {
                ports.node(program, element, &mut plan, diagnostics);
            }
            program.plans[element as usize] = plan;
            let message = if program.ports.len() > limits::PORTS {
                format!("the nodes pass the limit of {} ports in all", limits::PORTS)
            } else if ports.script_tokens > limits::SCRIPT_TOKENS {
                format!("the scripts pass the limit of {} tokens in all", limits::SCRIPT_TOKENS)
            } else {
                continue;
            };
            diagnostics.push(program.place(element).error("limit", message));
            return None;
        }
        scopes.trees.push(std::mem::take(&mut ports.scope));
    }
    scopes.understood = !ports.confused;
    remaps::check_missing(program, scopes, diagnostics);
    Some(())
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
        diagnostics: &mut Diagnostics,
    ) -> u32 {
        let children = program.document.children(element).count();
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
