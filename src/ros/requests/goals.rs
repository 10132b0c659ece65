//! The goal table. It follows each goal to its end, whatever became of the leaf or the tree that sent it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashMap;
use indexmap::IndexMap;
use uuid::Uuid;

use super::client::{ActionClient, Heard, Request};
use super::halted::HaltedGoals;
use super::orphans::Orphans;
use super::ticket::{End, Stage};
use super::{Order, Queued, Sender, Times};
use crate::bindings::{Ending, Limit};
use crate::goal::{Event, Life, Terminal, Verdict};
use crate::ros::message::Message;
use crate::ros::rcl::{Client, Node, Result, WaitList};

/// A server's queue of requests holds 10 by default and drops the rest, so fewer than that may be unanswered.
const WINDOW: usize = 8;
/// How long a server must be missing to count as gone. Its last results can arrive in that time.
const ABSENCE: Duration = Duration::from_millis(300);
/// How many goals that are presumed dead an action remembers.
const DORMANT: usize = 1024;

struct Goal {
    life: Life,
    /// Until its owner has been told the end, or has lost interest.
    owner: Option<Queued>,
    sender: Arc<Sender>,
    /// The number of the run that sent it; 0 for an orphan.
    run: u64,
    sent: Duration,
    cancel_timeout: Duration,
    /// Why it is being cancelled, until that has been logged.
    halt_cause: Option<String>,
    answer: Option<Arc<Message>>,
    /// As last reported: whether it is unconfirmed, and whether its cancel is refused.
    listed: (bool, bool),
}

/// The goals of one action.
struct Action {
    client: Arc<ActionClient>,
    goals: IndexMap<Uuid, Goal, foldhash::fast::RandomState>,
    /// Whose request each awaited reply answers.
    replies: HashMap<(Request, i64), Uuid>,
    servers: u64,
    missing_since: Option<Duration>,
}

pub struct GoalTable {
    orphans: Orphans,
    actions: Vec<Action>,
    /// The orders whose goals have been rejected, since this was emptied. A server may only be starting.
    pub rejected: Vec<Queued>,
    /// What the log gives as the cause of a cancel whose leaf gave none.
    pub halt_cause: Option<&'static str>,
    /// [`Self::unconfirmed`] has changed since this was cleared.
    pub changed: bool,
}

impl GoalTable {
    pub fn new(node: &Arc<Node>) -> Result<Self> {
        let orphans = Orphans::new(node)?;
        Ok(Self { orphans, actions: Vec::new(), rejected: Vec::new(), halt_cause: None, changed: false })
    }

    fn position(&self, client: &Arc<ActionClient>) -> Option<usize> {
        self.actions.iter().position(|action| Arc::ptr_eq(&action.client, client))
    }

    fn action(&mut self, client: &Arc<ActionClient>) -> &mut Action {
        let position = self.position(client).unwrap_or_else(|| {
            let (client, servers) = (client.clone(), client.servers.load(Relaxed));
            self.actions.push(Action {
                client,
                goals: IndexMap::default(),
                replies: HashMap::default(),
                servers,
                missing_since: None,
            });
            self.actions.len() - 1
        });
        &mut self.actions[position]
    }

    fn goals(&self) -> impl Iterator<Item = &Goal> {
        self.actions.iter().flat_map(|action| action.goals.values())
    }

    pub fn list(&self, list: &mut WaitList) {
        for action in &self.actions {
            action.client.list(list, |request| action.replies.keys().any(|(awaited, _)| *awaited == request));
        }
    }

    /// Whether the table reads the replies on a client.
    pub fn reads(&self, client: &Arc<Client>) -> bool {
        self.actions.iter().any(|action| action.client.result_client().is_some_and(|it| Arc::ptr_eq(it, client)))
    }

    pub fn receive(&mut self, now: Duration) {
        let mut orphans = Vec::new();
        for action in &mut self.actions {
            let client = action.client.clone();
            client.take(|heard| {
                if let Heard::Status(goals) = &heard {
                    let strangers: Vec<_> =
                        goals.iter().copied().filter(|(id, _)| !action.goals.contains_key(id)).collect();
                    orphans.extend(
                        self.orphans.inspect(&client, &strangers).into_iter().map(|goal| (client.clone(), goal)),
                    );
                }
                action.hear(heard, now);
            });
        }
        orphans.into_iter().for_each(|(client, goal)| self.adopt(&client, goal, now));
    }

    /// Looks for orphans on an action that has no goals in the table, and so is not waited on.
    pub fn search(&mut self, client: &Arc<ActionClient>, now: Duration) {
        if self.position(client).is_none() {
            client.discard_feedback();
            let orphans = client.take_status().map(|goals| self.orphans.inspect(client, &goals));
            orphans.into_iter().flatten().for_each(|goal| self.adopt(client, goal, now));
        }
    }

    fn adopt(&mut self, client: &Arc<ActionClient>, id: Uuid, now: Duration) {
        if !self.actions.iter().any(|action| action.goals.contains_key(&id)) {
            tracing::warn!("a dead executor of this name left the goal {id} running on {}", client.name);
            let sender = Arc::new(Sender { leaf: "a dead executor".into() });
            let goal = Goal::new(Life::orphan(now), sender, now, Limit::CancelTimeout.default());
            self.action(client).goals.insert(id, goal);
        }
    }

    /// Notices servers that have gone, come back or been replaced.
    pub fn check_servers(&mut self, now: Duration) {
        for (client, goal) in self.orphans.tend(now) {
            self.adopt(&client, goal, now);
        }
        for action in &mut self.actions {
            let servers = action.client.servers.load(Relaxed);
            let event = if action.client.has_server() {
                let has_changed = std::mem::replace(&mut action.servers, servers) != servers;
                (action.missing_since.take().is_some() || has_changed).then_some(Event::ServerChanged)
            } else {
                (now - *action.missing_since.get_or_insert(now) >= ABSENCE).then_some(Event::ServerGone)
            };
            if let Some(event) = event {
                action.goals.values_mut().for_each(|goal| goal.life.handle(event, now));
            }
            action.forget_old();
        }
    }

    /// The goals that new ones may have to wait for.
    pub fn halted(&self) -> HaltedGoals {
        let mut halted = HaltedGoals::new(self.orphans.is_undecided());
        for goal in self.goals() {
            if let Some(since) = goal.life.unconfirmed_since() {
                halted.add(&goal.sender, since, goal.cancel_timeout, goal.run == 0);
            }
        }
        halted
    }

    /// Whether the server can take one more request.
    pub fn has_room(&self, client: &Arc<ActionClient>) -> bool {
        let goals = self.position(client).into_iter().flat_map(|position| self.actions[position].goals.values());
        goals.filter(|goal| goal.life.awaits_acceptance()).count() < WINDOW
    }

    pub fn send(&mut self, client: &Arc<ActionClient>, mut owner: Queued, run: u64, times: Times) {
        let (id, now) = (self.orphans.mark.next(), times.steady);
        let action = self.action(client);
        let Order { request, promise, terms, .. } = &mut owner.order;
        // A send that reports an error may still have gone out, so the goal is followed either way.
        action.await_reply(Request::Goal, client.send_goal(id, request), id);
        tracing::debug!("{} sent the goal {id} to {}", terms.sender.leaf, client.name);
        promise.mark_sent(times.clock);
        let goal = Goal::new(Life::sent(now, terms.reply_timeout), terms.sender.clone(), now, terms.cancel_timeout);
        action.goals.insert(id, Goal { owner: Some(owner), run, ..goal });
    }

    /// Applies halts and time limits, and tells owners how their goals ended. Gives how many it told.
    pub fn settle(&mut self, times: Times) -> usize {
        let mut told = 0;
        for Action { client, goals, .. } in &mut self.actions {
            for goal in goals.values_mut() {
                if let Some(owner) = goal.owner.take_if(|owner| owner.order.promise.is_abandoned()) {
                    let cause = owner.order.promise.progress().halt_cause.take();
                    goal.halt_cause = cause.or_else(|| self.halt_cause.map(String::from));
                    goal.life.handle(Event::Halt, times.steady);
                }
                match goal.settle(&client.name, times) {
                    Some((owner, Verdict::Rejected)) => self.rejected.push(owner),
                    Some(_) => told += 1,
                    None => {}
                }
            }
        }
        told
    }

    /// Sends the cancels and result requests that are due, and drops what is over.
    pub fn flush(&mut self, now: Duration) {
        if self.goals().any(|goal| goal.life.deadline().is_some_and(|deadline| deadline <= now)) {
            self.actions.iter_mut().for_each(|action| action.send_cancels(now));
            self.actions.iter_mut().for_each(|action| action.ask_for_results(now));
        }
        for action in &mut self.actions {
            action.goals.retain(|id, goal| {
                self.changed |= goal.report(*id, &action.client.name);
                !goal.life.is_over()
            });
        }
        self.actions.retain(|action| !action.goals.is_empty());
    }

    pub fn abandon_all(&mut self, now: Duration) {
        for goal in self.actions.iter_mut().flat_map(|action| action.goals.values_mut()) {
            goal.owner = None;
            goal.life.handle(Event::Halt, now);
        }
    }

    /// A cancel that is due but has no room is sent when another's reply or retry makes some.
    pub fn deadline(&self, now: Duration) -> Option<Duration> {
        self.goals().filter_map(|goal| goal.life.deadline()).filter(|&deadline| deadline > now).min()
    }

    /// Whether a leaf waits for a goal.
    pub fn is_busy(&self) -> bool {
        self.goals().any(|goal| goal.owner.is_some())
    }

    /// Whether any goal may be running.
    pub fn has_live_goals(&self) -> bool {
        self.goals().any(|goal| !goal.life.is_dormant())
    }

    /// The runs that sent the [`Self::unconfirmed`] goals.
    pub fn cancelling_runs(&self) -> Vec<u64> {
        let mut runs: Vec<_> =
            self.goals().filter(|it| it.life.unconfirmed_since().is_some()).map(|it| it.run).collect();
        runs.sort_unstable();
        runs.dedup();
        runs
    }

    /// The goals that were halted and have not been seen to end.
    pub fn unconfirmed(&self) -> Vec<String> {
        let goals =
            self.actions.iter().flat_map(|action| action.goals.iter().map(move |goal| (&action.client.name, goal)));
        let describe = |(name, (id, goal)): (&String, (&Uuid, &Goal))| {
            let state = if goal.life.is_refused() { "the server refuses to cancel it" } else { "being cancelled" };
            goal.life.unconfirmed_since().map(|_| format!("{} on {name}, goal {id}: {state}", goal.sender.leaf))
        };
        goals.filter_map(describe).collect()
    }
}

impl Action {
    fn hear(&mut self, heard: Heard, now: Duration) {
        match heard {
            Heard::Reply(request, number, event, answer) => {
                let Some(goal) = self.replies.remove(&(request, number)).and_then(|id| self.goals.get_mut(&id)) else {
                    return;
                };
                goal.answer = goal.answer.take().or(answer);
                goal.life.handle(event, now);
                // With no type there is no result to ask for, so this is all that such a client will hear.
                if event == Event::CancelMissed && !self.client.sends_goals() {
                    goal.life.handle(Event::Unknown, now);
                }
                if matches!(event, Event::Result(_)) {
                    self.client.note_end(now);
                }
            }
            Heard::Feedback(id, feedback) => {
                let Some(goal) = self.goals.get_mut(&id) else { return };
                goal.life.handle(Event::Running, now);
                if let Some(owner) = &goal.owner {
                    owner.order.promise.give_feedback(feedback);
                }
            }
            Heard::Status(goals) => {
                for (id, event) in goals {
                    let Some(goal) = self.goals.get_mut(&id) else { continue };
                    goal.life.handle(event, now);
                    if matches!(event, Event::Ended(_)) {
                        self.client.note_end(now);
                    }
                }
            }
        }
    }

    fn await_reply(&mut self, request: Request, sent: Result<i64>, goal: Uuid) {
        match sent {
            Ok(number) => drop(self.replies.insert((request, number), goal)),
            Err(why) => tracing::debug!("a request to {} failed: {why}", self.client.name),
        }
    }

    fn send_cancels(&mut self, now: Duration) {
        let unanswered = self.goals.values().filter(|goal| goal.life.awaits_cancel_reply(now)).count();
        let mut due: Vec<_> = self
            .goals
            .iter()
            .filter_map(|(id, goal)| Some((goal.life.cancel_due().filter(|&at| at <= now)?, *id)))
            .collect();
        // The longest overdue go first, so that goals whose cancels get no answer cannot starve the others.
        due.sort_unstable();
        for (_, id) in due.into_iter().take(WINDOW.saturating_sub(unanswered)) {
            if self.goals[&id].life.poll_cancel(now) {
                self.await_reply(Request::Cancel, self.client.send_cancel(id), id);
            }
        }
    }

    fn ask_for_results(&mut self, now: Duration) {
        let due: Vec<_> =
            self.goals.iter_mut().filter_map(|(id, goal)| goal.life.poll_result_request(now).then_some(*id)).collect();
        for id in due {
            self.await_reply(Request::Result, self.client.send_result_request(id), id);
        }
    }

    /// Bounds what a server that never answers can make the table hold.
    fn forget_old(&mut self) {
        /// A cancel is repeated, so the reply to one this far back no longer matters.
        const CANCELS: i64 = 4096;
        let mut excess = self.goals.values().filter(|goal| goal.life.is_dormant()).count().saturating_sub(DORMANT);
        self.goals
            .retain(|_, goal| !(goal.life.is_dormant() && excess.checked_sub(1).map(|less| excess = less).is_some()));
        let newest =
            self.replies.keys().filter(|(request, _)| *request == Request::Cancel).map(|&(_, number)| number).max();
        let is_stale =
            |request, number| request == Request::Cancel && newest.is_some_and(|newest| newest - number > CANCELS);
        self.replies.retain(|&(request, number), id| self.goals.contains_key(id) && !is_stale(request, number));
    }
}

impl Goal {
    fn new(life: Life, sender: Arc<Sender>, sent: Duration, cancel_timeout: Duration) -> Self {
        Self {
            life,
            owner: None,
            sender,
            run: 0,
            sent,
            cancel_timeout,
            halt_cause: None,
            answer: None,
            listed: (false, false),
        }
    }

    /// Gives the owner once its goal is over. It has then been told how, unless the goal was rejected.
    fn settle(&mut self, action: &str, times: Times) -> Option<(Queued, Verdict)> {
        /// Acceptance is usually at once, and not worth a word.
        const SLOW: Duration = Duration::from_millis(250);
        self.life.expire(times.steady);
        let Order { promise, terms, .. } = &self.owner.as_ref()?.order;
        let Some(verdict) = self.life.take_verdict() else {
            if !self.life.awaits_acceptance() {
                promise.reach(Stage::Accepted);
            } else if times.steady - self.sent > SLOW {
                promise.note(&["waiting for ", action, " to accept the goal"]);
            }
            return None;
        };
        let (ending, reason) = match verdict {
            Verdict::Ended(Terminal::Succeeded) => (Ending::Succeeded, String::new()),
            Verdict::Ended(Terminal::Aborted) => (Ending::Aborted, format!("the goal was aborted by {action}")),
            Verdict::Ended(Terminal::Cancelled) => {
                (Ending::Cancelled, format!("the goal on {action} was cancelled by another client"))
            }
            Verdict::Rejected => return self.owner.take().zip(Some(verdict)),
            Verdict::NotAccepted => {
                let seconds = terms.reply_timeout.as_secs_f64();
                (Ending::Error, format!("{action} did not accept the goal within {seconds} s (accept_timeout)"))
            }
            Verdict::Lost => (Ending::Error, format!("server lost: {action} is gone, or no longer knows the goal")),
        };
        if verdict == Verdict::NotAccepted {
            self.halt_cause = Some(reason.clone());
        }
        promise.end(End { ending, reason, answer: self.answer.take() }, times.clock);
        self.owner.take().zip(Some(verdict))
    }

    /// Logs how its cancel is going, and tells whether that has changed.
    fn report(&mut self, id: Uuid, action: &str) -> bool {
        let is_unconfirmed = self.life.unconfirmed_since().is_some();
        let (leaf, listed) = (&self.sender.leaf, (is_unconfirmed, is_unconfirmed && self.life.is_refused()));
        match (std::mem::replace(&mut self.listed, listed), listed) {
            (before, _) if before == listed => return false,
            (_, (true, true)) => tracing::warn!("{action} refuses to cancel the goal {id} of {leaf}; asking again"),
            ((false, _), _) => {
                let cause = self.halt_cause.take().map(|cause| format!(" ({cause})")).unwrap_or_default();
                tracing::info!("cancelling the goal of {leaf} on {action}{cause}")
            }
            _ if self.life.is_dormant() => {
                tracing::warn!(
                    "{action} is lost or does not know the goal {id} of {leaf}, which is cancelled if it comes back"
                )
            }
            _ => {}
        }
        true
    }
}
