//! The findings about guards, timing and clean-ups. Each has trees that give it, and near misses that must not.

use crate::support::*;

const BINDINGS: &str = "leaves:
  IsOk: &guard {topic: ok, type: a/B, when: msg.data}
  IsOkOrFails: {<<: *guard, when_unknown: failure}
  IsOkOrWaits: {<<: *guard, when_unknown: wait}
  Work: &action {action: work, type: a/B, goal: {}, ports: {x: 1}, outputs: {e: result.code, left: feedback.left}}
  Other: *action
  Careful: {<<: *action, outcomes: {rejected: {outputs: {e: 0}}, error: {outputs: {e: 0}}}}
  Retreat: {<<: *action, safety_critical: true}
  Check: &service {service: check, type: a/B}
  CheckOrFails: {<<: *service, outcomes: {error: failure}}
  Brake: {<<: *service, safety_critical: true}
  Stop: {publish: stop, type: a/B}";

/// XML from the short form `Parent port='1'[Child, Child]`.
fn xml(short: &str) -> String {
    let (mut xml, mut open) = (String::new(), Vec::new());
    for piece in short.split_inclusive(['[', ']', ',']) {
        let node = piece.trim_end_matches(['[', ']', ',']).trim();
        if piece.ends_with('[') {
            open.push(node.split(' ').next().unwrap());
            xml += &format!("<{node}>");
        } else if !node.is_empty() {
            xml += &format!("<{node}/>");
        }
        if piece.ends_with(']') {
            xml += &format!("</{}>", open.pop().unwrap());
        }
    }
    xml
}

#[track_caller]
fn assert_finds(code: &str, is_error: bool, words: &str, trees: &[&str]) {
    for tree in trees {
        let found = check(&xml(tree), BINDINGS);
        assert_eq!(
            (found.errors(), found.warnings()),
            (is_error.into(), (!is_error).into()),
            "{tree}: {:?}",
            lines(&found)
        );
        assert_only(&found, code, words);
    }
}

#[track_caller]
fn assert_sound(trees: &[&str]) {
    for tree in trees {
        assert_eq!(lines(&check(&xml(tree), BINDINGS)), [""; 0], "{tree}");
    }
}

#[test]
fn a_guard_that_leads_straight_to_a_critical_leaf_must_say_what_no_data_means() {
    let trees = [
        "ReactiveFallback[IsOk, Brake]",
        "ReactiveFallback[IsOk, Sequence[Script code='x := 1', Stop, Brake]]",
        "Fallback[ReactiveSequence[IsOk, Work], Retreat]",
        "WhileDoElse[IsOk, Work, Brake]",
        "TryCatch[Parallel[KeepRunningUntilFailure[IsOk], Work], Brake]",
        "Sequence[Inverter[IsOk], Brake]",
        "ReactiveFallback[Timeout msec='0'[IsOk], Brake]",
        "ReactiveFallback[Sequence[IsOk, IsOkOrFails], Brake]",
    ];
    assert_finds("blind-safety-guard", true, "`when_unknown: failure` goes on to", &trees);
    let on_success = ["Sequence[IsOk, Brake]", "Sequence[Timeout msec='9'[IsOk], Brake]"];
    assert_finds("blind-safety-guard", true, "`when_unknown: success` goes on to `Brake`", &on_success);
    let service = ["ReactiveSequence[Fallback[Check, Brake], Work]"];
    assert_finds("blind-safety-guard", true, "`outcomes: {error: failure}`", &service);
    assert_sound(&[
        "ReactiveFallback[IsOkOrFails, Brake]",
        "ReactiveFallback[IsOkOrWaits, Brake]",
        "ReactiveFallback[Timeout msec='9'[IsOk], Brake]",
        "Sequence[IsOk, Work, Brake]",
        "Parallel[KeepRunningUntilFailure[IsOk], Brake]",
        "ReactiveSequence[IsOk, TryCatch catch_on_halt='true'[Work, Sequence[Brake, Stop]]]",
        "ReactiveFallback[Check, Brake]",
        "ReactiveSequence[Fallback[CheckOrFails, Brake], Work]",
    ]);
}

#[test]
fn an_inverter_that_makes_no_data_a_go_ahead_is_a_warning() {
    let trees = [
        "ReactiveSequence[Inverter[IsOkOrFails], Work]",
        "ReactiveSequence[Inverter[Timeout msec='9'[IsOk]], Work]",
        "Sequence[Inverter[Sequence[IsOk, IsOkOrFails]], Sleep msec='1', Work]",
        "Parallel[KeepRunningUntilFailure[Inverter[IsOkOrFails]], Work]",
    ];
    assert_finds("blind-go-ahead", false, "`Work` (<tree>:1) runs blind", &trees);
    assert_sound(&[
        "ReactiveSequence[Inverter[IsOk], Work]",
        "ReactiveSequence[Timeout msec='9'[Inverter[IsOk]], Work]",
        "ReactiveFallback[Sequence[Inverter[IsOkOrFails], Brake], Work]",
        "ReactiveFallback[Sequence[Inverter[IsOkOrFails], Stop], Work]",
        "ReactiveSequence[Inverter _allow='blind-go-ahead'[IsOkOrFails], Work]",
    ]);
}

#[test]
fn a_guard_that_a_parallel_asks_once_is_a_warning() {
    let trees =
        ["Parallel[IsOk, Work]", "ParallelAll[Work, Inverter[IsOk]]", "Parallel[Retry num_attempts='3'[IsOk], Work]"];
    assert_finds("guard-asked-once", false, "`ReactiveSequence`", &trees);
    assert_sound(&[
        "Parallel[KeepRunningUntilFailure[IsOk], Work]",
        "Parallel[IsOk, IsOk]",
        "Parallel[ReactiveSequence[IsOk, Sleep msec='9'], Work]",
        "PipelineSequence[IsOk, Work]",
    ]);
}

#[test]
fn two_slow_children_of_a_reactive_parent_are_a_warning() {
    let trees = [
        "ReactiveSequence[Work, Other]",
        "ReactiveFallback[IsOk, Timeout msec='9'[Work], Other]",
        "ReactiveSequence[Sequence[IsOk, Sleep msec='9'], Work]",
        "ReactiveSequence[Work, Check]",
        "ReactiveSequence[Parallel[Other, Stop], Work]",
        "WhileDoElse[Work, Other]",
        "ReactiveFallback[Retry num_attempts='2'[IsOk], Other]",
        "ReactiveSequence[SequenceWithMemory[IsOk, IsOk], Work]",
        "ReactiveSequence[RateController[Other], Work]",
    ];
    assert_finds("starts-over", false, "starts over for ever", &trees);
    assert_sound(&[
        "ReactiveSequence[Check, Work]",
        "ReactiveSequence[Work, Stop]",
        "ReactiveSequence[Retry num_attempts='-1'[IsOk], Work]",
        "ReactiveSequence[Fallback[IsOk, Other], Work]",
        "ReactiveFallback[Sequence[IsOk, Other], Work]",
        "ReactiveFallback[Timeout msec='9'[IsOk], Other]",
        "ReactiveSequence[RunOnce[Other], Work]",
        "ReactiveSequence[Other _skipIf='is_set(x)', Work]",
    ]);
}

#[test]
fn a_clean_up_that_cannot_finish_in_a_tick_is_a_warning_or_an_error() {
    let caught = |catch| format!("TryCatch catch_on_halt='true'[Work, {catch}]");
    for catch in
        ["Other", "Sequence[Brake, Sleep msec='9', Stop]", "Repeat num_cycles='3'[Stop]", "Parallel[Other, Brake]"]
    {
        assert_finds("unfinished-clean-up", false, "gives one tick", &[&caught(catch)]);
    }
    for catch in ["Retreat", "Sequence[Other, Brake]", "AsyncSequence[Stop, Brake]", "Delay delay_msec='9'[Brake]"] {
        assert_finds("unfinished-clean-up", true, "never runs the safety-critical", &[&caught(catch)]);
    }
    assert_sound(&[&caught("Sequence[Retry num_attempts='3'[Brake], Check, Stop]"), "TryCatch[Work, Retreat]"]);
}

#[test]
fn reading_an_output_after_a_failure_that_unsets_it_is_a_warning() {
    let trees = [
        "Fallback[Work e='{e}', ScriptCondition code='e == 104', Other]",
        "Sequence[Script code='e := 0', ForceSuccess[Work e='{e}'], Other _skipIf='e == 0']",
        "RecoveryNode[Sequence[Work e='{e}', Stop], Other x='{e}']",
        "Work e='{e}' _onFailure='last := e'",
    ];
    assert_finds("unset-after-failure", false, "`is_set(e)`", &trees);
    assert_sound(&[
        "Sequence[Work e='{e}', ScriptCondition code='e == 0']",
        "Fallback[Work e='{e}', ScriptCondition code='is_set(e) &amp;&amp; e == 104', Other]",
        "Fallback[Work e='{e}', Sequence[ScriptCondition code='is_set(e)', Other x='{e}']]",
        "Fallback[Work e='{e}', Sequence[Other e='{e}', ScriptCondition code='e == 0']]",
        "Fallback[Careful e='{e}', ScriptCondition code='e == 104']",
        "Sequence[Retry num_attempts='3'[Fallback[Work e='{e}', ForceFailure[Stop]]], Other x='{e}']",
        "Work e='{e}' _onSuccess='last := e'",
    ]);
}
