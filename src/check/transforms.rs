//! Findings about the decorators that only map a status: `Inverter`, `ForceSuccess` and `ForceFailure`.

use foldhash::HashSet;

use super::reachability::{Ends, FAILURE, SKIPPED, SUCCESS, end};
use super::{NONE, NodeInfo, Program};
use crate::input::{Diagnostics, quoted};
use crate::registry::Implementation;
use crate::tree::Op;

/// Whether a child's success, and its failure, come out as success.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Map {
    pub success: bool,
    pub failure: bool,
}

impl Map {
    const IDENTITY: Self = Self { success: true, failure: false };
    pub const INVERTER: Self = Self { success: false, failure: true };
    const FORCE_SUCCESS: Self = Self { success: true, failure: true };
    const FORCE_FAILURE: Self = Self { success: false, failure: false };

    pub fn of(program: &Program, element: u32) -> Option<Self> {
        match program.type_of(element).implementation {
            Implementation::Native(Op::Inverter) => Some(Self::INVERTER),
            Implementation::Native(Op::ForceSuccess) => Some(Self::FORCE_SUCCESS),
            Implementation::Native(Op::ForceFailure) => Some(Self::FORCE_FAILURE),
            _ => None,
        }
    }

    /// The results that the decorator can give over a child that can give `inner`.
    pub fn image(self, inner: Ends) -> Ends {
        let image = |from, succeeds: bool| if inner & from == 0 { 0 } else { end(succeeds.into()) };
        image(SUCCESS, self.success) | image(FAILURE, self.failure) | (inner & SKIPPED)
    }

    /// The map of this decorator placed over `inner`.
    fn over(self, inner: Self) -> Self {
        let apply = |succeeded| if succeeded { self.success } else { self.failure };
        Self { success: apply(inner.success), failure: apply(inner.failure) }
    }

    fn simplest(self) -> &'static str {
        match self {
            Self::IDENTITY => "remove them: together they change nothing",
            Self::INVERTER => "replace them with one `Inverter`",
            Self::FORCE_SUCCESS => "replace them with one `ForceSuccess`",
            Self::FORCE_FAILURE => "replace them with one `ForceFailure`",
        }
    }
}

/// `double-inverter` and `stacked-transforms`.
pub(super) fn check_stacks(program: &Program, diagnostics: &mut Diagnostics) {
    // One with a script does more than map, so it cannot be simplified away.
    let plain_map = |element: u32| {
        Map::of(program, element)
            .filter(|_| program.plans[element as usize].hooks == NONE && program.element(element).end > element + 1)
    };
    let mut top = 0;
    while top < program.plans.len() as u32 {
        let (mut end, mut whole) = (top, Map::IDENTITY);
        while let Some(map) = plain_map(end) {
            (end, whole) = (end + 1, whole.over(map));
        }
        let finding = match end - top {
            2 if whole == Map::IDENTITY => Some(("double-inverter", "two `Inverter`s cancel out".into())),
            count @ 3.. => Some(("stacked-transforms", format!("{count} decorators in a row only map the status"))),
            _ => None,
        };
        if let Some((code, message)) = finding {
            program.report(top..end, program.place(top).warning(code, message).help(whole.simplest()), diagnostics);
        }
        top = end + 1;
    }
}

/// `masked-safety-failure`. It looks at the expanded tree, since a subtree may be hidden by only one caller.
pub(super) fn check_masking(program: &Program, diagnostics: &mut Diagnostics) {
    const CODE: &str = "masked-safety-failure";
    if !program.types.iter().any(|node_type| node_type.safety_critical) {
        return;
    }
    let mut reported = HashSet::default();
    for leaf in program.nodes().filter(|node| node.node_type().safety_critical) {
        let Some(mask) = mask_above(leaf) else { continue };
        if diagnostics.is_full() || !reported.insert((leaf.placed().element, mask.placed().element)) {
            continue;
        }
        let (id, written) = (quoted(leaf.id()), leaf.place());
        let by =
            if mask.id() == "ForceSuccess" { "`ForceSuccess`" } else { "decorators that amount to `ForceSuccess`" };
        let message = format!(
            "a failure of the safety-critical {id} ({}:{}) is hidden by {by}",
            written.source.name,
            written.line()
        );
        let help = format!("let the failure through, or accept it with `_allow=\"{CODE}\"`");
        let upward = std::iter::successors(Some(leaf), |node| node.parent().filter(|_| node.index != mask.index));
        program.report(
            upward.map(|node| node.placed().element),
            mask.place().error(CODE, message).help(help),
            diagnostics,
        );
    }
}

/// The lowest node at which a failure of `leaf` can no longer be told from its success.
fn mask_above(leaf: NodeInfo<'_>) -> Option<NodeInfo<'_>> {
    let mut whole = Map::IDENTITY;
    std::iter::successors(leaf.parent(), |node| node.parent()).find(|node| {
        whole = Map::of(leaf.program, node.placed().element).map_or(whole, |map| map.over(whole));
        whole == Map::FORCE_SUCCESS
    })
}
