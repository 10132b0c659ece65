//! How trees call each other: cycles, the size that they would expand to, and which one is the main tree.

use super::Program;
use super::elements::Scopes;
use crate::input::{Diagnostic, Diagnostics, Place, one_of, quoted};
use crate::limits;
use crate::registry::Kind;
use crate::xml::{self, Document};

/// What a tree would be with its subtrees expanded. It is found without expanding them.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    depth: usize,
}

/// The trees, each after those that it calls. `None` if one is in a cycle, and an error if one is past a limit.
pub(super) fn order(
    program: &Program,
    scopes: &Scopes,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Vec<usize>>, Diagnostic> {
    let count = program.document.trees.len();
    let mut walk =
        Walk { program, scopes, sizes: vec![None; count], open: Vec::new(), order: Vec::new(), cyclic: false };
    for tree in 0..count {
        walk.measure(tree, diagnostics)?;
    }
    Ok((!walk.cyclic).then_some(walk.order))
}

/// Refuses a tree that would have too many keys with its subtrees expanded.
pub(super) fn check_key_count(program: &Program, scopes: &Scopes, order: &[usize]) -> Result<(), Diagnostic> {
    let mut keys = vec![0; order.len()];
    for &tree in order {
        let definition = &program.document.trees[tree];
        let first = scopes.calls.partition_point(|call| call.element < definition.elements.start);
        let calls = scopes.calls[first..].iter().take_while(|call| call.element < definition.elements.end);
        keys[tree] = scopes.trees[tree].0.len() + calls.filter_map(|call| Some(keys[call.tree?])).sum::<usize>();
        if keys[tree] > limits::KEYS {
            let message = format!("the tree passes the limit of {} keys, with subtrees expanded", limits::KEYS);
            return Err(program.document.place(definition.at).error("limit", message));
        }
    }
    Ok(())
}

struct Walk<'a> {
    program: &'a Program,
    scopes: &'a Scopes,
    sizes: Vec<Option<Size>>,
    open: Vec<usize>,
    order: Vec<usize>,
    cyclic: bool,
}

impl Walk<'_> {
    fn measure(&mut self, tree: usize, diagnostics: &mut Diagnostics) -> Result<Size, Diagnostic> {
        if let Some(size) = self.sizes[tree] {
            return Ok(size);
        }
        let program = self.program;
        let elements = program.document.trees[tree].elements.clone();
        let mut size = Size { nodes: elements.len(), depth: 0 };
        let mut ends: Vec<u32> = Vec::new();
        self.open.push(tree);
        for element in elements {
            while ends.pop_if(|end| *end <= element).is_some() {}
            ends.push(program.element(element).end);
            let inner = self.called_size(element, diagnostics)?;
            size.nodes += inner.nodes;
            size.depth = size.depth.max(ends.len() + inner.depth);
            if size.nodes > limits::NODES {
                return Err(xml::too_many_nodes(&program.place(element)));
            }
            if size.depth > limits::DEPTH {
                return Err(xml::too_deep(&program.place(element)));
            }
        }
        self.open.pop();
        self.sizes[tree] = Some(size);
        self.order.push(tree);
        Ok(size)
    }

    fn called_size(&mut self, element: u32, diagnostics: &mut Diagnostics) -> Result<Size, Diagnostic> {
        let (program, document) = (self.program, &self.program.document);
        let Some(called) = called_by(program, self.scopes, element) else { return Ok(Size::default()) };
        if self.sizes[called].is_none()
            && let Some(start) = self.open.iter().position(|&open| open == called)
        {
            self.cyclic = true;
            if !diagnostics.is_full() {
                const LISTED: usize = 8;
                let cycle = &self.open[start..];
                let mut names: Vec<_> = cycle.iter().take(LISTED).map(|&tree| tree_name(document, tree)).collect();
                names.extend((cycle.len() > LISTED).then(|| "…".into()));
                names.push(tree_name(document, called));
                let message = format!("subtrees call each other in a cycle: {}", names.join(" -> "));
                diagnostics
                    .push(program.place(element).error("subtree-cycle", message).help("use `<Repeat>` for a loop"));
            }
            return Ok(Size::default());
        }
        if self.open.len() > limits::DEPTH {
            return Err(xml::too_deep(&program.place(element)));
        }
        self.measure(called, diagnostics)
    }
}

/// The tree that an element calls, if it is a subtree.
pub(super) fn called_by(program: &Program, scopes: &Scopes, element: u32) -> Option<usize> {
    let is_call = program.type_of(element).kind == Kind::SubTree;
    is_call.then(|| scopes.calls[program.plans[element as usize].detail as usize].tree)?
}

fn tree_name(document: &Document, tree: usize) -> String {
    quoted(&document.symbols[document.trees[tree].id])
}

pub(super) fn main_tree(
    document: &Document,
    scopes: &Scopes,
    chosen: &str,
    diagnostics: &mut Diagnostics,
) -> Option<usize> {
    let start = Place { source: document.sources[0].clone(), span: 0..0 };
    let named = match document.main {
        _ if !chosen.is_empty() => Some((chosen, start.clone())),
        main => main.map(|(id, at)| (&*document.symbols[id], document.place(at))),
    };
    let found = match named {
        _ if document.trees.is_empty() => {
            Err(Place::whole(&start.source.name).error("no-main-tree", "the file holds no `<BehaviorTree>`"))
        }
        Some((name, place)) => {
            document.symbols.find(name).and_then(|id| scopes.by_id.get(&id).copied()).ok_or_else(|| {
                let help = one_of(name, document.trees.iter().map(|tree| &*document.symbols[tree.id]));
                place.error("no-main-tree", format!("there is no tree {} to run", quoted(name))).maybe_help(help)
            })
        }
        None => only_uncalled(document, scopes),
    };
    diagnostics.keep(found)
}

fn only_uncalled(document: &Document, scopes: &Scopes) -> Result<usize, Diagnostic> {
    const LISTED: usize = 30;
    let mut called = vec![false; document.trees.len()];
    scopes.calls.iter().filter_map(|call| call.tree).for_each(|tree| called[tree] = true);
    let is_candidate = |&tree: &usize| !called[tree] && scopes.by_id[&document.trees[tree].id] == tree;
    match *(0..called.len()).filter(is_candidate).take(LISTED).collect::<Vec<_>>() {
        [only] => Ok(only),
        ref candidates => {
            let names: Vec<_> = candidates.iter().map(|&tree| tree_name(document, tree)).collect();
            let message = format!("any of these could be the main tree: {}", names.join(", "));
            let help = "choose one with `main_tree_to_execute` on `<root>`, or with the `main_tree` setting";
            let place = document.place(document.trees[candidates.first().copied().unwrap_or(0)].at);
            Err(place.error("no-main-tree", message).help(help))
        }
    }
}
