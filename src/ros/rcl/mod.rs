//! Thin safe handles over r2r's bindings to rcl. `docs/architecture.md` says why `r2r::Node` does not serve.
//!
//! Each handle keeps its [`Node`] alive, so the context is shut down only after the last wait has ended.
#![allow(unsafe_code)]

mod dead_ports;
mod graph;
mod node;
mod overrides;
mod services;
mod topics;
mod wait;

use std::cell::UnsafeCell;
use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use graph::{EndpointInfo, Gid};
pub use node::{Node, exit_now, is_logged, keep_log_colours, line_buffer_c_output, share_one_heap, silence_c_output};
use r2r_rcl::{RCL_RET_OK, rcl_node_t, rcl_ret_t, rcutils_get_error_string, rcutils_reset_error};
pub use services::{Client, RequestId, Service};
pub use topics::{Origin, Publisher, Subscription};
pub use wait::{Guard, WaitList, WaitSet};

/// What went wrong, for a person to read.
pub type Result<T> = std::result::Result<T, String>;

/// Turns a return code into rcl's own message.
fn check(code: rcl_ret_t) -> Result<()> {
    if code == RCL_RET_OK as rcl_ret_t {
        return Ok(());
    }
    // SAFETY: the error state is per thread, and the copy that is returned ends in NUL.
    let message = unsafe {
        let message = text(rcutils_get_error_string().str_.as_ptr());
        rcutils_reset_error();
        message
    };
    Err(message.split(", at ").next().unwrap_or_default().to_owned())
}

/// Like [`check`], for a take: false if it answered `nothing`.
fn check_taken(code: rcl_ret_t, nothing: u32) -> Result<bool> {
    if code == nothing as rcl_ret_t { Ok(false) } else { check(code).map(|()| true) }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| "a name holds a NUL character".into())
}

/// # Safety
///
/// `pointer` is null or a C string.
pub(super) unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}

/// # Safety
///
/// Unless `length` is 0, `start` points to that many items, which do not change during `'a`.
pub(super) unsafe fn slice<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } }
}

/// A publisher, subscription, client or service.
struct Entity<T: 'static> {
    /// Taken only by the drop.
    handle: Option<Handle<T>>,
    /// The last wait found something to take.
    ready: AtomicBool,
}

/// An initialised entity at a fixed address.
struct Handle<T> {
    raw: Box<UnsafeCell<T>>,
    finish: unsafe extern "C" fn(*mut T, *mut rcl_node_t) -> rcl_ret_t,
    node: Arc<Node>,
}

// SAFETY: rcl's entities are not tied to a thread. Publishing, sending, taking and the queries used here are
// thread-safe in rmw, and creation and destruction, which are not, hold the node's lock.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Entity<T> {
    /// `start` initialises `zero`, given the node and the name.
    fn new(
        node: &Arc<Node>,
        name: &str,
        zero: T,
        start: impl FnOnce(*mut T, *const rcl_node_t, *const c_char) -> rcl_ret_t,
        finish: unsafe extern "C" fn(*mut T, *mut rcl_node_t) -> rcl_ret_t,
    ) -> Result<Self> {
        let (raw, c_name) = (Box::new(UnsafeCell::new(zero)), c_string(name)?);
        let started = node.locked(|node| check(start(raw.get(), node, c_name.as_ptr())));
        started.map_err(|why| format!("cannot open `{name}`: {why}"))?;
        Ok(Self { handle: Some(Handle { raw, finish, node: node.clone() }), ready: AtomicBool::new(false) })
    }

    fn raw(&self) -> *mut T {
        self.handle.as_ref().map_or(std::ptr::null_mut(), |handle| handle.raw.get())
    }

    fn raw_node(&self) -> *const rcl_node_t {
        self.handle.as_ref().map_or(std::ptr::null(), |handle| handle.node.raw())
    }

    fn was_ready(&self) -> bool {
        self.ready.swap(false, Ordering::Relaxed)
    }
}

impl<T> Drop for Entity<T> {
    /// Destroying an entity is slow, and waits for any that a load is making, so a turn leaves it to another thread.
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take_if(|_| super::ON_TICK_THREAD.get()) {
            super::chores::discard(handle);
        }
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: it was initialised on this node, and nothing else refers to it: a wait holds what it waits on.
        let _ = self.node.locked(|node| check(unsafe { (self.finish)(self.raw.get(), node) }));
    }
}
