//! Finds the goals that a dead executor of this node's name left running.
//!
//! On this host, `/proc` says at once whether a goal's author lives. One in another container or on another host is
//! judged by whether it can be heard: executors that share a name tell each other that they are there.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use r2r::QosProfile;
use r2r::unique_identifier_msgs::msg::UUID;
use uuid::Uuid;

use super::client::ActionClient;
use super::mark::{Author, Mark, Prefix};
use crate::goal::Event;
use crate::ros::discovery::DISCOVERY_TIME;
use crate::ros::message::{Message, MessageType};
use crate::ros::rcl::{Node, Publisher, Result, Subscription};

/// How long a namesake that has been heard may be silent. It is longer than the DDS lease, so that a cut in our own
/// link takes the server away first.
const SILENCE: Duration = Duration::from_secs(25);
/// The least time that a namesake has in which to be heard, once its goal has been seen.
const HEARING: Duration = Duration::from_millis(400);

/// A running goal of an executor of this name that may be alive.
struct Suspect {
    client: Weak<ActionClient>,
    /// When, on [`Orphans::listened`], its author counts as dead unless it has been heard.
    deadline: Duration,
}

pub struct Orphans {
    pub mark: Mark,
    voice: Publisher,
    ear: Arc<Subscription>,
    /// How long this process has been listening, leaving out any time for which it was itself frozen.
    listened: Duration,
    last_tended: Duration,
    heard: HashMap<Prefix, Duration>,
    suspects: HashMap<Uuid, Suspect>,
    /// The actions whose first status has been read, while discovery lasts.
    known_actions: Vec<String>,
}

impl Orphans {
    pub fn new(node: &Arc<Node>) -> Result<Self> {
        let (topic, kind) = (format!("{}/_alive", node.name), MessageType::load("unique_identifier_msgs/msg/UUID")?);
        let qos = QosProfile::default().best_effort();
        Ok(Self {
            mark: Mark::new(&node.name),
            voice: Publisher::new(node, &topic, kind, qos.clone())?,
            ear: Subscription::new(node, &topic, kind, qos)?,
            listened: Duration::ZERO,
            last_tended: Duration::ZERO,
            heard: HashMap::default(),
            suspects: HashMap::default(),
            known_actions: Vec::new(),
        })
    }

    /// Looks through a server's status, and gives the goals whose authors are known to be dead.
    pub fn inspect(&mut self, client: &Arc<ActionClient>, goals: &[(Uuid, Event)]) -> Vec<Uuid> {
        // The author of a goal in the first status was there before us, so it is found by the end of our own discovery.
        // The author of a later goal may have just started, and needs all that time again.
        let is_first = self.listened < DISCOVERY_TIME && !self.known_actions.contains(&client.name);
        if is_first {
            self.known_actions.push(client.name.clone());
        }
        let deadline =
            if is_first { DISCOVERY_TIME.max(self.listened + HEARING) } else { self.listened + DISCOVERY_TIME };
        let running = || goals.iter().filter(|(_, event)| !matches!(event, Event::Ended(_))).map(|(goal, _)| *goal);
        let weak = Arc::downgrade(client);
        self.suspects.retain(|id, suspect| !suspect.client.ptr_eq(&weak) || running().any(|goal| goal == *id));
        let mut orphans = Vec::new();
        for goal in running() {
            match self.mark.author_of(goal) {
                Author::NoNamesake => {}
                Author::Local { is_alive: false } => orphans.push(goal),
                _ => drop(self.suspects.entry(goal).or_insert(Suspect { client: weak.clone(), deadline })),
            }
        }
        orphans
    }

    /// Whether a goal runs whose author may soon turn out to be dead, so that a new goal should not join it.
    pub fn is_undecided(&self) -> bool {
        let is_unheard =
            |goal| matches!(self.mark.author_of(goal), Author::Remote(it) if !self.heard.contains_key(&it));
        self.suspects.keys().copied().any(is_unheard)
    }

    /// Speaks and listens, and gives the goals whose authors have now turned out to be dead.
    pub fn tend(&mut self, now: Duration) -> Vec<(Arc<ActionClient>, Uuid)> {
        const LONGEST_STEP: Duration = Duration::from_millis(300);
        self.listened += (now - std::mem::replace(&mut self.last_tended, now)).min(LONGEST_STEP);
        // The one match that an executor with no namesake has is with itself.
        if self.voice.subscribers() > 1 {
            let own = UUID { uuid: self.mark.next().as_bytes().into() };
            let _ = self.voice.publish(&Message::from_typed(self.voice.message_type, &own));
            for message in std::iter::from_fn(|| self.ear.take()) {
                let id = Uuid::from_slice(&message.to_typed::<UUID>().uuid).unwrap_or_default();
                if let Author::Remote(author) = self.mark.author_of(id) {
                    self.heard.insert(author, self.listened);
                }
            }
        }
        self.heard.retain(|_, at| self.listened - *at < SILENCE);
        let mut orphans = Vec::new();
        self.suspects.retain(|&goal, suspect| {
            let Some(client) = suspect.client.upgrade().filter(|client| client.has_server()) else { return false };
            let is_dead = match self.mark.author_of(goal) {
                Author::Remote(author) => !self.heard.contains_key(&author) && self.listened >= suspect.deadline,
                author => author == Author::Local { is_alive: false },
            };
            if is_dead {
                orphans.push((client, goal));
            }
            !is_dead
        });
        orphans
    }
}
