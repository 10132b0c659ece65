//! The leaf that publishes a message. The outbox sends it after the tick.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::{FutureExt, TryFutureExt};

use super::filling::Unfilled;
use super::{Bound, Endpoint};
use crate::ros::Lock;
use crate::ros::outlet::Outlet;
use crate::ros::requests::{Content, Word};
use crate::{Behavior, Context, Fault, Status};

pub(super) struct Publish {
    pub bound: Arc<Bound>,
    pub outlet: Endpoint<Arc<Outlet>>,
}

impl Behavior for Publish {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        const POLL: Duration = Duration::from_millis(20);
        let (Bound { id, logic, filling, safety_critical, .. }, hub) = (&*self.bound, self.outlet.hub.clone());
        logic.require_inputs(context)?;
        let message = match filling.fill(logic.scope(context), hub.stamp()) {
            Ok(message) => message,
            Err(Unfilled::Misfit(why)) => return Ok(context.fail(&why)),
            Err(Unfilled::Wrong(error)) => return Err(error.into()),
        };
        let is_last_word = context.is_cleaning_up() || context.precedes_critical();
        let content = if is_last_word {
            let outlet = self.outlet.eventually(logic, context)?;
            Content::Opening(outlet.map_ok(|outlet| Content::Message(outlet, message)).boxed())
        } else {
            let Some(outlet) = self.outlet.get(logic, context)? else { return Ok(Status::Running) };
            // Waiting has every subscriber hear the message once. What may stop a robot cannot wait, and is repeated.
            if !(outlet.is_discovered() || *safety_critical || hub.robot_may_move.load(Relaxed)) {
                outlet.log_wait();
                context.explain_text(&format!("waiting for discovery to find the subscribers of {}", outlet.name));
                context.wake_at(context.now() + POLL);
                return Ok(Status::Running);
            }
            Content::Message(outlet.clone(), message)
        };
        hub.words.held().push(Word { leaf: id.clone(), content, is_critical: *safety_critical, is_last_word });
        Ok(Status::Success)
    }
}
