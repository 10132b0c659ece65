//! The leaf that publishes a message.

use std::sync::Arc;
use std::time::Duration;

use super::filling::Unfilled;
use super::{Bound, Endpoint};
use crate::ros::hub::Outlet;
use crate::{Behavior, Context, Fault, Status};

pub(super) struct Publish {
    pub bound: Arc<Bound>,
    pub outlet: Endpoint<Arc<Outlet>>,
}

impl Behavior for Publish {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        const POLL: Duration = Duration::from_millis(20);
        let (Bound { logic, filling, safety_critical, .. }, now) = (&*self.bound, self.outlet.hub.stamp());
        logic.require_inputs(context)?;
        let message = match filling.fill(logic.scope(context), now) {
            Ok(message) => message,
            Err(Unfilled::Misfit(why)) => return Ok(context.fail(&why)),
            Err(Unfilled::Wrong(error)) => return Err(error.into()),
        };
        let Some(outlet) = self.outlet.get(logic, context)? else { return Ok(Status::Running) };
        // A message sent before discovery has matched the subscribers reaches nobody.
        let is_heard = |subscribers| outlet.discovery.has_settled(subscribers) || (*safety_critical && subscribers > 0);
        if !(outlet.discovery.is_over() || logic.qos.latched == Some(true) || is_heard(outlet.publisher.subscribers()))
        {
            context.explain_text(&format!("waiting for the subscribers of {}", outlet.name));
            context.wake_at(context.now() + POLL);
            return Ok(Status::Running);
        }
        Ok(match outlet.publisher.publish(&message) {
            Ok(()) => Status::Success,
            Err(why) => context.fail(&format!("cannot publish on {}: {why}", outlet.name)),
        })
    }
}
