//! Status maps, constants and scripts. The engine runs these itself.

use crate::Status::{Failure, Success};
use crate::registry::Role;
use crate::tree::Op;
use crate::{Kind, NodeType, PortSpec, PortType};

pub(super) fn declare() -> Vec<NodeType> {
    let code = || PortSpec::input("code", PortType::Script, "The script.");
    vec![
        NodeType::new(Kind::Decorator, "Inverter", "Swaps its child's SUCCESS and FAILURE.").native(Op::Inverter),
        NodeType::new(Kind::Decorator, "ForceSuccess", "Succeeds when its child ends. A hidden failure is logged.")
            .native(Op::ForceSuccess),
        NodeType::new(Kind::Decorator, "ForceFailure", "Fails when its child ends.").native(Op::ForceFailure),
        NodeType::new(Kind::Action, "AlwaysSuccess", "Succeeds.")
            .role(Role::Constant(Success))
            .native(Op::AlwaysSuccess),
        NodeType::new(Kind::Action, "AlwaysFailure", "Fails.").role(Role::Constant(Failure)).native(Op::AlwaysFailure),
        NodeType::new(Kind::Action, "Script", "Runs a script and succeeds.")
            .port(code())
            .role(Role::Write { can_fail: false })
            .native(Op::Script),
        NodeType::new(Kind::Condition, "ScriptCondition", "Succeeds if a script's last statement is true.")
            .port(code())
            .role(Role::Test)
            .native(Op::ScriptCondition),
    ]
}
