//! XML text to opening and closing tags, as leniently as BehaviorTree.CPP's parser reads it.

use std::borrow::Cow;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use foldhash::HashSet;
use quick_xml::Reader;
use quick_xml::events::Event;
use quick_xml::events::attributes::{AttrError, Attributes};

use crate::input::{Diagnostic, Place, Source, quoted};
use crate::limits;

/// The encoding that a file declares. A declaration that can be read as ASCII is not UTF-16, whatever it says.
pub(super) fn declared_encoding(bytes: &[u8]) -> &'static Encoding {
    match Reader::from_reader(bytes).read_event() {
        Ok(Event::Decl(declaration)) => declaration.encoder().unwrap_or(UTF_8).output_encoding(),
        _ => UTF_8,
    }
}

pub(super) struct RawAttribute<'a> {
    pub name: &'a str,
    pub value: Cow<'a, str>,
    pub offset: usize,
}

/// An opening tag.
#[derive(Default)]
pub(super) struct Raw<'a> {
    pub name: &'a str,
    pub offset: usize,
    pub attributes: Vec<RawAttribute<'a>>,
}

impl<'a> Raw<'a> {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| &*attribute.value)
    }

    pub fn take(&mut self, name: &str) -> Option<Cow<'a, str>> {
        let index = self.attributes.iter().position(|attribute| attribute.name == name)?;
        Some(self.attributes.remove(index).value)
    }
}

/// Walks the elements of one source.
pub(super) struct Tags<'a> {
    source: &'a Arc<Source>,
    reader: Reader<&'a [u8]>,
    /// The names and offsets of the elements that are open.
    open: Vec<(&'a str, usize)>,
    /// The newest tag closed itself.
    closed_itself: bool,
    /// The newest opening tag.
    pub tag: Raw<'a>,
    /// Whether text has been met between tags, which a tree has no use for.
    pub met_text: bool,
}

impl<'a> Tags<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        let mut reader = Reader::from_str(&source.text);
        let config = reader.config_mut();
        config.check_end_names = false;
        config.allow_unmatched_ends = true;
        config.allow_dangling_amp = true;
        config.trim_text_start = true;
        Self { source, reader, open: Vec::new(), closed_itself: false, tag: Raw::default(), met_text: false }
    }

    pub fn place(&self, offset: usize, length: usize) -> Place {
        Place { source: self.source.clone(), span: offset..offset + length }
    }

    /// Where the newest opening tag is.
    pub fn here(&self) -> Place {
        self.place(self.tag.offset, self.tag.name.len())
    }

    fn malformed(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        self.place(offset, 1).error("malformed-xml", message)
    }

    /// Moves to the next child of the open element, or closes that element and gives false.
    pub fn next_child(&mut self) -> Result<bool, Diagnostic> {
        if std::mem::take(&mut self.closed_itself) {
            return Ok(false);
        }
        loop {
            let event = self.reader.read_event().map_err(|error| {
                self.malformed(self.reader.error_position() as usize, error.to_string())
                    .help("look for a missing quote or `>`")
            })?;
            let end = self.reader.buffer_position() as usize;
            match event {
                Event::Start(tag) => {
                    self.read_tag(end - 1 - tag.len(), tag.len(), tag.name().0.len())?;
                    self.open.push((self.tag.name, self.tag.offset));
                    if self.open.len() > limits::DEPTH + 2 {
                        return Err(too_deep(&self.here()));
                    }
                    return Ok(true);
                }
                Event::Empty(tag) => {
                    self.read_tag(end - 2 - tag.len(), tag.len(), tag.name().0.len())?;
                    self.closed_itself = true;
                    return Ok(true);
                }
                Event::End(tag) => return self.close(tag.split_ascii_whitespace().next().unwrap_or(""), end - 1),
                Event::DocType(doctype) if doctype.contains("<!ENTITY") => {
                    let start = self.source.text[..end].rfind("<!DOCTYPE").unwrap_or(0);
                    let message = "the DOCTYPE declares entities, which are never expanded";
                    return Err(self.malformed(start, message).help("remove it, and write the values out"));
                }
                Event::Text(_) | Event::CData(_) => self.met_text = true,
                Event::Eof => {
                    let Some(&(name, offset)) = self.open.last() else { return Ok(false) };
                    return Err(self.malformed(offset, format!("{} is never closed", quoted(&format!("<{name}>")))));
                }
                _ => {}
            }
        }
    }

    /// Passes over the rest of the open element.
    pub fn skip(&mut self) -> Result<(), Diagnostic> {
        while self.next_child()? {
            self.skip()?;
        }
        Ok(())
    }

    fn close(&mut self, name: &str, offset: usize) -> Result<bool, Diagnostic> {
        let what = match self.open.pop() {
            Some((open, _)) if open == name => return Ok(false),
            Some((open, at)) => {
                format!("does not match {} on line {}", quoted(&format!("<{open}>")), self.source.line(at))
            }
            None => "closes nothing".into(),
        };
        Err(self.malformed(offset, format!("{} {what}", quoted(&format!("</{name}>")))))
    }

    fn read_tag(&mut self, offset: usize, length: usize, name_length: usize) -> Result<(), Diagnostic> {
        let content = &self.source.text[offset..offset + length];
        self.tag.name = &content[..name_length];
        self.tag.offset = offset;
        self.tag.attributes.clear();
        if self.source.is_garbled(content) || content.contains('\0') {
            let help = "save the file as UTF-8, or name its encoding in `<?xml version=\"1.0\" encoding=\"...\"?>`";
            return Err(self.here().error("encoding", "this element is not in the file's encoding").help(help));
        }
        if !is_name(self.tag.name) {
            return Err(self.malformed(offset, "a tag must start with a name").help("write `&lt;` for a `<` in text"));
        }
        if length == name_length {
            return Ok(());
        }
        // Searching the attributes so far is fastest for a few, and quadratic for many.
        const FEW: usize = 16;
        let mut later_names = None;
        for attribute in Attributes::new(content, name_length).with_checks(false) {
            let attribute = attribute.map_err(|error| {
                let (at, message) = match error {
                    AttrError::UnquotedValue(at) => (at, "an attribute's value is not in straight quotes"),
                    AttrError::ExpectedQuote(at, _) => (at, "an attribute's value has no closing quote"),
                    AttrError::ExpectedName(at)
                    | AttrError::ExpectedEq(at)
                    | AttrError::ExpectedValue(at)
                    | AttrError::Duplicated(at, _) => (at, "this is not an attribute"),
                };
                self.malformed(offset + at, message).help(ATTRIBUTE_HELP)
            })?;
            let name = attribute.key.0;
            let at = offset + (name.as_ptr() as usize - content.as_ptr() as usize);
            if !is_name(name) {
                return Err(self
                    .malformed(at, format!("{} is not an attribute's name", quoted(name)))
                    .help(ATTRIBUTE_HELP));
            }
            let so_far = &self.tag.attributes;
            if so_far.iter().take(FEW).any(|other| other.name == name)
                || (so_far.len() >= FEW && !later_names.get_or_insert_with(HashSet::default).insert(name))
            {
                return Err(self.malformed(at, format!("{} is given twice", quoted(name))).help("keep one"));
            }
            if self.tag.attributes.len() == limits::ATTRIBUTES {
                let message = format!("the element passes the limit of {} attributes", limits::ATTRIBUTES);
                return Err(self.here().error("limit", message));
            }
            self.tag.attributes.push(RawAttribute { name, value: unescape(attribute.value), offset: at });
        }
        Ok(())
    }
}

const ATTRIBUTE_HELP: &str = "write `name=\"value\"`, with only spaces between attributes";

pub(crate) fn too_deep(place: &Place) -> Diagnostic {
    place.error("limit", format!("the tree is deeper than the limit of {} levels", limits::DEPTH))
}

fn is_name(text: &str) -> bool {
    let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.' | ':') || c > '\u{a0}';
    !text.is_empty() && text.chars().all(is_part)
}

/// Replaces the standard entities. Any other `&` stays, since people write `a && b` in scripts.
fn unescape(raw: Cow<'_, str>) -> Cow<'_, str> {
    /// `#x10FFFF;` with room for leading zeros.
    const LONGEST_ENTITY: usize = 16;
    if memchr::memchr2(b'&', b'\r', raw.as_bytes()).is_none() {
        return raw;
    }
    let raw = raw.replace("\r\n", "\n").replace('\r', "\n");
    let (mut text, mut rest) = (String::with_capacity(raw.len()), &*raw);
    while let Some(start) = rest.find('&') {
        text.push_str(&rest[..start]);
        rest = &rest[start..];
        let length = rest.bytes().take(LONGEST_ENTITY).position(|byte| byte == b';').map_or(1, |end| end + 1);
        let (piece, length) = quick_xml::escape::unescape(&rest[..length]).map_or(("&".into(), 1), |it| (it, length));
        text.push_str(&piece);
        rest = &rest[length..];
    }
    (text + rest).into()
}
