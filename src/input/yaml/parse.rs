//! YAML text to a tree, within the limits.

use std::cell::Cell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle};

use super::{Kind, Yaml, spaces};
use crate::input::{Diagnostic, Source, quoted};
use crate::limits;

/// How much there is to walk through once aliases are expanded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weight {
    values: usize,
    bytes: usize,
}

/// A collection whose end has not been reached.
struct Open {
    start: usize,
    anchor: usize,
    before: Weight,
    height: usize,
    items: Vec<Yaml>,
}

/// Turns lines and columns into byte offsets. It goes on from the last, as a file can be one enormous line.
struct Cursor<'a> {
    source: &'a Source,
    line: usize,
    column: usize,
    offset: usize,
}

impl Cursor<'_> {
    fn offset(&mut self, marker: Marker) -> usize {
        let (text, line) = (&self.source.text, self.source.line_span(marker.line()));
        if marker.line() != self.line {
            (self.line, self.column, self.offset) = (marker.line(), 0, line.start);
        }
        for c in text[line.start..self.offset].chars().rev().take(self.column.saturating_sub(marker.col())) {
            (self.column, self.offset) = (self.column - 1, self.offset - c.len_utf8());
        }
        for c in text[self.offset..line.end].chars().take(marker.col().saturating_sub(self.column)) {
            (self.column, self.offset) = (self.column + 1, self.offset + c.len_utf8());
        }
        self.offset
    }
}

pub(super) fn document(source: &Arc<Source>, total: &mut Weight) -> Result<Yaml, Diagnostic> {
    let at = |start, kind| Yaml { kind, source: source.clone(), start };
    let past = |start, limit: usize, what: &str| {
        at(start, Kind::Null).error("limit", format!("the file passes the limit of {limit} {what}"))
    };
    // The parser holds all the tokens of a `[...]` or `{...}` before it gives the first, so it is starved instead.
    let held = Cell::new(0);
    let characters = source.text.chars().take_while(|c| {
        held.set(held.get() + tokens_at_most(*c));
        held.get() <= limits::YAML_HELD_TOKENS
    });
    let mut cursor = Cursor { source, line: 0, column: 0, offset: 0 };
    let mut anchors: HashMap<usize, (Yaml, Weight, usize)> = HashMap::default();
    let (mut open, mut root) = (Vec::<Open>::new(), None);
    for event in Parser::new_from_iter(characters) {
        if held.replace(0) > limits::YAML_HELD_TOKENS {
            return Err(past(cursor.offset, limits::YAML_HELD_TOKENS, "tokens in one value"));
        }
        let (event, span) = event.map_err(|error| {
            let (understood, start) = (cursor.offset, cursor.offset(*error.marker()));
            if error.info().contains("recursion limit") {
                return past(start, limits::YAML_DEPTH, "levels");
            }
            // Such a space joins lines, so the parser stumbles some way after it.
            let line_end = source.line_span(source.line(start)).end;
            let since = source.line_span(source.line(understood.min(start))).start;
            if let Some(space) = spaces::find(source, since..line_end) {
                return space;
            }
            let help = "indent with spaces, and quote text that starts with `{`, `!` or `*`, or holds `: `";
            at(start, Kind::Null).error("malformed-yaml", error.info()).help(help)
        })?;
        let (start, before) = (cursor.offset(span.start), *total);
        let error = |code, message: &str| at(start, Kind::Null).error(code, message);
        let (value, anchor, before, height) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                if tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                    let message = "YAML takes text that starts with `!` for a tag";
                    return Err(error("malformed-yaml", message).help("put it in quotes"));
                }
                if source.is_garbled(&text) {
                    return Err(error("encoding", "this is not UTF-8").help("save as UTF-8"));
                }
                if style == ScalarStyle::Plain
                    && !text.is_ascii()
                    && let Some(space) = spaces::find(source, start..cursor.offset(span.end).max(start))
                {
                    return Err(space);
                }
                total.bytes += text.len();
                let plain = style == ScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
                let is_null = plain && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                let kind = if is_null { Kind::Null } else { Kind::Scalar { text: text.into(), plain } };
                (at(start, kind), anchor, before, 0)
            }
            Event::Alias(anchor) => {
                let unfinished = || error("malformed-yaml", "an alias is inside its own anchor");
                let (value, weight, height) = anchors.get(&anchor).ok_or_else(unfinished)?;
                total.values += weight.values;
                total.bytes += weight.bytes;
                (value.clone(), 0, before, *height)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push(Open { start, anchor, before, height: 0, items: Vec::new() });
                if open.len() > limits::YAML_DEPTH {
                    return Err(past(start, limits::YAML_DEPTH, "levels"));
                }
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { start, anchor, before, height, items }) = open.pop() else { continue };
                let kind = if event == Event::MappingEnd { map(items)? } else { Kind::List(items.into()) };
                (at(start, kind), anchor, before, height + 1)
            }
            _ => continue,
        };
        total.values += 1;
        let amounts = [
            (total.values, limits::YAML_VALUES, "values, with aliases expanded"),
            (total.bytes, limits::TOTAL_BYTES, "bytes, with aliases expanded"),
            (open.len() + height, limits::YAML_DEPTH, "levels"),
            (anchor, limits::YAML_ANCHORS, "anchors"),
        ];
        if let Some((_, limit, what)) = amounts.into_iter().find(|(amount, limit, _)| amount > limit) {
            return Err(past(start, limit, what));
        }
        if anchor != 0 {
            let weight = Weight { values: total.values - before.values, bytes: total.bytes - before.bytes };
            anchors.insert(anchor, (value.clone(), weight, height));
        }
        if let Some(parent) = open.last_mut() {
            parent.height = parent.height.max(height);
            parent.items.push(value);
        } else if !value.is_null() && root.replace(value.clone()).is_some() {
            return Err(value.error("malformed-yaml", "a second document starts here").help("remove the `---`"));
        }
    }
    Ok(root.unwrap_or_else(|| at(0, Kind::Null)))
}

/// How many tokens a character can add. A separator also stands for the plain text or the key before it.
fn tokens_at_most(c: char) -> usize {
    match c {
        ',' | ':' | '[' | ']' | '{' | '}' | '?' | '#' => 2,
        '&' | '*' | '!' | '"' | '\'' | '-' | '.' | '%' => 1,
        _ => 0,
    }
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
