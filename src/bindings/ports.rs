//! The ports that a binding declares, under `ports` and `outputs`.

use crate::input::yaml::{Kind, Yaml};
use crate::input::{Diagnostics, quoted};
use crate::registry::Direction;
use crate::{PortSpec, PortType, Value};

/// Each port, and what stands in for it when its key has no value.
pub(super) fn read(leaf: &Yaml, diagnostics: &mut Diagnostics) -> Vec<(PortSpec, Option<Value>)> {
    let mut ports = Vec::new();
    match leaf.get("ports") {
        Some(Yaml { kind: Kind::List(names), .. }) => {
            let names: Vec<_> = names.iter().filter_map(|name| port_name(name, diagnostics)).collect();
            ports.extend(names.into_iter().map(|name| (PortSpec::input(name, PortType::Any, ""), None)));
        }
        Some(mapping) => {
            for (_, key, value) in mapping.entries(diagnostics) {
                ports.extend(port_name(key, diagnostics).map(|name| input(name, value, diagnostics)));
            }
        }
        None => {}
    }
    let outcomes = leaf.get("outcomes").map(|it| it.entries(&mut Diagnostics::default())).unwrap_or_default();
    let holders = [leaf].into_iter().chain(outcomes.into_iter().map(|(_, _, outcome)| outcome));
    for outputs in holders.filter_map(|holder| holder.get("outputs")) {
        for (_, key, _) in outputs.entries(diagnostics) {
            if ports.len() > crate::limits::ATTRIBUTES {
                break;
            }
            let Some(name) = port_name(key, diagnostics) else { continue };
            match ports.iter_mut().find(|(port, _)| &*port.name == name) {
                Some((port, _)) if port.direction == Direction::Input => port.direction = Direction::InOut,
                Some(_) => {}
                None => ports.push((PortSpec::output(name, ""), None)),
            }
        }
    }
    if ports.len() > crate::limits::ATTRIBUTES {
        diagnostics
            .push(leaf.error("limit", format!("the leaf passes the limit of {} ports", crate::limits::ATTRIBUTES)));
        ports.clear();
    }
    ports
}

fn port_name<'a>(key: &'a Yaml, diagnostics: &mut Diagnostics) -> Option<&'a str> {
    let name = diagnostics.keep(key.text())?;
    if name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_') && name != "ID" {
        return Some(name);
    }
    let error = key.error("bad-value", format!("{} cannot be a port's name", quoted(name)));
    diagnostics.push(error.help("start with a letter, and use only letters, digits and `_`"));
    None
}

fn input(name: &str, yaml: &Yaml, diagnostics: &mut Diagnostics) -> (PortSpec, Option<Value>) {
    let port = PortSpec::input(name, PortType::Any, yaml.get("description").and_then(Yaml::scalar).unwrap_or(""));
    if yaml.unquoted_braces().is_some() {
        diagnostics.push(yaml.expected("a default"));
        return (port.optional(), None);
    }
    if !matches!(yaml.kind, Kind::Map(_)) {
        return (PortSpec { default: yaml.to_value(), ..port }, None);
    }
    yaml.check_keys(&["default", "optional", "if_unset", "description"], diagnostics);
    let if_unset = yaml.get("if_unset").and_then(Yaml::to_value);
    let optional = yaml.get("optional").and_then(|flag| diagnostics.keep(flag.flag())).unwrap_or(if_unset.is_some());
    (PortSpec { default: yaml.get("default").and_then(Yaml::to_value), optional, ..port }, if_unset)
}
