//! A message's constants. Introspection has none, so they come from the installed IDL file.

use crate::input::package_prefix;
use crate::{Number, Value};

/// The constants of a type such as `nav2_msgs/action/FollowPath_Result`.
pub(super) fn of(type_name: &str) -> Vec<(String, Value)> {
    let read = || {
        let (folder, name) = type_name.rsplit_once('/')?;
        let file = format!("share/{folder}/{}.idl", name.split('_').next()?);
        let idl = std::fs::read_to_string(package_prefix(folder.split('/').next()?).ok()?.join(file)).ok()?;
        let (_, module) = idl.split_once(&format!("module {name}_Constants {{"))?;
        Some(module.lines().map(str::trim).take_while(|line| *line != "};").filter_map(constant).collect())
    };
    read().unwrap_or_default()
}

/// Reads a line such as `const uint8 FULL = 4;`.
fn constant(line: &str) -> Option<(String, Value)> {
    let (declared, value) = line.strip_prefix("const ")?.strip_suffix(';')?.split_once('=')?;
    let value = match value.trim() {
        "TRUE" => true.into(),
        "FALSE" => false.into(),
        value if value.starts_with('"') => serde_json::from_str::<String>(value).ok()?.into(),
        value => Number::parse(value)?.into(),
    };
    Some((declared.split_whitespace().last()?.to_owned(), value))
}
