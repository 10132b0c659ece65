//! Trees and node types as text for people and for other tools.

mod graph;
mod palette;
mod reference;

pub use graph::{Format, graph};
pub use palette::palette;
pub use reference::reference;
