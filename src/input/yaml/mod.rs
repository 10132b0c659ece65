//! YAML as a tree that remembers positions, so that every mistake in a file can be reported at once.

mod parse;
mod spaces;

use std::sync::Arc;

pub(crate) use parse::Weight;

use super::{Diagnostic, Diagnostics, Includes, Place, Source, one_of, quoted};
use crate::Value;

/// A value in a YAML file.
#[derive(Clone, Debug)]
pub struct Yaml {
    /// What it is.
    pub kind: Kind,
    source: Arc<Source>,
    /// A byte offset.
    start: usize,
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

/// The value that a list or a mapping typed as text, such as `[a, b]`, stands for.
pub fn value_of(text: &str) -> Result<Value, String> {
    let yaml = Source::inline("", text).and_then(|source| Yaml::parse(&source));
    let value = yaml.map_err(|error| format!("the YAML does not parse: {}", error.message))?.to_value();
    Ok(value.unwrap_or_else(|| "".into()))
}

impl Yaml {
    /// Reads the file at a path or `package://` URL.
    pub fn read(reference: &str) -> Result<Self, Diagnostic> {
        Self::parse(&files().enter(reference, None)?.expect("the first file is not a repeat"))
    }

    /// Parses one document.
    pub fn parse(source: &Arc<Source>) -> Result<Self, Diagnostic> {
        parse::document(source, &mut Weight::default())
    }

    /// Like [`Self::parse`], for one of several files that share the limits.
    pub(crate) fn parse_after(source: &Arc<Source>, so_far: &mut Weight) -> Result<Self, Diagnostic> {
        parse::document(source, so_far)
    }

    /// Where it is.
    pub fn place(&self) -> Place {
        Place { source: self.source.clone(), span: self.start..self.start + self.scalar().map_or(1, str::len) }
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
                (value.start <= key.start + text.len()).then_some(text)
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
                ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Value::Float(f64::INFINITY),
                "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
                ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
                _ => Value::literal(text.clone()),
            },
            Kind::List(items) => Value::list(items.iter().map(|item| item.to_value().unwrap_or_else(|| "".into()))),
            Kind::Map(entries) => {
                Value::map(entries.iter().filter_map(|(key, value)| Some((key.scalar()?.into(), value.to_value()?))))
            }
        })
    }
}
