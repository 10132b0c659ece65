//! The thread that publishes what the executor reports, so that no subscriber or large message can slow a tick.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use foldhash::HashMap;
use r2r::QosProfile;
use serde::Serialize;
use tokio::sync::mpsc::UnboundedSender;

use super::health::Health;
use super::hub::{Hub, LATCHED};
use super::message::{Message, MessageType};
use super::rcl::{Publisher, Result};
use crate::monitor::wire::{
    BlackboardEntry, Entry, NodeEvent, NodeNote, Stamp, TreeEvents, TreeNode, TreeState, TreeStatus, TreeStructure,
};
use crate::tree::Event;
use crate::{Program, Status, Tree, Value};

/// The part of the status whose change is news.
#[derive(Clone, Default, PartialEq)]
pub struct Summary {
    pub run: u64,
    pub status: Status,
    /// It has finished or been halted, and will not be ticked again.
    pub is_over: bool,
    pub paused: bool,
    pub running: Vec<u32>,
    pub message: String,
    pub unconfirmed: Vec<String>,
    /// The runs that sent the unconfirmed goals.
    pub cancelling_runs: Vec<u64>,
}

/// A status, with what `execute_tree` needs besides to follow its runs.
pub struct RunNews {
    pub status: TreeStatus,
    pub is_over: bool,
    pub cancelling_runs: Vec<u64>,
}

/// What goes with the status that is sent once a second.
pub struct Heartbeat {
    /// The run-time error that has ended the tree.
    pub error: Option<String>,
}

/// Consecutive events, each with its time and tick.
pub struct Batch {
    pub run: u64,
    pub program: Arc<Program>,
    pub first: u64,
    pub dropped: u64,
    pub events: Vec<(Stamp, u64, Event)>,
}

/// A [`TreeState`] whose values have not been made into text yet.
pub struct Snapshot {
    state: TreeState,
    program: Arc<Program>,
    /// By note.
    feedback: Vec<Option<Value>>,
    values: Vec<Option<Value>>,
}

impl Snapshot {
    pub fn of(run: u64, tree: &Tree, next_event: u64, hidden_failures: &HashMap<u32, u64>, stamp: Stamp) -> Self {
        let (status, result) = tree.statuses().map(|(status, result)| (status as u8, result as u8)).unzip();
        let mut hidden = hidden_failures.clone();
        let notes = tree.notes().map(|note| {
            let (running_for, hidden_failures) =
                (note.running_for.unwrap_or_default().as_secs_f64(), hidden.remove(&note.node).unwrap_or(0));
            (
                NodeNote {
                    node: note.node,
                    reason: note.reason.into(),
                    running_for,
                    hidden_failures,
                    ..NodeNote::default()
                },
                note.feedback,
            )
        });
        let (mut notes, feedback): (Vec<_>, _) = notes.unzip();
        notes.extend(hidden.into_iter().map(|(node, hidden_failures)| NodeNote {
            node,
            hidden_failures,
            ..NodeNote::default()
        }));
        let state = TreeState { stamp, run, next_event, status, result, notes, blackboard: Vec::new() };
        Self {
            state,
            program: tree.program().clone(),
            feedback,
            values: tree.values().map(|value| value.cloned()).collect(),
        }
    }

    fn into_state(self) -> TreeState {
        let Self { mut state, program, feedback, values } = self;
        for (note, feedback) in state.notes.iter_mut().zip(feedback) {
            note.feedback = feedback.map(|value| value.to_short_json().to_string()).unwrap_or_default();
        }
        state.blackboard.extend(program.entries().zip(values).filter_map(|((key, owner), value)| {
            let scope = owner.map_or(-1, |owner| owner as i32);
            Some(BlackboardEntry { scope, key: key.into(), value: value?.to_short_json().to_string() })
        }));
        state
    }
}

pub enum Report {
    /// A run begins, with its number and label, or there is no tree.
    Structure(Option<(u64, Arc<str>, Arc<Program>)>),
    Status {
        summary: Summary,
        figures: TreeStatus,
        program: Option<Arc<Program>>,
        heartbeat: Option<Heartbeat>,
    },
    Events(Batch),
    State(Snapshot),
}

struct Topics {
    status: Publisher,
    tree: Publisher,
    events: Publisher,
    state: Publisher,
    /// Reports that have been sent and not yet published.
    backlog: AtomicUsize,
}

/// The tick thread's end.
pub struct Reporter {
    topics: Arc<Topics>,
    reports: mpsc::Sender<Report>,
}

impl Reporter {
    /// Gives the work of the other end too, which returns once the reporter is dropped.
    ///
    /// Each status also goes to `statuses`.
    pub fn new(hub: Arc<Hub>, statuses: UnboundedSender<RunNews>) -> Result<(Self, impl FnOnce() + Send)> {
        let open = |name, type_name: &str, qos| {
            Publisher::new(&hub.node, name, MessageType::load(&format!("bt_executor/msg/{type_name}"))?, qos)
        };
        let topics = Arc::new(Topics {
            status: open("~/status", "TreeStatus", LATCHED)?,
            tree: open("~/tree", "TreeStructure", LATCHED)?,
            events: open("~/events", "TreeEvents", QosProfile::default().keep_last(100))?,
            state: open("~/state", "TreeState", LATCHED)?,
            backlog: 0.into(),
        });
        let (reports, inbox) = mpsc::channel();
        let mut desk = Desk { topics: topics.clone(), health: Health::new(hub), statuses };
        let work = move || {
            for report in inbox {
                desk.publish(report);
                desk.topics.backlog.fetch_sub(1, Relaxed);
            }
            desk.topics.status.flush(Duration::from_millis(200));
            desk.topics.events.flush(Duration::from_millis(50));
        };
        Ok((Self { topics, reports }, work))
    }

    pub fn send(&self, report: Report) {
        self.topics.backlog.fetch_add(1, Relaxed);
        // If the other end has panicked, the process is on its way out.
        let _ = self.reports.send(report);
    }

    /// Whether events and states should be skipped for now.
    pub fn is_behind(&self) -> bool {
        self.topics.backlog.load(Relaxed) > 16
    }

    /// Whether even changes of status should be merged for now.
    pub fn is_swamped(&self) -> bool {
        self.topics.backlog.load(Relaxed) > 256
    }

    pub fn event_subscribers(&self) -> usize {
        self.topics.events.subscribers()
    }

    pub fn state_subscribers(&self) -> usize {
        self.topics.state.subscribers()
    }
}

/// Publishes a struct that mirrors the topic's type.
pub fn publish(publisher: &Publisher, plain: &impl Serialize) {
    if let Err(why) = Message::from_plain(publisher.message_type, plain).and_then(|message| publisher.publish(&message))
    {
        tracing::warn!("cannot publish a {}: {why}", publisher.message_type.name);
    }
}

struct Desk {
    topics: Arc<Topics>,
    health: Health,
    statuses: UnboundedSender<RunNews>,
}

impl Desk {
    fn publish(&mut self, report: Report) {
        match report {
            Report::Structure(run) => {
                publish(&self.topics.tree, &run.map(|(run, label, it)| structure(run, &label, &it)).unwrap_or_default())
            }
            Report::Events(batch) => publish(&self.topics.events, &events(batch)),
            Report::State(snapshot) => publish(&self.topics.state, &snapshot.into_state()),
            Report::Status { summary, figures, program, heartbeat } => {
                let Summary {
                    run,
                    status,
                    is_over,
                    paused,
                    running,
                    message,
                    unconfirmed: unconfirmed_cancels,
                    cancelling_runs,
                } = summary;
                let running =
                    program.iter().flat_map(|program| running.iter().map(|&node| program.node(node).path())).collect();
                let status = TreeStatus { run, status, paused, running, message, unconfirmed_cancels, ..figures };
                publish(&self.topics.status, &status);
                if let Some(Heartbeat { error }) = heartbeat {
                    self.health.publish(&status, error);
                }
                let _ = self.statuses.send(RunNews { status, is_over, cancelling_runs });
            }
        }
    }
}

fn structure(run: u64, label: &str, program: &Program) -> TreeStructure {
    let nodes = program.nodes().map(|node| TreeNode {
        parent: node.parent().map_or(-1, |parent| parent.index as i32),
        id: node.id().into(),
        name: node.name().into(),
        kind: node.kind().name().into(),
        line: node.place().line() as u32,
        ports: node.attributes().map(|(key, value)| Entry { key: key.into(), value: value.into() }).collect(),
    });
    TreeStructure { run, tree: label.into(), main_tree: program.main_tree().into(), nodes: nodes.collect() }
}

fn events(Batch { run, program, first, dropped, events }: Batch) -> TreeEvents {
    let mut reasons: HashMap<u32, String> = HashMap::default();
    let events = events.into_iter().map(|(stamp, tick, Event { node, status, reason, hides })| {
        let mut reason = reason.map(String::from).unwrap_or_default();
        if status == Status::Failure {
            reasons.insert(node, reason.clone());
        }
        if let Some(hidden) = hides {
            let why =
                reasons.get(&hidden).filter(|why| !why.is_empty()).map(|why| format!(": {why}")).unwrap_or_default();
            reason = format!("hid the failure of {}{why}", program.node(hidden).label());
        }
        NodeEvent {
            stamp,
            tick,
            node,
            id: program.node(node).id().into(),
            status,
            reason,
            hides: hides.map_or(-1, |it| it as i32),
        }
    });
    TreeEvents { run, first, dropped, events: events.collect() }
}
