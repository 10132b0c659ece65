//! What the recorded traces do not reach: the change watchers, and the deliberate differences.

use serde_json::json;

use crate::support::*;

const LEAVES: &str = "leaves: {A: SUCCESS, F: FAILURE, R: RUNNING, RS: [RUNNING, SUCCESS], SF: [SUCCESS, FAILURE]}";

/// The goal is written again at tick 2, and changes at tick 3.
fn with_goals(tree: &str, key: &str) -> String {
    trace(
        tree,
        &format!("{{ticks: 4, set_before: {{1: {{{key}: [1]}}, 2: {{{key}: [1]}}, 3: {{{key}: [2]}}}}, {LEAVES}}}"),
    )
}

#[test]
fn the_goal_watchers_fire_on_a_change_and_not_on_a_write() {
    for (tree, wanted) in [
        ("<GoalUpdated/>", "F, F, S, F"),
        ("<GlobalUpdatedGoal/>", "S, F, S, F"),
        ("<ReactiveFallback><GoalUpdated/><R/></ReactiveFallback>", "R R, R R, S !R, R R"),
        (
            "<PipelineSequence><GoalUpdatedController><A/></GoalUpdatedController><R/></PipelineSequence>",
            "R A R, R R, R A R, R R",
        ),
    ] {
        assert_eq!(with_goals(tree, "goal"), wanted, "{tree}");
        assert_eq!(with_goals(tree, "goals"), wanted, "{tree}");
    }
    assert_eq!(with_goals("<GoalUpdated goal='{target}'/>", "target"), "F, F, S, F");
}

#[test]
fn a_goal_that_is_older_than_a_recovery_does_not_skip_it() {
    let tree = "<Sequence><RS/><ReactiveFallback><GoalUpdated/><A/></ReactiveFallback></Sequence>";
    assert_eq!(with_goals(tree, "goal"), "R RS, S RS A, R RS, S RS A");
}

#[test]
fn a_path_expires_only_while_it_stays_the_same() {
    let scenario = "{ticks: 8, tick_ms: 500, set_before: {1: {path: a}, 2: {path: a}, 5: {path: b}}}";
    assert_eq!(trace("<PathExpiringTimer path='{path}'/>", scenario), "F, F, S, F, F, F, S, F");
}

#[test]
fn nav2s_nodes_keep_their_place() {
    for (tree, wanted) in [
        ("<RoundRobin><F/><A/></RoundRobin>", "S F A, S F A, S F A"),
        ("<RoundRobin wrap_around='false'><SF/><F/></RoundRobin>", "S SF, F F, F SF F"),
        ("<PipelineSequence><SingleTrigger><A/></SingleTrigger><R/></PipelineSequence>", "R A R, F !R, R A R"),
        ("<PipelineSequence><RateController hz='5'><A/></RateController><R/></PipelineSequence>", "R A R, R R, R A R"),
    ] {
        assert_eq!(trace(tree, &format!("{{ticks: 3, {LEAVES}}}")), wanted, "{tree}");
    }
}

#[test]
fn an_endless_loop_over_an_instant_child_ends_its_tick() {
    for tree in ["<Repeat num_cycles='-1'><A/></Repeat>", "<KeepRunningUntilFailure><A/></KeepRunningUntilFailure>"] {
        assert_eq!(trace(&format3(&[("Main", tree)]), &format!("{{ticks: 2, {LEAVES}}}")), "R A, R A");
    }
    let recovery = "<RecoveryNode number_of_retries='-1'><AlwaysFailure/><AlwaysSuccess/></RecoveryNode>";
    assert_eq!(trace(recovery, "ticks: 2"), "R, R");
}

#[test]
fn a_loop_over_a_key_reads_it_once_and_leaves_it_whole() {
    let tree = "<LoopInt queue='{items}' value='{item}'><Script code='sum += item'/></LoopInt>";
    for items in [json!([1, 2]), json!("1;2")] {
        let tick = end(tree, &format!("{{ticks: 6, blackboard: {{sum: 0, items: {items}}}}}"));
        assert_eq!(tick["blackboard"], json!({"items": items, "item": 2, "sum": 6}));
    }
    assert_eq!(
        end(tree, "{blackboard: {sum: 0, items: [1, 2]}, set_before: {2: {items: [9]}}}")["blackboard"]["sum"],
        3
    );
}

#[test]
fn braces_around_a_key_port_name_the_same_key() {
    let tree = "<Sequence><SetBlackboard value='1' output_key='{a}'/><UnsetBlackboard key='{b}'/></Sequence>";
    assert_eq!(end(tree, "blackboard: {a: c, b: a}")["blackboard"], json!({"a": 1}));
}

#[test]
fn work_that_ended_inside_its_timeout_succeeds_however_late_the_tick() {
    for (takes, wanted) in [(400, "R A, S A"), (600, "R A, F !A")] {
        let scenario = format!("{{tick_ms: 1000, leaves: {{A: {{takes_ms: {takes}}}}}}}");
        assert_eq!(trace("<Timeout msec='500'><A/></Timeout>", &scenario), wanted);
    }
}

#[test]
fn a_failure_is_traced_to_the_node_where_it_began() {
    for (tree, wanted) in [
        ("<Sequence name='job'><A/><F/></Sequence>", "job (Sequence)/F failed"),
        ("<Inverter><A/></Inverter>", "Inverter failed: A succeeded"),
        ("<TryCatch><F/><AlwaysFailure/></TryCatch>", "TryCatch/F failed"),
        ("<Timeout msec='50'><R/></Timeout>", "Timeout failed: its time limit passed"),
    ] {
        assert_eq!(end(tree, LEAVES)["message"], wanted);
    }
}

#[test]
fn a_loop_takes_a_list_typed_as_text() {
    let tree = "<LoopString queue='{items}' value='{item}'><Script code='all := all .. item .. \"/\"'/></LoopString>";
    for (items, wanted) in
        [("[A1, B2]", "A1/B2/"), (r#"json:["A1", "B;2"]"#, "A1/B;2/"), (" [] ", ""), ("[a];[b]", "[a]/[b]/")]
    {
        let tick = end(tree, &json!({"blackboard": {"all": "", "items": items}}).to_string());
        assert_eq!((&tick["status"], &tick["blackboard"]["all"]), (&json!("SUCCESS"), &json!(wanted)), "{items}");
    }
    assert_only(&check("<LoopString queue='[A1, B2'><A/></LoopString>", ""), "bad-port-value", "does not parse");
}

#[test]
fn copying_a_key_that_has_no_value_is_a_failure_that_a_parent_can_handle() {
    assert_eq!(trace("<Fallback><SetBlackboard value='{never_set}' output_key='x'/><A/></Fallback>", LEAVES), "S A");
}
