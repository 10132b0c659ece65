//! The commands that look at a running ROS system.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr};

use bt_executor::monitor::{self, ViewOptions};
use bt_executor::ros::{self, Feed, Signals};
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum Command {
    /// Print a binding to start from, for an action, a service or a topic that is running.
    Bind {
        /// Its ROS name.
        name: String,
    },
    /// Show a running tree in the terminal, or as plain lines when piped.
    Watch(Executor),
    /// Serve a read-only web page that shows a running tree.
    View {
        #[command(flatten)]
        executor: Executor,
        /// The page's port; 0 picks a free one.
        #[arg(long, default_value_t = 8080)]
        port: u16,
        /// The address to listen on. Anyone who can reach it can read the tree and its blackboard.
        #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into())]
        address: IpAddr,
        /// Also serve Groot2's monitoring protocol, on this port of loopback.
        #[arg(long, value_name = "PORT")]
        groot2: Option<u16>,
    },
}

#[derive(Args)]
pub struct Executor {
    /// The executor's name, such as /robot1/bt_executor. Needed only if there are several.
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
}

pub fn run(command: Command) -> io::Result<()> {
    let (executor, options) = match command {
        Command::Bind { name } => {
            return io::stdout().write_all(ros::starting_binding(&name).map_err(io::Error::other)?.as_bytes());
        }
        Command::Watch(executor) => (executor, None),
        Command::View { executor, port, address, groot2 } => (executor, Some(ViewOptions { address, port, groot2 })),
    };
    let show = async {
        let (feed, updates) = Feed::open(executor.node.as_deref()).await.map_err(io::Error::other)?;
        let shown = async {
            match options {
                Some(options) => monitor::view(feed.executor.clone(), options, updates).await,
                None => monitor::watch(feed.executor.clone(), updates).await,
            }
        };
        tokio::select! {
            shown = shown => shown,
            Err(why) = feed.confirm_alone(), if executor.node.is_none() => Err(io::Error::other(why)),
        }
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut signals = Signals::new()?;
        tokio::select! {
            shown = show => shown,
            () = signals.next() => Ok(()),
        }
    })
}
