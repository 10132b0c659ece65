//! Whether an action's server is a lifecycle node that is not active.
//!
//! Such a server is in the graph and rejects every goal, as Nav2's do until their manager activates them. That is a
//! server to wait for, whereas an active one's rejection is its answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::ros::Lock;
use crate::ros::discovery::DISCOVERY_TIME;
use crate::ros::message::{Message, Path, ServiceType};
use crate::ros::rcl::{Client, Node};

const GET_STATE: &str = "lifecycle_msgs/srv/GetState";
/// `PRIMARY_STATE_ACTIVE` of `lifecycle_msgs/msg/State`.
const ACTIVE: i64 = 3;
/// How soon to ask again after an answer. A node does not answer during a transition, so after none, it is later.
const AFTER_ANSWER: Duration = Duration::from_millis(50);
const AFTER_SILENCE: Duration = Duration::from_secs(1);
/// How long a newly found node has in which to show a state service, before its rejections are taken as final.
const TIME_TO_SHOW: Duration = Duration::from_millis(500);

/// What is known of the server's state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// It is no lifecycle node.
    Unmanaged,
    Active,
    Inactive,
    NotKnownYet,
}

enum Owner {
    /// Discovery has not said which node serves the action.
    Unknown {
        since: Instant,
    },
    /// That node had no state service at this time. Discovery finds a node's endpoints one by one, so it may yet.
    Unmanaged {
        since: Instant,
    },
    Managed(Arc<Client>),
}

struct State {
    owner: Owner,
    /// The number of the last question, and when it was asked.
    question: Option<(i64, Instant)>,
    /// When the newest question that has been answered was asked, and whether the node was active.
    answer: Option<(Instant, bool)>,
}

pub struct Lifecycle(Mutex<State>);

impl Default for Lifecycle {
    fn default() -> Self {
        Self(Mutex::new(State { owner: Owner::Unknown { since: Instant::now() }, question: None, answer: None }))
    }
}

impl Lifecycle {
    /// Forgets all that is known, since another server has come.
    pub fn reset(&self) {
        let fresh = Self::default().0.into_inner().expect("nothing has locked it");
        let old = std::mem::replace(&mut *self.0.held(), fresh);
        drop(old);
    }

    pub fn knows_owner(&self) -> bool {
        match self.0.held().owner {
            Owner::Unknown { .. } => false,
            Owner::Unmanaged { since } => since.elapsed() >= DISCOVERY_TIME,
            Owner::Managed(_) => true,
        }
    }

    /// Looks for the state service of `owner`, the server's node. `services` gives each service's type. It is slow.
    pub fn find_owner(&self, node: &Arc<Node>, owner: Option<&str>, services: &HashMap<String, String>) {
        let client = match owner.map(|owner| format!("{owner}/get_state")) {
            Some(service) if services.get(&service).is_some_and(|kind| kind == GET_STATE) => {
                let client = ServiceType::load(GET_STATE).and_then(|kind| Client::new(node, &service, kind));
                client.inspect_err(|why| tracing::warn!("{why}")).ok()
            }
            None if services.values().any(|kind| kind == GET_STATE) => return,
            _ => None,
        };
        let mut state = self.0.held();
        match (client, &state.owner) {
            (Some(client), _) => state.owner = Owner::Managed(client),
            (None, Owner::Unknown { .. }) => state.owner = Owner::Unmanaged { since: Instant::now() },
            (None, _) => {}
        }
    }

    /// Asks now and then until the node is active, so that its first rejection can be told for what it is.
    pub fn keep_informed(&self) {
        let mut state = self.0.held();
        state.take_answers();
        if !state.answer.is_some_and(|(_, is_active)| is_active) {
            state.ask_unless_asked_within(AFTER_SILENCE / 2);
        }
    }

    /// Whether the node was active when it was last asked.
    pub fn was_active(&self) -> bool {
        let mut state = self.0.held();
        state.take_answers();
        state.answer.is_some_and(|(_, is_active)| is_active)
    }

    /// The state at some moment after `time`. It keeps asking for as long as it is called.
    pub fn since(&self, time: Instant) -> Activity {
        let mut state = self.0.held();
        match state.owner {
            Owner::Unmanaged { since } if since.elapsed() >= TIME_TO_SHOW => return Activity::Unmanaged,
            // A bridge's endpoints may never name a node.
            Owner::Unknown { since } if since.elapsed() >= DISCOVERY_TIME => return Activity::Unmanaged,
            _ => state.take_answers(),
        }
        let is_answered = state.question.map(|(_, asked)| asked) == state.answer.map(|(asked, _)| asked);
        let answer = state.answer.filter(|(asked, _)| *asked >= time).map(|(_, is_active)| is_active);
        match (answer, is_answered) {
            (Some(true), _) => return Activity::Active,
            (None, true) => state.ask_unless_asked_within(Duration::ZERO),
            (Some(false), true) => state.ask_unless_asked_within(AFTER_ANSWER),
            (_, false) => state.ask_unless_asked_within(AFTER_SILENCE),
        }
        if answer.is_some() { Activity::Inactive } else { Activity::NotKnownYet }
    }
}

impl State {
    fn take_answers(&mut self) {
        let Owner::Managed(client) = &self.owner else { return };
        let is_awaited = self.question.map(|(_, asked)| asked) != self.answer.map(|(asked, _)| asked);
        // Fast DDS hands a client the replies to other clients too, and each of those takes a call that gives nothing.
        for (number, reply) in (0..if is_awaited { 16 } else { 0 }).filter_map(|_| client.take()) {
            if let Some((_, asked)) = self.question.filter(|(awaited, _)| *awaited == number) {
                let id = Path::root(client.service_type.response).field("current_state.id").ok();
                let id = id.and_then(|path| reply.read(&path, &[]).ok()?.to_i64().ok());
                self.answer = Some((asked, id == Some(ACTIVE)));
            }
        }
    }

    fn ask_unless_asked_within(&mut self, gap: Duration) {
        if let Owner::Managed(client) = &self.owner
            && self.question.is_none_or(|(_, asked)| asked.elapsed() >= gap)
            && client.has_server()
            && let Ok(number) = client.send(&Message::new(client.service_type.request))
        {
            self.question = Some((number, Instant::now()));
        }
    }
}
