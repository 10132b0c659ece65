//! Files and positions in them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use encoding_rs::Encoding;

use super::{Diagnostic, quoted};
use crate::limits;

/// The text of a file, or text that was given directly.
#[derive(Debug)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// The content.
    pub text: String,
    folder: PathBuf,
    lossy: bool,
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    /// Wraps text that has no file. Its includes are relative to the working directory.
    pub fn inline(name: &str, text: &str) -> Result<Arc<Self>, Diagnostic> {
        if text.len() > limits::FILE_BYTES {
            return Err(Place::whole(name).error("limit", too_large()));
        }
        Ok(Arc::new(Self::new(name.into(), text)))
    }

    fn new(name: String, text: &str) -> Self {
        // The XML parser passes over a byte order mark without counting it, which would shift every position.
        let text = text.trim_start_matches('\u{feff}').to_owned();
        Self { name, text, folder: PathBuf::new(), lossy: false, line_starts: OnceLock::new() }
    }

    /// Reads a regular file. `encoding` names what to assume if it has no byte order mark.
    pub(crate) fn read(path: &Path, encoding: fn(&[u8]) -> &'static Encoding) -> io::Result<Arc<Self>> {
        // Opening a FIFO blocks, and reading a device or some of /proc never ends.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > limits::FILE_BYTES as u64 {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, too_large()));
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        File::open(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
        let (text, _, lossy) = encoding(&bytes).decode(&bytes);
        let folder = path.parent().unwrap_or(path).to_owned();
        Ok(Arc::new(Self { folder, lossy, ..Self::new(path.display().to_string(), &text) }))
    }

    /// Whether `part` of the text lost characters in decoding. That matters in a value, not in a comment.
    pub(crate) fn is_garbled(&self, part: &str) -> bool {
        self.lossy && part.contains(char::REPLACEMENT_CHARACTER)
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
            [0].into_iter().chain(ends.map(|at| at as u32 + 1)).collect()
        })
    }

    /// The line, from 1, that holds a byte offset.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start as usize <= offset)
    }

    /// The bytes of a line, with its ending.
    pub(crate) fn line_span(&self, line: usize) -> Range<usize> {
        let start = |line: usize| self.line_starts().get(line).map_or(self.text.len(), |&start| start as usize);
        start(line.saturating_sub(1))..start(line)
    }
}

fn too_large() -> String {
    format!("it is larger than the limit of {} MiB a file", limits::FILE_BYTES >> 20)
}

/// A stretch of a source.
#[derive(Clone, Debug)]
pub struct Place {
    /// The file.
    pub source: Arc<Source>,
    /// Byte offsets in its text.
    pub span: Range<usize>,
}

impl Place {
    /// A file as a whole. None of its content is shown.
    pub fn whole(name: &str) -> Self {
        Self { source: Arc::new(Source::new(name.into(), "")), span: 0..0 }
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.source.line(self.span.start)
    }
}

/// The install prefix of a ROS package, from the ament index.
pub fn package_prefix(package: &str) -> Result<PathBuf, String> {
    let prefixes = std::env::var_os("AMENT_PREFIX_PATH").unwrap_or_default();
    std::env::split_paths(&prefixes)
        .find(|prefix| prefix.join("share/ament_index/resource_index/packages").join(package).is_file())
        .ok_or_else(|| format!("the package {} is not installed; build it and source its workspace", quoted(package)))
}

/// The file that a path or a `package://` URL names.
pub fn locate(reference: &str) -> Result<PathBuf, String> {
    let Some(rest) = reference.strip_prefix("package://") else { return Ok(reference.into()) };
    let (package, path) = rest.split_once('/').unwrap_or((rest, ""));
    Ok(package_prefix(package)?.join("share").join(package).join(path.trim_start_matches('/')))
}

/// Reads a file and the files that it includes: each once, within the limits, and refusing a cycle.
pub struct Includes {
    encoding: fn(&[u8]) -> &'static Encoding,
    seen: foldhash::HashSet<PathBuf>,
    open: Vec<PathBuf>,
    bytes: usize,
    count: usize,
}

impl Includes {
    /// `encoding` names what to assume for a file without a byte order mark.
    pub(crate) fn new(encoding: fn(&[u8]) -> &'static Encoding) -> Self {
        Self { encoding, seen: Default::default(), open: Vec::new(), bytes: 0, count: 0 }
    }

    /// Opens the file that `reference` names at `from`, or gives `None` if it has been read already.
    /// Call [`Self::leave`] when done with an opened file.
    pub(crate) fn enter(&mut self, reference: &str, from: Option<&Place>) -> Result<Option<Arc<Source>>, Diagnostic> {
        let place = from.cloned().unwrap_or_else(|| Place::whole(reference));
        self.count += 1;
        if self.count > limits::INCLUDES {
            return Err(place.error("limit", format!("the files pass the limit of {} includes", limits::INCLUDES)));
        }
        let path = place.source.folder.join(locate(reference).map_err(|why| place.error("unreadable-file", why))?);
        let unreadable = |error: io::Error| {
            let code = if error.kind() == io::ErrorKind::FileTooLarge { "limit" } else { "unreadable-file" };
            place.error(code, format!("cannot read `{}`: {error}", path.display()))
        };
        let identity = path.canonicalize().map_err(unreadable)?;
        if self.open.contains(&identity) {
            let message = format!("including `{}` makes a cycle", path.display());
            return Err(place.error("include-cycle", message).help("remove one of the includes"));
        }
        if !self.seen.insert(identity.clone()) {
            return Ok(None);
        }
        if self.open.len() >= limits::INCLUDE_DEPTH || self.seen.len() > limits::FILES {
            let message =
                format!("includes pass the limit of {} files or {} levels", limits::FILES, limits::INCLUDE_DEPTH);
            return Err(place.error("limit", message));
        }
        self.bytes += fs::metadata(&path).map_err(unreadable)?.len().min(limits::FILE_BYTES as u64) as usize;
        if self.bytes > limits::TOTAL_BYTES {
            let message = format!("the files together pass the limit of {} MiB", limits::TOTAL_BYTES >> 20);
            return Err(place.error("limit", message));
        }
        let source = Source::read(&path, self.encoding).map_err(unreadable)?;
        self.open.push(identity);
        Ok(Some(source))
    }

    pub(crate) fn leave(&mut self) {
        self.open.pop();
    }
}
