//! The structure of a tree file: trees, models and includes.

use std::borrow::Cow;
use std::sync::Arc;

use super::tags::{self, Tags};
use super::{At, Attribute, Definition, Document, Element, Model, ModelPort, Tag, format3};
use crate::input::{Diagnostic, Diagnostics, Includes, Place, Source, one_of, quoted};
use crate::limits;
use crate::registry::Direction;

/// Which BehaviorTree.CPP a file was written for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Three,
    Four,
    /// No `<root>`.
    Fragment,
}

pub(super) fn read(tree: &str, diagnostics: &mut Diagnostics) -> Option<Document> {
    let mut reader =
        Reader { document: Document::default(), includes: Includes::new(tags::declared_encoding), diagnostics };
    let outcome = if super::is_text(tree) {
        Source::inline("<tree>", tree).and_then(|source| reader.source(&source))
    } else {
        reader.file(tree, None)
    };
    let document = reader.document;
    diagnostics.keep(outcome).map(|()| document)
}

/// Its methods return an error only if reading cannot go on, and report all others.
struct Reader<'d> {
    document: Document,
    includes: Includes,
    diagnostics: &'d mut Diagnostics,
}

/// One file that is being read.
struct File<'a> {
    tags: Tags<'a>,
    index: u32,
    format: Format,
}

impl File<'_> {
    fn at(&self) -> At {
        At { file: self.index, offset: self.tags.tag.offset as u32 }
    }
}

impl Reader<'_> {
    fn file(&mut self, reference: &str, from: Option<&Place>) -> Result<(), Diagnostic> {
        match self.includes.enter(reference, from) {
            Ok(Some(source)) => {
                self.source(&source)?;
                self.includes.leave();
            }
            Ok(None) => {}
            Err(error) if from.is_none() || error.code == "limit" => return Err(error),
            Err(error) => self.diagnostics.push(error),
        }
        Ok(())
    }

    fn source(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        // Any path can be given as a tree, so what is not one is refused without a word of its content.
        let not_a_tree = || {
            let help = "a tree file is XML that starts with `<root>` or with a node";
            Place::whole(&source.name).error("not-a-tree", "this is not a behavior tree").help(help)
        };
        let mut file =
            File { tags: Tags::new(source), index: self.document.sources.len() as u32, format: Format::Fragment };
        self.document.sources.push(source.clone());
        if !super::is_text(&source.text) || !file.tags.next_child()? {
            return Err(not_a_tree());
        }
        match file.tags.tag.name {
            "root" => self.root(&mut file)?,
            "BehaviorTree" => self.tree(&mut file)?,
            name => {
                let (at, first) = (file.at(), self.document.elements.len() as u32);
                let outcome = self.node(&mut file);
                let has_children = self.document.elements.len() as u32 > first + 1;
                if file.tags.met_text || ((has_children || outcome.is_err()) && name.starts_with(char::is_lowercase)) {
                    return Err(not_a_tree());
                }
                outcome?;
                self.define("", at, first);
            }
        }
        if file.tags.next_child()? {
            let help = "put the nodes in a `<Sequence>`, or the trees in one `<root>`";
            return Err(file.tags.here().error("malformed-xml", "a file has one top element").help(help));
        }
        Ok(())
    }

    fn root(&mut self, file: &mut File) -> Result<(), Diagnostic> {
        file.format = match file.tags.tag.get("BTCPP_format").map(str::trim) {
            None | Some("3") => Format::Three,
            Some(four) if four.split('.').next() == Some("4") => Format::Four,
            Some(other) => {
                let message = format!("`BTCPP_format` is {}", quoted(other));
                return Err(file.tags.here().error("bad-value", message).help("only formats 3 and 4 exist"));
            }
        };
        if let Some(main) = file.tags.tag.get("main_tree_to_execute").filter(|main| file.index == 0 && !main.is_empty())
        {
            self.document.main = Some((self.document.symbols.intern(main), file.at()));
        }
        while file.tags.next_child()? {
            match file.tags.tag.name {
                "BehaviorTree" => self.tree(file)?,
                "TreeNodesModel" => self.models(&mut file.tags)?,
                "include" => self.include(&mut file.tags)?,
                other => {
                    // BehaviorTree.CPP passes over what it does not know here, and editors rely on that.
                    let known = ["BehaviorTree", "TreeNodesModel", "include"];
                    let is_slip_for = |known: &str| {
                        known.len().abs_diff(other.len()) <= 2
                            && strsim::osa_distance(&known.to_lowercase(), &other.to_lowercase()) <= 2
                    };
                    if !self.diagnostics.is_full_of_warnings() && known.into_iter().any(is_slip_for) {
                        let warning = file.tags.here().warning("ignored", format!("{} is ignored", quoted(other)));
                        self.diagnostics.push(warning.maybe_help(one_of(other, known)));
                    }
                    file.tags.skip()?;
                }
            }
        }
        Ok(())
    }

    fn include(&mut self, tags: &mut Tags) -> Result<(), Diagnostic> {
        let place = tags.here();
        match (tags.tag.get("path"), tags.tag.get("ros_pkg")) {
            (None, _) => self.diagnostics.push(place.error("missing-port", "`<include>` needs a `path`")),
            (Some(path), Some(package)) if !path.starts_with('/') => {
                self.file(&format!("package://{package}/{path}"), Some(&place))?;
            }
            (Some(path), _) => self.file(path, Some(&place))?,
        }
        tags.skip()
    }

    fn tree(&mut self, file: &mut File) -> Result<(), Diagnostic> {
        let (id, at, place) = (file.tags.tag.take("ID").unwrap_or_default(), file.at(), file.tags.here());
        let (first, mut roots) = (self.document.elements.len() as u32, 0);
        while file.tags.next_child()? {
            roots += 1;
            self.node(file)?;
        }
        if roots != 1 {
            let message = format!("the tree {} has {roots} root nodes, and needs exactly one", quoted(&id));
            let help = (roots > 1).then(|| "put them in a `<Sequence>`".into());
            self.diagnostics.push(place.error("child-count", message).maybe_help(help));
        }
        self.define(&id, at, first);
        Ok(())
    }

    fn define(&mut self, id: &str, at: At, first: u32) {
        let Document { symbols, trees, elements, .. } = &mut self.document;
        trees.push(Definition { id: symbols.intern(id), at, elements: first..elements.len() as u32 });
    }

    fn node(&mut self, file: &mut File) -> Result<(), Diagnostic> {
        let at = file.at();
        let index = self.document.elements.len();
        if index == limits::NODES {
            return Err(super::too_many_nodes(&file.tags.here()));
        }
        if self.document.symbols.len() > limits::TEXTS {
            let message = format!("the tree passes the limit of {} different names and values", limits::TEXTS);
            return Err(file.tags.here().error("limit", message));
        }
        let raw = &mut file.tags.tag;
        let tag = match raw.name {
            "Action" => Tag::Action,
            "Condition" => Tag::Condition,
            "Control" | "Decorator" => Tag::Parent,
            "SubTree" | "SubTreePlus" => Tag::SubTree,
            _ => Tag::Plain,
        };
        let id = if tag == Tag::Plain { Cow::Borrowed(raw.name) } else { raw.take("ID").unwrap_or_default() };
        let id = format3::translate(&id, tag, raw, file.format);
        let Document { symbols, attributes, elements, .. } = &mut self.document;
        let first = attributes.len() as u32;
        attributes.extend(raw.attributes.iter().map(|attribute| Attribute {
            name: symbols.intern(attribute.name),
            value: symbols.intern(&attribute.value),
            offset: attribute.offset as u32,
        }));
        let bare_keys = file.format == Format::Three && raw.name != "SubTreePlus";
        let attributes = first..attributes.len() as u32;
        elements.push(Element { id: symbols.intern(id), tag, bare_keys, at, end: 0, attributes });
        while file.tags.next_child()? {
            if file.tags.tag.name == "MetadataFields" { file.tags.skip()? } else { self.node(file)? }
        }
        self.document.elements[index].end = self.document.elements.len() as u32;
        Ok(())
    }

    fn models(&mut self, tags: &mut Tags) -> Result<(), Diagnostic> {
        let Document { symbols, tree_models, leaf_models, .. } = &mut self.document;
        while tags.next_child()? {
            let models = if tags.tag.name == "SubTree" { &mut *tree_models } else { &mut *leaf_models };
            let (id, mut model) = (symbols.intern(tags.tag.get("ID").unwrap_or("")), Model::default());
            while tags.next_child()? {
                let direction = match tags.tag.name {
                    "input_port" => Some(Direction::Input),
                    "output_port" => Some(Direction::Output),
                    "inout_port" | "bidirectional_port" => Some(Direction::InOut),
                    _ => None,
                };
                if let (Some(direction), Some(name)) = (direction, tags.tag.get("name")) {
                    let default =
                        tags.tag.get("default").filter(|text| !text.is_empty()).map(|text| symbols.intern(text));
                    model.insert(symbols.intern(name), ModelPort { direction, default });
                }
                tags.skip()?;
            }
            models.entry(id).or_default().extend(model);
        }
        Ok(())
    }
}
