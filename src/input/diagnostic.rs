//! Findings about users' files.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::Serialize;

use super::Place;
use crate::limits;

/// Whether a finding stops a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The input is refused.
    Error,
    /// The input loads, and is probably not what its author meant.
    Warning,
}

/// One finding. It displays as one line: `file:line: message; help`.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Whether it stops the load.
    pub severity: Severity,
    /// A stable name for its kind.
    pub code: &'static str,
    /// Where it is.
    pub place: Place,
    /// The cause.
    pub message: String,
    /// The remedy.
    pub help: Option<String>,
}

impl Place {
    /// An error here.
    pub fn error(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Error, code, place: self.clone(), message: message.into(), help: None }
    }

    /// A warning here.
    pub fn warning(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..self.error(code, message) }
    }
}

impl Diagnostic {
    /// Adds the remedy.
    pub fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    /// Adds the remedy, if there is one.
    pub fn maybe_help(mut self, help: Option<String>) -> Self {
        self.help = help.or(self.help);
        self
    }

    fn full_message(&self) -> String {
        self.help.as_ref().map_or_else(|| self.message.clone(), |help| format!("{}; {help}", self.message))
    }

    /// The object that `bt check --json` prints.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({
            "severity": self.severity,
            "code": self.code,
            "file": self.place.source.name,
            "line": self.place.line(),
            "message": self.full_message(),
        })
    }

    /// The finding with an excerpt of its source, in ANSI colours.
    pub fn render(&self) -> String {
        /// Generated trees can be one enormous line.
        const CONTEXT_BYTES: usize = 100;
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let Place { source, span } = &self.place;
        let (text, name, line) = (&source.text, printable(&source.name), self.place.line());
        let mut group = if text.is_empty() {
            Group::with_title(level.primary_title(printable(&format!("{name}: {}", self.message))).id(self.code))
        } else {
            let bounds = source.line_span(line);
            let start = text.floor_char_boundary(span.start.saturating_sub(CONTEXT_BYTES).max(bounds.start));
            let end = text.floor_char_boundary((span.start + 2 * CONTEXT_BYTES).min(bounds.end));
            // The renderer replaces only the ASCII controls. The others take two bytes, as their stand-in does.
            let is_c1 = |c: char| c.is_control() && !c.is_ascii();
            let excerpt = text[start..end].trim_end_matches(['\r', '\n']).replace(is_c1, "¿");
            let within = |offset: usize| excerpt.floor_char_boundary(offset.saturating_sub(start));
            let mark = AnnotationKind::Primary.span(within(span.start)..within(span.end.max(span.start)));
            let snippet = Snippet::source(excerpt).line_start(line).path(name).annotation(mark);
            level.primary_title(printable(&self.message)).id(self.code).element(snippet)
        };
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(printable(help)));
        }
        Renderer::styled().render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = format!("{}:{}: {} [{}]", self.place.source.name, self.place.line(), self.full_message(), self.code);
        f.write_str(&printable(&line))
    }
}

/// All the findings of a load. It displays as its first few errors.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    list: Vec<Diagnostic>,
    errors: usize,
}

impl Diagnostics {
    /// Adds a finding, unless there are too many of its severity already.
    pub fn push(&mut self, mut diagnostic: Diagnostic) {
        let is_error = diagnostic.severity == Severity::Error;
        let alike = if is_error { self.errors } else { self.warnings() };
        if alike > limits::DIAGNOSTICS {
            return;
        }
        if alike == limits::DIAGNOSTICS {
            diagnostic.code = "limit";
            diagnostic.message = format!("findings past the limit of {alike} are not shown");
            diagnostic.help = None;
        }
        self.errors += usize::from(is_error);
        self.list.push(diagnostic);
    }

    /// Keeps the error of a result, and hands on its value.
    pub fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// How many are errors.
    pub fn errors(&self) -> usize {
        self.errors
    }

    /// How many are warnings.
    pub fn warnings(&self) -> usize {
        self.list.len() - self.errors
    }

    /// Whether looking for more errors is pointless.
    pub fn is_full(&self) -> bool {
        self.errors > limits::DIAGNOSTICS
    }

    /// Whether looking for more warnings is pointless.
    pub(crate) fn is_full_of_warnings(&self) -> bool {
        self.warnings() > limits::DIAGNOSTICS
    }

    /// The findings, by file and position.
    pub fn sorted(&self) -> Vec<&Diagnostic> {
        let mut list: Vec<_> = self.list.iter().collect();
        list.sort_by_key(|diagnostic| (&diagnostic.place.source.name, diagnostic.place.span.start));
        list
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        let mut all = Self::default();
        all.push(diagnostic);
        all
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        let errors = self.sorted().into_iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        f.write_str(&errors.take(SHOWN).map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))?;
        if self.errors > SHOWN {
            write!(f, "\nand {} more errors; `bt check` lists them", self.errors - SHOWN)?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostics {}

/// Text with its control characters escaped, so that it can neither forge a log line nor drive a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// A user's text, cut short if it is long. One name can stand in thousands of findings.
pub fn shortened(text: &str) -> String {
    let end = text.floor_char_boundary(120);
    format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

/// A user's text in backticks, shortened if it is long.
pub fn quoted(text: &str) -> String {
    format!("`{}`", shortened(text))
}

/// The candidate nearest to `name`, and its distance in edits.
fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    // Bounded, so that thousands of mistakes among thousands of names stay cheap.
    const CANDIDATES: usize = 256;
    const FINALISTS: usize = 4;
    fn head(text: &str) -> &str {
        &text[..text.floor_char_boundary(48)]
    }
    let wanted = fingerprint(head(name));
    let unlike = |text: &str| (fingerprint(head(text)) ^ wanted).count_ones();
    let mut ranked: Vec<_> = candidates.into_iter().take(CANDIDATES).map(|it| (unlike(it), it)).collect();
    ranked.sort_by_key(|&(unlike, _)| unlike);
    let name = head(name).to_lowercase();
    let finalists = ranked.into_iter().take(FINALISTS);
    let distance = |other: String| {
        let edits = strsim::osa_distance(&name, &other);
        // `fail` is short for `failure`, though it is fewer edits from `wait`.
        if other.starts_with(&name) && edits < name.len() { edits.min(1) } else { edits }
    };
    let distances = finalists.map(|(_, it)| (distance(head(it).to_lowercase()), it));
    distances.min_by_key(|&(distance, _)| distance)
}

/// A bit for each letter and for each pair of letters, so that similar names differ in few bits.
fn fingerprint(text: &str) -> u128 {
    let (mut letters, mut pairs, mut last) = (0u64, 0u64, 0u8);
    for byte in text.bytes().map(|byte| byte.to_ascii_lowercase()) {
        letters |= 1 << (byte % 64);
        pairs |= 1 << (last.wrapping_mul(11).wrapping_add(byte) % 64);
        last = byte;
    }
    u128::from(letters) << 64 | u128::from(pairs)
}

/// Suggests the candidate that `name` is probably a slip for.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let (distance, best) = nearest(name, candidates)?;
    (distance <= name.len().div_ceil(3)).then(|| format!("did you mean {}?", quoted(best)))
}

/// Suggests a candidate or, if none is close, names the nearest and lists a short choice.
pub fn one_of<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> Option<String> {
    const LISTED: usize = 20;
    did_you_mean(name, candidates.clone()).or_else(|| {
        let best = quoted(nearest(name, candidates.clone())?.1);
        let all: Vec<_> = candidates.into_iter().take(LISTED + 1).map(quoted).collect();
        Some(match all.len() {
            1 => format!("the only choice is {best}"),
            2..=LISTED => format!("the nearest is {best}, of {}", all.join(", ")),
            _ => format!("the nearest is {best}"),
        })
    })
}
