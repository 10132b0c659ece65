//! Keeps other web sites out.
//!
//! A site that the user visits can make the browser call this server. The Origin check stops that,
//! and the Host check stops a site that points its own name at this address (DNS rebinding).

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

/// Trusted types make the browser refuse any attempt to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// The names under which the server may be reached.
#[derive(Clone)]
pub struct Guard {
    is_loopback: bool,
    names: Vec<String>,
}

impl Guard {
    /// The guard of a server that listens on `address`, on the machine of that name.
    pub fn new(address: IpAddr, machine: &str) -> Self {
        let mut names = vec!["localhost".to_owned()];
        if !address.is_loopback() {
            names.extend([machine.to_owned(), format!("{machine}.local")]);
        }
        Self { is_loopback: address.is_loopback(), names }
    }

    /// The port is not checked, so that a tunnel may use another.
    fn knows(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || !self.is_loopback,
            Err(_) => self.names.iter().any(|name| name.eq_ignore_ascii_case(authority.host())),
        }
    }

    fn refusal(&self, headers: &HeaderMap) -> Option<&'static str> {
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let Some(host) = host.filter(|host| self.knows(host)) else {
            return Some("unknown Host: open this page by its IP address\n");
        };
        let is_own = |origin: &HeaderValue| origin.as_bytes().eq_ignore_ascii_case(format!("http://{host}").as_bytes());
        (!headers.get_all(header::ORIGIN).iter().all(is_own)).then_some("requests from another Origin are refused\n")
    }
}

/// Refuses a foreign request, and adds the security headers to every response.
pub async fn check(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let mut response = match guard.refusal(request.headers()) {
        Some(refusal) => (StatusCode::FORBIDDEN, refusal).into_response(),
        None => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_hosts_and_their_own_origin_pass() {
        // Host, Origin, and whether they pass on loopback and on every interface.
        let cases = [
            ("127.0.0.1:8080", None, [true, true]),
            ("[::1]:8080", None, [true, true]),
            ("LOCALHOST:9000", Some("http://localhost:9000"), [true, true]),
            ("192.0.2.7:8080", None, [false, true]),
            ("robot.local:8080", None, [false, true]),
            ("other.example:8080", None, [false, false]),
            ("localhost.other.example", None, [false, false]),
            ("", None, [false, false]),
            ("localhost:8080", Some("http://localhost:3000"), [false, false]),
            ("localhost:8080", Some("null"), [false, false]),
        ];
        for (host, origin, expected) in cases {
            let mut headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static(host))]);
            headers.extend(origin.map(|origin| (header::ORIGIN, HeaderValue::from_static(origin))));
            let passes = |address: [u8; 4]| Guard::new(address.into(), "robot").refusal(&headers).is_none();
            assert_eq!([[127, 0, 0, 1], [0; 4]].map(passes), expected, "{host} {origin:?}");
        }
    }
}
