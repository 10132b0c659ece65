//! Keeps a console that is not read from blocking the process.
//!
//! rcl and the middleware write to standard error from whatever thread calls them, the one that sends cancels too. So
//! the standard streams are replaced by pipes that are always read. What the console does not take is dropped and counted.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;
use std::time::Duration;

use super::process::spawn;
use super::rcl::{self, Result};

/// At most this many reads of a pipe, of up to `CHUNK_BYTES` each, wait for the console.
const CHUNKS: usize = 1024;
const CHUNK_BYTES: usize = 4096;

/// Makes a descriptor the process's standard output, or its standard error.
type Install = fn(BorrowedFd) -> rustix::io::Result<()>;

pub struct Console {
    /// The streams that were replaced.
    originals: Vec<(File, Install)>,
    /// Its senders are dropped as the relays finish.
    relays: mpsc::Receiver<()>,
}

impl Console {
    /// Call it before any other thread starts.
    pub fn shield() -> Result<Self> {
        if io::stderr().is_terminal() {
            rcl::keep_log_colours();
        }
        rcl::line_buffer_c_output();
        let streams: [(_, Install); 2] = [
            (io::stdout().as_fd().try_clone_to_owned(), |fd| rustix::stdio::dup2_stdout(fd)),
            (io::stderr().as_fd().try_clone_to_owned(), |fd| rustix::stdio::dup2_stderr(fd)),
        ];
        let (running, relays) = mpsc::channel();
        let (mut originals, mut pipes) = (Vec::new(), Vec::<(_, io::PipeWriter)>::new());
        let failed = |error: io::Error| format!("cannot take over the console: {error}");
        for (stream, install) in streams {
            let Ok(stream) = stream.map(File::from) else { continue };
            // A file never blocks, and writing to it directly keeps the last words of a crash.
            let Some(metadata) = stream.metadata().ok().filter(|metadata| !metadata.is_file()) else { continue };
            // Two streams to one console share a pipe, which keeps their lines in order.
            let identity = (metadata.dev(), metadata.ino());
            if pipes.last().is_none_or(|(last, _)| *last != identity) {
                let (reader, writer) = io::pipe().map_err(failed)?;
                relay(reader, stream.try_clone().map_err(failed)?, running.clone())?;
                pipes.push((identity, writer));
            }
            install(pipes[pipes.len() - 1].1.as_fd()).map_err(|error| failed(error.into()))?;
            originals.push((stream, install));
        }
        Ok(Self { originals, relays })
    }

    /// Puts the streams back and waits a moment for the last lines. Tells whether the console has taken them.
    pub fn restore(self) -> bool {
        for (stream, install) in &self.originals {
            let _ = install(stream.as_fd());
        }
        self.relays.recv_timeout(Duration::from_millis(300)) == Err(mpsc::RecvTimeoutError::Disconnected)
    }
}

fn relay(mut pipe: PipeReader, mut console: File, running: mpsc::Sender<()>) -> Result<()> {
    let (chunks, waiting) = mpsc::sync_channel::<(usize, Vec<u8>)>(CHUNKS);
    spawn("console-in", move || {
        let (mut buffer, mut dropped) = ([0; CHUNK_BYTES], 0);
        loop {
            match pipe.read(&mut buffer) {
                Ok(length @ 1..) if chunks.try_send((dropped, buffer[..length].into())).is_ok() => dropped = 0,
                Ok(length @ 1..) => dropped += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    })?;
    spawn("console-out", move || {
        // A console that has been closed refuses every write, which harms nothing.
        for (dropped, chunk) in waiting {
            if dropped > 0 {
                let _ =
                    writeln!(console, "\n[bt_executor]: {dropped} bytes of output were dropped, as nothing read them");
            }
            let _ = console.write_all(&chunk);
        }
        drop(running);
    })
    .map(drop)
}
