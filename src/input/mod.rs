//! Users' files: finding them, reading them and saying what is wrong in them.

mod diagnostic;
mod source;
pub mod yaml;

pub use diagnostic::{Diagnostic, Diagnostics, Severity, did_you_mean, one_of, printable, quoted, shortened};
pub use source::{Includes, Place, Source, locate, package_prefix};
