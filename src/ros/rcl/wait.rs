//! Waiting for entities, and waking a waiter from another thread.

use std::cell::UnsafeCell;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use r2r_rcl::*;

use super::{Client, Node, Result, Service, Subscription, check, check_taken};

/// Wakes the one [`WaitSet`] that was made with it.
pub struct Guard {
    raw: Box<UnsafeCell<rcl_guard_condition_t>>,
    node: Arc<Node>,
}

// SAFETY: triggering a guard condition is thread-safe; that is what it is for.
unsafe impl Send for Guard {}
// SAFETY: as for `Send`.
unsafe impl Sync for Guard {}

impl Guard {
    /// Makes one.
    pub fn new(node: &Arc<Node>) -> Result<Arc<Self>> {
        // SAFETY: the context is valid, and the guard keeps it so.
        unsafe {
            let raw = Box::new(UnsafeCell::new(rcl_get_zero_initialized_guard_condition()));
            check(rcl_guard_condition_init(raw.get(), node.context.raw(), rcl_guard_condition_get_default_options()))?;
            Ok(Arc::new(Self { raw, node: node.clone() }))
        }
    }

    /// Ends the current wait or, if there is none, the next.
    pub fn trigger(&self) {
        // SAFETY: the guard is valid.
        let _ = check(unsafe { rcl_trigger_guard_condition(self.raw.get()) });
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // SAFETY: a wait set holds its guard, so none uses it.
        unsafe { rcl_guard_condition_fini(self.raw.get()) };
    }
}

/// What to wait for. No entity may be in two waits at once.
#[derive(Default)]
pub struct WaitList {
    pub subscriptions: Vec<Arc<Subscription>>,
    pub clients: Vec<Arc<Client>>,
    pub services: Vec<Arc<Service>>,
    /// Also wake when the graph changes. Only one wait of a node may.
    pub watches_graph: bool,
}

impl WaitList {
    /// Tells its subscriptions and clients from any others that exist.
    pub fn addresses(&self) -> impl Iterator<Item = usize> {
        let subscriptions = self.subscriptions.iter().map(|it| Arc::as_ptr(it) as usize);
        subscriptions.chain(self.clients.iter().map(|it| Arc::as_ptr(it) as usize))
    }

    pub fn clear(&mut self) {
        self.subscriptions.clear();
        self.clients.clear();
        self.services.clear();
    }
}

/// rcl's memory for waiting.
pub struct WaitSet {
    raw: rcl_wait_set_t,
    guard: Arc<Guard>,
}

// SAFETY: a wait set is not tied to a thread, and is used only through `&mut`.
unsafe impl Send for WaitSet {}

impl WaitSet {
    /// An empty set, which `guard` wakes.
    pub fn new(guard: Arc<Guard>) -> Result<Self> {
        // SAFETY: the context is valid, and the guard keeps it so.
        let raw = unsafe {
            let mut raw = rcl_get_zero_initialized_wait_set();
            check(rcl_wait_set_init(
                &mut raw,
                0,
                2,
                0,
                0,
                0,
                0,
                guard.node.context.raw(),
                rcutils_get_default_allocator(),
            ))?;
            raw
        };
        Ok(Self { raw, guard })
    }

    /// Waits for at most `timeout`, marks the entities that are ready, and tells whether the graph changed.
    pub fn wait(&mut self, list: &WaitList, timeout: Duration) -> Result<bool> {
        let (Self { raw, guard }, WaitList { subscriptions, clients, services, watches_graph }) = (self, list);
        let sizes = (subscriptions.len(), clients.len(), services.len());
        // SAFETY: the set has room for each entity, and the list keeps them alive through the wait. Its arrays then
        // hold, in the order of adding, a pointer to each entity that is ready and null for the others.
        unsafe {
            if sizes != (raw.size_of_subscriptions, raw.size_of_clients, raw.size_of_services) {
                check(rcl_wait_set_resize(raw, sizes.0, 2, 0, sizes.1, sizes.2, 0))?;
            }
            check(rcl_wait_set_clear(raw))?;
            check(rcl_wait_set_add_guard_condition(raw, guard.raw.get(), null_mut()))?;
            if *watches_graph {
                check(rcl_wait_set_add_guard_condition(
                    raw,
                    rcl_node_get_graph_guard_condition(guard.node.raw()),
                    null_mut(),
                ))?;
            }
            subscriptions
                .iter()
                .try_for_each(|it| check(rcl_wait_set_add_subscription(raw, it.entity.raw(), null_mut())))?;
            clients.iter().try_for_each(|it| check(rcl_wait_set_add_client(raw, it.entity.raw(), null_mut())))?;
            services.iter().try_for_each(|it| check(rcl_wait_set_add_service(raw, it.entity.raw(), null_mut())))?;
            // A longer time would overflow the middleware's arithmetic.
            let timeout = timeout.min(Duration::from_secs(3600));
            if !check_taken(rcl_wait(raw, timeout.as_nanos() as i64), RCL_RET_TIMEOUT)? {
                return Ok(false);
            }
            for (index, subscription) in subscriptions.iter().enumerate() {
                subscription.entity.ready.store(!(*raw.subscriptions.add(index)).is_null(), Ordering::Relaxed);
            }
            for (index, client) in clients.iter().enumerate() {
                client.entity.ready.store(!(*raw.clients.add(index)).is_null(), Ordering::Relaxed);
            }
            Ok(*watches_graph && !(*raw.guard_conditions.add(1)).is_null())
        }
    }
}

impl Drop for WaitSet {
    fn drop(&mut self) {
        // SAFETY: it was initialised, and is not waiting.
        unsafe { rcl_wait_set_fini(&mut self.raw) };
    }
}
