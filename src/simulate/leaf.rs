//! A leaf that answers from a list.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::scenario::Entries;
use crate::input::yaml::Yaml;
use crate::registry::{Port, SiteError};
use crate::{Behavior, Context, Fault, NodeType, Status};

pub(super) struct Answer {
    pub status: Status,
    /// The leaf is RUNNING for this long first.
    pub takes: Duration,
    /// By port.
    pub outputs: Entries,
}

/// What all the leaves with one ID answer, in turn.
pub(super) struct Answers {
    pub key: Yaml,
    pub list: Vec<Answer>,
    pub next: AtomicUsize,
}

/// The leaves that a tick reached, and those that it halted.
#[derive(Default)]
pub(super) struct Log {
    wanted: AtomicBool,
    lists: Mutex<[Vec<usize>; 2]>,
}

impl Log {
    fn lists(&self) -> MutexGuard<'_, [Vec<usize>; 2]> {
        self.lists.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, wanted: bool) {
        self.wanted.store(wanted, Relaxed);
        self.lists().iter_mut().for_each(Vec::clear);
    }

    pub fn take(&self) -> [Vec<usize>; 2] {
        std::mem::take(&mut self.lists())
    }

    fn note(&self, halted: bool, leaf: usize) {
        if self.wanted.load(Relaxed) {
            self.lists()[usize::from(halted)].push(leaf);
        }
    }
}

pub(super) fn scripted(declared: NodeType, index: usize, answers: Arc<Answers>, log: Arc<Log>) -> NodeType {
    declared.prepared(move |site| {
        let is_written =
            |name: &str| answers.list.iter().flat_map(|answer| &answer.outputs).any(|(port, _)| port == name);
        let is_literal = |&port: &usize| matches!(site.ports[port], Port::Literal(_)) && is_written(&site.names[port]);
        if let Some(port) = (0..site.ports.len()).find(is_literal) {
            let message = format!("the scenario writes `{}`, so it must name a key, in braces", site.names[port]);
            return Err(vec![SiteError { code: "bad-port-value", port: Some(port), message }]);
        }
        let leaf = Scripted { index, answers: answers.clone(), log: log.clone(), ports: site.names.into(), busy: None };
        Ok(Box::new(move || Ok(Box::new(leaf.clone()))))
    })
}

#[derive(Clone)]
struct Scripted {
    index: usize,
    answers: Arc<Answers>,
    log: Arc<Log>,
    ports: Arc<[Arc<str>]>,
    /// The answer that it is taking time over, and when that ends.
    busy: Option<(usize, Duration)>,
}

impl Behavior for Scripted {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let Answers { list, next, .. } = &*self.answers;
        self.log.note(false, self.index);
        let (turn, end) = self.busy.take().unwrap_or_else(|| {
            let turn = next.load(Relaxed);
            next.store(if turn + 1 == list.len() { 0 } else { turn + 1 }, Relaxed);
            (turn, context.now().saturating_add(list[turn].takes))
        });
        if context.now() < end {
            self.busy = Some((turn, end));
            return Ok(Status::Running);
        }
        for (name, value) in &list[turn].outputs {
            if let Some(port) = self.ports.iter().position(|port| **port == **name) {
                context.set(port, value.clone());
            }
        }
        Ok(list[turn].status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.busy = None;
        self.log.note(true, self.index);
    }

    fn lacks_data(&mut self, _: &mut Context) -> bool {
        let next = &self.answers.list[self.answers.next.load(Relaxed)];
        next.status == Status::Running || !next.takes.is_zero()
    }

    fn ended_ago(&self, now: Duration) -> Option<Duration> {
        now.checked_sub(self.busy?.1)
    }
}
