//! Node types as a `TreeNodesModel`, which Groot2 imports.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::BytesText;

use crate::registry::{Direction, Origin};
use crate::{NodeType, PortSpec, Registry};

/// Writes the model of every type that Groot2 does not know already.
pub fn palette(registry: &Registry, out: &mut impl Write) -> io::Result<()> {
    let mut writer = Writer::new_with_indent(&mut *out, ' ', 2);
    writer.create_element("root").with_attribute(("BTCPP_format", "4")).write_inner_content(|writer| {
        let mut types = registry.types().filter(|node_type| node_type.origin != Origin::Standard);
        writer
            .create_element("TreeNodesModel")
            .write_inner_content(|writer| types.try_for_each(|it| model(it, writer)))
            .map(drop)
    })?;
    writeln!(out)
}

fn model(node_type: &NodeType, writer: &mut Writer<impl Write>) -> io::Result<()> {
    let element = writer.create_element(node_type.kind.name()).with_attribute(("ID", &*node_type.id));
    let content = element.write_inner_content(|writer| {
        node_type.ports.iter().try_for_each(|spec| port(spec, writer))?;
        if !node_type.description.is_empty() {
            writer.create_element("MetadataFields").write_inner_content(|writer| {
                writer
                    .create_element("Metadata")
                    .with_attribute(("description", &*node_type.description))
                    .write_empty()
                    .map(drop)
            })?;
        }
        Ok(())
    });
    content.map(drop)
}

fn port(port: &PortSpec, writer: &mut Writer<impl Write>) -> io::Result<()> {
    let tag = match port.direction {
        Direction::Input => "input_port",
        Direction::Output => "output_port",
        Direction::InOut => "inout_port",
    };
    // Groot2 copies a default into the tree, where a blank means the same and a shortened list would not.
    let default = port.default.as_ref().and_then(|default| default.to_text().ok());
    let element = writer.create_element(tag).with_attribute(("name", &*port.name));
    let element = element.with_attributes(default.as_deref().map(|default| ("default", default)));
    element.write_text_content(BytesText::new(&port.description)).map(drop)
}
