//! A binding to start from, for something in the live graph.

use std::fmt::Write;
use std::time::{Duration, Instant};

use super::leaves::Type;
use super::message::{MessageType, Path};
use super::rcl::{Node, Result};
use crate::bindings::Interface;
use crate::input::{did_you_mean, quoted};

/// A bindings file with one leaf for the action, service or topic that has `name`.
pub fn starting_binding(name: &str) -> Result<String> {
    /// Discovery takes 3.2 s at the 99th percentile.
    const PATIENCE: Duration = Duration::from_secs(5);
    let node = super::feed::tool_node()?;
    let (name, start) = (node.resolve(name, false)?, Instant::now());
    loop {
        let all = interfaces(&node)?;
        if let Some((_, interface, type_name)) = all.iter().find(|(found, ..)| *found == name) {
            let is_unpublished = *interface == Interface::Topic && node.publishers_of(&name)?.is_empty();
            // A subscriber may be found before the publisher, so only time shows that there is none.
            if !is_unpublished || start.elapsed() > PATIENCE {
                return describe(&name, if is_unpublished { Interface::Publish } else { *interface }, type_name);
            }
        } else if start.elapsed() > PATIENCE {
            let help = did_you_mean(&name, all.iter().map(|(name, ..)| &**name))
                .unwrap_or("start it, and check ROS_DOMAIN_ID".into());
            return Err(format!("there is no action, service or topic {}; {help}", quoted(&name)));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn interfaces(node: &Node) -> Result<Vec<(String, Interface, String)>> {
    let topics = node.topics()?.into_iter().map(|(name, type_name)| {
        match name.strip_suffix("/_action/feedback").zip(type_name.strip_suffix("_FeedbackMessage")) {
            Some((action, action_type)) => (action.to_owned(), Interface::Action, action_type.to_owned()),
            None => (name, Interface::Topic, type_name),
        }
    });
    let services = node.services()?.into_iter().map(|(name, type_name)| (name, Interface::Service, type_name));
    let mut all: Vec<_> = topics.chain(services).filter(|(name, ..)| !name.contains("/_action/")).collect();
    all.sort_by_key(|(_, interface, _)| *interface as u8);
    Ok(all)
}

fn describe(name: &str, interface: Interface, type_name: &str) -> Result<String> {
    let (outgoing, incoming) = Type::load(interface, type_name)?.messages()?;
    let fields = |path: &Path| path.shape().message_type().map_or(&[][..], |it| &it.fields);
    let words = name.rsplit('/').next().unwrap_or(name).split('_').filter(|word| !word.is_empty());
    let mut id: String = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    if !id.starts_with(char::is_alphabetic) || crate::Registry::default().get(&id).is_some() {
        id.insert_str(0, "Ros");
    }
    let mut text = format!("leaves:\n  {id}:\n    {}: {name}\n    type: {type_name}\n", interface.key());
    // `name` on a node is its label, so it makes a poor port.
    let port = |field: &str| if field == "name" { "its_name".into() } else { field.to_owned() };
    let mut taken = Vec::new();
    if let Some((inputs, key)) = outgoing.as_ref().map(fields).filter(|it| !it.is_empty()).zip(interface.fill_key()) {
        text += "    ports:  # null is required; anything else is a default\n";
        for field in inputs {
            let _ = writeln!(text, "      {}: null  # {}", port(&field.name), field.shape.name());
            taken.push(port(&field.name));
        }
        let _ = writeln!(text, "    {key}:");
        for field in inputs {
            let _ = writeln!(text, "      {}: \"{{{}}}\"", field.name, port(&field.name));
            list_parts(field.shape.message_type(), &field.name, &mut text);
        }
    }
    let mut outputs = String::new();
    for (root, field) in
        interface.roots().iter().zip(&incoming).flat_map(|(root, path)| fields(path).iter().map(move |it| (root, it)))
    {
        let output = Some(port(&field.name))
            .filter(|it| !taken.contains(it))
            .unwrap_or_else(|| format!("{root}_{}", field.name));
        let _ = writeln!(outputs, "      {output}: {root}.{}  # {}", field.name, field.shape.name());
        list_parts(field.shape.message_type(), &format!("{root}.{}", field.name), &mut outputs);
        taken.push(output);
    }
    if !outputs.is_empty() {
        text += &format!(
            "    outputs:\n{outputs}    # when: an expression over {}, which must be true for SUCCESS\n",
            interface.roots()[0]
        );
    }
    Ok(text)
}

/// Comments that name the fields inside a nested message.
fn list_parts(message_type: Option<&MessageType>, path: &str, text: &mut String) {
    for field in message_type.filter(|it| !it.is_time()).map_or(&[][..], |it| &it.fields) {
        let (path, inner) = (format!("{path}.{}", field.name), field.shape.message_type().filter(|it| !it.is_time()));
        if inner.is_none() {
            let _ = writeln!(text, "      #   {path}: {}", field.shape.name());
        }
        list_parts(inner, &path, text);
    }
}
