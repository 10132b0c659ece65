//! Writes a tree as Groot2 expects it: a `BehaviorTree` for each instance, then the node models.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesEnd, BytesStart, Event};

use super::uid;
use crate::monitor::model::Tree;
use crate::monitor::text::{clipped, printable};

type Xml = Writer<Vec<u8>>;

/// By SubTree node, the unique path that names its instance and its blackboard.
pub fn instance_names(tree: &Tree) -> BTreeMap<usize, String> {
    let mut names = BTreeMap::<usize, String>::new();
    let mut taken = HashSet::from([tree.main_tree.clone()]);
    let mut enclosing = Vec::new();
    for (index, node) in tree.nodes.iter().enumerate().filter(|(_, node)| node.kind == "SubTree") {
        while enclosing.pop_if(|outer| tree.end(*outer) <= index).is_some() {}
        let prefix = enclosing.last().map(|outer| clipped(&names[outer]) + "/").unwrap_or_default();
        let own = if node.name.is_empty() { &node.id } else { &node.name };
        // A request lists names with semicolons between them.
        let mut name = prefix + &printable(own).replace(';', "_");
        if node.name.is_empty() || taken.contains(&name) {
            name += &format!("::{}", uid(index));
        }
        taken.insert(name.clone());
        names.insert(index, name);
        enclosing.push(index);
    }
    names
}

/// The whole document.
pub fn write(tree: &Tree) -> io::Result<Vec<u8>> {
    let names = instance_names(tree);
    let mut xml = Writer::new(Vec::new());
    xml.write_event(Event::Start(element("root", [("BTCPP_format", "4")])))?;
    let subtrees = names.iter().map(|(&node, path)| (&tree.nodes[node].id, path.as_str(), node + 1..tree.end(node)));
    for (id, path, nodes) in std::iter::once((&tree.main_tree, "", 0..tree.nodes.len())).chain(subtrees) {
        xml.write_event(Event::Start(element("BehaviorTree", [("ID", id.as_str()), ("_fullpath", path)])))?;
        write_nodes(&mut xml, tree, &names, nodes)?;
        close(&mut xml, "BehaviorTree")?;
    }
    write_models(&mut xml, tree)?;
    close(&mut xml, "root")?;
    Ok(xml.into_inner())
}

/// Writes the nodes of one instance. It does not recurse, because a message may nest to any depth.
fn write_nodes(
    xml: &mut Xml,
    tree: &Tree,
    instances: &BTreeMap<usize, String>,
    nodes: std::ops::Range<usize>,
) -> io::Result<()> {
    let mut open = Vec::new();
    let mut index = nodes.start;
    while index < nodes.end {
        let node = &tree.nodes[index];
        let mut attributes: BTreeMap<_, _> = node.ports.iter().map(|port| (name(&port.key), &port.value)).collect();
        let number = uid(index).to_string();
        attributes.insert("_uid".into(), &number);
        attributes.insert("name".into(), if node.name.is_empty() { &node.id } else { &node.name });
        let path = instances.get(&index);
        if let Some(path) = path {
            attributes.extend([("ID".into(), &node.id), ("_fullpath".into(), path)]);
        }
        let tag = if path.is_some() { "SubTree".into() } else { name(&node.id) };
        let start = element(&tag, attributes.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        if path.is_some() || tree.end(index) == index + 1 {
            xml.write_event(Event::Empty(start))?;
            index = tree.end(index);
        } else {
            xml.write_event(Event::Start(start))?;
            open.push((tree.end(index), tag));
            index += 1;
        }
        while let Some((_, tag)) = open.pop_if(|(end, _)| *end <= index) {
            close(xml, &tag)?;
        }
    }
    Ok(())
}

/// The topics do not give the directions of ports, so each port in use is declared as an input.
fn write_models(xml: &mut Xml, tree: &Tree) -> io::Result<()> {
    let mut models = BTreeMap::new();
    for node in tree.nodes.iter().filter(|node| node.kind != "SubTree") {
        let (_, ports) = models.entry(name(&node.id)).or_insert_with(|| (name(&node.kind), BTreeSet::new()));
        ports.extend(node.ports.iter().filter(|port| !port.key.starts_with('_')).map(|port| name(&port.key)));
    }
    xml.write_event(Event::Start(BytesStart::new("TreeNodesModel")))?;
    for (id, (kind, ports)) in &models {
        xml.write_event(Event::Start(element(kind, [("ID", id.as_str())])))?;
        for port in ports {
            xml.write_event(Event::Empty(element("input_port", [("name", port.as_str())])))?;
        }
        close(xml, kind)?;
    }
    close(xml, "TreeNodesModel")
}

/// XML cannot hold most control characters, even as references, so they are spelled out.
fn element<'a>(tag: &str, attributes: impl IntoIterator<Item = (&'a str, &'a str)>) -> BytesStart<'static> {
    let mut start = BytesStart::new(tag.to_owned());
    for (key, value) in attributes {
        start.push_attribute((key, printable(value).as_str()));
    }
    start
}

fn close(xml: &mut Xml, tag: &str) -> io::Result<()> {
    xml.write_event(Event::End(BytesEnd::new(tag)))
}

/// The nearest text that every parser takes as the name of an element or an attribute.
fn name(text: &str) -> String {
    let prefix = if text.starts_with(|c: char| !(c.is_ascii_digit() || "-.".contains(c))) { "" } else { "_" };
    prefix.to_owned() + &text.replace(|c: char| !(c.is_ascii_alphanumeric() || "_-.".contains(c)), "_")
}
