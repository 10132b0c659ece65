//! The script language, and run-time errors.

use serde_json::{Value as Json, json};

use crate::support::*;

const BOARD: &str = "blackboard: {nan: .NaN, inf: .inf, big: 9007199254740993, top: 18446744073709551615,
    nine: 9, ten: 10, label: 007, word: !!str 9, scan: [3, .nan, 0.5, .inf], none: [], blind: [.nan], pose: {x: 3, y: 4}}";

fn script(code: &str) -> String {
    format!("<Script code=\"{}\"/>", code.replace('&', "&amp;"))
}

/// Each is run twice, as the second assignment to an entry takes a faster path.
#[track_caller]
fn assert_values(table: &[(&str, Json)]) {
    for (code, wanted) in table {
        for tick in simulate(&script(&format!("out := ({code})")), &format!("ticks: 2\n{BOARD}")) {
            assert_eq!(&tick["blackboard"]["out"], wanted, "{code}: {}", tick["message"]);
        }
    }
}

#[test]
fn operators_have_their_usual_precedence() {
    assert_values(&[
        ("1 + 2 * 3 - 4 / 8", json!(6.5)),
        ("10 - 3 - 2", json!(5)),
        ("-2 * -3", json!(6)),
        ("6 & 3 | 8 ^ 1", json!(11)),
        ("~5", json!(-6)),
        ("true || false && false", json!(true)),
        ("1 < 2 < 3", json!(true)),
        ("3 > 2 > 2", json!(false)),
        ("false ? 1 : true ? 2 : 3", json!(2)),
        ("'a' + 'b' .. 1", json!("ab1")),
        ("0.1 + 0.2 == 0.3", json!(true)),
    ]);
}

#[test]
fn literals_are_numbers_in_each_spelling() {
    assert_values(&[
        ("0x1F", json!(31)),
        ("0xE+1", json!(15)),
        ("1e3", json!(1000)),
        ("2.5E-1", json!(0.25)),
        ("010", json!(10)),
        ("1..2", json!("12")),
        ("nine < ten", json!(true)),
        ("nine + ten", json!(19)),
        ("'9' < '10'", json!(false)),
        ("word", json!("9")),
        ("label == 7", json!(true)),
        ("'bay' .. label", json!("bay007")),
    ]);
}

#[test]
fn integers_keep_all_64_bits() {
    assert_values(&[
        ("big", json!(9007199254740993u64)),
        ("big + 2", json!(9007199254740995u64)),
        ("big == 9007199254740992", json!(false)),
        ("big > 9007199254740992", json!(true)),
        ("9007199254740991 + 2", json!(9007199254740993u64)),
        ("big * 3 / 3 - big", json!(0)),
        ("top - 1", json!(u64::MAX - 1)),
        ("top == 0xFFFFFFFFFFFFFFFF", json!(true)),
        ("top & 0xFF", json!(255)),
        ("-9223372036854775807 - 1", json!(i64::MIN)),
        ("top + top > top", json!(true)),
    ]);
}

#[test]
fn functions_fields_and_lists_give_their_values() {
    assert_values(&[
        ("len(scan) + len('né')", json!(6)),
        ("min(scan)", json!(0.5)),
        ("max(scan) == inf", json!(true)),
        ("min(3, 1, 2) + max(3, 7)", json!(8)),
        ("abs(-big)", json!(9007199254740993u64)),
        ("hypot(pose.x, pose.y)", json!(5)),
        ("hypot(2, 3, 6) == 7", json!(true)),
        ("scan[0] + scan[-2]", json!(3.5)),
        ("nine in [1, 9]", json!(true)),
        ("3 in [nine, ten]", json!(false)),
        ("'oc' in 'dock'", json!(true)),
    ]);
}

#[test]
fn any_list_can_be_indexed_and_can_hold_lists() {
    assert_values(&[
        ("[[-1, 2], [3, 4]]", json!([[-1, 2], [3, 4]])),
        ("[[nine], [ten, 1]][1][0]", json!(10)),
        ("(true ? scan : none)[0]", json!(3)),
        ("[pose][0].y", json!(4)),
    ]);
    assert_eq!(end(&script("x := [10,20][1] y := 1"), "")["blackboard"], json!({"x": 20, "y": 1}));
}

#[test]
fn a_list_that_grows_in_a_loop_stops_at_a_limit() {
    for (code, words) in [("a := [a]", "64 levels"), ("a := [a, a]", "1000000 values")] {
        let tick = end(&format!("<Repeat num_cycles='99'>{}</Repeat>", script(code)), "blackboard: {a: []}");
        assert!(tick["message"].as_str().unwrap().contains(words), "{code}: {}", tick["message"]);
    }
}

#[test]
fn a_whole_number_is_joined_to_text_without_decimals() {
    assert_values(&[
        ("'loc' .. (nine + 1)", json!("loc10")),
        ("'loc' .. -1", json!("loc-1")),
        ("'loc' .. 4 / 2", json!("loc2")),
        ("'at ' .. 1.5", json!("at 1.500000")),
    ]);
}

#[test]
fn is_set_tells_whether_a_key_has_a_value() {
    assert_values(&[("is_set(nine)", json!(true)), ("is_set(unset) && unset > 1", json!(false))]);
    assert_clean(&check("<Fallback><ScriptCondition code='is_set(x) &amp;&amp; x > 1'/><A/></Fallback>", ""));
    assert_clean(&check("<Sequence><ScriptCondition code='is_set(x)'/><A/></Sequence>", ""));
}

#[test]
fn one_side_can_settle_a_logical_operator() {
    assert_values(&[
        ("false && unset", json!(false)),
        ("true || unset", json!(true)),
        ("nan > 1 || true", json!(true)),
        ("nan > 1 && false", json!(false)),
    ]);
    assert_eq!(end(&script("false && (x := 1)"), "")["blackboard"], json!({"x": 1}));
}

#[test]
fn a_script_that_has_no_answer_is_an_error() {
    for (code, words) in [
        ("unset + 1", "`unset` has no value"),
        ("fresh = 1", "`:=` creates a key"),
        ("'a' * 2", "`a` is not a number"),
        ("1.5 & 1", "`1.5` is not a whole number"),
        ("x := 1; x := 'text'", "`x` keeps its type"),
        ("nan < 1", "NaN"),
        ("nan != 1", "NaN"),
        ("!nan", "NaN"),
        ("nan > 1 || false", "NaN"),
        ("min(none)", "no valid reading"),
        ("min(blind)", "no valid reading"),
        ("scan[4]", "no item 4"),
        ("pose.z", "field `z`"),
        ("word + 1", "`9` is text, not a number; write it without quotes"),
        ("min([word])", "without quotes"),
    ] {
        let tick = end(&script(code), BOARD);
        assert_eq!(tick["status"], "FAILURE", "{code}");
        assert!(tick["message"].as_str().unwrap().contains(words), "{code}: {}", tick["message"]);
    }
}

#[test]
fn a_script_that_does_not_parse_is_refused_at_load() {
    for (code, words) in [
        ("a := (1", "expected `)`"),
        ("1 +", "expected a value"),
        ("a and b", "write `&&` or `||`"),
        ("{a} == 1", "without braces"),
        ("a + 1 = 2", "`==` compares"),
        ("'open", "is not closed"),
        ("12ab", "is not a number"),
        ("@ := 1", "followed by a key"),
        ("hypto(1, 2)", "did you mean `hypot`?"),
        ("abs(1, 2)", "cannot take 2 arguments"),
        (" ; ", "empty"),
        ("x := 2 (1 + 3)", "expected an operator"),
        ("x := 2 pi", "expected an operator"),
        ("x := 2 pi * nine", "expected an operator"),
        ("x := 2 abs(nine)", "expected an operator"),
        ("x := 'a' 'b'", "expected an operator"),
        ("x := abs(1)[0]", "expected an operator"),
        ("is_set('x')", "with no quotes"),
        ("isset(x)", "did you mean `is_set`?"),
    ] {
        assert_only(&check(&script(code), ""), "bad-script", words);
    }
}

#[test]
fn a_run_time_error_halts_everything_and_is_never_a_go_ahead() {
    let faults = [
        "<ScriptCondition code='unset'/>",
        "<Sleep msec='{unset}'/>",
        "<AlwaysFailure _skipIf='unset'/>",
        "<AlwaysFailure _post='x := unset'/>",
        "<Repeat num_cycles='{unset}'><Next/></Repeat>",
        "<Precondition if='unset' else='SUCCESS'><Next/></Precondition>",
    ];
    let parents = [
        "<Sequence><Inverter>#</Inverter><Next/></Sequence>",
        "<Sequence><ForceSuccess>#</ForceSuccess><Next/></Sequence>",
        "<Fallback>#<Next/></Fallback>",
        "<Parallel success_count='1'>#<AlwaysSuccess/><Next/></Parallel>",
        "<Sequence><Parallel success_count='1'>#<AlwaysSuccess/></Parallel><Script code='x := 1'/></Sequence>",
        "<TryCatch>#<Next/></TryCatch>",
        "<IfThenElse>#<Next/><Next/></IfThenElse>",
        "<RecoveryNode>#<Next/></RecoveryNode>",
    ];
    for (fault, parent) in faults.iter().flat_map(|fault| parents.map(|parent| (fault, parent))) {
        let tree = format!("<Parallel _onFailure='x := 1'><Drive/>\n{}</Parallel>", parent.replace('#', fault));
        let mut tick = end(&tree, "leaves: {Drive: RUNNING, Next: SUCCESS}");
        let message = tick.as_object_mut().unwrap().remove("message").unwrap_or_default().to_string();
        assert_eq!(
            tick,
            json!({"status": "FAILURE", "ticked": ["Drive"], "halted": ["Drive"], "blackboard": {}}),
            "{tree}"
        );
        assert!(
            ["error in Parallel/", "<tree>:2", "`unset` has no value"].iter().all(|it| message.contains(it)),
            "{message}"
        );
    }
}

#[test]
fn a_tree_runs_from_its_start_after_an_error() {
    let tree = "<Sequence><A/><ScriptCondition code='late'/><A/></Sequence>";
    assert_eq!(trace(tree, "{ticks: 2, set_before: {2: {late: true}}, leaves: {A: SUCCESS}}"), "F A, S A A");
}
