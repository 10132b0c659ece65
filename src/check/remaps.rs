//! How a subtree's keys are connected to its caller's.

use foldhash::HashMap;

use super::Program;
use super::elements::Scopes;
use crate::Value;
use crate::input::{Diagnostics, quoted, shortened};
use crate::xml::{Document, Symbol, Symbols, key_in};

/// What a subtree's key is connected to.
pub(super) enum Remap {
    Key(Symbol),
    Literal(Value),
}

impl Remap {
    pub fn new(symbols: &mut Symbols, name: Symbol, value: Symbol, bare_keys: bool) -> Self {
        let text = symbols[value].clone();
        match key_in(&text).or(bare_keys.then(|| text.trim())) {
            Some("=") => Self::Key(name),
            Some(key) => Self::Key(symbols.intern(key)),
            None => Self::Literal(Value::literal(text)),
        }
    }
}

/// By the subtree's key.
pub(super) type Remaps = HashMap<Symbol, Remap>;

/// A `<SubTree>`.
#[derive(Default)]
pub(super) struct Call {
    pub element: u32,
    /// `None` if there is no such tree.
    pub tree: Option<usize>,
    pub remaps: Remaps,
    /// Keys that are not remapped are the caller's, unless they are private. The model's defaults do not apply.
    pub autoremap: bool,
    /// Every key is the caller's.
    pub shared: bool,
}

/// The defaults in each tree's model. All its calls share them.
pub(super) fn defaults(document: &mut Document) -> HashMap<Symbol, Remaps> {
    let Document { symbols, tree_models, .. } = document;
    let of_tree = tree_models.iter().map(|(&id, model)| {
        let ports =
            model.iter().filter_map(|(&name, port)| Some((name, Remap::new(symbols, name, port.default?, false))));
        (id, ports.collect())
    });
    of_tree.collect()
}

/// A model can be stale, so a port without a default is missing only if the tree really needs it.
pub(super) fn check_missing(program: &Program, scopes: &Scopes, diagnostics: &mut Diagnostics) {
    let document = &program.document;
    let mut needs = HashMap::<usize, Vec<Symbol>>::default();
    for call in scopes.calls.iter().filter(|call| !call.autoremap && !call.shared) {
        let id = program.element(call.element).id;
        let (Some(tree), Some(model)) = (call.tree, document.tree_models.get(&id)) else { continue };
        let needed = needs.entry(tree).or_insert_with(|| {
            let ports = model.iter().filter(|(name, port)| port.default.is_none() && scopes.trees[tree].needs(**name));
            ports.map(|(&name, _)| name).collect()
        });
        for &name in needed.iter().filter(|name| !call.remaps.contains_key(name)) {
            if diagnostics.is_full() {
                return;
            }
            let (id, name) = (quoted(&document.symbols[id]), &document.symbols[name]);
            let error =
                program.place(call.element).error("missing-port", format!("{id} needs the port {}", quoted(name)));
            diagnostics.push(error.help(format!("add `{}=\"...\"`", shortened(name))));
        }
    }
}
