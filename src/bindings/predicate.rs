//! The leaf that computes from its ports alone.

use std::sync::Arc;

use super::expression::Unchecked;
use super::{Interface, Logic};
use crate::{Behavior, Context, Fault, NodeType, Status};

pub(super) fn implement(declared: NodeType, logic: Logic) -> NodeType {
    let logic = Arc::new(logic);
    declared.prepared(move |site| {
        let errors = logic.check_site(site.ports, &Unchecked(Interface::Predicate));
        if !errors.is_empty() {
            return Err(errors);
        }
        let logic = logic.clone();
        Ok(Box::new(move || Ok(Box::new(Predicate(logic.clone())))))
    })
}

struct Predicate(Arc<Logic>);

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
        Ok(logic.write_outputs(context, 0, None)?.map_or(Status::Success, |missing| context.fail(&missing)))
    }
}
