//! The node with two leaves of its own, for the tests: `Nap` awaits a tokio timer, and `Panic` panics.

use std::time::Duration;

use bt_executor::{Kind, NodeType, Outcome, Registry};

fn main() -> std::process::ExitCode {
    let mut registry = Registry::default();
    registry.add(NodeType::new(Kind::Action, "Nap", "Waits for 50 ms.").action(|_| async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        Ok(Outcome::success())
    }));
    registry.add(NodeType::new(Kind::Condition, "Panic", "Panics.").condition(|_| panic!("as the tree asked")));
    bt_executor::ros::run(registry)
}
