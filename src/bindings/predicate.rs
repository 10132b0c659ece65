//! The leaf that computes from its ports alone.

use std::sync::Arc;

use super::Logic;
use crate::{Behavior, Context, Fault, Status};

#[derive(Clone)]
pub(super) struct Predicate(pub Arc<Logic>);

impl Behavior for Predicate {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        let logic = &self.0;
        logic.require_inputs(context)?;
        if let Some(when) = &logic.when
            && !when.test(logic.scope(context))?
        {
            context.explain("its `when` is false");
            return Ok(Status::Failure);
        }
        logic.write_outputs(context, 0, None)?;
        Ok(Status::Success)
    }
}
