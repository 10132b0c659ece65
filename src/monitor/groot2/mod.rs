//! The read-only part of Groot2's monitoring protocol, as BehaviorTree.CPP 4.10 answers it.
//!
//! A request is a six-byte header (protocol, type, request ID) and perhaps a payload. A reply repeats
//! the header with a UUID added, and then has its own payload. A refusal is `error` and a text.

#[cfg(test)]
mod tests;
mod xml;

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use uuid::Uuid;
use zeromq::{Endpoint, RepSocket, Socket, SocketRecv, SocketSend, ZmqMessage};

use super::model::{Look, Model, Run, SharedModel};
use crate::Status;

const PROTOCOL: u8 = 2;
/// Added to a node's last status to say that it is idle again.
const IDLE_AFTER: u8 = 10;
/// Replies go out one at a time, so a client that stops reading must not hold up the others for long.
const SEND_TIMEOUT: Duration = Duration::from_secs(2);

/// A listening socket.
pub struct Server {
    socket: RepSocket,
    endpoint: Endpoint,
}

impl Server {
    /// Listens on loopback. The protocol has no authentication, so no other address is offered.
    pub async fn bind(port: u16) -> io::Result<Self> {
        let mut socket = RepSocket::new();
        let endpoint = socket.bind(&format!("tcp://127.0.0.1:{port}")).await.map_err(|error| {
            io::Error::other(format!("cannot listen for Groot2 on port {port}: {error}; give --groot2 another port"))
        })?;
        Ok(Self { socket, endpoint })
    }

    /// Where clients connect.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Answers requests for ever.
    pub async fn serve(mut self, model: &SharedModel) {
        let instance = Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{:?}", SystemTime::now()).as_bytes());
        loop {
            // An error concerns one client, which has left or does not speak the protocol.
            let Ok(request) = self.socket.recv().await else {
                tokio::task::yield_now().await;
                continue;
            };
            let frames: Vec<&[u8]> = request.iter().map(AsRef::as_ref).collect();
            let (header, payload) = match reply(&model.lock(), &instance, &frames, Instant::now()) {
                Ok(reply) => reply,
                Err(refusal) => (b"error".to_vec(), Some(refusal.into())),
            };
            let mut message = ZmqMessage::from(header);
            if let Some(payload) = payload {
                message.push_back(payload.into());
            }
            let _ = tokio::time::timeout(SEND_TIMEOUT, self.socket.send(message)).await;
        }
    }
}

/// A header, and the payload if the request has an answer.
type Reply = (Vec<u8>, Option<Vec<u8>>);

fn reply(model: &Model, instance: &Uuid, request: &[&[u8]], now: Instant) -> Result<Reply, &'static str> {
    let Some(header @ &[PROTOCOL, kind, _, _, _, _]) = request.first().copied() else {
        return Err("wrong request header");
    };
    let run = || match model.run() {
        None => Err("no tree has been received from the executor"),
        Some(run) if run.nodes.len() > usize::from(u16::MAX) => Err("the protocol allows 65535 nodes at most"),
        Some(run) => Ok(run),
    };
    let payload = match (kind, request) {
        (b'T', _) => Some(xml::write(&run()?.tree).map_err(|_| "the tree cannot be written as XML")?),
        // The protocol cannot mark a status as old, and a dead executor must not look alive.
        (b'S', _) if model.silence(now).is_some() => return Err("the executor is silent"),
        (b'S', _) => Some(statuses(run()?)),
        (b'B', [_, names]) => Some(blackboards(run()?, &String::from_utf8_lossy(names))?),
        (b'B', _) => return Err("must be 2 parts message"),
        // Groot2 lists and clears hooks when it connects and leaves. There never are any.
        (b'D', _) => Some(b"[]".to_vec()),
        (b'A' | b'X', _) => None,
        (b'I' | b'R' | b'U', _) => return Err("this server is read-only"),
        (b'r' | b't', _) => return Err("recording is not supported; use ros2 bag record"),
        _ => return Err("Request not recognized"),
    };
    // A client knows by a new UUID that its copy of the tree is out of date.
    let tree = Uuid::new_v5(instance, &model.epoch().to_le_bytes());
    Ok(([header, tree.as_bytes()].concat(), payload))
}

/// Groot2's number for a node. BehaviorTree.CPP counts from 1.
fn uid(node: usize) -> u16 {
    node as u16 + 1
}

fn statuses(run: &Run) -> Vec<u8> {
    let records = run.nodes.iter().enumerate().flat_map(|(index, node)| {
        let code = match (node.status, node.look) {
            (Status::Idle, Look::Success) => IDLE_AFTER + Status::Success as u8,
            (Status::Idle, Look::Failure) => IDLE_AFTER + Status::Failure as u8,
            (Status::Idle, Look::Skipped) => IDLE_AFTER + Status::Skipped as u8,
            (Status::Idle, Look::Halted) => IDLE_AFTER + Status::Running as u8,
            (status, _) => status as u8,
        };
        let [low, high] = uid(index).to_le_bytes();
        [low, high, code]
    });
    records.collect()
}

fn blackboards(run: &Run, names: &str) -> Result<Vec<u8>, &'static str> {
    let instances = xml::instance_names(&run.tree);
    let mut scopes: BTreeMap<_, _> = instances.iter().map(|(&node, name)| (name.as_str(), node as i32)).collect();
    scopes.insert(&run.tree.main_tree, -1);
    let mut boards = BTreeMap::new();
    for name in names.split(';') {
        let Some(scope) = scopes.remove(name) else { continue };
        let entries = run.blackboard.iter().filter(|entry| entry.scope == scope).map(|entry| {
            // A value that was shortened may no longer be JSON.
            (&entry.key, serde_json::from_str(&entry.value).unwrap_or_else(|_| Value::from(entry.value.as_str())))
        });
        boards.insert(name, entries.collect::<BTreeMap<_, _>>());
    }
    // BehaviorTree.CPP answers nil when it knows none of the names.
    rmp_serde::to_vec(&Some(boards).filter(|boards| !boards.is_empty())).map_err(|_| "the blackboard cannot be encoded")
}
