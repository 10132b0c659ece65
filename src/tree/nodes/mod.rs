//! The built-in nodes, one file to a family. Each file declares its nodes and holds their behaviors.

mod basic;
mod branches;
mod entries;
mod gates;
mod loops;
mod nav2;
mod parallels;
mod sequences;
mod timers;
mod watchers;

pub(super) use sequences::guarded_series;

use crate::registry::{NodeType, Origin};

pub(crate) fn built_ins() -> impl Iterator<Item = NodeType> {
    let standard = [
        sequences::declare,
        parallels::declare,
        branches::declare,
        basic::declare,
        loops::declare,
        timers::declare,
        gates::declare,
        entries::declare,
    ];
    let extensions = [gates::declare_format3, nav2::declare, watchers::declare];
    let from =
        |origin| move |declare: fn() -> Vec<NodeType>| declare().into_iter().map(move |it| NodeType { origin, ..it });
    standard
        .into_iter()
        .flat_map(from(Origin::Standard))
        .chain(extensions.into_iter().flat_map(from(Origin::Extension)))
}
