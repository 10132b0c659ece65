//! The node as a process: its threads, its signals and its exit.

use std::ffi::OsString;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use futures::FutureExt;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use super::console::Console;
use super::control::{Control, Services};
use super::executor::{Command, Driver, Executor, FAILED, PANICKED, UNCONFIRMED};
use super::hub::Hub;
use super::log::Log;
use super::rcl::{self, Node, Result};
use super::report::Reporter;
use super::spinner::Spinner;
use crate::Registry;
use crate::input::quoted;

const USAGE: &str = "usage: bt_executor --ros-args -p tree:=FILE.xml -p bindings:=FILE.yaml

Parameters: tree, bindings, main_tree, tick_rate, tick_on_event, on_finish, use_sim_time, blackboard.KEY";

/// Runs the node `bt_executor` with the process's arguments, until it is stopped.
///
/// Trees may use the types in `registry` besides those in the bindings. Its `async` leaves are polled inside a tokio
/// runtime. Call it once, from `main`.
pub fn run(registry: Registry) -> ExitCode {
    let refuse = |why: String| {
        eprintln!("bt_executor: {why}");
        FAILED
    };
    let arguments = match std::env::args_os().map(OsString::into_string).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(arguments) => arguments,
        Err(argument) => {
            return refuse(format!("the argument {} is not UTF-8", quoted(&argument.to_string_lossy()))).into();
        }
    };
    if arguments.get(1).is_some_and(|first| matches!(&**first, "-h" | "--help")) {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    rcl::share_one_heap();
    let console = match Console::shield() {
        Ok(console) => console,
        Err(why) => return refuse(why).into(),
    };
    let (status, has_ros_ended) = start(registry, &arguments).unwrap_or_else(|why| (refuse(why), true));
    // The exit handlers crash while ROS has threads, and they block on a console that is not read.
    if console.restore() && has_ros_ended { status.into() } else { rcl::exit_now(status) }
}

/// Gives the exit status, and whether ROS has been shut down. A load that is still under way keeps it alive.
fn start(registry: Registry, arguments: &[String]) -> Result<(u8, bool)> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
    let signals = runtime.block_on(async { Signals::new() }).map_err(|error| error.to_string())?;
    let node = Node::new("bt_executor", arguments, true)?;
    if node.plain_argument_count() > 1 {
        return Err(format!("settings are ROS parameters\n{USAGE}"));
    }
    let (log, left) = (Log::start(node.clone())?, Arc::downgrade(&node));
    let status = runtime.block_on(serve(node, registry, signals)).unwrap_or_else(|why| {
        why.lines().for_each(|line| tracing::error!("{line}"));
        FAILED
    });
    runtime.shutdown_timeout(Duration::from_millis(400));
    drop(log);
    Ok((status, left.strong_count() == 0))
}

async fn serve(node: Arc<Node>, registry: Registry, mut signals: Signals) -> Result<u8> {
    let hub = Hub::new(node, tokio::runtime::Handle::current())?;
    let ((commands, inbox), (statuses, heard)) = (mpsc::channel(), tokio::sync::mpsc::unbounded_channel());
    let (reporter, report) = Reporter::new(hub.clone(), statuses)?;
    let driver = Driver::new(Executor::new(hub.clone(), inbox, reporter)?);
    let control = Control::new(hub.clone(), registry, commands)?;
    let mut spinner = Spinner::new(&hub.node)?;
    let services = Services::new(&hub, &mut spinner, heard)?;
    let (_spinning, reporting) = (spinner.start()?, spawn("report", report)?);
    let (exited, mut exit) = oneshot::channel();
    let ticking = spawn("tick", move || drop(exited.send(driver.run())))?;

    // The services end when the last status has been heard, and so after the executor, unless something is wrong.
    let mut serving = Box::pin(AssertUnwindSafe(services.serve(&control)).catch_unwind().fuse());
    let (mut is_stopping, mut trouble) = (false, None);
    let status = loop {
        tokio::select! {
            biased;
            status = &mut exit => break status.unwrap_or(Ok(PANICKED)),
            () = signals.next() => {
                if std::mem::replace(&mut is_stopping, true) {
                    // A terminal and a launcher can both pass on one Ctrl-C, so the cancels get a moment to leave.
                    std::thread::sleep(Duration::from_millis(50));
                    rcl::exit_now(exit.try_recv().ok().and_then(Result::ok).unwrap_or(UNCONFIRMED));
                }
                tracing::info!("stopping");
                control.post(Command::Stop(0));
            }
            served = &mut serving => {
                control.post(Command::Stop(if matches!(served, Ok(Err(_))) { FAILED } else { PANICKED }));
                trouble = served.ok().and_then(std::result::Result::err);
            }
        }
    };
    let has_panicked = ticking.join().is_err() | reporting.join().is_err();
    if !futures::future::FusedFuture::is_terminated(&serving) {
        let _ = tokio::time::timeout(Duration::from_millis(200), serving).await;
    }
    trouble.map_or(if has_panicked { Ok(PANICKED) } else { status }, Err)
}

pub(super) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    // Loading and ticking recurse once for each level of a tree.
    let thread = std::thread::Builder::new().name(name.into()).stack_size(8 << 20);
    thread.spawn(work).map_err(|error| format!("cannot start a thread: {error}"))
}

/// The signals that ask a process to stop: SIGINT, SIGTERM and, unless `nohup` has disarmed it, SIGHUP.
pub struct Signals(Vec<Signal>);

impl Signals {
    /// Starts to catch them. It needs a tokio runtime.
    pub fn new() -> std::io::Result<Self> {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let hangup = ignored.is_none_or(|mask| mask & 1 == 0).then(SignalKind::hangup);
        [SignalKind::interrupt(), SignalKind::terminate()]
            .into_iter()
            .chain(hangup)
            .map(signal)
            .collect::<std::io::Result<_>>()
            .map(Self)
    }

    /// Waits for the next one.
    pub async fn next(&mut self) {
        futures::future::select_all(self.0.iter_mut().map(|signal| signal.recv().boxed())).await;
    }
}
