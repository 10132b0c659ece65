//! Spaces that YAML takes for text. Web pages and word processors put no-break ones into what is copied from them.

use std::ops::Range;
use std::sync::Arc;

use crate::input::{Diagnostic, Place, Source};

/// Finds such a space within `range` where YAML needs a plain one: in an indentation, or beside punctuation.
///
/// The range must start at the beginning of a line or of a scalar. A space between two words is only text.
pub(super) fn find(source: &Arc<Source>, range: Range<usize>) -> Option<Diagnostic> {
    let text = &source.text[range.clone()];
    let is_misplaced = |&(at, c): &(usize, char)| {
        c.is_whitespace() && !c.is_ascii() && {
            let before = text[..at].trim_end_matches(' ');
            let line = before.rsplit(['\n', '\r']).next().unwrap_or("").trim_start_matches([' ', '-']);
            // In `note: fast`, with such a space, `note` may be a key. In running text or in Chinese it is none.
            let is_key =
                |key: &str| key.rsplit(['{', ',']).next().is_some_and(|it| it.is_ascii() && !it.trim().contains(' '));
            let after = &text[at + c.len_utf8()..];
            line.is_empty() || line.strip_suffix(':').is_some_and(is_key) || after.starts_with('#')
        }
    };
    let (at, space) = text.char_indices().find(is_misplaced)?;
    let start = range.start + at;
    let name =
        if matches!(space, '\u{a0}' | '\u{202f}' | '\u{2007}') { "a no-break space" } else { "an unusual space" };
    let place = Place { source: source.clone(), span: start..start + space.len_utf8() };
    let error =
        place.error("malformed-yaml", format!("here is {name} (U+{:04X}), which YAML takes for text", space as u32));
    Some(error.help("replace it with a plain space"))
}
