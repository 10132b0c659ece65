//! An executor's topics, for a viewer. A replayed bag serves as well as a live executor.

use std::sync::Arc;
use std::time::{Duration, Instant};

use r2r::QosProfile;
use r2r::qos::DurabilityPolicy;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::hub::LATCHED;
use super::message::MessageType;
use super::rcl::{Node, Result, Subscription};
use super::spinner::{Spinner, Spinning};
use crate::input::printable;
use crate::monitor::wire::Update;

const POLL: Duration = Duration::from_millis(50);

/// A node for one of the tool's commands. The underscore hides it from `ros2 node list`.
pub(super) fn tool_node() -> Result<Arc<Node>> {
    super::rcl::silence_c_output();
    Node::new(&format!("_bt_{}", std::process::id()), &[], false)
}

/// The subscriptions. Drop it after the receiver.
pub struct Feed {
    /// The executor's full name.
    pub executor: String,
    node: Arc<Node>,
    _spinning: Spinning,
}

impl Feed {
    /// Waits for the executor that is named or, with no name, for the only one, and subscribes to it.
    pub async fn open(name: Option<&str>) -> Result<(Self, Receiver<Update>)> {
        let node = tool_node()?;
        let executor = find(&node, name.map(|name| format!("/{}", name.trim_matches('/')))).await?;
        let (sender, receiver) = mpsc::channel(256);
        let mut tap = Tap { spinner: Spinner::new(&node)?, node, executor, sender };
        let latched = tap.is_latched("status")?;
        tap.add("tree", "TreeStructure", latched, Update::Structure)?;
        tap.add("state", "TreeState", latched, Update::State)?;
        tap.add("events", "TreeEvents", false, Update::Events)?;
        tap.add("status", "TreeStatus", latched, Update::Status)?;
        Ok((Self { executor: tap.executor, node: tap.node, _spinning: tap.spinner.start()? }, receiver))
    }

    /// Fails if discovery, which is slow at times, goes on to find another executor.
    pub async fn confirm_alone(&self) -> Result<()> {
        const DISCOVERY: Duration = Duration::from_secs(8);
        let start = Instant::now();
        while start.elapsed() < DISCOVERY {
            only_one(&executors(&self.node)?)?;
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}

struct Tap {
    node: Arc<Node>,
    spinner: Spinner,
    executor: String,
    sender: Sender<Update>,
}

impl Tap {
    /// A replay may not latch what the executor did, and a latched subscription would then hear nothing.
    fn is_latched(&self, topic: &str) -> Result<bool> {
        let publishers = self.node.publishers_of(&format!("{}/{topic}", self.executor))?;
        Ok(publishers.iter().all(|publisher| publisher.qos.durability == DurabilityPolicy::TransientLocal))
    }

    fn add<T: DeserializeOwned + 'static>(
        &mut self,
        topic: &str,
        type_name: &str,
        latched: bool,
        update: fn(T) -> Update,
    ) -> Result<()> {
        let qos = if latched && self.is_latched(topic)? { LATCHED } else { QosProfile::default() }.keep_last(32);
        let message_type = MessageType::load(&format!("bt_executor/msg/{type_name}"))?;
        let (subscription, sender) = (
            Subscription::new(&self.node, &format!("{}/{topic}", self.executor), message_type, qos)?,
            self.sender.clone(),
        );
        self.spinner.listen(subscription, move |message| {
            if let Ok(plain) = message.to_plain() {
                let _ = sender.blocking_send(update(plain));
            }
        });
        Ok(())
    }
}

fn executors(node: &Node) -> Result<Vec<String>> {
    let is_published = |topic: &str| node.publishers_of(topic).is_ok_and(|publishers| !publishers.is_empty());
    let statuses = node
        .topics()?
        .into_iter()
        .filter(|(topic, type_name)| type_name == "bt_executor/msg/TreeStatus" && is_published(topic));
    Ok(statuses.filter_map(|(topic, _)| topic.strip_suffix("/status").map(str::to_owned)).collect())
}

fn listed(names: &[String]) -> String {
    names.iter().map(|name| format!("\n  {}", printable(name))).collect()
}

fn only_one(found: &[String]) -> Result<()> {
    if found.len() > 1 {
        Err(format!("there are several executors; choose one with --node:{}", listed(found)))
    } else {
        Ok(())
    }
}

async fn find(node: &Node, wanted: Option<String>) -> Result<String> {
    const NOTICE_AFTER: Duration = Duration::from_secs(3);
    let (start, mut has_told) = (Instant::now(), false);
    loop {
        let found = executors(node)?;
        match (&wanted, found.first()) {
            (Some(wanted), _) if found.contains(wanted) => return Ok(wanted.clone()),
            (None, Some(first)) => return only_one(&found).map(|()| first.clone()),
            _ if !has_told && start.elapsed() >= NOTICE_AFTER => {
                has_told = true;
                let others = if found.is_empty() {
                    " (check ROS_DOMAIN_ID)".into()
                } else {
                    format!("; these are running:{}", listed(&found))
                };
                eprintln!("waiting for {}{others}", wanted.as_deref().unwrap_or("an executor"));
            }
            _ => {}
        }
        tokio::time::sleep(POLL).await;
    }
}
