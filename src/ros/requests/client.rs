//! The wire side of an action client: three services and two topics.
//!
//! They are opened one by one rather than through `rcl_action`, whose options r2r keeps opaque. That allows
//! deeper histories, and a client that can cancel goals without knowing the action's type.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use r2r::QosProfile;
use r2r::action_msgs::msg::GoalStatusArray;
use r2r::action_msgs::srv::CancelGoal;
use uuid::Uuid;

use super::lifecycle::Lifecycle;
use crate::Value;
use crate::goal::{Event, Terminal};
use crate::ros::Lock;
use crate::ros::discovery::Settling;
use crate::ros::hub::{Hub, LATCHED, Signal};
use crate::ros::message::{ActionType, Message, MessageType, Path, ServiceType};
use crate::ros::rcl::{Client, EndpointInfo, Node, Result, Subscription, WaitList};

const FEEDBACK_DEPTH: usize = 64;

/// The services of an action.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Request {
    Goal,
    Cancel,
    Result,
}

/// What the server has said.
pub enum Heard {
    /// The answer to one of our requests, by its number.
    Reply(Request, i64, Event, Option<Arc<Message>>),
    Feedback(Uuid, Arc<Message>),
    /// All the goals that the server has.
    Status(Vec<(Uuid, Event)>),
}

pub struct ActionClient {
    /// After remapping.
    pub name: String,
    /// Changes when a server comes or goes.
    pub servers: AtomicU64,
    pub lifecycle: Lifecycle,
    /// When, on the steady clock, the server was last heard to end one of our goals.
    pub last_end: Mutex<Option<Duration>>,
    /// The value of `servers` while all of a server is matched.
    matched: Settling<Option<u64>>,
    signal: Arc<Signal>,
    cancel: Arc<Client>,
    status: Arc<Subscription>,
    typed: Option<Typed>,
}

struct Typed {
    send_goal: Arc<Client>,
    get_result: Arc<Client>,
    feedback: Arc<Subscription>,
    goal_id: Path,
    result_id: Path,
    feedback_id: Path,
    accepted: Path,
    result_status: Path,
}

/// What a code of `action_msgs/msg/GoalStatus` says.
fn status_event(code: i64) -> Event {
    match code {
        1 | 2 => Event::Running,
        3 => Event::Cancelling,
        4 => Event::Ended(Terminal::Succeeded),
        5 => Event::Ended(Terminal::Cancelled),
        6 => Event::Ended(Terminal::Aborted),
        _ => Event::Unknown,
    }
}

fn write_id(message: &mut Message, path: &Path, goal: Uuid) -> Result<()> {
    message.write(path, &Value::list(goal.as_bytes().map(|byte| Value::Int(byte.into()))), Default::default())
}

impl ActionClient {
    pub fn new(hub: &Hub, name: String, action_type: Option<ActionType>) -> Result<Self> {
        let node = &hub.node;
        let part = |part: &str| format!("{name}/_action/{part}");
        let typed = action_type.map(|ActionType { send_goal, get_result, feedback }| -> Result<_> {
            Ok(Typed {
                send_goal: Client::new(node, &part("send_goal"), send_goal)?,
                get_result: Client::new(node, &part("get_result"), get_result)?,
                feedback: Subscription::new(
                    node,
                    &part("feedback"),
                    feedback,
                    QosProfile::default().keep_last(FEEDBACK_DEPTH),
                )?,
                goal_id: Path::root(send_goal.request).field("goal_id.uuid")?,
                result_id: Path::root(get_result.request).field("goal_id.uuid")?,
                feedback_id: Path::root(feedback).field("goal_id.uuid")?,
                accepted: Path::root(send_goal.response).field("accepted")?,
                result_status: Path::root(get_result.response).field("status")?,
            })
        });
        let client = Self {
            typed: typed.transpose()?,
            cancel: Client::new(node, &part("cancel_goal"), ServiceType::load("action_msgs/srv/CancelGoal")?)?,
            status: Subscription::new(
                node,
                &part("status"),
                MessageType::load("action_msgs/msg/GoalStatusArray")?,
                LATCHED,
            )?,
            servers: 0.into(),
            lifecycle: Lifecycle::default(),
            last_end: Mutex::default(),
            matched: Settling::default(),
            signal: hub.signal.clone(),
            name,
        };
        client.note_servers(node);
        client.has_settled();
        Ok(client)
    }

    /// Whether leaves send goals through it.
    pub fn sends_goals(&self) -> bool {
        self.typed.is_some()
    }

    fn note_servers(&self, node: &Node) -> Vec<EndpointInfo> {
        let Ok(publishers) = node.publishers_of(&format!("{}/_action/status", self.name)) else { return Vec::new() };
        let hash = |publisher: &EndpointInfo| {
            let mut hasher = DefaultHasher::new();
            publisher.id.hash(&mut hasher);
            hasher.finish()
        };
        let servers = publishers.iter().fold(0, |all, publisher| all ^ hash(publisher));
        if self.servers.swap(servers, Relaxed) != servers {
            self.lifecycle.reset();
        }
        publishers
    }

    /// Keeps up with the graph, which is slow. `services` gives the type of each service in it.
    pub fn follow_graph(&self, node: &Arc<Node>, services: &impl Deref<Target = HashMap<String, String>>) {
        let servers = self.note_servers(node);
        // This notes when the match began, so that a later goal need not wait.
        self.has_settled();
        if self.sends_goals() && !servers.is_empty() && !self.lifecycle.knows_owner() {
            self.lifecycle.find_owner(node, servers.iter().find_map(|server| server.node.as_deref()), services);
        }
    }

    /// Whether a server is ready, and has had time to match the client and to show its goals.
    pub fn has_settled(&self) -> bool {
        let server = self.is_ready().then(|| self.servers.load(Relaxed));
        self.matched.has_settled_at(server) && server.is_some()
    }

    /// Whether all of a server has been matched, so that a goal can be followed to its end.
    pub fn is_ready(&self) -> bool {
        self.typed.as_ref().is_some_and(|typed| {
            [&self.status, &typed.feedback].iter().all(|topic| topic.publishers() > 0)
                && [&typed.send_goal, &typed.get_result, &self.cancel].iter().all(|service| service.has_server())
        })
    }

    /// Whether any of a server is left.
    pub fn has_server(&self) -> bool {
        self.status.publishers() > 0 || self.cancel.has_server()
    }

    /// The client of its one service whose replies can be large.
    pub fn result_client(&self) -> Option<&Arc<Client>> {
        self.typed.as_ref().map(|typed| &typed.get_result)
    }

    /// Throws away the feedback on other clients' goals, while none of ours runs.
    pub fn discard_feedback(&self) {
        if let Some(typed) = &self.typed {
            std::iter::from_fn(|| typed.feedback.take()).take(FEEDBACK_DEPTH).for_each(drop);
        }
    }

    /// Each entity adds to the cost of every wait, so a service is listed only if it `owes` a reply.
    pub fn list(&self, list: &mut WaitList, owes: impl Fn(Request) -> bool) {
        list.clients.extend(owes(Request::Cancel).then(|| self.cancel.clone()));
        list.subscriptions.push(self.status.clone());
        if let Some(typed) = &self.typed {
            list.clients.extend(owes(Request::Goal).then(|| typed.send_goal.clone()));
            list.clients.extend(owes(Request::Result).then(|| typed.get_result.clone()));
            list.subscriptions.push(typed.feedback.clone());
        }
    }

    fn typed(&self) -> Result<&Typed> {
        self.typed.as_ref().ok_or_else(|| format!("the type of {} is not known", self.name))
    }

    pub fn send_goal(&self, goal: Uuid, request: &mut Message) -> Result<i64> {
        let typed = self.typed()?;
        write_id(request, &typed.goal_id, goal)?;
        typed.send_goal.send(request)
    }

    pub fn send_result_request(&self, goal: Uuid) -> Result<i64> {
        let typed = self.typed()?;
        let mut request = Message::new(typed.result_id.root_type());
        write_id(&mut request, &typed.result_id, goal)?;
        typed.get_result.send(&request)
    }

    /// The stamp stays zero: any other would cancel all earlier goals too.
    pub fn send_cancel(&self, goal: Uuid) -> Result<i64> {
        let mut request = CancelGoal::Request::default();
        request.goal_info.goal_id.uuid = goal.as_bytes().into();
        self.cancel.send(&Message::from_typed(self.cancel.service_type.request, &request))
    }

    /// Reads the newest status, if there is a new one.
    pub fn take_status(&self) -> Option<Vec<(Uuid, Event)>> {
        let entries = self.status.take()?.to_typed::<GoalStatusArray>().status_list.into_iter();
        let goals = entries.filter_map(|entry| {
            let event = Some(status_event(entry.status.into())).filter(|&event| event != Event::Unknown)?;
            Some((Uuid::from_slice(&entry.goal_info.goal_id.uuid).ok()?, event))
        });
        Some(goals.collect())
    }

    /// Reads what the last wait found. The work is bounded, and what is left ends the next wait at once.
    pub fn take(&self, mut hear: impl FnMut(Heard)) {
        const MOST: usize = 64;
        fn replies(client: &Client) -> impl Iterator<Item = (i64, Arc<Message>)> {
            std::iter::from_fn(|| client.take()).take(if client.was_ready() { MOST } else { 0 })
        }
        let int =
            |message: &Arc<Message>, path| message.read(path, &[]).ok().and_then(|it| it.to_i64().ok()).unwrap_or(0);
        if let Some(typed) = &self.typed {
            for (number, reply) in replies(&typed.send_goal) {
                let event = if int(&reply, &typed.accepted) == 1 { Event::Running } else { Event::Rejected };
                hear(Heard::Reply(Request::Goal, number, event, None));
            }
            for feedback in
                std::iter::from_fn(|| typed.feedback.take()).take(if typed.feedback.was_ready() { MOST } else { 0 })
            {
                if let Some(goal) = feedback.bytes(&typed.feedback_id).and_then(|id| Uuid::from_slice(id).ok()) {
                    hear(Heard::Feedback(goal, feedback));
                }
            }
            for (number, reply) in replies(&typed.get_result) {
                hear(match status_event(int(&reply, &typed.result_status)) {
                    Event::Ended(terminal) => {
                        Heard::Reply(Request::Result, number, Event::Result(terminal), Some(reply))
                    }
                    event => Heard::Reply(Request::Result, number, event, None),
                });
            }
        }
        for (number, reply) in replies(&self.cancel) {
            // A request names one goal, so any that is listed is that one. Codes 2 and 3 are "unknown" and "terminated".
            let reply = reply.to_typed::<CancelGoal::Response>();
            let event = match reply.return_code {
                _ if !reply.goals_canceling.is_empty() => Event::Cancelling,
                2 | 3 => Event::CancelMissed,
                _ => Event::CancelRefused,
            };
            hear(Heard::Reply(Request::Cancel, number, event, None));
        }
        if self.status.was_ready()
            && let Some(goals) = self.take_status()
        {
            hear(Heard::Status(goals));
        }
    }

    pub fn note_end(&self, now: Duration) {
        *self.last_end.held() = Some(now);
    }
}

impl Drop for ActionClient {
    /// The executor's wait may hold its clients.
    fn drop(&mut self) {
        self.signal.guard.trigger();
    }
}
