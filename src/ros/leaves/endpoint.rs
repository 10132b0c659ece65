//! A leaf's action, service or topic. It is opened at load, unless its name comes from the blackboard.

use std::sync::Arc;
use std::task::{self, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::oneshot;

use crate::bindings::{Logic, Scope};
use crate::input::quoted;
use crate::ros::chores;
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

pub(super) type Opening<T> = BoxFuture<'static, Result<T, String>>;

enum State<T> {
    Closed,
    Opening(Opening<T>),
    Open(T),
}

pub(super) struct Endpoint<T> {
    pub hub: Arc<Hub>,
    open: Arc<Open<T>>,
    /// The name that `state` is for, if the name can change.
    changing_name: Option<String>,
    state: State<T>,
}

impl<T: Clone + Send + 'static> Endpoint<T> {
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

    fn begin_opening(&self, name: String) -> Opening<T> {
        let (hub, open, (done, opened)) = (self.hub.clone(), self.open.clone(), oneshot::channel());
        chores::run(move || drop(done.send(open(&hub, &name))));
        opened.map(|opened| opened.unwrap_or_else(|_| Err("opening it has panicked".into()))).boxed()
    }

    /// The endpoint that the ports name now, or `None` while another thread opens it.
    pub fn get(&mut self, logic: &Logic, context: &mut Context) -> Result<Option<&T>, Fault> {
        if self.is_fixed() {
            return Ok(self.current());
        }
        let wanted = name(logic, logic.scope(context))?;
        loop {
            // A leaf opens one name at a time, so that a name which changes at every tick cannot pile up work.
            if let State::Opening(opening) = &mut self.state {
                let Poll::Ready(opened) = opening.poll_unpin(&mut task::Context::from_waker(context.waker())) else {
                    context.explain_text(&format!("opening {wanted}"));
                    return Ok(None);
                };
                self.state = State::Closed;
                self.state = State::Open(opened?);
            }
            if self.current().is_some() && self.changing_name.as_ref() == Some(&wanted) {
                return Ok(self.current());
            }
            chores::discard(std::mem::replace(&mut self.state, State::Closed));
            self.state = State::Opening(self.begin_opening(wanted.clone()));
            self.changing_name = Some(wanted.clone());
        }
    }

    /// The endpoint that the ports name now, for a leaf that will have no later tick in which to get it.
    pub fn eventually(&self, logic: &Logic, context: &Context) -> Result<Opening<T>, Fault> {
        let wanted = if self.is_fixed() { None } else { Some(name(logic, logic.scope(context))?) };
        Ok(match self.current() {
            Some(open) if self.changing_name == wanted => std::future::ready(Ok(open.clone())).boxed(),
            _ => self.begin_opening(wanted.unwrap_or_default()),
        })
    }
}
