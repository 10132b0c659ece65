//! The largest inputs that are accepted. Each bounds the time, memory or stack that a load can take.

/// Bytes in one tree, bindings or scenario file.
pub const FILE_BYTES: usize = 16 << 20;
/// Bytes in a file together with all that it includes.
pub const TOTAL_BYTES: usize = 20 << 20;
/// Files in one load.
pub const FILES: usize = 4096;
/// Includes in one load, counting those of a file that has been read already.
pub const INCLUDES: usize = 65_536;
/// Levels of includes.
pub const INCLUDE_DEPTH: usize = 32;
/// Levels of nodes, counted through subtrees.
pub const DEPTH: usize = 256;
/// Nodes, after subtrees expand.
pub const NODES: usize = 1_000_000;
/// Blackboard keys, counted once for each subtree instance that names them.
pub const KEYS: usize = 2_000_000;
/// Ports in all the nodes as written, given or not.
pub const PORTS: usize = 4_000_000;
/// Different IDs, attribute names and attribute values in a tree file and its includes.
pub const TEXTS: usize = 1_000_000;
/// Attributes on one element.
pub const ATTRIBUTES: usize = 1024;
/// Levels in a script's expression. Each operator of a chain such as `a + b + c` is a level.
pub const SCRIPT_DEPTH: usize = 256;
/// Bytes in one script.
pub const SCRIPT_BYTES: usize = 1 << 20;
/// Tokens in all the scripts of a tree file.
pub const SCRIPT_TOKENS: usize = 1_500_000;
/// Bytes in a text that a script builds.
pub const TEXT_BYTES: usize = 16 << 20;
/// Levels in a list that a script builds.
pub const LIST_DEPTH: usize = 64;
/// Values in a list that a script builds, counting those of the lists in it.
pub const LIST_VALUES: usize = 1_000_000;
/// Levels in a YAML document.
pub const YAML_DEPTH: usize = 64;
/// Values in a YAML file and all that it includes, after aliases expand.
pub const YAML_VALUES: usize = 1_000_000;
/// Anchors in a YAML file.
pub const YAML_ANCHORS: usize = 10_000;
/// Tokens in one YAML value that is written in brackets or braces, as estimated from its punctuation.
pub const YAML_HELD_TOKENS: usize = 1_000_000;
/// Errors, and warnings, that one load reports.
pub const DIAGNOSTICS: usize = 10_000;
