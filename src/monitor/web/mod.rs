//! The web server of `bt view`: a page that is part of the binary, and the JSON that it polls.

mod api;
mod guard;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Router, middleware};
use tokio::net::TcpListener;

use self::guard::Guard;
use super::model::SharedModel;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The D3 modules, each after those that it needs.
const D3: &str = concat!(
    include_str!("vendor/d3-color.min.js"),
    include_str!("vendor/d3-dispatch.min.js"),
    include_str!("vendor/d3-ease.min.js"),
    include_str!("vendor/d3-hierarchy.min.js"),
    include_str!("vendor/d3-selection.min.js"),
    include_str!("vendor/d3-timer.min.js"),
    include_str!("vendor/d3-drag.min.js"),
    include_str!("vendor/d3-interpolate.min.js"),
    include_str!("vendor/d3-transition.min.js"),
    include_str!("vendor/d3-zoom.min.js"),
);

/// The path, the media type and the content of each file.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/d3.js", SCRIPT, D3),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/diagram.js", SCRIPT, include_str!("page/diagram.js")),
    ("/paint.js", SCRIPT, include_str!("page/paint.js")),
    ("/panels.js", SCRIPT, include_str!("page/panels.js")),
    ("/text.js", SCRIPT, include_str!("page/text.js")),
    ("/timeline.js", SCRIPT, include_str!("page/timeline.js")),
    ("/tree.js", SCRIPT, include_str!("page/tree.js")),
];

/// A listening socket.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// Listens on `address`.
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await.map_err(|error| {
            let remedy = if error.kind() == io::ErrorKind::AddrInUse { "; --port 0 picks a free port" } else { "" };
            io::Error::new(error.kind(), format!("cannot listen on {address}: {error}{remedy}"))
        })?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// A URL that opens the page on this machine.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        format!("http://{address}/")
    }

    /// Answers requests for ever. Every route only reads.
    pub async fn serve(self, model: SharedModel) -> io::Result<()> {
        let mut router: Router = api::routes(model);
        for &(path, media_type, content) in FILES {
            router = router.route(path, get(move || async move { ([(CONTENT_TYPE, media_type)], content) }));
        }
        let guard = Guard::new(self.address.ip(), &rustix::system::uname().nodename().to_string_lossy());
        axum::serve(self.listener, router.layer(middleware::from_fn_with_state(guard, guard::check))).await
    }
}
