//! What the threads share: the node, the clock, and the endpoints that leaves use.
//!
//! An endpoint lives as long as a leaf or a goal holds it, so a swap keeps those that both trees use.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::task::Wake;
use std::time::{Duration, Instant, SystemTime};

use r2r::QosProfile;
use tokio::runtime::Handle;

use super::discovery::Settling;
use super::message::{ActionType, MessageType, ServiceType};
use super::outlet::Outlet;
use super::rcl::{Client, Guard, Node, Result};
use super::requests::{ActionClient, Order, Word};
use super::topic::Topic;
use super::{Lock, ON_TICK_THREAD};
use crate::bindings::Qos;
use crate::monitor::wire::Stamp;

/// Causes a turn of the executor. As a [`std::task::Waker`], it also asks for an early tick.
pub struct Signal {
    pub guard: Arc<Guard>,
    pub wants_tick: AtomicBool,
    /// The set of subscriptions has changed.
    pub topics_changed: AtomicBool,
    /// A topic has lost a publisher, which can change a condition's answer.
    pub publisher_left: AtomicBool,
}

impl Signal {
    pub fn nudge(&self) {
        // A turn looks at everything before it ends, so it need not ask for another.
        if !ON_TICK_THREAD.get() {
            self.guard.trigger();
        }
    }

    pub fn change_topics(&self) {
        self.topics_changed.store(true, Release);
        self.guard.trigger();
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wants_tick.store(true, Release);
        self.nudge();
    }
}

/// An endpoint's full name, type and quality of service.
type Key = (String, &'static str, Qos);

/// The endpoints of one kind that are in use.
pub struct Pool<T> {
    open: Mutex<HashMap<Key, Weak<T>>>,
    /// Held while one is made, which is slow, so that `open` never is.
    making: Mutex<()>,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { open: Mutex::default(), making: Mutex::default() }
    }
}

impl<T> Pool<T> {
    fn get_or(&self, key: Key, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let _making = self.making.held();
        let found = self.open.held().get(&key).and_then(Weak::upgrade);
        found.map(Ok).unwrap_or_else(|| {
            let made = Arc::new(make().map_err(|why| self.clash(&key).unwrap_or(why))?);
            self.open.held().insert(key, Arc::downgrade(&made));
            Ok(made)
        })
    }

    /// Fast DDS gives a name one type in a process, and its own error does not say so.
    fn clash(&self, (name, type_name, _): &Key) -> Option<String> {
        let open = self.open.held();
        let (_, other, _) =
            open.keys().find(|(other, kind, _)| other == name && kind != type_name && !kind.is_empty())?;
        let other = other.trim_end_matches("_FeedbackMessage").trim_end_matches("_Request");
        Some(format!("{name} is in use as {other}; a name has one type, and to change it, set `tree` to empty first"))
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        let mut all = Vec::new();
        self.open.held().retain(|_, weak| weak.upgrade().map(|it| all.push(it)).is_some());
        all
    }
}

/// A service that leaves call.
pub struct Caller {
    pub name: String,
    pub client: Arc<Client>,
    matched: Settling<bool>,
    signal: Arc<Signal>,
}

impl Caller {
    /// Whether a server is there, and has had time to match the client.
    pub fn has_settled(&self) -> bool {
        let has_server = self.client.has_server();
        self.matched.has_settled_at(has_server) && has_server
    }
}

impl Drop for Caller {
    /// The executor's wait may hold the client.
    fn drop(&mut self) {
        self.signal.guard.trigger();
    }
}

pub struct Hub {
    pub node: Arc<Node>,
    pub runtime: Handle,
    pub started: Instant,
    pub signal: Arc<Signal>,
    pub topics: Pool<Topic>,
    pub outlets: Pool<Outlet>,
    pub actions: Pool<ActionClient>,
    pub callers: Pool<Caller>,
    /// Goals and calls that leaves have started in this tick.
    pub orders: Mutex<Vec<Order>>,
    /// Messages, and calls that outlive their leaves, from this tick.
    pub words: Mutex<Vec<Word>>,
    /// This run has sent a goal, or one of an earlier run may still be going.
    pub robot_may_move: AtomicBool,
    /// In nanoseconds.
    tick_period: AtomicU64,
    /// Nanoseconds on the node's clock, which may be simulated, with its jumps back taken out.
    elapsed: AtomicU64,
    /// The newest simulated time in nanoseconds, or -1 if the wall clock is in use.
    simulated: AtomicI64,
}

impl Hub {
    pub fn new(node: Arc<Node>, runtime: Handle) -> Result<Arc<Self>> {
        let signal = Signal {
            guard: Guard::new(&node)?,
            wants_tick: false.into(),
            topics_changed: false.into(),
            publisher_left: false.into(),
        };
        Ok(Arc::new(Self {
            node,
            runtime,
            started: Instant::now(),
            signal: Arc::new(signal),
            topics: Pool::default(),
            outlets: Pool::default(),
            actions: Pool::default(),
            callers: Pool::default(),
            orders: Mutex::default(),
            words: Mutex::default(),
            robot_may_move: false.into(),
            tick_period: 0.into(),
            elapsed: 0.into(),
            simulated: (-1).into(),
        }))
    }

    /// The node's clock at the start of this turn of the executor. It never goes back.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.elapsed.load(Acquire))
    }

    pub fn set_time(&self, elapsed: Duration, simulated: Option<i64>) {
        self.elapsed.store(elapsed.as_nanos() as u64, Release);
        self.simulated.store(simulated.unwrap_or(-1), Relaxed);
    }

    pub fn tick_period(&self) -> Duration {
        Duration::from_nanos(self.tick_period.load(Relaxed))
    }

    pub fn set_tick_period(&self, period: Duration) {
        self.tick_period.store(period.as_nanos() as u64, Relaxed);
    }

    /// The ROS time, for a message's stamp.
    pub fn stamp(&self) -> Stamp {
        let wall = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        Stamp::from_nanoseconds(Some(self.simulated.load(Relaxed)).filter(|&time| time >= 0).unwrap_or_else(wall))
    }

    pub fn topic(&self, name: &str, message_type: &'static MessageType, qos: Qos) -> Result<Arc<Topic>> {
        let (full, mut is_new) = (self.node.resolve(name, false)?, false);
        let topic = self.topics.get_or((full.clone(), &message_type.name, qos), || {
            is_new = true;
            Topic::new(self, name, full, message_type, qos)
        })?;
        if is_new {
            self.signal.change_topics();
        }
        Ok(topic)
    }

    pub fn outlet(&self, name: &str, message_type: &'static MessageType, qos: Qos) -> Result<Arc<Outlet>> {
        let full = self.node.resolve(name, false)?;
        self.outlets
            .get_or((full.clone(), &message_type.name, qos), || Outlet::new(self, name, full, message_type, qos))
    }

    pub fn action(&self, name: &str, action_type: ActionType) -> Result<Arc<ActionClient>> {
        // rcl does not remap an action's name by itself.
        let full = self.node.resolve(name, false)?;
        self.actions.get_or((full.clone(), &action_type.feedback.name, Qos::default()), || {
            ActionClient::new(self, full, Some(action_type))
        })
    }

    /// A client, by the action's full name, that can only see and cancel goals, and so needs no type.
    pub fn action_watcher(&self, full: &str) -> Result<Arc<ActionClient>> {
        self.actions.get_or((full.into(), "", Qos::default()), || ActionClient::new(self, full.into(), None))
    }

    pub fn caller(&self, name: &str, service_type: ServiceType) -> Result<Arc<Caller>> {
        let full = self.node.resolve(name, true)?;
        self.callers.get_or((full.clone(), &service_type.request.name, Qos::default()), || {
            let client = Client::new(&self.node, name, service_type)?;
            Ok(Caller { name: full, client, matched: Settling::default(), signal: self.signal.clone() })
        })
    }

    /// Brings every endpoint up to date with the graph. It is too slow for the tick's thread.
    pub fn follow_graph(&self) {
        for topic in self.topics.all() {
            if let Err(why) = topic.adapt(&self.node) {
                tracing::warn!("{why}");
            }
        }
        let services = LazyCell::new(|| self.node.services().unwrap_or_default().into_iter().collect());
        for action in self.actions.all() {
            action.follow_graph(&self.node, &services);
        }
        for outlet in self.outlets.all() {
            outlet.follow_graph(&self.node);
        }
        // This notes when each match began, so that a later call need not wait.
        for caller in self.callers.all() {
            caller.has_settled();
        }
    }
}

/// Reliable, and keeps the newest message for those who come late.
pub const LATCHED: QosProfile = QosProfile::default().keep_last(1).transient_local();
