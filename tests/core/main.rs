//! Tests of everything that needs no ROS. They are one program, because linking is the slow part.

mod allocation;
mod bindings;
mod check;
mod command;
mod conformance;
mod docs;
mod files;
mod goal;
mod guards;
mod library;
mod limits;
mod nodes;
mod promises;
mod properties;
mod safety_findings;
mod scripts;
mod subtrees;
mod support;
