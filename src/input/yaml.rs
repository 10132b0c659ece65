//! YAML as a tree that remembers positions, so that every mistake in a file can be reported at once.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle};

use super::{Diagnostic, Diagnostics, Includes, Place, Source, one_of, quoted};
use crate::{Value, limits};

/// A value in a YAML file.
#[derive(Clone, Debug)]
pub struct Yaml {
    /// What it is.
    pub kind: Kind,
    source: Arc<Source>,
    start: Marker,
}

/// The shapes of a YAML value.
#[derive(Clone, Debug)]
pub enum Kind {
    /// `null`, `~` or nothing.
    Null,
    /// Text, which may stand for a number or a boolean if it is `plain`: not in quotes.
    #[allow(missing_docs)]
    Scalar { text: Arc<str>, plain: bool },
    /// A sequence.
    List(Arc<[Yaml]>),
    /// A mapping, in order. Its keys are scalars, and distinct.
    Map(Arc<[(Yaml, Yaml)]>),
}

/// A reader for YAML files and their includes.
pub fn files() -> Includes {
    Includes::new(|_| encoding_rs::UTF_8)
}

impl Yaml {
    /// Reads the file at a path or `package://` URL.
    pub fn read(reference: &str) -> Result<Self, Diagnostic> {
        Self::parse(&files().enter(reference, None)?.expect("the first file is not a repeat"))
    }

    /// Parses one document.
    pub fn parse(source: &Arc<Source>) -> Result<Self, Diagnostic> {
        let at = |start, kind| Self { kind, source: source.clone(), start };
        let mut anchors: HashMap<usize, (Self, usize, usize)> = HashMap::default();
        let mut open: Vec<Open> = Vec::new();
        let (mut root, mut values) = (None, 0);
        for event in Parser::new_from_str(&source.text) {
            let (event, span) = event.map_err(|error| {
                let help = "indent with spaces, and quote text that starts with `{`, `!` or `*`, or holds `: `";
                at(*error.marker(), Kind::Null).error("malformed-yaml", error.info()).help(help)
            })?;
            let here = |kind| at(span.start, kind);
            let (value, anchor, first, height) = match event {
                Event::Scalar(text, style, anchor, tag) => {
                    if tag.is_some_and(|tag| !tag.is_yaml_core_schema()) {
                        let message = "YAML takes text that starts with `!` for a tag";
                        return Err(here(Kind::Null).error("malformed-yaml", message).help("put it in quotes"));
                    }
                    if source.is_garbled(&text) {
                        return Err(here(Kind::Null).error("encoding", "this is not UTF-8").help("save as UTF-8"));
                    }
                    let plain = style == ScalarStyle::Plain;
                    let is_null = plain && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                    (
                        here(if is_null { Kind::Null } else { Kind::Scalar { text: text.into(), plain } }),
                        anchor,
                        values,
                        0,
                    )
                }
                Event::Alias(anchor) => {
                    let unfinished = || here(Kind::Null).error("malformed-yaml", "an alias is inside its own anchor");
                    let (value, size, height) = anchors.get(&anchor).ok_or_else(unfinished)?;
                    values += size;
                    (value.clone(), 0, values, *height)
                }
                Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                    open.push(Open { start: span.start, anchor, first: values, height: 0, items: Vec::new() });
                    if open.len() > limits::YAML_DEPTH {
                        return Err(here(Kind::Null).too_big());
                    }
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let Some(Open { start, anchor, first, height, items }) = open.pop() else { continue };
                    let kind = if event == Event::MappingEnd { map(items)? } else { Kind::List(items.into()) };
                    (at(start, kind), anchor, first, height + 1)
                }
                _ => continue,
            };
            values += 1;
            if values > limits::YAML_VALUES || open.len() + height > limits::YAML_DEPTH {
                return Err(value.too_big());
            }
            if anchor != 0 {
                anchors.insert(anchor, (value.clone(), values - first, height));
            }
            if let Some(parent) = open.last_mut() {
                parent.height = parent.height.max(height);
                parent.items.push(value);
            } else if !value.is_null() && root.replace(value.clone()).is_some() {
                return Err(value.error("malformed-yaml", "a second document starts here").help("remove the `---`"));
            }
        }
        Ok(root.unwrap_or_else(|| at(Marker::new(0, 1, 0), Kind::Null)))
    }

    fn too_big(&self) -> Diagnostic {
        let (values, depth) = (limits::YAML_VALUES, limits::YAML_DEPTH);
        self.error("limit", format!("the file passes the limit of {values} values or {depth} levels"))
    }

    /// Where it is.
    pub fn place(&self) -> Place {
        let line = self.source.line_span(self.start.line());
        let column = self.source.text[line.clone()].char_indices().nth(self.start.col()).map_or(0, |(at, _)| at);
        let start = line.start + column;
        Place { source: self.source.clone(), span: start..start + self.scalar().map_or(1, str::len) }
    }

    /// An error here.
    pub fn error(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        self.place().error(code, message)
    }

    /// An error that says what should have been here.
    pub fn expected(&self, what: &str) -> Diagnostic {
        let found = match &self.kind {
            Kind::Null => "nothing".into(),
            Kind::Scalar { text, .. } => quoted(text),
            Kind::List(_) => "a list".into(),
            Kind::Map(_) => "a mapping".into(),
        };
        let help = self.unquoted_braces().map(|inner| format!("put it in quotes: \"{{{inner}}}\""));
        self.error("bad-value", format!("expected {what}, found {found}")).maybe_help(help)
    }

    /// The `x` of a bare `{x}`, which YAML reads as a mapping.
    pub fn unquoted_braces(&self) -> Option<&str> {
        match &self.kind {
            Kind::Map(entries) if entries.len() == 1 && entries[0].1.is_null() => {
                let (key, value) = &entries[0];
                let text = key.scalar()?;
                // With a colon and `null` after it, the value starts further on.
                (value.start.index() <= key.start.index() + text.chars().count()).then_some(text)
            }
            _ => None,
        }
    }

    /// Whether it is empty or `null`.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    /// Its text, if it is a scalar.
    pub fn scalar(&self) -> Option<&str> {
        if let Kind::Scalar { text, .. } = &self.kind { Some(text) } else { None }
    }

    /// Its text; anything but a scalar is an error.
    pub fn text(&self) -> Result<&str, Diagnostic> {
        self.scalar().ok_or_else(|| self.expected("text"))
    }

    /// A boolean, in any of the spellings that ROS parameter files accept.
    pub fn flag(&self) -> Result<bool, Diagnostic> {
        match self.scalar().map(str::to_lowercase).as_deref() {
            Some("true" | "yes" | "on") => Ok(true),
            Some("false" | "no" | "off") => Ok(false),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    /// The value that one of the listed words stands for, in any case.
    pub fn choice<T: Copy>(&self, choices: &[(&'static str, T)]) -> Result<T, Diagnostic> {
        let text = self.text()?;
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
        found.map(|&(_, value)| value).ok_or_else(|| {
            let help = one_of(text, choices.iter().map(|&(word, _)| word));
            self.error("bad-value", format!("{} is not a choice here", quoted(text))).maybe_help(help)
        })
    }

    /// The items of a list. Any other value is a list of one, and nothing is a list of none.
    pub fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::Null => &[],
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The entries of a mapping: the key's text, the key and the value. Nothing is an empty mapping.
    pub fn entries(&self, diagnostics: &mut Diagnostics) -> Vec<(&str, &Self, &Self)> {
        match &self.kind {
            Kind::Map(entries) => entries.iter().map(|(key, value)| (key.scalar().unwrap_or(""), key, value)).collect(),
            Kind::Null => Vec::new(),
            _ => {
                diagnostics.push(self.expected("a mapping of `key: value`"));
                Vec::new()
            }
        }
    }

    /// The value under a key of a mapping.
    pub fn get(&self, name: &str) -> Option<&Self> {
        let Kind::Map(entries) = &self.kind else { return None };
        entries.iter().find(|(key, _)| key.scalar() == Some(name)).map(|(_, value)| value)
    }

    /// Reports each key of a mapping that is not among `known`.
    pub fn check_keys(&self, known: &[&str], diagnostics: &mut Diagnostics) {
        for (name, key, _) in self.entries(diagnostics) {
            if !known.contains(&name) && !diagnostics.is_full() {
                let help = one_of(name, known.iter().copied());
                diagnostics.push(key.error("unknown-key", format!("unknown key {}", quoted(name))).maybe_help(help));
            }
        }
    }

    /// As a blackboard value; `None` for nothing.
    pub fn to_value(&self) -> Option<Value> {
        Some(match &self.kind {
            Kind::Null => return None,
            Kind::Scalar { text, plain: false } => Value::Text(text.clone()),
            Kind::Scalar { text, plain: true } => match &**text {
                "true" | "True" | "TRUE" => Value::Bool(true),
                "false" | "False" | "FALSE" => Value::Bool(false),
                ".inf" | "+.inf" => Value::Float(f64::INFINITY),
                "-.inf" => Value::Float(f64::NEG_INFINITY),
                ".nan" => Value::Float(f64::NAN),
                _ => Value::literal(text.clone()),
            },
            Kind::List(items) => Value::list(items.iter().map(|item| item.to_value().unwrap_or_else(|| "".into()))),
            Kind::Map(entries) => {
                Value::map(entries.iter().filter_map(|(key, value)| Some((key.scalar()?.into(), value.to_value()?))))
            }
        })
    }
}

/// A collection whose end has not been reached.
struct Open {
    start: Marker,
    anchor: usize,
    first: usize,
    height: usize,
    items: Vec<Yaml>,
}

/// Pairs up keys and values, and applies `<<` merges.
fn map(items: Vec<Yaml>) -> Result<Kind, Diagnostic> {
    let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
    for pair in items.chunks_exact(2) {
        let (key, value) = (&pair[0], &pair[1]);
        match key.scalar().ok_or_else(|| key.expected("a name as the key"))? {
            "<<" => merged.extend(value.items()),
            name if seen.insert(name) => entries.push((key.clone(), value.clone())),
            name => {
                return Err(key.error("duplicate-key", format!("{} is given twice", quoted(name))).help("keep one"));
            }
        }
    }
    for other in merged {
        let Kind::Map(others) = &other.kind else { return Err(other.expected("a mapping to merge")) };
        entries.extend(others.iter().filter(|(key, _)| key.scalar().is_some_and(|name| seen.insert(name))).cloned());
    }
    Ok(Kind::Map(entries.into()))
}
