//! Finds the leaves that keep their answers when the guards round them are asked again.
//!
//! Running such a leaf twice would count twice, use up a change, or trip over what the tree itself has written since.

use foldhash::{HashMap, HashSet};

use super::{Contents, Hooks, NodeInfo, Program};
use crate::registry::{Direction, Port, Role};
use crate::script::{Access, Script};

pub(super) fn leaves_that_keep_their_answers(program: &Program) -> HashSet<u32> {
    let mut keepers = HashSet::default();
    if !program.node(0).contents().has(Contents::SENSOR) {
        return keepers;
    }
    // By slot: the nearest later node that writes it. Guards are never asked again across an action.
    let (mut next_writer, mut next_action) = (HashMap::<u32, u32>::default(), u32::MAX);
    for node in (0..program.nodes().len() as u32).rev().map(|index| program.node(index)) {
        let is_overwritten = |key| {
            let writer = next_writer.get(&node.slot(key));
            writer.is_some_and(|&writer| writer < next_action || chooses_the_branch_of(node, writer))
        };
        let keeps = match node.role() {
            Role::ChangeTest => true,
            Role::Test | Role::Write { .. } => scripts(node).any(Script::accumulates) || keys(node).any(is_overwritten),
            _ => false,
        };
        if keeps {
            keepers.insert(node.index);
        }
        if node.kind().is_leaf() && node.contents().has(Contents::ACTION) {
            next_action = node.index;
        } else {
            next_writer.extend(written_keys(node).map(|key| (node.slot(key), node.index)));
        }
    }
    keepers
}

/// Whether `node` is part of the condition of an `IfThenElse` that holds the node at `other`.
fn chooses_the_branch_of(node: NodeInfo, other: u32) -> bool {
    let is_condition_of = |it: NodeInfo, parent: NodeInfo| {
        matches!(parent.role(), Role::Branch { .. }) && it.index == parent.index + 1 && other < parent.placed().end
    };
    node.upward().any(|it| it.parent().is_some_and(|parent| is_condition_of(it, parent)))
}

fn scripts(node: NodeInfo<'_>) -> impl Iterator<Item = &Script> {
    node.ports().iter().filter_map(|port| if let Port::Script(script) = port { Some(&**script) } else { None })
}

/// The keys that a node's ports name, or its scripts use.
fn keys(node: NodeInfo) -> impl Iterator<Item = u32> {
    let of_ports = node.ports().iter().filter_map(|port| if let Port::Key(key) = port { Some(*key) } else { None });
    of_ports.chain(scripts(node).flat_map(|script| script.accesses.iter().map(|(key, _)| *key)))
}

fn written_keys(node: NodeInfo) -> impl Iterator<Item = u32> {
    let after = |hooks| Hooks::after(hooks, true).chain(Hooks::after(hooks, false));
    let all_scripts = scripts(node).chain(node.hooks().into_iter().flat_map(after));
    let by_scripts =
        all_scripts.flat_map(|script| script.variables(Access::Write).chain(script.variables(Access::Update)));
    let outputs =
        node.ports().iter().zip(&node.node_type().ports).filter(|(_, spec)| spec.direction != Direction::Input);
    by_scripts.chain(outputs.filter_map(|(port, _)| if let Port::Key(key) = port { Some(*key) } else { None }))
}
