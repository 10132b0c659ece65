//! A thread that waits on rcl for async code: it hands over requests and messages, and tells when the graph changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, mpsc};

use super::message::{Message, ServiceType};
use super::rcl::{Guard, Node, RequestId, Result, Service, Subscription, WaitList, WaitSet};

type Request = (RequestId, Arc<Message>);
type Handler = Box<dyn FnMut(Arc<Message>) + Send>;

/// The requests to one service.
pub struct Inbox {
    pub service: Arc<Service>,
    requests: mpsc::Receiver<(Request, Instant)>,
    /// When the request that [`Self::next`] last gave came. It may have waited behind others since.
    pub arrived: Instant,
}

impl Inbox {
    /// `None` once the spinner has stopped.
    pub async fn next(&mut self) -> Option<Request> {
        let (request, arrived) = self.requests.recv().await?;
        self.arrived = arrived;
        Some(request)
    }

    /// A request can come before discovery has matched its client, and the reply is then tried again for a while.
    pub fn reply(&self, id: RequestId, reply: Result<Message>) {
        const PATIENCE: Duration = Duration::from_secs(10);
        let name = &self.service.service_type.response.name;
        let Ok(reply) = reply.inspect_err(|why| tracing::error!("cannot make a {name}: {why}")) else { return };
        if self.service.reply(id, &reply).is_ok() {
            return;
        }
        let (service, start) = (Arc::downgrade(&self.service), Instant::now());
        tokio::task::spawn_blocking(move || {
            while let Some(Err(why)) = service.upgrade().map(|service| service.reply(id, &reply)) {
                if start.elapsed() > PATIENCE {
                    return tracing::warn!("a {name} was not delivered: {why}");
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        });
    }
}

pub struct Spinner {
    node: Arc<Node>,
    guard: Arc<Guard>,
    wait_set: WaitSet,
    list: WaitList,
    /// By service and by subscription of the list.
    inboxes: Vec<mpsc::Sender<(Request, Instant)>>,
    handlers: Vec<Handler>,
    graph: Arc<Notify>,
}

impl Spinner {
    pub fn new(node: &Arc<Node>) -> Result<Self> {
        let guard = Guard::new(node)?;
        let wait_set = WaitSet::new(guard.clone())?;
        Ok(Self {
            node: node.clone(),
            guard,
            wait_set,
            list: WaitList::default(),
            inboxes: Vec::new(),
            handlers: Vec::new(),
            graph: Arc::default(),
        })
    }

    pub fn serve(&mut self, name: &str, service_type: ServiceType) -> Result<Inbox> {
        let (service, (sender, requests)) = (Service::new(&self.node, name, service_type)?, mpsc::channel(256));
        self.list.services.push(service.clone());
        self.inboxes.push(sender);
        Ok(Inbox { service, requests, arrived: Instant::now() })
    }

    pub fn listen(&mut self, subscription: Arc<Subscription>, handler: impl FnMut(Arc<Message>) + Send + 'static) {
        self.list.subscriptions.push(subscription);
        self.handlers.push(Box::new(handler));
    }

    /// Is notified when the graph changes.
    pub fn graph(&mut self) -> Arc<Notify> {
        self.list.watches_graph = true;
        self.graph.clone()
    }

    pub fn start(mut self) -> Result<Spinning> {
        let (stop, guard) = (Arc::new(AtomicBool::new(false)), self.guard.clone());
        let stopped = stop.clone();
        let thread = super::process::spawn("spinner", move || {
            while !stopped.load(Ordering::Acquire) {
                if let Err(why) = self.turn() {
                    return tracing::error!("cannot wait for requests: {why}");
                }
            }
        })?;
        Ok(Spinning { stop, guard, thread: Some(thread) })
    }

    fn turn(&mut self) -> Result<()> {
        // The limit covers a lost trigger.
        if self.wait_set.wait(&self.list, Duration::from_secs(1))? {
            self.graph.notify_one();
        }
        for (service, inbox) in self.list.services.iter().zip(&self.inboxes) {
            // Beyond the inbox's size requests are dropped, as the middleware would drop them.
            std::iter::from_fn(|| service.take()).for_each(|request| drop(inbox.try_send((request, Instant::now()))));
        }
        for (subscription, handler) in self.list.subscriptions.iter().zip(&mut self.handlers) {
            subscription.take().into_iter().for_each(handler);
        }
        Ok(())
    }
}

/// Stops and joins the thread when dropped, since exiting while a thread waits on rcl crashes.
pub struct Spinning {
    stop: Arc<AtomicBool>,
    guard: Arc<Guard>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Spinning {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Release);
        self.guard.trigger();
        self.thread.take().map(JoinHandle::join);
    }
}
