//! Viewers of a running tree. They know the executor only through its topics.
//!
//! One model folds the messages. The terminal, the plain lines, the web page and the Groot2 server
//! only present it.

#[cfg(test)]
mod fixtures;
mod groot2;
mod model;
mod plain;
mod terminal;
mod text;
mod web;
pub mod wire;

use std::io::{self, IsTerminal, Write};
use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use tokio::sync::mpsc::Receiver;

use self::model::{Model, SharedModel};
use self::wire::Update;

/// Shows the tree on standard output: full screen on a terminal, and as plain lines otherwise.
///
/// Returns when the user quits, the reader of a pipe goes away, or `updates` closes. The terminal
/// is restored then, and also if the future is dropped.
pub async fn watch(executor: String, updates: Receiver<Update>) -> io::Result<()> {
    let model = Model::new(executor);
    if io::stdout().is_terminal() { terminal::run(model, updates).await } else { plain::run(model, updates).await }
}

/// Where [`view`] listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViewOptions {
    /// The address of the web page.
    pub address: IpAddr,
    /// The port of the web page. 0 picks a free one.
    pub port: u16,
    /// A port for Groot2's protocol, which is always served on loopback. 0 picks a free one.
    pub groot2: Option<u16>,
}

/// Serves the web page, and Groot2's protocol if asked to, until `updates` closes.
///
/// Once listening, it prints the page's URL on a line of its own, and Groot2's endpoint on the next.
///
/// # Errors
///
/// Fails if a port cannot be opened.
pub async fn view(executor: String, options: ViewOptions, mut updates: Receiver<Update>) -> io::Result<()> {
    let model = SharedModel::new(Model::new(executor));
    let page = web::Server::bind(SocketAddr::new(options.address, options.port)).await?;
    let mut announcement = format!("{}\n", page.url());
    let mut groot2 = None;
    if let Some(port) = options.groot2 {
        let server = groot2.insert(groot2::Server::bind(port).await?);
        announcement += &format!("Groot2: {}\n", server.endpoint());
    }
    // The page is of use even if nobody reads standard output.
    let _ = io::stdout().write_all(announcement.as_bytes());

    let serve_groot2 = async {
        match groot2 {
            Some(server) => server.serve(&model).await,
            None => std::future::pending().await,
        }
    };
    let fold = async {
        while let Some(update) = updates.recv().await {
            model.lock().apply(update, Instant::now());
        }
    };
    tokio::select! {
        result = page.serve(model.clone()) => result,
        () = serve_groot2 => Ok(()),
        () = fold => Ok(()),
    }
}
