//! Status maps, constants and scripts. The engine runs these itself.

use crate::tree::Op;
use crate::{Kind, NodeType, PortSpec, PortType};

pub(super) fn declare() -> Vec<NodeType> {
    let code = || PortSpec::input("code", PortType::Script, "The script.");
    vec![
        NodeType::new(Kind::Decorator, "Inverter", "Swaps its child's SUCCESS and FAILURE.").native(Op::Inverter),
        NodeType::new(Kind::Decorator, "ForceSuccess", "Succeeds when its child ends. A hidden failure is logged.")
            .native(Op::ForceSuccess),
        NodeType::new(Kind::Decorator, "ForceFailure", "Fails when its child ends.").native(Op::ForceFailure),
        NodeType::new(Kind::Action, "AlwaysSuccess", "Succeeds.").native(Op::AlwaysSuccess),
        NodeType::new(Kind::Action, "AlwaysFailure", "Fails.").native(Op::AlwaysFailure),
        NodeType::new(Kind::Action, "Script", "Runs a script and succeeds.").port(code()).native(Op::Script),
        NodeType::new(Kind::Condition, "ScriptCondition", "Succeeds if a script's last statement is true.")
            .port(code())
            .native(Op::ScriptCondition),
    ]
}
