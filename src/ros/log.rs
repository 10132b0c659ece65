//! `tracing` to the console and `/rosout`, through a thread of its own, so that a full pipe cannot block a tick.

use std::ffi::CString;
use std::fmt::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use r2r::LogSeverity;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::rcl::{self, Node};
use crate::input::printable;

/// `None` ends the thread.
type Line = Option<(&'static Metadata<'static>, String)>;

struct ToRos {
    logger: CString,
    lines: mpsc::SyncSender<Line>,
    dropped: Arc<AtomicU64>,
}

/// With rcutils' number for it.
fn severity(level: Level) -> (LogSeverity, i32) {
    match level {
        Level::ERROR => (LogSeverity::Error, 40),
        Level::WARN => (LogSeverity::Warn, 30),
        Level::INFO => (LogSeverity::Info, 20),
        _ => (LogSeverity::Debug, 10),
    }
}

impl<S: Subscriber> Layer<S> for ToRos {
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.is_event() && rcl::is_logged(&self.logger, severity(*metadata.level()).1)
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ =
                if field.name() == "message" { write!(text, "{value:?}") } else { write!(text, " {field}={value:?}") };
        });
        if self.lines.try_send(Some((event.metadata(), text))).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
    }
}

/// While it lives, `tracing` and panics go to the node's logger.
pub struct Log {
    lines: mpsc::SyncSender<Line>,
    done: mpsc::Receiver<()>,
}

impl Log {
    pub fn start(node: Arc<Node>) -> Result<Self, String> {
        let ((lines, inbox), (finished, done)) = (mpsc::sync_channel::<Line>(1024), mpsc::channel());
        let dropped = Arc::<AtomicU64>::default();
        let layer = ToRos {
            logger: CString::new(&*node.logger).unwrap_or_default(),
            lines: lines.clone(),
            dropped: dropped.clone(),
        };
        // A program that embeds the node may have its own subscriber, and then keeps it.
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer));
        super::process::spawn("log", move || {
            while let Ok(Some((metadata, text))) = inbox.recv() {
                let (file, line) = (metadata.file().unwrap_or(""), metadata.line().unwrap_or(0));
                r2r::log(&printable(&text), &node.logger, file, line, severity(*metadata.level()).0);
                if let lost @ 1.. = dropped.swap(0, Relaxed) {
                    r2r::log(
                        &format!("{lost} lines were not logged"),
                        &node.logger,
                        file!(),
                        line!(),
                        LogSeverity::Warn,
                    );
                }
            }
            drop((node, finished));
        })?;
        std::panic::set_hook(Box::new(|panic| tracing::error!("{}", panic.to_string().replace('\n', " "))));
        Ok(Self { lines, done })
    }
}

impl Drop for Log {
    /// Waits for the last lines, unless nobody reads them.
    fn drop(&mut self) {
        drop(std::panic::take_hook());
        let _ = self.lines.try_send(None);
        let _ = self.done.recv_timeout(Duration::from_millis(300));
    }
}
