//! A leaf's action, service or topic. It is opened at load, unless its name comes from the blackboard.

use std::sync::Arc;
use std::task::{self, Poll};

use futures::FutureExt;
use tokio::task::JoinHandle;

use crate::bindings::{Logic, Scope};
use crate::input::quoted;
use crate::ros::hub::Hub;
use crate::{Context, Fault};

/// The name that a binding gives in `scope`.
pub(super) fn name(logic: &Logic, scope: Scope) -> Result<String, String> {
    let name = logic.name.value(scope).map_err(|error| error.to_string())?.to_text()?.trim().to_owned();
    let relative = name.strip_prefix("~/").or(name.strip_prefix('/')).unwrap_or(&name);
    let is_word = |word: &str| {
        word.starts_with(|c: char| !c.is_ascii_digit()) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if relative.split('/').all(is_word) {
        return Ok(name);
    }
    Err(format!("{} is not a ROS name, which is words of letters, digits and `_` between single `/`", quoted(&name)))
}

type Open<T> = dyn Fn(&Hub, &str) -> Result<T, String> + Send + Sync;

enum State<T> {
    Closed,
    Opening(JoinHandle<Result<T, String>>),
    Open(T),
}

pub(super) struct Endpoint<T> {
    pub hub: Arc<Hub>,
    open: Arc<Open<T>>,
    /// The name that `state` is for, if the name can change.
    changing_name: Option<String>,
    state: State<T>,
}

impl<T: Send + 'static> Endpoint<T> {
    pub fn new(
        hub: Arc<Hub>,
        fixed_name: Option<&str>,
        open: impl Fn(&Hub, &str) -> Result<T, String> + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let state = fixed_name.map_or(Ok(State::Closed), |name| open(&hub, name).map(State::Open))?;
        Ok(Self { hub, open: Arc::new(open), changing_name: fixed_name.is_none().then(String::new), state })
    }

    pub fn is_fixed(&self) -> bool {
        self.changing_name.is_none()
    }

    /// The endpoint as it last was.
    pub fn current(&self) -> Option<&T> {
        if let State::Open(open) = &self.state { Some(open) } else { None }
    }

    /// The endpoint that the ports name now, or `None` while another thread opens it.
    pub fn get(&mut self, logic: &Logic, context: &mut Context) -> Result<Option<&T>, Fault> {
        let Some(current) = &mut self.changing_name else { return Ok(self.current()) };
        let wanted = name(logic, logic.scope(context))?;
        if wanted != *current || matches!(self.state, State::Closed) {
            current.clone_from(&wanted);
            let (hub, open) = (self.hub.clone(), self.open.clone());
            let opening = State::Opening(self.hub.runtime.spawn_blocking(move || open(&hub, &wanted)));
            self.hub.discard(std::mem::replace(&mut self.state, opening));
        }
        if let State::Opening(task) = &mut self.state {
            let Poll::Ready(opened) = task.poll_unpin(&mut task::Context::from_waker(context.waker())) else {
                context.explain_text(&format!("opening {current}"));
                return Ok(None);
            };
            self.state = State::Closed;
            self.state = State::Open(opened.map_err(|error| error.to_string())??);
        }
        Ok(self.current())
    }
}
