//! The finding that a key is read after a failure that can leave it with no value.
//!
//! A goal that is rejected, or a call with no response, unsets the outputs that read its answer.

use foldhash::HashMap;

use super::reachability::{Ends, FAILURE, SUCCESS, end};
use super::transforms::Map;
use super::{Findings, Hooks, NodeInfo};
use crate::input::quoted;
use crate::registry::{Direction, Origin, Port, PortType, Role};
use crate::script::{Access, Script};

/// What a node does first with an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Touch {
    /// It raises a run-time error unless the entry has a value.
    Needs,
    /// It writes the entry, or tests it with `is_set`.
    Settles,
}

/// By slot: the nodes that touch it, in order.
type Touches = HashMap<u32, Vec<(u32, Touch)>>;

/// `possible` has the results that each element can give.
pub(super) fn check(root: NodeInfo, possible: &[Ends], findings: &mut Findings) {
    let program = root.program;
    if program.types.iter().all(|node_type| node_type.unset_on_failure.is_empty()) {
        return;
    }
    let mut touches = Touches::default();
    for node in program.nodes() {
        let mut note = |variable, touch| touches.entry(node.slot(variable)).or_default().push((node.index, touch));
        node.hooks().into_iter().flat_map(Hooks::before).for_each(|script| touches_of(script, &mut note));
        port_touches(node, &mut note);
    }
    for leaf in program.nodes() {
        for &port in &leaf.node_type().unset_on_failure {
            let Port::Key(variable) = leaf.ports()[port] else { continue };
            let slot = leaf.slot(variable);
            let Some(reader) = reader_after_failure(leaf, slot, &touches[&slot], possible) else { continue };
            findings.report(reader, || {
                let key = &program.document.symbols[program.layout.slots[slot as usize].key];
                let message = format!(
                    "the key {} has no value here if {} is rejected or gets no answer, and reading it then ends the tree",
                    quoted(key),
                    leaf.mention()
                );
                let help = format!("test it first with `is_set({key})`, or give it a value under the binding's `outcomes`");
                reader.place().warning("unset-after-failure", message).help(help)
            });
        }
    }
}

fn touches_of(script: &Script, note: &mut impl FnMut(u32, Touch)) {
    let needed: foldhash::HashSet<_> = script.needed_variables().collect();
    for &(variable, access) in &script.accesses {
        note(
            variable,
            if access == Access::Read && needed.contains(&variable) { Touch::Needs } else { Touch::Settles },
        );
    }
}

fn port_touches(node: NodeInfo, note: &mut impl FnMut(u32, Touch)) {
    let node_type = node.node_type();
    let ports = || node.ports().iter().zip(&node_type.ports);
    for (port, spec) in ports().filter(|(_, spec)| spec.direction == Direction::Input) {
        // The built-in nodes that take any value, such as `Switch2`, all have an answer for an unset key.
        let is_lenient = node_type.origin != Origin::User && matches!(spec.port_type, PortType::Any | PortType::Key);
        match port {
            Port::Script(script) => touches_of(script, note),
            Port::Key(variable) if !spec.optional && !is_lenient => note(*variable, Touch::Needs),
            _ => {}
        }
    }
    for (port, _) in ports().filter(|(_, spec)| spec.direction != Direction::Input) {
        if let Port::Key(variable) = port {
            note(*variable, Touch::Settles);
        }
    }
}

/// Follows a failure of `leaf` up the tree, to the first node that then needs the entry.
fn reader_after_failure<'a>(
    leaf: NodeInfo<'a>,
    slot: u32,
    touches: &[(u32, Touch)],
    possible: &[Ends],
) -> Option<NodeInfo<'a>> {
    let mut ends: Ends = FAILURE;
    for node in leaf.upward() {
        let mut by_hook = None;
        for script in node.hooks().into_iter().flat_map(|hooks| hooks.after(ends & FAILURE == 0)) {
            touches_of(script, &mut |variable, touch| {
                if node.slot(variable) == slot {
                    by_hook.get_or_insert(touch);
                }
            });
        }
        if let Some(touch) = by_hook {
            return (touch == Touch::Needs).then_some(node);
        }
        let parent = node.parent()?;
        let is_first = node.index == parent.index + 1;
        let next_sibling = node.later_siblings().next();
        let goes_on_at = match parent.role() {
            Role::Series { onward, .. } if ends & end(onward) != 0 => next_sibling,
            Role::Pipeline if ends & SUCCESS != 0 => next_sibling,
            Role::RoundRobin if ends & FAILURE != 0 => next_sibling,
            Role::Recovery if is_first && ends & FAILURE != 0 => next_sibling,
            Role::Branch { .. } if is_first => node.later_siblings().nth(usize::from(ends & SUCCESS == 0)),
            Role::TryCatch if ends & SUCCESS != 0 => next_sibling,
            Role::TryCatch if next_sibling.is_some() => parent.last_child(),
            _ => None,
        };
        if let Some(from) = goes_on_at {
            let first = touches.get(touches.partition_point(|&(index, _)| index < from.index));
            if let Some(&(index, touch)) = first.filter(|(index, _)| *index < parent.placed().end) {
                return (touch == Touch::Needs).then(|| leaf.program.node(index));
            }
            // `TryCatch` fails after its last child, and a `RecoveryNode` succeeds only by running the leaf again.
            if !matches!(parent.role(), Role::TryCatch | Role::Recovery) {
                // Looking at only the nearest few keeps a wide tree cheap.
                let later = node.later_siblings().take(8).map(|sibling| possible[sibling.element_index() as usize]);
                ends |= later.fold(0, |all, ends| all | ends);
            }
        }
        ends = Map::of(leaf.program, parent.element_index()).map_or(ends, |map| map.image(ends));
    }
    None
}
