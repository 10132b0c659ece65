//! The page `docs/nodes.md`.

use std::fmt::Write;

use crate::registry::{Direction, Origin};
use crate::{Kind, NodeType, PortSpec, Registry};

/// The reference of the built-in nodes, as Markdown.
pub fn reference(registry: &Registry) -> String {
    let mut page = String::from(
        "# Built-in nodes\n\n\
         <!-- Generated from the declarations: UPDATE_DOCS=1 cargo test --no-default-features reference -->\n\n\
         A decorator has exactly one child, and passes RUNNING through. A halt reaches only a running child, and clears\n\
         counters and timers. Nodes marked * are not in BehaviorTree.CPP 4; `bt palette` gives them to Groot2.\n\
         `SubTree`, scripts and the `_` attributes are in [trees](trees.md).\n",
    );
    let sections = [
        ("Controls", Kind::Control),
        ("Decorators", Kind::Decorator),
        ("Actions", Kind::Action),
        ("Conditions", Kind::Condition),
    ];
    for (title, kind) in sections {
        let _ = write!(page, "\n## {title}\n\n| node | what it does | ports |\n| --- | --- | --- |\n");
        for node_type in registry.types().filter(|node_type| node_type.kind == kind) {
            let mark = if node_type.origin == Origin::Standard { "" } else { " *" };
            let ports: Vec<_> = node_type.ports.iter().map(port).collect();
            let (id, description) = (&node_type.id, &node_type.description);
            let _ = writeln!(page, "| `{id}`{mark} | {description}{} | {} |", children(node_type), ports.join("<br>"));
        }
    }
    page
}

fn children(node_type: &NodeType) -> String {
    match (*node_type.children.start(), *node_type.children.end()) {
        (..=1, _) => String::new(),
        (least, usize::MAX) => format!(" At least {least} children."),
        (least, most) if least == most => format!(" Exactly {least} children."),
        (least, most) => format!(" {least} or {most} children."),
    }
}

fn port(port: &PortSpec) -> String {
    let kind = if port.direction == Direction::Output { "output" } else { port.port_type.name() };
    let need = match &port.default {
        Some(default) => format!("default `{default}`"),
        None => if port.optional { "optional" } else { "required" }.into(),
    };
    format!("`{}` ({kind}, {need}): {}", port.name, port.description)
}
