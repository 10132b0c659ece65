//! The background work that follows the ROS graph.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::ros::hub::Hub;
use crate::ros::requests::ActionClient;

/// Keeps the endpoints suited to the graph and, for a while after the start, has every action searched for orphans.
pub async fn follow(hub: &Arc<Hub>, changed: Arc<Notify>) {
    /// Far longer than discovery takes. An action that the tree uses is searched for as long as it does.
    const SEARCH_TIME: Duration = Duration::from_secs(20);
    let (start, mut search) = (Instant::now(), Search::default());
    loop {
        let hub = hub.clone();
        let looked = tokio::task::spawn_blocking(move || {
            hub.follow_graph();
            if start.elapsed() < SEARCH_TIME { search.widen(&hub) } else { Search::default() }
        });
        let Ok(widened) = looked.await else { return };
        search = widened;
        // Discovery changes the graph hundreds of times in a row, and a notification can be lost.
        sleep(Duration::from_millis(10)).await;
        let _ = timeout(Duration::from_secs(1), changed.notified()).await;
    }
}

/// A dead predecessor may have run another tree, and so left goals on actions that this one does not use.
#[derive(Default)]
struct Search {
    seen: HashSet<String>,
    watchers: Vec<Arc<ActionClient>>,
}

impl Search {
    fn widen(mut self, hub: &Hub) -> Self {
        let used: HashSet<_> = hub.actions.all().iter().map(|client| client.name.clone()).collect();
        self.seen.insert(format!("{}/execute_tree", hub.node.name));
        for (topic, _) in hub.node.topics().unwrap_or_default() {
            if let Some(action) = topic
                .strip_suffix("/_action/status")
                .filter(|&action| !used.contains(action) && self.seen.insert(action.into()))
            {
                self.watchers.extend(hub.action_watcher(action).inspect_err(|why| tracing::debug!("{why}")));
            }
        }
        self
    }
}
