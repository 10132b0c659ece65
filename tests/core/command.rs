//! The `bt` program.

use std::process::Command;

use serde_json::{Value as Json, json};

use crate::support::*;

/// The exit status, the output and the error output of `bt`, run in a folder that holds `files`.
fn bt(arguments: &str, files: &[(&str, &str)]) -> (i32, String, String) {
    let folder = Folder::new();
    files.iter().for_each(|(name, content)| drop(folder.write(name, content)));
    let mut command = Command::new(env!("CARGO_BIN_EXE_bt"));
    command.args(arguments.split(' ')).current_dir(folder.path()).env("NO_COLOR", "1");
    // Packages are looked for among `files`. Elsewhere, an empty path keeps ROS out of it.
    let has_package = files.iter().any(|(name, _)| name.starts_with("share/"));
    command.env("AMENT_PREFIX_PATH", if has_package { folder.path() } else { "".as_ref() });
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn objects(lines: &str) -> Vec<Json> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn check_exits_by_what_it_finds() {
    let two = format4(&[("Main", "<A/>"), ("Other", "<Sleep msec='{time}'/>")]);
    let files =
        [("ok", "<Mine/>"), ("warns", "<Sleep msec='{time}'/>"), ("bad", "<Sleep/>"), ("two", &two), ("b", "leaves:")];
    for (arguments, status, last_line) in [
        ("ok --deny-warnings", 0, "ok"),
        ("ok --bindings b", 1, "1 error, 0 warnings"),
        ("warns", 0, "0 errors, 1 warning"),
        ("warns --deny-warnings", 1, "0 errors, 1 warning"),
        ("warns --deny-warnings --given other,time", 0, "ok"),
        ("bad", 1, "1 error, 0 warnings"),
        ("missing", 1, "1 error, 0 warnings"),
        ("two", 0, "ok"),
        ("two --main-tree Other", 0, "0 errors, 1 warning"),
    ] {
        let (found, out, _) = bt(&format!("check {arguments}"), &files);
        assert_eq!((found, out.lines().last().unwrap()), (status, last_line), "{arguments}");
    }
}

#[test]
fn check_shows_an_excerpt_or_json() {
    let files = [("t.xml", "<Sequence>\n  <Sleep msec='5' mesc='1'/>\n</Sequence>")];
    let (_, out, _) = bt("check t.xml", &files);
    for part in
        ["error[unknown-port]", "t.xml:2:19", "<Sleep msec='5' mesc='1'/>", " ^^^^^^^^\n", "did you mean `msec`?"]
    {
        assert!(out.contains(part), "{part} in {out}");
    }
    let message = "`Sleep` has no port `mesc`; did you mean `msec`?";
    let wanted = json!({"severity": "error", "code": "unknown-port", "file": "t.xml", "line": 2, "message": message});
    assert_eq!(objects(&bt("check t.xml --json", &files).1), [wanted]);
}

#[test]
fn files_are_found_in_installed_packages() {
    let files = [
        ("share/ament_index/resource_index/packages/robot", ""),
        ("share/robot/top.xml", "<root><include ros_pkg='robot' path='trees/inner.xml'/></root>"),
        ("share/robot/trees/inner.xml", "<Dock/>"),
    ];
    assert_eq!(bt("graph package://robot/top.xml", &files), (0, "Dock\n".into(), String::new()));
}

const MISSION: &str = "<ReactiveSequence><Safe/><Move left='{left}'/></ReactiveSequence>";
const SCENARIO: &str = "leaves: {Safe: [SUCCESS, FAILURE], Move: {status: RUNNING, outputs: {left: 2.5}}}\n";

#[test]
fn simulate_prints_a_trace_json_or_the_end() {
    let run = |flags| bt(&format!("simulate t --scenario s{flags}"), &[("t", MISSION), ("s", SCENARIO)]);
    let trace = "tick 1      0.000 s  RUNNING  ticked Safe, Move  left=2.5\n\
        tick 2      0.100 s  FAILURE  ticked Safe  halted Move  (ReactiveSequence/Safe failed)\n";
    assert_eq!(run(""), (0, trace.into(), String::new()));
    assert_eq!(run(" --quiet").1, "FAILURE after 2 ticks  (ReactiveSequence/Safe failed)\n");
    let ticks = objects(&run(" --json").1);
    assert_eq!(
        ticks[0],
        json!({"status": "RUNNING", "ticked": ["Safe", "Move"], "halted": [], "blackboard": {"left": 2.5}})
    );
    assert_eq!(objects(&run(" --json --quiet").1), ticks[1..]);
}

#[test]
fn simulate_exits_by_its_expectations() {
    for (expectation, complaint) in [
        (
            "{status: FAILURE, ticked: [Move], halted: [Move], not_halted: [Safe], blackboard: {left: 2.5, other: null}}",
            "",
        ),
        ("{tick: 1, status: RUNNING, ticked: [Safe, Move], halted: []}, {tick: 2, not_ticked: Move}", ""),
        ("{status: SUCCESS}", "by the end, the status is FAILURE, not SUCCESS"),
        ("{tick: 1, ticked: [Move, Safe]}", "the leaves ticked are [Safe, Move], not [Move, Safe]"),
        ("{halted: [Safe]}", "`Safe` was not halted"),
        ("{halted: []}", "the leaves halted are [Move], not []"),
        ("{not_ticked: [Move]}", "`Move` was ticked"),
        ("{blackboard: {left: 3}}", "`left` is 2.5, not 3"),
        ("{tick: 3, status: FAILURE}", "ended at tick 2, before tick 3"),
        ("{not_ticked: [Mvoe]}", "did you mean `Move`?"),
    ] {
        let scenario = format!("{SCENARIO}expect: [{expectation}]");
        let (status, _, errors) = bt("simulate t --scenario s --quiet", &[("t", MISSION), ("s", &scenario)]);
        assert_eq!(status, i32::from(!complaint.is_empty()), "{expectation}: {errors}");
        assert!(errors.contains(complaint), "{expectation}: {errors}");
    }
}

#[test]
fn simulate_refuses_a_bad_scenario() {
    for (scenario, code, words) in [
        ("leaves: {Mvoe: SUCCESS}", "unscripted-leaf", "did you mean `Mvoe`?"),
        ("leaves: {Move: []}", "bad-value", "no answers"),
        ("leaves: {Move: SUCESS}", "bad-value", "did you mean `SUCCESS`?"),
        ("leaves: {Move: SUCCESS, Sleep: SUCCESS}", "bad-value", "built in"),
        ("leaves: {Move: {outputs: {x: 1}}}", "bad-port-value", "in braces"),
        ("{ticks: 0, leaves: {Move: SUCCESS}}", "bad-value", "from 1"),
        ("{tick_msec: 5, leaves: {Move: SUCCESS}}", "unknown-key", "did you mean `tick_ms`?"),
        ("leaves: {Move: RUNNING}", "limit", "100000 ticks"),
    ] {
        let (status, _, errors) = bt("simulate t --scenario s --quiet", &[("t", "<Move x='1'/>"), ("s", scenario)]);
        assert!(
            status == 1 && errors.starts_with(&format!("error[{code}]")) && errors.contains(words),
            "{scenario}: {errors}"
        );
    }
}

#[test]
fn graph_draws_subtrees_in_each_format() {
    let tree = format4(&[("Main", "<Sequence name='job'><SubTree ID='T'/><A x='1'/></Sequence>"), ("T", "<B/>")]);
    let draw = |format| bt(&format!("graph t --format {format}"), &[("t", &tree)]).1;
    assert_eq!(draw("text"), "job (Sequence)\n├─ SubTree T\n│  └─ B\n└─ A x=\"1\"\n");
    let edges =
        |text: String| text.lines().filter(|line| line.contains("->")).map(str::trim).collect::<Vec<_>>().join(" ");
    assert_eq!(edges(draw("mermaid")), "n0 --> n1 n1 --> n2 n0 --> n3");
    assert_eq!(edges(draw("dot")), "n0 -> n1; n1 -> n2; n0 -> n3;");
}

#[test]
fn users_text_stays_text() {
    let label =
        |name: &str, format| bt(&format!("graph t --format {format}"), &[("t", &format!("<A name='{name}'/>"))]).1;
    for (name, format, wanted) in [
        ("\"]; x [\\N&amp;lt;", "dot", r#"label="\"]; x [\\N&amp;lt; (A)""#),
        ("a\")&lt;b>`#", "mermaid", r#"n0("a#34;)#60;b#62;#96;#35; (A)")"#),
        ("1. Dock", "mermaid", "1#46; Dock"),
        ("go_to _now_", "mermaid", "go_to #95;now_"),
        ("a\nb", "text", "a\\nb (A)"),
    ] {
        assert!(label(name, format).contains(wanted), "{}", label(name, format));
    }
    let files = [
        ("ok", "<AlwaysFailure name='\x1b[2J\x07' _post='x := \"\x1b[2J\"'/>"),
        ("bad", "<Sleep msec='\x1b]0;\x07\u{9b}'/>"),
        ("s", ""),
    ];
    for arguments in
        ["graph ok", "simulate ok --scenario s", "simulate ok --scenario s --quiet", "check bad", "graph bad"]
    {
        let (_, out, errors) = bt(arguments, &files);
        let all = out + &errors;
        assert!(
            all.contains("\\u{1b}") && !all.contains(|c: char| c.is_control() && c != '\n'),
            "{arguments}: {all:?}"
        );
    }
}

#[test]
fn the_palette_lists_what_groot_lacks_and_loads_as_a_model() {
    let bindings = "leaves:
      Move: {action: a, type: a/B, description: '<b> & \"c\"', ports: {frame: map}, goal: {}, outputs: {left: feedback.x}}
      IsLow: {topic: t, type: a/B, when: msg.low}";
    let (status, out, _) = bt("palette --bindings b", &[("b", bindings)]);
    assert_eq!(status, 0);
    for part in [
        "<Action ID=\"Move\">",
        "<input_port name=\"frame\" default=\"map\">",
        "<output_port name=\"left\">",
        "description=\"&lt;b&gt; &amp; &quot;c&quot;\"",
        "<Condition ID=\"IsLow\">",
        "<Control ID=\"RecoveryNode\">",
    ] {
        assert!(out.contains(part), "{part} in {out}");
    }
    assert!(!out.contains("ID=\"Sequence\""));
    assert_clean(&check(&out.replace("</root>", "<BehaviorTree><Move/></BehaviorTree></root>"), bindings));
    let (status, out, _) = bt("palette b", &[("b", "leaves: {Move: {action: a}}")]);
    assert_eq!((status, &*out), (1, ""));
}
