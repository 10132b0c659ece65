//! Findings about branches that take more than a tick where they must not, and about guards that take only one.

use super::reachability::{ANY, Ends, FAILURE, SKIPPED, SUCCESS, end};
use super::transforms::Map;
use super::{Contents, Findings, NodeInfo};
use crate::Status::Success;
use crate::input::quoted;
use crate::registry::{Role, Stepping};
use crate::{Kind, Value};

pub(super) fn check(root: NodeInfo, findings: &mut Findings) {
    let program = root.program;
    let mut instant = vec![ANY; program.nodes().len()];
    for node in (0..instant.len() as u32).rev().map(|index| program.node(index)) {
        let has_precondition = node.hooks().is_some_and(|hooks| hooks.before().next().is_some());
        if !has_precondition {
            instant[node.index as usize] = instant_ends(node, &instant);
        }
        match node.role() {
            role if role.is_reactive() => check_reactive(node, &instant, findings),
            Role::Parallel { .. } => check_parallel(node, findings),
            Role::TryCatch if node.ports()[0].literal() != Some(&Value::Bool(false)) => check_clean_up(node, findings),
            _ => {}
        }
    }
}

/// The results that a node can give in the tick that starts it. In doubt, it can give any.
///
/// A service counts as instant, since it keeps its last answer when it is asked again.
fn instant_ends(node: NodeInfo, instant: &[Ends]) -> Ends {
    let mut children = node.children().map(|child| instant[child.index as usize]);
    match node.role() {
        Role::Goal | Role::Delay => 0,
        Role::Wait if node.ports()[0].literal() != Some(&Value::Int(0)) => 0,
        Role::Series { onward, .. } if gives_way(node) => children.next().unwrap_or(ANY) & !end(onward),
        Role::Loop { again } if gives_way(node) => children.next().unwrap_or(ANY) & !end(again),
        Role::Parallel { waits_for_all } if waits_for_all || node.ports()[0].literal() == Some(&Value::Int(-1)) => {
            let (any, all) = children.fold((0, SUCCESS), |(any, all), ends| {
                (any | ends, all & if ends & SKIPPED == 0 { ends } else { SUCCESS })
            });
            (any & !SUCCESS) | all
        }
        Role::Series { onward, .. } => {
            let (mut stops, passes) = (0, end(onward) | SKIPPED);
            for ends in children {
                stops |= ends & !passes;
                if ends & passes == 0 {
                    return stops;
                }
            }
            stops | passes
        }
        Role::Timeout if node.contents().has(Contents::GOAL | Contents::WAIT) => children.next().unwrap_or(ANY),
        Role::Loop { .. } | Role::Recovery | Role::Rate => children.next().unwrap_or(ANY),
        Role::UntilFailure => children.next().unwrap_or(ANY) & FAILURE,
        Role::Switch | Role::Parallel { .. } => children.fold(0, |all, ends| all | ends),
        Role::Branch { .. } if node.children().count() == 3 => children.skip(1).fold(0, |all, ends| all | ends),
        _ if node.kind() == Kind::SubTree => children.next().unwrap_or(ANY),
        _ if matches!(node.kind(), Kind::Action | Kind::Condition) => SUCCESS | FAILURE,
        _ => {
            Map::of(node.program, node.element_index()).zip(children.next()).map_or(ANY, |(map, ends)| map.image(ends))
        }
    }
}

fn check_reactive(parent: NodeInfo, instant: &[Ends], findings: &mut Findings) {
    let passes = match parent.role() {
        Role::Series { onward, .. } => end(onward) | SKIPPED,
        _ => SUCCESS | FAILURE,
    };
    let asked_again = if matches!(parent.role(), Role::Branch { .. }) { 1 } else { usize::MAX };
    let is_slow = |child: &NodeInfo| {
        instant[child.index as usize] & passes == 0
            && (child.contents().has(Contents::GOAL | Contents::WAIT) || child.branch().any(gives_way))
    };
    let Some(slow) = parent.children().take(asked_again).find(is_slow) else { return };
    let takes_time = |child: &NodeInfo| child.contents().has(Contents::GOAL | Contents::WAIT | Contents::CALL);
    let Some(later) = parent.children().filter(|child| child.index > slow.index).find(takes_time) else { return };
    findings.report(parent, || {
        let message = format!(
            "this {} starts over for ever: it starts {} again at each tick, which takes time and so halts {}",
            quoted(parent.id()),
            slow.mention(),
            later.mention()
        );
        let help = "only conditions belong before the last child; group the others in a `Sequence` or a `Fallback`";
        parent.place().warning("starts-over", message).help(help)
    });
}

fn check_parallel(parent: NodeInfo, findings: &mut Findings) {
    let Some(action) = parent.first_leaf(Contents::GOAL | Contents::UNKNOWN) else { return };
    for guard in parent.children().filter(|child| child.contents().is_guard()) {
        let keeps_asking = |node: NodeInfo| match node.role() {
            Role::UntilFailure | Role::Loop { again: Success } => true,
            Role::Loop { .. } => node.ports()[0].literal().is_none_or(|count| *count == Value::Int(-1)),
            role => role.is_reactive() && node.contents().has(Contents::WAIT),
        };
        let is_condition = |node: NodeInfo| node.kind() == Kind::Condition && node.contents().has(Contents::SENSOR);
        if guard.branch().any(is_condition) && !guard.branch().any(keeps_asking) {
            findings.report(guard, || {
                let message = format!(
                    "{} is asked only once under {}, so it cannot stop {}",
                    quoted(guard.id()),
                    quoted(parent.id()),
                    action.mention()
                );
                let help = "use a `ReactiveSequence`, which asks its guard at every tick";
                guard.place().warning("guard-asked-once", message).help(help)
            });
        }
    }
}

/// Whether a loop or a series ends the tick after an instant child, so that the guards above are asked first.
fn gives_way(node: NodeInfo) -> bool {
    let has_more = match node.role() {
        Role::Loop { .. } => !matches!(node.ports()[0].literal(), Some(Value::Int(0 | 1))),
        Role::Series { stepping: Stepping::GivingWay, .. } => node.children().nth(1).is_some(),
        _ => false,
    };
    has_more && node.port("back_to_back").and_then(|port| port.literal()) != Some(&Value::Bool(true))
}

/// Whether a node ends the tick before it has done all its work, even though every call is taken to succeed.
fn outlasts_a_tick(node: NodeInfo) -> bool {
    match node.role() {
        Role::Goal | Role::Wait | Role::Delay | Role::ForEach | Role::UntilFailure => true,
        Role::Loop { again: Success } | Role::Series { onward: Success, .. } => gives_way(node),
        _ => false,
    }
}

/// The critical leaf in `catch` that does not run because `slow` has not finished.
fn critical_behind<'a>(slow: NodeInfo<'a>, catch: NodeInfo<'a>) -> Option<NodeInfo<'a>> {
    let critical = |node: NodeInfo<'a>| node.first_leaf(Contents::CRITICAL);
    let within = match slow.role() {
        Role::Goal | Role::Delay => critical(slow),
        _ => slow.children().skip(1).find_map(critical),
    };
    let mut upward = slow.upward().take_while(|node| node.index != catch.index);
    within.or_else(|| {
        upward.find_map(|node| {
            let parent = node.parent()?;
            let is_in_turn = matches!(parent.role(), Role::Series { onward: Success, .. } | Role::Pipeline);
            let has_any = is_in_turn && parent.contents().has(Contents::CRITICAL);
            has_any.then(|| node.later_siblings().find_map(critical))?
        })
    })
}

fn check_clean_up(try_catch: NodeInfo, findings: &mut Findings) {
    const CODE: &str = "unfinished-clean-up";
    /// Each costs a search of the branch, and one finding is enough to make the point.
    const CANDIDATES: usize = 64;
    let Some(catch) = try_catch.last_child() else { return };
    let slow = || catch.branch().filter(|&node| outlasts_a_tick(node)).take(CANDIDATES);
    let cause =
        |slow: NodeInfo| format!("`catch_on_halt` gives one tick, and {} cannot finish in it", quoted(slow.id()));
    let help = "clean up with services and messages, which are all sent, and put them first";
    if let Some((slow, critical)) = slow().find_map(|slow| Some((slow, critical_behind(slow, catch)?))) {
        findings.report(slow, || {
            let message = format!("{}, so a halt never runs the safety-critical {}", cause(slow), critical.mention());
            slow.place().error(CODE, message).help(help)
        });
    } else if let Some(slow) = slow().next() {
        findings.report(slow, || slow.place().warning(CODE, cause(slow)).help(help));
    }
}
