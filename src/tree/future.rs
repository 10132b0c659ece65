//! Leaves written as Rust functions.

use std::sync::Arc;
use std::task::{self, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;

use super::{Behavior, Context, Fault};
use crate::registry::{Direction, NodeType};
use crate::{Status, Value};

/// The values of a leaf's input ports.
#[derive(Debug)]
pub struct Inputs(Vec<(Arc<str>, Value)>);

impl Inputs {
    fn read(context: &Context) -> Result<Self, Fault> {
        let ports = context.node_type().ports.iter().enumerate();
        let given = ports.filter(|(index, port)| {
            port.direction != Direction::Output && (!port.optional || context.get(*index).is_some())
        });
        let read = |index, port: &crate::PortSpec| context.read(index, |value| port.port_type.fit(value.clone()));
        given.map(|(index, port)| Ok((port.name.clone(), read(index, port)?))).collect::<Result<_, _>>().map(Self)
    }

    /// A port's value. Only an optional port can have none.
    pub fn get(&self, port: &str) -> Result<&Value, Fault> {
        let found = self.0.iter().find(|(name, _)| &**name == port);
        found.map(|(_, value)| value).ok_or_else(|| format!("the port `{port}` has no value").into())
    }
}

/// How an action ended.
#[derive(Debug)]
pub struct Outcome {
    failure: Option<String>,
    outputs: Vec<(&'static str, Value)>,
}

impl Outcome {
    /// SUCCESS.
    pub fn success() -> Self {
        Self { failure: None, outputs: Vec::new() }
    }

    /// FAILURE, and why.
    pub fn failure(reason: impl Into<String>) -> Self {
        Self { failure: Some(reason.into()), outputs: Vec::new() }
    }

    /// Writes an output port too.
    pub fn with(mut self, port: &'static str, value: impl Into<Value>) -> Self {
        self.outputs.push((port, value.into()));
        self
    }
}

impl NodeType {
    /// Makes a leaf of an `async` function. Ticks poll its future, and a halt drops it.
    pub fn action<F>(self, start: impl Fn(Inputs) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Outcome, Fault>> + Send + 'static,
    {
        let start: Start = Arc::new(move |inputs| start(inputs).boxed());
        self.prepared(move |_| {
            let start = start.clone();
            Ok(Box::new(move || Ok(Box::new(Action { start: start.clone(), running: None }))))
        })
    }

    /// Makes a leaf of a function that answers at once. `None` means unknown, and is RUNNING.
    pub fn condition(self, ask: impl Fn(&Inputs) -> Result<Option<bool>, Fault> + Send + Sync + 'static) -> Self {
        self.behavior(Condition(Arc::new(ask)))
    }
}

type Running = BoxFuture<'static, Result<Outcome, Fault>>;
type Start = Arc<dyn Fn(Inputs) -> Running + Send + Sync>;

struct Action {
    start: Start,
    running: Option<Running>,
}

impl Behavior for Action {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if context.status().is_complete() {
            context.keep_reason();
            return Ok(context.status());
        }
        let mut future = match self.running.take() {
            Some(future) => future,
            None => (self.start)(Inputs::read(context)?),
        };
        let Poll::Ready(outcome) = future.poll_unpin(&mut task::Context::from_waker(context.waker())) else {
            self.running = Some(future);
            return Ok(Status::Running);
        };
        let Outcome { failure, outputs } = outcome?;
        for (name, value) in outputs {
            let port = context.node_type().ports.iter().position(|port| &*port.name == name);
            context.set(port.ok_or_else(|| format!("it wrote `{name}`, which is not one of its ports"))?, Some(value));
        }
        Ok(failure.map_or(Status::Success, |reason| context.fail(&reason)))
    }

    fn halt(&mut self, _: &mut Context) {
        self.running = None;
    }
}

type Ask = dyn Fn(&Inputs) -> Result<Option<bool>, Fault> + Send + Sync;

#[derive(Clone)]
struct Condition(Arc<Ask>);

impl Behavior for Condition {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        Ok((self.0)(&Inputs::read(context)?)?.map_or(Status::Running, Status::from))
    }
}
