//! Empties the clients that await no reply.
//!
//! Fast DDS hands every reply of a service to every client of it, and sorts them out only when they are taken. A
//! client that is never read would keep hundreds of another client's replies, however large.

use std::sync::{Arc, Weak};

use super::ActionClient;
use crate::ros::hub::{Caller, Hub};
use crate::ros::rcl::{Client, WaitList};

/// Each entity adds to the cost of every wait, so in a large tree the endpoints take turns, this many at a time.
const WATCHED: usize = 16;

#[derive(Clone)]
enum Endpoint {
    Action(Weak<ActionClient>),
    Service(Weak<Caller>),
}

impl Endpoint {
    fn for_each_client(&self, mut visit: impl FnMut(&Arc<Client>)) {
        match self {
            Self::Action(action) => action.upgrade().iter().flat_map(|action| action.clients()).for_each(visit),
            Self::Service(caller) => caller.upgrade().iter().for_each(|caller| visit(&caller.client)),
        }
    }
}

#[derive(Default)]
pub struct IdleClients {
    /// Each with whether it has had a reply since the last [`Self::rotate`].
    watched: Vec<(Endpoint, bool)>,
    next: usize,
}

impl IdleClients {
    /// Adds the watched clients that are not in the list yet.
    pub fn list(&self, list: &mut WaitList) {
        for (endpoint, _) in &self.watched {
            endpoint.for_each_client(|client| {
                if !list.clients.iter().any(|listed| Arc::ptr_eq(listed, client)) {
                    list.clients.push(client.clone());
                }
            });
        }
    }

    /// Throws away a reply on each client that is still marked ready, after those that await one have been read.
    pub fn empty(&mut self) {
        for (endpoint, has_had_reply) in &mut self.watched {
            endpoint.for_each_client(|client| {
                if client.was_ready() {
                    client.take();
                    *has_had_reply = true;
                }
            });
        }
    }

    /// Chooses the endpoints to watch next. Those that get replies keep their places.
    pub fn rotate(&mut self, actions: &[Arc<ActionClient>], hub: &Hub) {
        let callers = hub.callers.all();
        let all = actions.iter().map(|it| Endpoint::Action(Arc::downgrade(it)));
        let all = all.chain(callers.iter().map(|it| Endpoint::Service(Arc::downgrade(it))));
        let count = actions.len() + callers.len();
        self.watched.retain_mut(|(_, has_had_reply)| count > WATCHED && std::mem::take(has_had_reply));
        self.next = if count > WATCHED { (self.next + WATCHED) % count } else { 0 };
        self.watched.extend(all.cycle().skip(self.next).take(count.min(WATCHED)).map(|endpoint| (endpoint, false)));
    }
}
