//! The background work that follows the ROS graph.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::ros::hub::Hub;
use crate::ros::requests::ActionClient;

/// How long an action that the tree does not use is searched for orphans, from when its server is found.
const SEARCH_TIME: Duration = Duration::from_secs(20);

/// Keeps the endpoints suited to the graph, and has every action that appears in it searched for orphans.
pub async fn follow(hub: &Arc<Hub>, changed: Arc<Notify>) {
    let (mut search, mut has_changed) = (Search::default(), true);
    loop {
        let hub = hub.clone();
        let looked = tokio::task::spawn_blocking(move || {
            hub.follow_graph();
            // Listing every topic is slow, so a quiet graph is left alone once all its actions have been searched.
            if has_changed || hub.started.elapsed() < SEARCH_TIME || search.is_under_way() {
                search.update(&hub);
            }
            search
        });
        let Ok(updated) = looked.await else { return };
        search = updated;
        // Discovery changes the graph hundreds of times in a row, and a notification can be lost.
        sleep(Duration::from_millis(10)).await;
        has_changed = timeout(Duration::from_secs(1), changed.notified()).await.is_ok();
    }
}

/// A dead predecessor may have run another tree, and so left goals on actions that this one does not use.
#[derive(Default)]
struct Search {
    /// By action: when its server was found, and a client for as long as it is searched and no leaf has one.
    found: HashMap<String, (Instant, Option<Arc<ActionClient>>)>,
}

impl Search {
    fn is_under_way(&self) -> bool {
        self.found.values().any(|(found_at, watcher)| watcher.is_some() || found_at.elapsed() < SEARCH_TIME)
    }

    fn update(&mut self, hub: &Hub) {
        let used: HashSet<_> = hub.actions.all().iter().map(|client| client.name.clone()).collect();
        let own = format!("{}/execute_tree", hub.node.name);
        let mut found = HashMap::new();
        for (topic, _) in hub.node.topics().unwrap_or_default() {
            let Some(action) = topic.strip_suffix("/_action/status").filter(|&action| action != own) else { continue };
            // A client's subscription lists the topic too.
            if !hub.node.publishers_of(&topic).is_ok_and(|servers| !servers.is_empty()) || found.contains_key(action) {
                continue;
            }
            let (found_at, mut watcher) = self.found.remove(action).unwrap_or((Instant::now(), None));
            if found_at.elapsed() >= SEARCH_TIME {
                watcher = None;
            } else if !used.contains(action) {
                watcher = hub.action_watcher(action).inspect_err(|why| tracing::debug!("{why}")).ok();
            }
            found.insert(action.to_owned(), (found_at, watcher));
        }
        self.found = found;
    }
}
