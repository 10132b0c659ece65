//! The node.

fn main() -> std::process::ExitCode {
    bt_executor::ros::run(bt_executor::Registry::default())
}
