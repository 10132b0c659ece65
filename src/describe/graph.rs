//! A tree as a drawing.

use std::io::{self, Write};

use crate::check::NodeInfo;
use crate::input::printable;
use crate::{Kind, Program};

/// The languages that a tree can be drawn in.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    /// An indented outline.
    Text,
    /// A Mermaid flowchart.
    Mermaid,
    /// A Graphviz digraph.
    Dot,
}

/// Draws the main tree, with subtrees expanded.
pub fn graph(program: &Program, format: Format, out: &mut impl Write) -> io::Result<()> {
    match format {
        Format::Text => outline(program.node(0), &mut String::new(), out),
        Format::Mermaid => mermaid(program, out),
        Format::Dot => dot(program, out),
    }
}

/// A node's label, then a line for each attribute.
fn lines(node: NodeInfo<'_>) -> impl Iterator<Item = String> {
    let label = if node.kind() == Kind::SubTree { format!("SubTree {}", node.label()) } else { node.label() };
    let attributes = node.attributes().filter(|(name, _)| *name != "_description");
    [label]
        .into_iter()
        .chain(attributes.map(|(name, value)| format!("{name}=\"{value}\"")))
        .map(|line| printable(&line))
}

fn outline(node: NodeInfo, indent: &mut String, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", lines(node).collect::<Vec<_>>().join(" "))?;
    let (mut children, length) = (node.children().peekable(), indent.len());
    while let Some(child) = children.next() {
        let (branch, below) = if children.peek().is_some() { ("├─ ", "│  ") } else { ("└─ ", "   ") };
        write!(out, "{indent}{branch}")?;
        indent.push_str(below);
        outline(child, indent, out)?;
        indent.truncate(length);
    }
    Ok(())
}

/// Mermaid reads HTML and Markdown in labels, so punctuation that either could take becomes an entity.
fn mermaid_text(line: String) -> String {
    let may_be_list = !line.starts_with(char::is_alphabetic);
    let (mut text, mut last) = (String::new(), ' ');
    for c in line.chars() {
        // Emphasis opens only at the start of a word.
        let is_plain = if c == '_' { last.is_alphanumeric() } else { !may_be_list && ".,=/+-()".contains(c) };
        if c.is_ascii_punctuation() && !is_plain {
            text += &format!("#{};", u32::from(c))
        } else {
            text.push(c)
        }
        last = c;
    }
    text
}

fn mermaid(program: &Program, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "flowchart TD")?;
    for node in program.nodes() {
        let (open, close) = match node.kind() {
            Kind::Action => ("(", ")"),
            Kind::Condition => ("([", "])"),
            Kind::Control => ("[", "]"),
            Kind::Decorator => ("{{", "}}"),
            Kind::SubTree => ("[[", "]]"),
        };
        writeln!(
            out,
            "    n{}{open}\"{}\"{close}",
            node.index,
            lines(node).map(mermaid_text).collect::<Vec<_>>().join("<br>")
        )?;
        if let Some(parent) = node.parent() {
            writeln!(out, "    n{} --> n{}", parent.index, node.index)?;
        }
    }
    Ok(())
}

fn dot(program: &Program, out: &mut impl Write) -> io::Result<()> {
    let escape = |line: String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    writeln!(out, "digraph tree {{\n    ordering=out;")?;
    for node in program.nodes() {
        let shape = match node.kind() {
            Kind::Action => "box, style=rounded",
            Kind::Condition => "ellipse",
            Kind::Control => "box",
            Kind::Decorator => "hexagon",
            Kind::SubTree => "component",
        };
        let label = lines(node).map(escape).collect::<Vec<_>>().join("\\n");
        writeln!(out, "    n{} [label=\"{label}\", shape={shape}];", node.index)?;
        if let Some(parent) = node.parent() {
            writeln!(out, "    n{} -> n{};", parent.index, node.index)?;
        }
    }
    writeln!(out, "}}")
}
