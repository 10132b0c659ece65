//! What a guard with no data does to the nodes round it. A scripted condition that answers RUNNING is blind.

use serde_json::{Value as Json, json};

use crate::support::*;

const BINDINGS: &str = "leaves:
  Ok: &guard {topic: ok, type: a/B, when: msg.data}
  Clear: *guard
  Work: &action {action: work, type: a/B}
  Blink: *action
  Brake: {<<: *action, safety_critical: true}
  Stop: {publish: stop, type: a/B}";

const WATCH: &str = "<KeepRunningUntilFailure><Ok/></KeepRunningUntilFailure>";

/// `ok` and `clear` are the guards' answers in turn: `S`, `F`, or `?` for no data. There is a tick for each of `ticks`.
#[track_caller]
fn run(tree: &str, ticks: usize, ok: &str, clear: &str) -> Vec<Json> {
    let answers = |letters: &str| -> Vec<_> {
        letters.chars().map(|it| ["SUCCESS", "FAILURE", "RUNNING"]["SF?".find(it).unwrap()]).collect()
    };
    let leaves = json!({
        "Ok": answers(ok), "Clear": answers(clear),
        "Work": "RUNNING", "Blink": "RUNNING", "Brake": "RUNNING", "Stop": "SUCCESS",
    });
    let scenario = json!({"ticks": ticks, "leaves": leaves, "blackboard": {"n": 0}});
    try_simulate(tree, &scenario.to_string(), BINDINGS).unwrap_or_else(|errors| panic!("{errors}\n{tree}")).0
}

#[test]
fn a_blind_guard_holds_the_siblings_that_run_beside_it() {
    for (parent, guard) in [("Parallel", WATCH), ("ParallelAll", WATCH), ("PipelineSequence", "<Ok/>")] {
        let tree = format!("<{parent}>{guard}<Sequence><Script code='n += 1'/><Work/></Sequence></{parent}>");
        let ticks = run(&tree, 5, "?S??S", "S");
        assert_eq!(show(&ticks), "R Ok, R Ok Work, R Ok !Work, R Ok, R Ok Work", "{parent}");
        assert_eq!([&ticks[0]["blackboard"]["n"], &ticks[4]["blackboard"]["n"]], [0, 1], "{parent}");
    }
}

#[test]
fn a_sibling_before_the_guard_does_not_start_either() {
    let tree = format!("<Parallel><Sequence><Stop/><Work/></Sequence>{WATCH}</Parallel>");
    assert_eq!(show(&run(&tree, 5, "?SS??", "S")), "R Ok, R Ok, R Stop Work Ok, R Work Ok !Work, R Ok");
    assert_eq!(show(&run(&tree, 1, "S", "S")), "R Stop Work Ok");
}

#[test]
fn the_timers_of_a_held_branch_stand_still() {
    let tree = format!("<Parallel>{WATCH}<Timeout msec='250'><Work/></Timeout></Parallel>");
    let wanted = "R Ok Work, R Ok !Work, R Ok, R Ok, R Ok, R Ok Work, R Ok Work, F Ok !Work";
    assert_eq!(show(&run(&tree, 8, "S????SSS", "S")), wanted);
    let tree = format!("<Sequence><Parallel success_count='1'>{WATCH}<Sleep msec='50'/></Parallel><Work/></Sequence>");
    assert_eq!(show(&run(&tree, 5, "S??SS", "S")), "R Ok, R Ok, R Ok, R Ok Work, R Work");
}

#[test]
fn a_critical_leaf_starts_and_runs_on_beside_a_blind_guard() {
    let tree =
        format!("<Parallel>{WATCH}<Parallel><Work/><Timeout msec='250'><Brake/></Timeout></Parallel></Parallel>");
    assert_eq!(show(&run(&tree, 3, "?S?", "S")), "R Ok Brake, R Ok Work Brake, R Ok Brake !Work");
    assert_eq!(run(&tree, 4, "?", "S")[3]["status"], "FAILURE");
}

#[test]
fn a_branch_with_actions_of_its_own_holds_nobody_and_a_guard_is_never_held() {
    let tree = "<Parallel><ReactiveSequence><Ok/><Work/></ReactiveSequence><Blink/></Parallel>";
    assert_eq!(show(&run(tree, 2, "S?", "S")), "R Ok Work Blink, R Ok Blink !Work");
    let tree = format!("<Parallel>{WATCH}{}<Work/></Parallel>", WATCH.replace("Ok", "Clear"));
    assert_eq!(show(&run(&tree, 2, "?", "SF")), "R Ok Clear, F Ok Clear !Ok");
}

#[test]
fn a_pipeline_does_not_succeed_past_a_blind_guard() {
    let tree = "<Sequence><PipelineSequence><Ok/><Clear/></PipelineSequence><Work/></Sequence>";
    assert_eq!(show(&run(tree, 3, "S?S", "?SS")), "R Ok Clear, R Ok Clear, R Ok Clear Work");
}

#[test]
fn nothing_starts_on_an_answer_from_before_a_wait() {
    for tree in [
        "<Sequence><Ok/><Clear/><Work/></Sequence>",
        "<SequenceWithMemory back_to_back='true'><Ok/><Clear/><Work/></SequenceWithMemory>",
        "<TryCatch><Ok/><Clear/><Work/><AlwaysSuccess/></TryCatch>",
        "<Sequence><Fallback><Inverter><Ok/></Inverter><Inverter><Clear/></Inverter><Work/></Fallback><AlwaysFailure/></Sequence>",
        "<Sequence><RoundRobin><Inverter><Ok/></Inverter><Inverter><Clear/></Inverter><Work/></RoundRobin><AlwaysFailure/></Sequence>",
        "<Sequence><Ok/><Script code='n += 1'/><ReactiveSequence><Clear/><Work/></ReactiveSequence></Sequence>",
        "<IfThenElse><Ok/><Sequence><Clear/><Work/></Sequence></IfThenElse>",
        "<Sequence><Parallel><Ok/><Clear/></Parallel><Work/></Sequence>",
    ] {
        assert_eq!(show(&run(tree, 2, "SF", "?S")), "R Ok Clear, F Ok !Clear", "{tree}");
        assert_eq!(show(&run(tree, 2, "SS", "?S")), "R Ok Clear, R Ok Clear Work", "{tree}");
    }
    let tree = "<Sequence><Ok/><Clear/><Work/></Sequence>";
    assert_eq!(show(&run(tree, 4, "S?S", "?S")), "R Ok Clear, R Ok !Clear, R Ok Clear Work, R Work");
}

#[test]
fn a_guard_that_an_action_has_followed_is_not_asked_again() {
    let tree = "<Sequence><Ok/><Stop/><Clear/><Work/></Sequence>";
    assert_eq!(show(&run(tree, 2, "SF", "?S")), "R Ok Stop Clear, R Clear Work");
    let tree = "<Sequence><Ok/><ReactiveSequence><Clear/><Work/></ReactiveSequence></Sequence>";
    assert_eq!(show(&run(tree, 3, "SF", "S?S")), "R Ok Clear Work, R Clear !Work, R Clear Work");
}

#[test]
fn asking_again_repeats_no_count_and_uses_up_no_change() {
    let tree = "<Sequence><Script code='m := 0'/><Ok _onSuccess='n += 1'/><WasEntryUpdated entry='m'/>
        <Script code='m += 1'/><Clear/><Work/></Sequence>";
    let last = run(tree, 3, "S", "??S").pop().unwrap();
    assert_eq!((&last["ticked"], &last["blackboard"]), (&json!(["Ok", "Clear", "Work"]), &json!({"m": 1, "n": 1})));
}

#[test]
fn a_timeout_over_a_blind_guard_fails_until_the_data_is_back() {
    let tree = "<ReactiveFallback><Timeout msec='150'><Ok/></Timeout><Work/></ReactiveFallback>";
    let wanted = "R Ok, R Ok, R Ok Work !Ok, R Ok Work !Ok, R Ok Work !Ok, R Ok Work, R Ok !Work";
    assert_eq!(show(&run(tree, 7, "?????F?", "S")), wanted);
}

#[test]
fn a_clean_up_runs_after_a_run_time_error() {
    let caught = |work| format!("<TryCatch catch_on_halt='true'>{work}<Sequence><Stop/><Stop/></Sequence></TryCatch>");
    for tree in [
        caught("<ScriptCondition code='unset'/>"),
        format!("<Parallel>{}<ScriptCondition code='unset'/></Parallel>", caught("<Work/>")),
        format!("<Parallel>{}<AlwaysFailure/></Parallel>", caught("<Work _onHalted='unset'/>")),
    ] {
        let tick = run(&tree, 1, "S", "S").remove(0);
        assert!(show(std::slice::from_ref(&tick)).contains("Stop Stop"), "{tree}: {tick}");
        assert!(tick["message"].as_str().unwrap().contains("`unset` has no value"), "{tree}: {tick}");
    }
}

#[test]
fn a_loop_whose_count_drops_halts_its_child() {
    let scenario = "{blackboard: {laps: 3}, set_before: {3: {laps: 1}}, leaves: {A: [SUCCESS, RUNNING]}}";
    assert_eq!(trace("<Repeat num_cycles='{laps}'><A/></Repeat>", scenario), "R A, R A, S !A");
}

#[test]
fn a_hold_does_not_keep_a_critical_leaf_from_being_reached() {
    let timed = "<ReactiveFallback><Timeout msec='150'><Clear/></Timeout><Sequence><Stop/><Brake/></Sequence></ReactiveFallback>";
    let ticks = run(&format!("<Parallel>{WATCH}{timed}</Parallel>"), 3, "?", "?");
    assert_eq!(show(&ticks), "R Ok Clear, R Ok Clear, R Ok Clear Stop Brake !Clear");
}

#[test]
fn asking_again_does_not_trip_over_what_the_tree_has_written_since() {
    for tree in [
        "<Sequence><ScriptCondition code='n == 0'/><Script code='n += 1'/><Clear/><Work/></Sequence>",
        "<IfThenElse><ScriptCondition code='n == 0'/><Sequence><Script code='n := 1'/><Clear/><Work/></Sequence><Blink/></IfThenElse>",
        "<IfThenElse><ScriptCondition code='n == 1'/><Blink/><Sequence><Script code='n := 1'/><Clear/><Work/></Sequence></IfThenElse>",
        "<Sequence><ScriptCondition code='true'/><Script code='m := n'/><UnsetBlackboard key='n'/><Clear/><Work/></Sequence>",
        "<Sequence><WaitValueUpdate entry='n'><ScriptCondition code='true'/></WaitValueUpdate><Clear/><Work/></Sequence>",
    ] {
        assert_eq!(show(&run(tree, 2, "S", "?S")), "R Clear, R Clear Work", "{tree}");
    }
}

#[test]
fn a_script_condition_that_has_turned_false_during_a_wait_starts_nothing() {
    let tree = "<Sequence><ScriptCondition code='go'/><Clear/><Work/><Script code='go := false'/></Sequence>";
    let scenario =
        "{blackboard: {go: true}, set_before: {2: {go: false}}, leaves: {Clear: [RUNNING, SUCCESS], Work: RUNNING}}";
    assert_eq!(show(&try_simulate(tree, scenario, BINDINGS).unwrap().0), "R Clear, F !Clear");
}

#[test]
fn a_guard_is_asked_again_wherever_it_stands_in_a_parallel_and_after_a_halt() {
    let tree = "<Sequence><Parallel><Clear/><Ok/></Parallel><Work/></Sequence>";
    assert_eq!(show(&run(tree, 2, "SF", "?S")), "R Clear Ok, F Clear Ok");
    let tree = "<SequenceWithMemory back_to_back='true'><Ok/><Clear/><Work/></SequenceWithMemory>";
    let scenario = "{halt_before: [2], leaves: {Ok: [SUCCESS, FAILURE], Clear: [RUNNING, SUCCESS], Work: RUNNING}}";
    assert_eq!(show(&try_simulate(tree, scenario, BINDINGS).unwrap().0), "R Ok Clear, F Ok !Clear");
}

#[test]
fn a_retry_of_a_timeout_that_has_given_up_is_still_blind() {
    let tree = "<Parallel><Retry num_attempts='-1'><Timeout msec='50'><Ok/></Timeout></Retry><Work/></Parallel>";
    assert_eq!(show(&run(tree, 4, "????S", "S")), "R Ok, R Ok Ok !Ok !Ok, R Ok !Ok, R Ok Work");
}

#[test]
fn a_timeout_waits_again_once_the_tree_has_been_elsewhere() {
    let tree =
        "<Retry num_attempts='2'><Sequence><Sleep msec='150'/><Timeout msec='50'><Ok/></Timeout></Sequence></Retry>";
    assert_eq!(show(&run(tree, 7, "???S", "S")), "R, R, R Ok, R Ok !Ok, R, R Ok, S Ok");
}
