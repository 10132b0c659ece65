//! The context and its one node.

use std::cell::UnsafeCell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use r2r_rcl::*;

use super::{Result, c_string, check, text};
use crate::ros::Lock;

/// The layouts of rcl's structs differ between distributions.
const BUILT_FOR: &str = env!("ROS_DISTRO");

unsafe extern "C" {
    fn rcl_logging_rosout_init_publisher_for_node(node: *mut rcl_node_t) -> rcl_ret_t;
    fn rcl_logging_rosout_fini_publisher_for_node(node: *mut rcl_node_t) -> rcl_ret_t;
    safe fn _exit(status: c_int) -> !;
}

/// Ends the process without the exit handlers, which crash while DDS threads are alive.
pub fn exit_now(status: u8) -> ! {
    _exit(status.into())
}

/// Keeps C and C++ from writing to standard output. Fast DDS logs there, which would spoil a screen or a file of ours.
pub fn silence_c_output() {
    unsafe extern "C" {
        static stdout: *mut c_void;
        fn freopen(path: *const c_char, mode: *const c_char, stream: *mut c_void) -> *mut c_void;
    }
    let Ok(ours) = std::io::stdout().as_fd().try_clone_to_owned() else { return };
    // SAFETY: the strings end in NUL, and the stream is libc's own. Opened for reading, it refuses every write.
    unsafe { freopen(c"/dev/null".as_ptr(), c"r".as_ptr(), stdout) };
    // That took over the descriptor too, which Rust writes to directly.
    let _ = rustix::stdio::dup2_stdout(ours);
}

/// Has C write each line of standard output at once, as it does to a terminal, though that is now a pipe.
pub fn line_buffer_c_output() {
    const LINE_BUFFERED: c_int = 1;
    unsafe extern "C" {
        static stdout: *mut c_void;
        fn setvbuf(stream: *mut c_void, buffer: *mut c_char, mode: c_int, size: usize) -> c_int;
    }
    // SAFETY: the stream is libc's own, and with no buffer given, libc makes one.
    unsafe { setvbuf(stdout, std::ptr::null_mut(), LINE_BUFFERED, 0) };
}

/// Has rcutils colour its log though it no longer sees the terminal. Call it before ROS starts.
pub fn keep_log_colours() {
    const VARIABLE: &str = "RCUTILS_COLORIZED_OUTPUT";
    if std::env::var_os(VARIABLE).is_none() {
        // SAFETY: `run` is called from `main`, and calls this before it starts any thread that could read a variable.
        unsafe { std::env::set_var(VARIABLE, "1") };
    }
}

/// Has all threads allocate from one heap. With a heap for each, endpoints that are made on one thread and destroyed on
/// another fragment them, and memory creeps up with every swap.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    {
        const M_ARENA_MAX: c_int = -8;
        unsafe extern "C" {
            safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        mallopt(M_ARENA_MAX, 1);
    }
}

/// Whether `--log-level` lets a message through. `severity` is one of rcutils' numbers.
pub fn is_logged(logger: &CString, severity: i32) -> bool {
    // SAFETY: the name is a C string, and levels are set only before threads start.
    unsafe { rcutils_logging_logger_is_enabled_for(logger.as_ptr(), severity) }
}

pub(super) struct Context(Box<UnsafeCell<rcl_context_t>>);

impl Context {
    fn new(arguments: &[String]) -> Result<Self> {
        let arguments = arguments.iter().map(|argument| c_string(argument)).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        let first = if pointers.is_empty() { std::ptr::null() } else { pointers.as_ptr() };
        // SAFETY: everything is zeroed before it is initialised, and rcl copies the arguments and the options.
        unsafe {
            let context = Box::new(UnsafeCell::new(rcl_get_zero_initialized_context()));
            let mut options = rcl_get_zero_initialized_init_options();
            check(rcl_init_options_init(&mut options, rcutils_get_default_allocator()))?;
            let started = check(rcl_init(pointers.len() as c_int, first, &options, context.get()));
            rcl_init_options_fini(&mut options);
            started.map(|()| Self(context))
        }
    }

    pub fn raw(&self) -> *mut rcl_context_t {
        self.0.get()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: its node has been finished, and with it all that could wait on the context.
        unsafe {
            rcl_shutdown(self.raw());
            rcl_context_fini(self.raw());
        }
    }
}

/// A ROS node.
pub struct Node {
    raw: Box<UnsafeCell<rcl_node_t>>,
    lock: Mutex<()>,
    has_rosout: bool,
    /// With its namespace.
    pub name: String,
    /// The name of its logger.
    pub logger: String,
    pub(super) arguments: Vec<String>,
    pub(super) context: Context,
}

// SAFETY: all that changes the node holds `lock`, and the rest only reads it.
unsafe impl Send for Node {}
// SAFETY: as for `Send`.
unsafe impl Sync for Node {}

impl Node {
    /// Starts ROS. With `logs`, it also sets up the process's logging, so only one node may ask for that.
    pub fn new(name: &str, arguments: &[String], logs: bool) -> Result<Arc<Self>> {
        if let Some(other) = std::env::var("ROS_DISTRO").ok().filter(|distro| distro != BUILT_FOR) {
            return Err(format!("this program was built for ROS {BUILT_FOR}, and {other} is sourced; build it again"));
        }
        let _until_ours_are_open = super::dead_ports::reserve();
        let (context, name) = (Context::new(arguments)?, c_string(name)?);
        // SAFETY: the context is valid and outlives the node, and no other thread uses either yet.
        unsafe {
            if logs {
                check(rcl_logging_configure(&(*context.raw()).global_arguments, &rcutils_get_default_allocator()))?;
            }
            let raw = Box::new(UnsafeCell::new(rcl_get_zero_initialized_node()));
            let options = rcl_node_options_t { enable_rosout: logs, ..rcl_node_get_default_options() };
            check(rcl_node_init(raw.get(), name.as_ptr(), c"".as_ptr(), context.raw(), &options))?;
            // Up to Humble, `rcl_node_init` has done this.
            let has_rosout = logs
                && BUILT_FOR != "humble"
                && rcl_logging_rosout_enabled()
                && check(rcl_logging_rosout_init_publisher_for_node(raw.get())).is_ok();
            let (name, logger) =
                (text(rcl_node_get_fully_qualified_name(raw.get())), text(rcl_node_get_logger_name(raw.get())));
            Ok(Arc::new(Self {
                raw,
                lock: Mutex::new(()),
                has_rosout,
                name,
                logger,
                arguments: arguments.into(),
                context,
            }))
        }
    }

    pub(super) fn raw(&self) -> *const rcl_node_t {
        self.raw.get()
    }

    pub(super) fn locked<T>(&self, action: impl FnOnce(*mut rcl_node_t) -> T) -> T {
        let _held = self.lock.held();
        action(self.raw.get())
    }

    /// The full name of a topic, an action or a service, after the namespace and remappings.
    pub fn resolve(&self, name: &str, is_service: bool) -> Result<String> {
        let (c_name, mut resolved) = (c_string(name)?, std::ptr::null_mut());
        // SAFETY: the node is valid, and the result is freed by the allocator that made it.
        unsafe {
            let allocator = rcutils_get_default_allocator();
            check(rcl_node_resolve_name(self.raw(), c_name.as_ptr(), allocator, is_service, false, &mut resolved))
                .map_err(|why| format!("`{name}` is not a ROS name: {why}"))?;
            let full = text(resolved);
            allocator.deallocate.inspect(|free| free(resolved.cast(), allocator.state));
            Ok(full)
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // SAFETY: its entities and the logging thread each held it, so they are gone.
        unsafe {
            if self.has_rosout {
                rcl_logging_rosout_fini_publisher_for_node(self.raw.get());
            }
            rcl_node_fini(self.raw.get());
        }
    }
}
