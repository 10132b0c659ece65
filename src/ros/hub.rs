//! What the threads share: the node, the clock, and the endpoints that leaves use.
//!
//! An endpoint lives as long as a leaf or a goal holds it, so a swap keeps those that both trees use.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::task::Wake;
use std::time::{Duration, Instant, SystemTime};

use r2r::QosProfile;
use tokio::runtime::Handle;

use super::message::{ActionType, MessageType, ServiceType};
use super::rcl::{Client, Guard, Node, Publisher, Result};
use super::requests::{ActionClient, Order};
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

/// Tells when a new endpoint can be trusted to deliver. The other side matches it a little after it has matched them.
pub struct Discovery {
    born: Instant,
    /// How many peers it has matched, and since when.
    matched: Mutex<(usize, Instant)>,
}

impl Discovery {
    /// Discovery takes 3.2 s at the 99th percentile.
    const LONGEST: Duration = Duration::from_secs(4);
    const SETTLING: Duration = Duration::from_millis(200);

    fn new() -> Self {
        Self { born: Instant::now(), matched: Mutex::new((0, Instant::now())) }
    }

    /// Whether those who were there before it have had time to find it.
    pub fn is_over(&self) -> bool {
        self.born.elapsed() >= Self::LONGEST
    }

    /// Notes how many peers there are now, and tells whether there are some and no more have just come.
    pub fn has_settled(&self, peers: usize) -> bool {
        let mut matched = self.matched.held();
        if matched.0 == 0 && peers > 0 || peers > matched.0 && matched.1.elapsed() < Self::SETTLING {
            *matched = (peers, Instant::now());
        }
        peers > 0 && (self.is_over() || matched.1.elapsed() >= Self::SETTLING)
    }
}

/// A service that leaves call.
pub struct Caller {
    pub name: String,
    pub client: Arc<Client>,
    pub discovery: Discovery,
}

/// A topic that leaves publish on.
pub struct Outlet {
    pub name: String,
    pub publisher: Publisher,
    pub discovery: Discovery,
}

impl Drop for Outlet {
    /// A tree's last word must not be lost to a swap or an exit.
    fn drop(&mut self) {
        self.publisher.flush(Duration::from_millis(200));
    }
}

pub struct Hub {
    pub node: Arc<Node>,
    pub runtime: Handle,
    pub signal: Arc<Signal>,
    pub topics: Pool<Topic>,
    pub outlets: Pool<Outlet>,
    pub actions: Pool<ActionClient>,
    pub callers: Pool<Caller>,
    /// Goals and calls that leaves have started in this tick.
    pub orders: Mutex<Vec<Order>>,
    /// Nanoseconds on the node's clock, which may be simulated, with its jumps back taken out.
    elapsed: AtomicU64,
    /// The newest simulated time in nanoseconds, or -1 if the wall clock is in use.
    simulated: AtomicI64,
}

impl Hub {
    pub fn new(node: Arc<Node>, runtime: Handle) -> Result<Arc<Self>> {
        let signal = Signal { guard: Guard::new(&node)?, wants_tick: false.into(), topics_changed: false.into() };
        Ok(Arc::new(Self {
            node,
            runtime,
            signal: Arc::new(signal),
            topics: Pool::default(),
            outlets: Pool::default(),
            actions: Pool::default(),
            callers: Pool::default(),
            orders: Mutex::default(),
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

    /// The ROS time, for a message's stamp.
    pub fn stamp(&self) -> Stamp {
        let wall = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        Stamp::from_nanoseconds(Some(self.simulated.load(Relaxed)).filter(|&time| time >= 0).unwrap_or_else(wall))
    }

    /// Drops something on another thread. Destroying an endpoint or a large tree would hold up a tick.
    pub fn discard(&self, garbage: impl Send + 'static) {
        self.runtime.spawn_blocking(move || drop(garbage));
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
        self.outlets.get_or((full.clone(), &message_type.name, qos), || {
            let profile = if qos.latched == Some(true) { LATCHED } else { QosProfile::default() };
            let profile = if qos.reliable == Some(false) { profile.best_effort() } else { profile };
            Ok(Outlet {
                name: full,
                publisher: Publisher::new(&self.node, name, message_type, profile)?,
                discovery: Discovery::new(),
            })
        })
    }

    pub fn action(&self, name: &str, action_type: ActionType) -> Result<Arc<ActionClient>> {
        // rcl does not remap an action's name by itself.
        let full = self.node.resolve(name, false)?;
        self.actions.get_or((full.clone(), &action_type.feedback.name, Qos::default()), || {
            ActionClient::new(&self.node, full, Some(action_type))
        })
    }

    /// A client, by the action's full name, that can only see and cancel goals, and so needs no type.
    pub fn action_watcher(&self, full: &str) -> Result<Arc<ActionClient>> {
        self.actions.get_or((full.into(), "", Qos::default()), || ActionClient::new(&self.node, full.into(), None))
    }

    pub fn caller(&self, name: &str, service_type: ServiceType) -> Result<Arc<Caller>> {
        let full = self.node.resolve(name, true)?;
        self.callers.get_or((full.clone(), &service_type.request.name, Qos::default()), || {
            Ok(Caller { name: full, client: Client::new(&self.node, name, service_type)?, discovery: Discovery::new() })
        })
    }

    /// Brings every endpoint up to date with the graph. It is too slow for the tick's thread.
    pub fn follow_graph(&self) {
        for topic in self.topics.all() {
            if let Err(why) = topic.adapt(&self.node) {
                tracing::warn!("{why}");
            }
        }
        self.actions.all().iter().for_each(|action| action.note_servers(&self.node));
        for outlet in self.outlets.all() {
            outlet.discovery.has_settled(outlet.publisher.subscribers());
        }
        for caller in self.callers.all() {
            caller.discovery.has_settled(caller.client.has_server().into());
        }
    }
}

/// Reliable, and keeps the newest message for those who come late.
pub const LATCHED: QosProfile = QosProfile::default().keep_last(1).transient_local();
