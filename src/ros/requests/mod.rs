//! Goals and service calls, from a leaf's order to their end. All of it runs on the tick's thread, and none of it waits.
//!
//! Orders are sent after the tick that made them, and after that tick's cancels. A reactive node starts its new child
//! before it halts the old one, so sending at once would have the two overlap.

mod client;
mod goals;
mod mark;
mod ticket;

use std::sync::Arc;
use std::time::Duration;

pub use client::ActionClient;
use goals::GoalTable;
pub use ticket::{End, Promise, Stage, Ticket};

use super::Lock;
use super::hub::{Caller, Hub};
use super::message::Message;
use super::rcl::WaitList;
use crate::bindings::Ending;

/// Limits on servers follow the steady clock, since a paused simulation does not pause the network.
#[derive(Clone, Copy)]
pub struct Times {
    pub steady: Duration,
    /// The node's clock.
    pub clock: Duration,
}

#[derive(Clone)]
pub enum Server {
    Action(Arc<ActionClient>),
    Service(Arc<Caller>),
}

/// A goal or a call that a leaf wants sent.
pub struct Order {
    pub server: Server,
    pub request: Message,
    pub leaf: Arc<str>,
    pub promise: Promise,
    pub wait_for_server: Duration,
    /// For a goal's acceptance, or a call's response.
    pub reply_timeout: Duration,
    pub cancel_timeout: Duration,
    pub wait_for_cancel: bool,
    /// It waits for nothing but its server.
    pub is_urgent: bool,
    /// `catch_on_halt` made it, and so halts it at once. A call goes out all the same.
    pub is_clean_up: bool,
}

struct Queued {
    order: Order,
    /// `None` until the first attempt to send it.
    server_seen: Option<Duration>,
}

struct Call {
    caller: Arc<Caller>,
    number: i64,
    promise: Promise,
    sent: Duration,
    timeout: Duration,
}

/// How often to look for a server that an order waits for.
const POLL: Duration = Duration::from_millis(10);

pub struct Requests {
    pub goals: GoalTable,
    queue: Vec<Queued>,
    calls: Vec<Call>,
    /// Counts the goals and calls whose ends leaves have been told.
    pub ended: u64,
}

impl Requests {
    pub fn new(hub: &Hub) -> Self {
        Self { goals: GoalTable::new(&hub.node.name), queue: Vec::new(), calls: Vec::new(), ended: 0 }
    }

    pub fn list(&self, list: &mut WaitList) {
        self.goals.list(list);
        for call in &self.calls {
            if !list.clients.iter().any(|listed| Arc::ptr_eq(listed, &call.caller.client)) {
                list.clients.push(call.caller.client.clone());
            }
        }
    }

    /// Takes what the servers have said.
    pub fn receive(&mut self, times: Times) {
        self.goals.receive(times.steady);
        let ready: Vec<_> =
            self.calls.iter().map(|call| &call.caller).filter(|it| it.client.was_ready()).cloned().collect();
        for caller in ready {
            while let Some((number, reply)) = caller.client.take() {
                let answers = |call: &mut Call| call.number == number && Arc::ptr_eq(&call.caller, &caller);
                if let Some(call) = self.calls.extract_if(.., answers).next() {
                    call.promise.end(
                        End { ending: Ending::Succeeded, reason: String::new(), answer: Some(reply) },
                        times.clock,
                    );
                    self.ended += 1;
                }
            }
        }
    }

    /// Before a tick: applies the time limits, and tells the leaves what has ended.
    pub fn expire(&mut self, times: Times) {
        self.ended += self.goals.settle(times) as u64;
        for call in self.calls.extract_if(.., |call| times.steady - call.sent >= call.timeout) {
            let (name, seconds) = (&call.caller.name, call.timeout.as_secs_f64());
            call.promise.fail(format!("no response from {name} within {seconds} s (timeout)"), times.clock);
            self.ended += 1;
        }
    }

    /// After a tick: sends its cancels, and then whatever may go.
    pub fn flush(&mut self, hub: &Hub, times: Times) {
        self.queue.extend(hub.orders.held().drain(..).map(|order| Queued { order, server_seen: None }));
        for queued in &self.queue {
            if let Server::Action(client) = &queued.order.server
                && !client.discovery.is_over()
            {
                self.goals.search(client, times.steady);
            }
        }
        self.ended += self.goals.settle(times) as u64;
        self.goals.flush(times.steady);
        self.calls.retain(|call| !call.promise.is_abandoned());
        if !self.queue.is_empty() {
            let is_clear = self.goals.clear_by().is_none_or(|time| time <= times.steady);
            let queue = std::mem::take(&mut self.queue);
            self.queue = queue.into_iter().filter_map(|queued| self.try_to_send(queued, is_clear, times)).collect();
        }
    }

    /// Gives the order back if it must wait.
    fn try_to_send(&mut self, Queued { order, server_seen }: Queued, is_clear: bool, times: Times) -> Option<Queued> {
        let server = order.server.clone();
        // A goal that went out after its halt would only be cancelled.
        let is_last_word = order.is_clean_up && server_seen.is_none() && matches!(server, Server::Service(_));
        if order.promise.is_abandoned() && !is_last_word {
            return None;
        }
        let (kind, name, is_there) = match &server {
            Server::Action(client) => ("action server", &client.name, client.is_ready()),
            Server::Service(caller) => ("service", &caller.name, caller.client.has_server()),
        };
        let seen = server_seen.filter(|_| !is_there).unwrap_or(times.steady);
        match &server {
            // Failing at the first attempt would let a `Retry` above spin a core.
            _ if !is_there && server_seen.is_some() && times.steady - seen >= order.wait_for_server => {
                let seconds = order.wait_for_server.as_secs_f64();
                order.promise.fail(format!("no server for {name} within {seconds} s (wait_for_server)"), times.clock);
                self.ended += 1;
                return None;
            }
            _ if !is_there => order.promise.note(&["waiting for the ", kind, " ", name]),
            Server::Action(_) if order.wait_for_cancel && !is_clear => {
                order.promise.note(&["waiting for a halted goal to end"])
            }
            Server::Action(client)
                if order.is_urgent || (client.discovery.has_settled(1) && self.goals.has_room(client)) =>
            {
                self.goals.send(client, order, times.steady);
                return None;
            }
            Server::Service(caller) if self.may_call(caller, &order) => {
                self.call(caller.clone(), order, times);
                return None;
            }
            _ => order.promise.note(&[]),
        }
        Some(Queued { order, server_seen: Some(seen) })
    }

    /// A response sent while the server has yet to match the client is lost, and so is a request beyond its queue of 10.
    fn may_call(&self, caller: &Arc<Caller>, order: &Order) -> bool {
        let has_room = || self.calls.iter().filter(|call| Arc::ptr_eq(&call.caller, caller)).count() < 8;
        order.is_urgent || order.promise.is_abandoned() || (caller.discovery.has_settled(1) && has_room())
    }

    fn call(&mut self, caller: Arc<Caller>, order: Order, times: Times) {
        let Order { promise, request, reply_timeout: timeout, .. } = order;
        match caller.client.send(&request) {
            Ok(number) => {
                promise.reach(Stage::Sent);
                promise.note(&["waiting for a response from ", &caller.name]);
                self.calls.push(Call { caller, number, promise, sent: times.steady, timeout });
            }
            Err(why) => promise.fail(format!("cannot call {}: {why}", caller.name), times.clock),
        }
    }

    /// The work that is done a few times a second.
    pub fn tend(&mut self, hub: &Hub, now: Duration) {
        self.goals.check_servers(now);
        hub.actions.all().iter().for_each(|client| self.goals.search(client, now));
    }

    /// Gives up all that leaves have ordered, even if those leaves can no longer be halted.
    pub fn abandon_all(&mut self, hub: &Hub, now: Duration) {
        hub.orders.held().clear();
        self.queue.clear();
        self.calls.clear();
        self.goals.abandon_all(now);
    }

    /// Whether a leaf waits for a goal or a call.
    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty() || !self.calls.is_empty() || self.goals.is_busy()
    }

    /// When, on the steady clock, there is next something to do.
    pub fn deadline(&self, now: Duration) -> Option<Duration> {
        let calls = self.calls.iter().map(|call| call.sent.saturating_add(call.timeout));
        calls.chain(self.goals.deadline(now)).chain((!self.queue.is_empty()).then_some(now + POLL)).min()
    }
}
