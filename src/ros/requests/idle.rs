//! Empties the clients that await no reply.
//!
//! Fast DDS hands every reply of a service to every client of it, and sorts them out only when they are taken. A
//! client that is never read would keep hundreds of another client's responses or results, however large.

use std::sync::{Arc, Weak};

use super::ActionClient;
use crate::ros::hub::{Caller, Hub};
use crate::ros::rcl::{Client, WaitList};

/// Each entity adds to the cost of every wait, so in a large tree the clients take turns, this many at a time.
const WATCHED: usize = 32;

/// The endpoint is held rather than its client, which the executor's wait keeps alive.
#[derive(Clone)]
enum Endpoint {
    Action(Weak<ActionClient>),
    Service(Weak<Caller>),
}

impl Endpoint {
    fn client(&self) -> Option<Arc<Client>> {
        match self {
            Self::Action(action) => action.upgrade()?.result_client().cloned(),
            Self::Service(caller) => Some(caller.upgrade()?.client.clone()),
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
        for client in self.watched.iter().filter_map(|(endpoint, _)| endpoint.client()) {
            if !list.clients.iter().any(|listed| Arc::ptr_eq(listed, &client)) {
                list.clients.push(client);
            }
        }
    }

    /// Throws away a reply on each client that has one, unless it `awaits` one of its own.
    pub fn empty(&mut self, awaits: impl Fn(&Arc<Client>) -> bool) {
        for (endpoint, has_had_reply) in &mut self.watched {
            if let Some(client) = endpoint.client().filter(|client| !awaits(client) && client.was_ready()) {
                client.take();
                *has_had_reply = true;
            }
        }
    }

    /// Chooses the clients to watch next. Those that get replies keep their places.
    pub fn rotate(&mut self, actions: &[Arc<ActionClient>], hub: &Hub) {
        let callers = hub.callers.all();
        let actions = actions.iter().filter(|it| it.sends_goals()).map(|it| Endpoint::Action(Arc::downgrade(it)));
        let all = actions.chain(callers.iter().map(|it| Endpoint::Service(Arc::downgrade(it))));
        let count = all.clone().count();
        self.watched.retain_mut(|(_, has_had_reply)| count > WATCHED && std::mem::take(has_had_reply));
        self.next = if count > WATCHED { (self.next + WATCHED) % count } else { 0 };
        self.watched.extend(all.cycle().skip(self.next).take(count.min(WATCHED)).map(|endpoint| (endpoint, false)));
    }
}
