//! The leaf that publishes a message. The outbox sends it after the tick.
//!
//! A new publisher reaches only the subscribers that discovery has found. The leaf is RUNNING until that is all of them,
//! so a halt takes its message back. What is critical, or has no later tick, is left to the outbox instead.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::{FutureExt, TryFutureExt};

use super::filling::Unfilled;
use super::{Bound, Endpoint};
use crate::ros::Lock;
use crate::ros::message::Message;
use crate::ros::outlet::Outlet;
use crate::ros::requests::{Content, Priority, Word};
use crate::tree::Trust;
use crate::{Behavior, Context, Fault, Status};

pub(super) struct Publish {
    bound: Arc<Bound>,
    outlet: Endpoint<Arc<Outlet>>,
    /// How many subscribers have had the message while the leaf waits for the others.
    heard_by: usize,
}

impl Publish {
    pub fn new(bound: Arc<Bound>, outlet: Endpoint<Arc<Outlet>>) -> Self {
        Self { bound, outlet, heard_by: 0 }
    }

    fn say(&self, content: Content, priority: Priority) {
        self.outlet.hub.words.held().push(Word { leaf: self.bound.id.clone(), content, priority });
    }

    fn say_to_all(&mut self, outlet: Arc<Outlet>, message: Message, context: &mut Context) -> Status {
        const POLL: Duration = Duration::from_millis(20);
        if context.status() != Status::Running {
            self.heard_by = 0;
        }
        if outlet.is_discovered() {
            if self.heard_by == 0 || outlet.listeners() > self.heard_by {
                self.say(Content::Message(outlet, message), Priority::Ordinary);
            }
            return Status::Success;
        }
        outlet.log_wait();
        context.explain_text(&format!("waiting for discovery to find the subscribers of {}", outlet.name));
        context.wake_at(context.now() + POLL);
        // Waiting has each subscriber hear the message once. But it may be what stops a robot that has been set moving.
        let listeners = outlet.listeners();
        if listeners > self.heard_by && self.outlet.hub.robot_may_move.load(Relaxed) {
            self.heard_by = listeners;
            self.say(Content::Message(outlet, message), Priority::Ordinary);
        }
        Status::Running
    }
}

impl Behavior for Publish {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let Bound { logic, filling, safety_critical, .. } = &*self.bound;
        logic.require_inputs(context)?;
        let message = match filling.fill(logic.scope(context), self.outlet.hub.stamp()) {
            Ok(message) => message,
            Err(Unfilled::Misfit(why)) => return Ok(context.fail(&why)),
            Err(Unfilled::Wrong(error)) => return Err(error.into()),
        };
        let priority = match safety_critical {
            true => Priority::Critical,
            false if context.is_cleaning_up() || context.precedes_critical() => Priority::LastWord,
            false => Priority::Ordinary,
        };
        let content = match (self.outlet.get(logic, context)?.cloned(), priority) {
            (Some(outlet), Priority::Ordinary) if context.trust() != Trust::Outdated => {
                return Ok(self.say_to_all(outlet, message, context));
            }
            // Under a reactive parent, waiting would halt the branch that this message comes before.
            (Some(outlet), Priority::Ordinary) if context.is_asked_again() => Content::Message(outlet, message),
            (_, Priority::Ordinary) => return Ok(Status::Running),
            (Some(outlet), _) => Content::Message(outlet, message),
            (None, _) => {
                let outlet = self.outlet.eventually(logic, context)?;
                Content::Opening(outlet.map_ok(|outlet| Content::Message(outlet, message)).boxed())
            }
        };
        self.say(content, priority);
        Ok(Status::Success)
    }
}
