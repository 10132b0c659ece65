//! The JSON that the page polls.
//!
//! The page asks again only when it has drawn the last answer, so a slow page has no backlog, and
//! the server keeps nothing for it.

use std::time::{Instant, SystemTime};

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use crate::monitor::model::{Change, History, Look, NodeView, Run, SharedModel, Summary};
use crate::monitor::wire::{BlackboardEntry, TreeNode};

/// How many changes are listed at a time.
const LISTED: u64 = 100;
/// How many parts the timeline's overview has at most.
const MARKS: u64 = 400;

#[derive(Clone)]
struct Api {
    model: SharedModel,
    /// Tells this process from an earlier one on the same port, which a page may have outlived.
    started: u128,
}

/// What the page has, and what it wants.
#[derive(Deserialize)]
struct Wish {
    /// The epoch of its tree.
    epoch: Option<String>,
    /// The revision of its nodes, if they are live ones.
    revision: Option<u64>,
    /// The number of a change, to see the past.
    at: Option<u64>,
}

#[derive(Serialize)]
struct Frame<'a> {
    epoch: String,
    summary: Summary,
    /// Absent if the page has it.
    tree: Option<&'a [TreeNode]>,
    scene: Option<Scene<'a>>,
    timeline: Option<Timeline<'a>>,
}

/// The nodes at one time.
#[derive(Serialize)]
struct Scene<'a> {
    time: f64,
    /// Absent in the past.
    revision: Option<u64>,
    /// The executor's message, in the past.
    message: Option<&'a str>,
    /// Whether the nodes that are not listed are blank. Otherwise they are unchanged.
    whole: bool,
    nodes: Vec<(usize, &'a NodeView)>,
    deciding: Vec<usize>,
    /// Absent if it is unchanged or, in the past, unknown.
    blackboard: Option<&'a [BlackboardEntry]>,
}

#[derive(Serialize)]
struct Timeline<'a> {
    first: u64,
    end: u64,
    /// The change that the scene follows, in the past.
    at: Option<u64>,
    changes: Vec<(u64, &'a Change)>,
    /// The gravest change in each part: 0 for a plain one, 1 for a halt, 2 for a failure, 3 for hiding one.
    marks: Vec<u8>,
}

/// The routes under `/api`.
pub fn routes(model: SharedModel) -> Router {
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    Router::new().route("/api/frame", get(frame)).with_state(Api { model, started })
}

async fn frame(State(api): State<Api>, Query(wish): Query<Wish>) -> Response {
    let model = api.model.lock();
    let epoch = format!("{}-{}", api.started, model.epoch());
    let has_tree = wish.epoch.as_ref() == Some(&epoch);
    let mut frame = Frame { epoch, summary: model.summary(Instant::now()), tree: None, scene: None, timeline: None };
    let Some(run) = model.run() else { return Json(frame).into_response() };

    let history = run.history();
    let at = wish.at.filter(|_| has_tree).map(|at| at.max(history.range().start));
    let moment = at.and_then(|at| history.moment(at));
    frame.tree = (!has_tree).then_some(&run.tree.nodes);
    frame.timeline = Some(timeline(history, at.filter(|_| moment.is_some())));
    frame.scene = Some(match &moment {
        None => live(run, wish.revision.filter(|_| has_tree)),
        Some(moment) => Scene {
            time: moment.time,
            revision: None,
            message: Some(moment.message),
            whole: true,
            nodes: not_blank(&moment.nodes),
            deciding: run.tree.deciding(&moment.nodes),
            blackboard: moment.blackboard,
        },
    });
    Json(frame).into_response()
}

fn live(run: &Run, known: Option<u64>) -> Scene<'_> {
    let nodes = match known {
        Some(known) => run.nodes.iter().enumerate().filter(|(index, _)| run.revised[*index] > known).collect(),
        None => not_blank(&run.nodes),
    };
    Scene {
        time: run.clock,
        revision: Some(run.revision),
        message: None,
        whole: known.is_none(),
        nodes,
        deciding: run.tree.deciding(&run.nodes),
        blackboard: known.is_none_or(|known| run.blackboard_revised > known).then_some(&run.blackboard),
    }
}

fn not_blank(nodes: &[NodeView]) -> Vec<(usize, &NodeView)> {
    let blank = NodeView::default();
    nodes.iter().enumerate().filter(|(_, node)| **node != blank).collect()
}

fn timeline(history: &History, at: Option<u64>) -> Timeline<'_> {
    let std::ops::Range { start: first, end } = history.range();
    let parts = MARKS.min(end - first);
    let mut marks = vec![0; parts as usize];
    for (number, change) in history.since(first) {
        let gravity = match change.look {
            _ if change.hides.is_some() => 3,
            Look::Failure => 2,
            Look::Halted => 1,
            _ => 0,
        };
        let mark = &mut marks[((number - first) * parts / (end - first)) as usize];
        *mark = gravity.max(*mark);
    }
    let listed_end = at.map_or(end, |at| end.min(at + LISTED / 2));
    let changes = history.since(listed_end.saturating_sub(LISTED)).take(LISTED as usize).collect();
    Timeline { first, end, at, changes, marks }
}
