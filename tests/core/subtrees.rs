//! Which entry a subtree's key stands for.

use serde_json::json;

use crate::support::*;

#[test]
fn keys_reach_the_caller_only_as_the_call_says() {
    for (ports, code, wanted) in [
        ("", "x := 5", json!({"x": 1})),
        ("y='{x}'", "y += 4", json!({"x": 5})),
        ("x='{=}'", "x += 4", json!({"x": 5})),
        ("y='{@x}'", "y += 4", json!({"x": 5})),
        ("", "@x += 4; @new := 1", json!({"x": 5, "new": 1})),
        ("_autoremap='true'", "x += 4; new := 1; _own := 2", json!({"x": 5, "new": 1})),
        ("_autoremap='false'", "x := 5", json!({"x": 1})),
        ("_autoremap='true' x='7'", "x += 1; seen := x", json!({"x": 1, "seen": 8})),
        ("_autoremap='true' _skipIf='x == 1'", "x := 5", json!({"x": 1})),
        ("a='9' b='10'", "@less := a &lt; b", json!({"x": 1, "less": true})),
    ] {
        let call = format!("<Sequence><Script code='x := 1'/><SubTree ID='T' {ports}/></Sequence>");
        let tree = format4(&[("Main", &call), ("T", &format!("<Script code='{code}'/>"))]);
        assert_eq!(end(&tree, "")["blackboard"], wanted, "{ports}: {code}");
    }
}

#[test]
fn remapping_is_followed_through_every_level() {
    let tree = format4(&[
        ("Main", "<SubTree ID='One' a='{top}'/>"),
        ("One", "<SubTree ID='Two' _autoremap='true'/>"),
        ("Two", "<SubTree ID='Three' b='{a}'/>"),
        ("Three", "<Script code='b := 3'/>"),
    ]);
    assert_eq!(end(&tree, "")["blackboard"], json!({"top": 3}));
}

#[test]
fn each_call_has_its_own_keys_and_keeps_them() {
    let main = "<Sequence><SubTree ID='T' n='0' out='{a}'/><SubTree ID='T' n='10' out='{b}'/></Sequence>";
    let tree = format4(&[("Main", main), ("T", "<Script code='n += 1; out := n'/>")]);
    assert_eq!(end(&tree, "ticks: 2")["blackboard"], json!({"a": 2, "b": 12}));
}

#[test]
fn a_models_default_fills_a_port_that_the_call_leaves_out() {
    for (ports, default, wanted) in [
        ("", "2", 2),
        ("speed=''", "2", 2),
        ("speed='3'", "2", 3),
        ("", "{outer}", 4),
        ("", "{@outer}", 4),
        ("", "{=}", 5),
        ("_autoremap='true'", "2", 5),
    ] {
        let file =
            format4(&[("Main", &format!("<SubTree ID='T' {ports}/>")), ("T", "<Script code='@seen := speed'/>")]);
        let tree =
            with_model(&file, &format!("<SubTree ID='T'><input_port name='speed' default='{default}'/></SubTree>"));
        assert_eq!(end(&tree, "blackboard: {outer: 4, speed: 5}")["blackboard"]["seen"], wanted, "{ports} {default}");
    }
}

#[test]
fn a_models_port_is_missing_only_if_the_subtree_reads_it() {
    let model = "<SubTree ID='T'><input_port name='time'/><input_port name='stale'/></SubTree>";
    let tree =
        |call| with_model(&format4(&[("Main", call), ("T", "<Sleep msec='{time}' _allow='unwritten-key'/>")]), model);
    assert_only(&check(&tree("<SubTree ID='T'/>"), ""), "missing-port", "`T` needs the port `time`");
    assert_clean(&check(&tree("<SubTree ID='T' time='5'/>"), ""));
}

#[test]
fn unsetting_a_remapped_key_unsets_the_callers() {
    let tree = format4(&[("Main", "<SubTree ID='T' inner='{x}'/>"), ("T", "<UnsetBlackboard key='inner'/>")]);
    assert_eq!(end(&tree, "blackboard: {x: 1}")["blackboard"], json!({}));
}

#[test]
fn a_halt_reaches_into_a_subtree() {
    let tree = format4(&[("Main", "<ReactiveSequence><Ok/><SubTree ID='T'/></ReactiveSequence>"), ("T", "<Go/>")]);
    assert_eq!(trace(&tree, "leaves: {Ok: [SUCCESS, FAILURE], Go: RUNNING}"), "R Ok Go, F Ok !Go");
}
