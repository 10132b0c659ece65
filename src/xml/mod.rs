//! Tree files to a description with source positions. Nothing here knows which node types exist.

mod format3;
mod read;
mod tags;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

pub(crate) use tags::too_deep;

use crate::input::{Diagnostic, Diagnostics, Place, Source};
use crate::limits;
use crate::registry::Direction;

/// A text that is stored once in a [`Document`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol(pub u32);

/// The texts of a document.
#[derive(Debug, Default)]
pub(crate) struct Symbols(IndexSet<Arc<str>, RandomState>);

impl Symbols {
    pub fn intern(&mut self, text: &str) -> Symbol {
        Symbol(self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.into()).0) as u32)
    }

    pub fn find(&self, text: &str) -> Option<Symbol> {
        self.0.get_index_of(text).map(|index| Symbol(index as u32))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl std::ops::Index<Symbol> for Symbols {
    type Output = Arc<str>;

    fn index(&self, symbol: Symbol) -> &Arc<str> {
        &self.0[symbol.0 as usize]
    }
}

/// A position in one of a document's files.
#[derive(Clone, Copy, Debug)]
pub(crate) struct At {
    pub file: u32,
    pub offset: u32,
}

/// What an element's tag says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    /// `<X/>`
    Plain,
    Action,
    Condition,
    /// `<Control ID="X">` or `<Decorator ID="X">`
    Parent,
    SubTree,
}

/// A node as written.
#[derive(Clone, Debug)]
pub(crate) struct Element {
    pub id: Symbol,
    pub tag: Tag,
    /// An output port or a subtree's port names a key even without braces.
    pub bare_keys: bool,
    pub at: At,
    /// The index after its last descendant.
    pub end: u32,
    pub attributes: Range<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Attribute {
    pub name: Symbol,
    pub value: Symbol,
    pub offset: u32,
}

/// A `<BehaviorTree>`.
#[derive(Debug)]
pub(crate) struct Definition {
    pub id: Symbol,
    pub at: At,
    pub elements: Range<u32>,
}

/// A port in a `<TreeNodesModel>`.
#[derive(Debug)]
pub(crate) struct ModelPort {
    pub direction: Direction,
    pub default: Option<Symbol>,
}

/// The ports that a model gives a node type or a tree.
pub(crate) type Model = indexmap::IndexMap<Symbol, ModelPort, RandomState>;

/// A tree file and all that it includes.
#[derive(Debug, Default)]
pub struct Document {
    pub(crate) sources: Vec<Arc<Source>>,
    pub(crate) symbols: Symbols,
    /// In document order: an element is followed by its descendants.
    pub(crate) elements: Vec<Element>,
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) trees: Vec<Definition>,
    pub(crate) tree_models: HashMap<Symbol, Model>,
    pub(crate) leaf_models: HashMap<Symbol, Model>,
    pub(crate) main: Option<(Symbol, At)>,
}

impl Document {
    /// Reads XML text, or the file at a path or `package://` URL. Gives `None` if checking could not go on.
    pub fn read(tree: &str, diagnostics: &mut Diagnostics) -> Option<Self> {
        read::read(tree, diagnostics)
    }

    /// Whether a word, such as a node's ID, stands anywhere in it.
    pub fn mentions(&self, word: &str) -> bool {
        self.symbols.find(word).is_some()
    }

    /// The word that starts at a position, or the whole attribute if it is one's name.
    pub(crate) fn place(&self, at: At) -> Place {
        let source = self.sources[at.file as usize].clone();
        let start = at.offset as usize;
        let rest = source.text.as_bytes().get(start..).unwrap_or_default();
        let length = rest.iter().take(200).take_while(|byte| !b" \t\r\n/>=".contains(byte)).count();
        let value = match &rest[length..] {
            [b'=', quote, value @ ..] => value.iter().take(200).position(|byte| byte == quote).map_or(0, |it| it + 3),
            _ => 0,
        };
        Place { span: start..start + length + value, source }
    }

    pub(crate) fn attributes_of(&self, element: &Element) -> &[Attribute] {
        &self.attributes[element.attributes.start as usize..element.attributes.end as usize]
    }

    pub(crate) fn attribute(&self, element: &Element, name: &str) -> Option<&Arc<str>> {
        let found = self.attributes_of(element).iter().find(|attribute| &*self.symbols[attribute.name] == name);
        found.map(|attribute| &self.symbols[attribute.value])
    }

    pub(crate) fn children(&self, parent: u32) -> impl Iterator<Item = u32> + '_ {
        let end = self.elements[parent as usize].end;
        let within = move |index: u32| (index < end).then_some(index);
        std::iter::successors(within(parent + 1), move |&child| within(self.elements[child as usize].end))
    }
}

/// Whether a `tree` setting is XML text rather than a path.
pub fn is_text(tree: &str) -> bool {
    tree.trim_start_matches('\u{feff}').trim_start().starts_with('<')
}

/// The key that a port's text names, if it is `{key}`. JSON or YAML in braces is not one.
pub(crate) fn key_in(text: &str) -> Option<&str> {
    let key = text.trim_matches(' ').strip_prefix('{')?.strip_suffix('}')?.trim();
    let has_lone_colon = key.contains(':') && key.replace("::", "").contains(':');
    (!key.is_empty() && !has_lone_colon && !key.contains(['{', '}', '"', '\'', ',', '\n'])).then_some(key)
}

pub(crate) fn too_many_nodes(place: &Place) -> Diagnostic {
    let message = format!("the tree passes the limit of one million ({}) nodes, with subtrees expanded", limits::NODES);
    place.error("limit", message)
}
