//! Goals, calls and messages, from a leaf's order to their end. All of it runs in the executor's turns, and none of it waits.
//!
//! They are sent after the tick that made them, and after that tick's cancels. A reactive node starts its new child
//! before it halts the old one, so sending at once would have the two overlap.

mod client;
mod delivery;
mod goals;
mod halted;
mod idle;
mod lifecycle;
mod mark;
mod order;
mod orphans;
mod outbox;
mod ticket;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

pub use client::ActionClient;
use goals::GoalTable;
use halted::HaltedGoals;
use idle::IdleClients;
use lifecycle::Activity;
pub use order::{Order, Sender, Server, Terms};
use outbox::Outbox;
pub use outbox::{Content, Priority, Word};
pub use ticket::{End, Promise, Stage, Ticket};

use super::Lock;
use super::discovery::DISCOVERY_TIME;
use super::hub::{Caller, Hub};
use super::rcl::{Result, WaitList};
use crate::bindings::Ending;
use crate::tree::Trust;

/// Limits on servers follow the steady clock, since a paused simulation does not pause the network.
#[derive(Clone, Copy)]
pub struct Times {
    pub steady: Duration,
    /// The node's clock.
    pub clock: Duration,
}

/// An order, and what it has waited for. Times are on the steady clock.
pub struct Queued {
    order: Order,
    ordered: Duration,
    /// When its server was last there; `None` until the first attempt to send it.
    server_seen: Option<Duration>,
    /// When only the rest that a server needs after a goal's end kept it back.
    ready_since: Option<Duration>,
    /// The server was a lifecycle node that was known to be active when the goal was sent.
    was_server_active: bool,
    /// When the goal was last rejected, while the server's state is being found out, and when it first was.
    rejected_at: Option<Instant>,
    first_rejected: Option<Duration>,
}

impl Queued {
    fn new(order: Order, ordered: Duration) -> Self {
        Self {
            order,
            ordered,
            server_seen: None,
            ready_since: None,
            was_server_active: false,
            rejected_at: None,
            first_rejected: None,
        }
    }
}

struct Call {
    caller: Arc<Caller>,
    number: i64,
    promise: Promise,
    sent: Duration,
    timeout: Duration,
    /// No leaf waits for it: it only refreshes a guard's answer.
    is_repeat: bool,
}

/// How often to look for a server that an order waits for.
const POLL: Duration = Duration::from_millis(10);
/// How long a server is left alone after it has ended a goal. Nav2's accept a goal that comes while their worker is
/// returning from the last one, and then never run it.
const REST: Duration = Duration::from_millis(2);
/// A server that ends goals all the time is given a new one after this long all the same. A lifecycle node, as each of
/// Nav2's is, always gets this long: on a busy machine its worker can wait more than [`REST`] for a core.
const LONGEST_REST: Duration = Duration::from_millis(10);

/// What the orders of one turn must wait for, besides their servers.
#[derive(Default)]
struct Holds {
    /// Messages or calls that the tree said earlier have yet to go.
    for_words: bool,
    /// How far the answers that the last tick went by can be trusted.
    trust: Trust,
    halted: HaltedGoals,
}

pub struct Requests {
    pub goals: GoalTable,
    pub outbox: Outbox,
    idle: IdleClients,
    queue: Vec<Queued>,
    calls: Vec<Call>,
    /// When the first order that waits for a server's rest may go.
    rested_at: Option<Duration>,
    /// The number of the run whose orders these are.
    run: u64,
    /// Counts the goals and calls whose ends leaves have been told.
    pub ended: u64,
}

impl Requests {
    pub fn new(hub: &Hub) -> Result<Self> {
        Ok(Self {
            goals: GoalTable::new(&hub.node)?,
            outbox: Outbox::default(),
            idle: IdleClients::default(),
            queue: Vec::new(),
            calls: Vec::new(),
            rested_at: None,
            run: 0,
            ended: 0,
        })
    }

    pub fn begin_run(&mut self, hub: &Hub, run: u64) {
        self.run = run;
        hub.robot_may_move.store(self.goals.has_live_goals(), Relaxed);
    }

    pub fn list(&self, list: &mut WaitList) {
        self.goals.list(list);
        for call in &self.calls {
            if !list.clients.iter().any(|listed| Arc::ptr_eq(listed, &call.caller.client)) {
                list.clients.push(call.caller.client.clone());
            }
        }
        self.idle.list(list);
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
                    self.ended += u64::from(!call.is_repeat);
                }
            }
        }
        let is_called = |client: &_| self.calls.iter().any(|call| Arc::ptr_eq(&call.caller.client, client));
        self.idle.empty(|client| is_called(client) || self.goals.reads(client));
    }

    /// Before a tick: applies the time limits, and tells the leaves what has ended.
    pub fn expire(&mut self, times: Times) {
        self.settle_goals(times);
        for call in self.calls.extract_if(.., |call| times.steady - call.sent >= call.timeout) {
            let (name, seconds) = (&call.caller.name, call.timeout.as_secs_f64());
            call.promise.fail(format!("no response from {name} within {seconds} s (timeout)"), times.clock);
            self.ended += u64::from(!call.is_repeat);
        }
    }

    fn settle_goals(&mut self, times: Times) {
        self.ended += self.goals.settle(times) as u64;
        for mut queued in std::mem::take(&mut self.goals.rejected) {
            queued.order.promise.reach(Stage::Queued);
            queued.rejected_at = Some(Instant::now());
            queued.first_rejected.get_or_insert(times.steady);
            let queued = self.judge_rejection(queued, times);
            self.queue.extend(queued);
        }
    }

    /// After a tick: sends its cancels, then its words, and then whatever else may go.
    pub fn flush(&mut self, hub: &Hub, trust: Trust, times: Times) {
        let now = times.steady;
        self.queue.extend(hub.orders.held().drain(..).map(|order| Queued::new(order, now)));
        // Just after the node starts, the latched status may show an orphan to cancel first.
        if !self.queue.is_empty() && hub.started.elapsed() < DISCOVERY_TIME {
            for queued in &self.queue {
                if let Server::Action(client) = &queued.order.server {
                    self.goals.search(client, now);
                }
            }
        }
        self.settle_goals(times);
        self.goals.flush(now);
        self.goals.halt_cause = None;
        self.calls.retain(|call| !call.promise.is_abandoned());

        let mut outbox = std::mem::take(&mut self.outbox);
        hub.words.held().drain(..).for_each(|word| outbox.add(word, now));
        outbox.flush(now, |order| {
            let unsent = self.try_to_send(hub, Queued::new(order, now), &Holds::default(), times);
            self.queue.extend(unsent);
        });
        self.outbox = outbox;

        self.rested_at = None;
        if !self.queue.is_empty() {
            let holds = Holds { for_words: self.outbox.holds_orders(now), trust, halted: self.goals.halted() };
            let queue = std::mem::take(&mut self.queue);
            let unsent = queue.into_iter().filter_map(|queued| self.try_to_send(hub, queued, &holds, times));
            self.queue = unsent.filter(|queued| !queued.order.terms.is_for_this_tick).collect();
        }
    }

    /// Gives the order back if it must wait.
    fn try_to_send(&mut self, hub: &Hub, queued: Queued, holds: &Holds, times: Times) -> Option<Queued> {
        // A goal that went out after its halt would only be cancelled.
        if queued.order.promise.is_abandoned() {
            return None;
        }
        let mut queued = self.judge_rejection(queued, times)?;
        if queued.rejected_at.is_some() {
            return Some(queued);
        }
        let (server, Order { promise, terms, .. }) = (queued.order.server.clone(), &queued.order);
        let (kind, is_there) = match &server {
            Server::Action(client) => ("action server", client.is_ready()),
            Server::Service(caller) => ("service", caller.client.has_server()),
        };
        let seen = queued.server_seen.filter(|_| !is_there).unwrap_or(times.steady);
        // Failing at the first attempt would let a `Retry` above spin a core.
        let is_first_attempt = queued.server_seen.replace(seen).is_none();
        match &server {
            _ if !is_there && !is_first_attempt && times.steady - seen >= terms.wait_for_server => {
                let (name, seconds) = (server.name(), terms.wait_for_server.as_secs_f64());
                promise.fail(format!("no server for {name} within {seconds} s (wait_for_server)"), times.clock);
                self.ended += 1;
                return None;
            }
            _ if !is_there => promise.note(&["waiting for the ", kind, " ", server.name()]),
            _ if (holds.for_words || holds.trust == Trust::Outdated)
                && !(terms.is_urgent || terms.is_for_this_tick) =>
            {
                promise.note(&[]);
            }
            Server::Action(client) => return self.try_to_send_goal(hub, client, queued, holds, times),
            Server::Service(caller) if terms.is_urgent || self.may_call(caller) => {
                self.call(caller.clone(), queued.order, times);
                return None;
            }
            Server::Service(_) => promise.note(&[]),
        }
        Some(queued)
    }

    fn try_to_send_goal(
        &mut self,
        hub: &Hub,
        client: &Arc<ActionClient>,
        mut queued: Queued,
        holds: &Holds,
        times: Times,
    ) -> Option<Queued> {
        let (now, Order { promise, terms, .. }) = (times.steady, &queued.order);
        if holds.halted.hold_up(terms, queued.ordered, now) {
            promise.note(&["waiting for a halted goal to end"]);
            return Some(queued);
        }
        promise.note(&[]);
        let may_go = terms.is_urgent || (holds.trust == Trust::Current && self.goals.has_room(client));
        if !(client.has_settled() && may_go) {
            return Some(queued);
        }
        let latest = *queued.ready_since.get_or_insert(now) + LONGEST_REST;
        let is_known_active = client.lifecycle.was_active();
        let rest = if is_known_active { LONGEST_REST } else { REST };
        let rested_at = client.last_end.held().map_or(now, |end| latest.min(end + rest));
        if now < rested_at {
            self.rested_at = Some(self.rested_at.map_or(rested_at, |other| other.min(rested_at)));
            return Some(queued);
        }
        let newer_request = promise.progress().newer_request.take();
        if let Some(request) = newer_request {
            queued.order.request = request;
        }
        queued.was_server_active = is_known_active;
        queued.ready_since = None;
        hub.robot_may_move.store(true, Relaxed);
        self.goals.send(client, queued, self.run, times);
        None
    }

    /// Ends an order whose goal was rejected, unless its server was only not active. Gives it back if it goes on.
    fn judge_rejection(&mut self, mut queued: Queued, times: Times) -> Option<Queued> {
        let (Some(rejected_at), Order { server: Server::Action(client), promise, terms, .. }) =
            (queued.rejected_at, &queued.order)
        else {
            return Some(queued);
        };
        let name = &client.name;
        let is_overdue = queued.first_rejected.is_some_and(|first| times.steady - first >= terms.wait_for_server);
        // A goal that a newer one has replaced must not be sent again after it.
        let is_replaced = promise.progress().is_replaced;
        let end = match if is_replaced { Activity::Unmanaged } else { client.lifecycle.since(rejected_at) } {
            // The server may have been activated just after it rejected the goal.
            Activity::Active if !queued.was_server_active => {
                queued.rejected_at = None;
                return Some(queued);
            }
            Activity::Inactive if is_overdue => {
                let seconds = terms.wait_for_server.as_secs_f64();
                End::error(format!(
                    "{name} rejects goals, as its node is not active after {seconds} s (wait_for_server)"
                ))
            }
            Activity::Inactive => {
                queued.was_server_active = false;
                promise.note(&["waiting for the lifecycle node of ", name, " to be activated"]);
                return Some(queued);
            }
            Activity::NotKnownYet if !is_overdue => return Some(queued),
            _ => End { ending: Ending::Rejected, reason: format!("the goal was rejected by {name}"), answer: None },
        };
        promise.end(end, times.clock);
        self.ended += 1;
        None
    }

    /// A response sent while the server has yet to match the client is lost, and so is a request beyond its queue of 10.
    fn may_call(&self, caller: &Arc<Caller>) -> bool {
        caller.has_settled() && self.calls.iter().filter(|call| Arc::ptr_eq(&call.caller, caller)).count() < 8
    }

    fn call(&mut self, caller: Arc<Caller>, Order { promise, request, terms, .. }: Order, times: Times) {
        match caller.client.send(&request) {
            Ok(number) => {
                promise.mark_sent(times.clock);
                promise.note(&["waiting for a response from ", &caller.name]);
                let (timeout, is_repeat) = (terms.reply_timeout, terms.is_for_this_tick);
                self.calls.push(Call { caller, number, promise, sent: times.steady, timeout, is_repeat });
            }
            Err(why) => promise.fail(format!("cannot call {}: {why}", caller.name), times.clock),
        }
    }

    /// The work that is done a few times a second.
    pub fn tend(&mut self, hub: &Hub, now: Duration) {
        let actions = hub.actions.all();
        for client in &actions {
            self.goals.search(client, now);
            client.lifecycle.keep_informed();
        }
        self.goals.check_servers(now);
        self.outbox.tend(now);
        self.idle.rotate(&actions, hub);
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
        !self.queue.is_empty() || self.calls.iter().any(|call| !call.is_repeat) || self.goals.is_busy()
    }

    /// When, on the steady clock, there is next something to do.
    pub fn deadline(&self, now: Duration) -> Option<Duration> {
        let calls = self.calls.iter().map(|call| call.sent.saturating_add(call.timeout));
        let poll = (!self.queue.is_empty() || self.outbox.needs_polling()).then_some(now + POLL);
        calls.chain(self.goals.deadline(now)).chain(poll).chain(self.rested_at).min()
    }
}
