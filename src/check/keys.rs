//! Which keys each tree uses, and the finding that one is read and never written.

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{NONE, Program};
use crate::input::{Diagnostics, did_you_mean, quoted};
use crate::script::{Access, Resolver, Script, Step, Target};
use crate::xml::{At, Symbol, Symbols};

/// A set of ways in which a key is used.
#[derive(Clone, Copy, Default)]
pub(super) struct Use(u8);

impl Use {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self(1);
    pub const WRITE: Self = Self(2);
    /// `=` or `+=`, which need the entry to exist.
    pub const UPDATE: Self = Self(4);
    /// A port names it, which makes it exist.
    pub const DECLARED: Self = Self(8);

    pub fn has(self, any: Self) -> bool {
        self.0 & any.0 != 0
    }

    fn is_written(self) -> bool {
        self.has(Self::WRITE) || (self.has(Self::UPDATE) && self.has(Self::DECLARED))
    }

    fn is_starved(self) -> bool {
        self.has(Self::READ | Self::UPDATE) && !self.is_written()
    }
}

impl std::ops::BitOr for Use {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How a key is used, and the element and position that first need its value.
#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    pub all: Use,
    first_read: Option<(u32, At)>,
}

impl Uses {
    pub fn add(&mut self, other: Self) {
        *self = Self { all: self.all | other.all, first_read: self.first_read.or(other.first_read) };
    }
}

/// The keys that a tree's definition names. Ports and scripts refer to a key by its position here.
#[derive(Default)]
pub(super) struct Scope(pub IndexMap<Symbol, Uses, RandomState>);

impl Scope {
    pub fn note(&mut self, key: Symbol, usage: Use, site: (u32, At)) -> u32 {
        let entry = self.0.entry(key);
        let index = entry.index();
        entry.or_default().add(Uses { all: usage, first_read: usage.has(Use::READ | Use::UPDATE).then_some(site) });
        index as u32
    }

    pub fn note_reads(&mut self, script: &Script, site: (u32, At)) {
        for variable in script.needed_variables() {
            self.0[variable as usize].add(Uses { all: Use::READ, first_read: Some(site) });
        }
    }

    /// Whether the tree reads a key that it does not write.
    pub fn needs(&self, key: Symbol) -> bool {
        self.0.get(&key).is_some_and(|uses| uses.all.is_starved())
    }
}

/// Resolves the names in a tree's script to its keys.
pub(super) struct ScriptKeys<'a> {
    pub scope: &'a mut Scope,
    pub symbols: &'a mut Symbols,
    pub site: (u32, At),
}

impl Resolver for ScriptKeys<'_> {
    /// A read is noted by [`Scope::note_reads`], since a later `is_set` in the script may excuse it.
    fn resolve(&mut self, name: &str, _: &[Step], access: Access) -> Result<Target, String> {
        let usage = match access {
            Access::Read | Access::Probe => Use::NONE,
            Access::Write => Use::WRITE,
            Access::Update => Use::UPDATE,
        };
        Ok(Target::Variable(self.scope.note(self.symbols.intern(name), usage, self.site)))
    }
}

/// `uses` is by slot.
pub(super) fn check(program: &Program, uses: &[Uses], diagnostics: &mut Diagnostics) {
    let (symbols, slots) = (&program.document.symbols, &program.layout.slots);
    let mut reported = HashSet::default();
    let written = slots.iter().zip(uses).filter(|(_, uses)| uses.all.is_written());
    let written: Vec<_> = written.take(256).map(|(slot, _)| &*symbols[slot.key]).collect();
    for (slot, uses) in slots.iter().zip(uses).filter(|(_, uses)| uses.all.is_starved()) {
        let Some((element, at)) = uses.first_read else { continue };
        if diagnostics.is_full_of_warnings() || !reported.insert((element, slot.key)) {
            continue;
        }
        let key = &symbols[slot.key];
        let help = did_you_mean(key, written.iter().copied().filter(|other| *other != &**key)).unwrap_or_else(|| {
            if slot.owner == NONE {
                format!("write it first, or set the parameter `blackboard.{key}` (`bt check --given {key}`)")
            } else {
                format!("a subtree has its own keys: pass it in with `{key}=\"{{{key}}}\"`")
            }
        });
        let message = format!("the key {} is read and never written", quoted(key));
        program.report([element], program.document.place(at).warning("unwritten-key", message).help(help), diagnostics);
    }
}
