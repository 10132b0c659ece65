//! `/diagnostics`.

use std::sync::Arc;

use r2r::QosProfile;
use serde_json::json;

use super::hub::Hub;
use super::message::MessageType;
use super::rcl::Publisher;
use super::report::publish;
use crate::monitor::wire::TreeStatus;

/// The levels of `diagnostic_msgs/msg/DiagnosticStatus`.
const OK: u8 = 0;
const WARN: u8 = 1;
const ERROR: u8 = 2;

pub struct Health {
    hub: Arc<Hub>,
    publisher: Option<Publisher>,
    overruns: u64,
}

impl Health {
    pub fn new(hub: Arc<Hub>) -> Self {
        let publisher = MessageType::load("diagnostic_msgs/msg/DiagnosticArray")
            .and_then(|message_type| Publisher::new(&hub.node, "/diagnostics", message_type, QosProfile::default()))
            .inspect_err(|why| tracing::warn!("/diagnostics is not published: {why}"));
        Self { hub, publisher: publisher.ok(), overruns: 0 }
    }

    /// `error` is the run-time error that has ended the tree.
    pub fn publish(&mut self, status: &TreeStatus, error: Option<String>) {
        let (hub, missed) = (&self.hub, status.overruns - std::mem::replace(&mut self.overruns, status.overruns));
        let Some(publisher) = self.publisher.as_ref().filter(|publisher| publisher.subscribers() > 0) else { return };
        let entry = |name: &str, level: u8, message: String, values: Vec<(&str, String)>| {
            let values: Vec<_> = values.into_iter().map(|(key, value)| json!({ "key": key, "value": value })).collect();
            let name = format!("{}: {name}", hub.node.name.trim_start_matches('/'));
            json!({ "level": level, "name": name, "message": message, "hardware_id": hub.node.name, "values": values })
        };
        let list = |name: &str, level: u8, problem: &str, mut items: Vec<String>| {
            items.sort();
            let (level, message) = if items.is_empty() { (OK, "none".into()) } else { (level, items.join(", ")) };
            entry(name, level, message, items.into_iter().map(|item| (problem, item)).collect())
        };
        let actions =
            hub.actions.all().into_iter().filter(|it| it.sends_goals() && !it.is_ready()).map(|it| it.name.clone());
        let services = hub.callers.all().into_iter().filter(|it| !it.client.has_server()).map(|it| it.name.clone());
        let silent =
            hub.topics.all().into_iter().filter(|topic| topic.is_silent(hub.now())).map(|topic| topic.name.clone());
        let timing = vec![
            ("overruns", status.overruns.to_string()),
            ("longest tick (s)", status.tick_duration_max.to_string()),
            ("greatest lateness (s)", status.tick_lateness_max.to_string()),
        ];
        let entries = [
            list("run-time errors", ERROR, "error", error.into_iter().collect()),
            entry("tick overruns", if missed == 0 { OK } else { WARN }, format!("{missed} in the last second"), timing),
            list("missing servers", WARN, "server", actions.chain(services).collect()),
            list("silent topics", WARN, "topic", silent.collect()),
            list("unconfirmed cancels", ERROR, "goal", status.unconfirmed_cancels.clone()),
        ];
        publish(publisher, &json!({ "header": { "stamp": status.stamp }, "status": entries }));
    }
}
