//! Tree files as people and their editors write them.

use bt_executor::Registry;
use serde_json::json;

use crate::support::*;

const LEAVES: &str = "{ticks: 2, leaves: {A: [SUCCESS], F: [FAILURE], R: [RUNNING], RS: [RUNNING, SUCCESS]}}";

fn old(body: &str) -> String {
    format3(&[("Main", body)])
}

fn new(body: &str) -> String {
    format4(&[("Main", body)])
}

#[test]
fn every_spelling_of_a_node_is_the_same_node() {
    for tree in [
        "<Sequence><A/><Script code='x:=1'/></Sequence>",
        "<Control ID='Sequence'><Action ID='A'/><Action ID='Script' code='x:=1'/></Control>",
        "<Decorator ID='ForceSuccess'><Condition ID='A' _post='x:=1'></Condition></Decorator>",
    ] {
        for file in [tree.into(), old(tree), new(tree), format!("<BehaviorTree>{tree}</BehaviorTree>")] {
            let wanted = json!({"status": "SUCCESS", "ticked": ["A"], "halted": [], "blackboard": {"x": 1}});
            assert_eq!(end(&file, LEAVES), wanted, "{file}");
        }
    }
}

#[test]
fn format_3_nodes_keep_their_meaning() {
    for (tree, wanted) in [
        ("<SequenceStar><A/><A/><F/></SequenceStar>", "F A A F, F F"),
        ("<RetryUntilSuccesful num_attempts='2'><F/></RetryUntilSuccesful>", "F F F, F F F"),
        ("<Repeat num_cycles='2'><A/></Repeat>", "S A A, S A A"),
        ("<RunOnce><F/></RunOnce>", "F F, F"),
        ("<Parallel threshold='1'><F/><RS/></Parallel>", "R F RS, S RS"),
        ("<Parallel success_threshold='1' failure_threshold='1'><R/><F/></Parallel>", "F R F !R, F R F !R"),
        ("<Parallel success_threshold='1' failure_threshold='2'><F/><RS/></Parallel>", "R F RS, S RS"),
        ("<BlackboardCheckInt value_A='1' value_B='01'><A/></BlackboardCheckInt>", "S A, S A"),
        ("<BlackboardCheckDouble value_A='1.5' value_B='1.50'><A/></BlackboardCheckDouble>", "S A, S A"),
        ("<BlackboardCheckBool value_A='true' value_B='1'><A/></BlackboardCheckBool>", "S A, S A"),
        ("<BlackboardCheckString value_A='1' value_B='01'><A/></BlackboardCheckString>", "F, F"),
        (
            "<BlackboardCheckInt value_A='{x}' value_B='1' return_on_mismatch='RUNNING'><A/></BlackboardCheckInt>",
            "R, R",
        ),
    ] {
        assert_eq!(trace(&old(tree), LEAVES), wanted, "{tree}");
    }
    assert_eq!(trace(&new("<Repeat num_cycles='2'><A/></Repeat>"), LEAVES), "R A, S A");
    assert_eq!(trace(&new("<RunOnce><F/></RunOnce>"), LEAVES), "F F, -");
}

#[test]
fn a_subtrees_port_is_read_by_its_files_format() {
    type File = fn(&[(&str, &str)]) -> String;
    for (file, call, wanted) in [
        (format3 as File, "<SubTree ID='T' target='goal'/>", "dock"),
        (format4, "<SubTree ID='T' target='goal'/>", "goal"),
        (format3, "<T target='goal'/>", "dock"),
        (format3, "<SubTreePlus ID='T' target='goal'/>", "goal"),
        (format3, "<SubTreePlus ID='T' target='{goal}'/>", "dock"),
        (format3, "<SubTreePlus ID='T' __autoremap='true'/>", "shelf"),
        (format3, "<SubTree ID='T' __shared_blackboard='true'/>", "shelf"),
    ] {
        let tree = file(&[("Main", call), ("T", "<SetBlackboard value='{target}' output_key='@seen'/>")]);
        assert_eq!(end(&tree, "blackboard: {goal: dock, target: shelf}")["blackboard"]["seen"], wanted, "{tree}");
    }
}

#[test]
fn an_output_needs_braces_only_in_format_4() {
    let tree = "<LoopInt queue='7' value='item'><A/></LoopInt>";
    assert_eq!(end(&old(tree), LEAVES)["blackboard"], json!({"item": 7}));
    assert_only(&check(&new(tree), ""), "bad-port-value", "value=\"{item}\"");
    assert_only(&check(tree, ""), "bad-port-value", "value=\"{item}\"");
}

#[test]
fn a_port_is_a_key_or_else_its_whole_text() {
    let copy = |value: &str| format!("<SetBlackboard value='{value}' output_key='out'/>");
    let out = |file: &str| end(file, "blackboard: {key: found, value: same}")["blackboard"]["out"].clone();
    for (written, wanted) in [("{key}", "found"), ("{ key }", "found"), ("{@key}", "found"), ("{=}", "same")] {
        assert_eq!(out(&new(&copy(written))), wanted, "{written}");
    }
    assert_eq!(out(&old(&copy("${key}"))), "found");
    for text in ["${key}", r#"{"x": 1}"#, "{x: 1, y: 2}", "{}", " hello ", "안녕 → 你好", "007", "a && b < c"] {
        assert_eq!(out(&new(&copy(text))), text);
    }
    assert_eq!(out(&copy("&lt;&#x41;&amp;amp;&nbsp;")), "<A&amp;&nbsp;");
}

#[test]
fn names_in_any_script_are_kept() {
    let tree = build("<Sequence name='충전 → 完了'><AlwaysSuccess/></Sequence>", &Registry::default());
    assert_eq!(tree.program().node(1).path(), "충전 → 完了 (Sequence)/AlwaysSuccess");
}

#[test]
fn files_load_in_any_encoding_that_they_declare() {
    let text = "<!-- ---- a -- b ---- -->\r\n<Sequence>\r\n<Script code=\"x := 'é'\"/></Sequence name='x'>\r\n";
    let declared = |name| format!("<?xml version='1.0' encoding='{name}'?>{text}");
    let latin1 = |text: &str| text.chars().map(|c| c as u8).collect::<Vec<_>>();
    let utf16 = format!("\u{feff}{}", declared("UTF-16")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = Folder::new();
    let marked = |marks| ("\u{feff}".repeat(marks) + text).into_bytes();
    for bytes in [marked(0), marked(1), marked(2), latin1(&declared("ISO-8859-1")), utf16, declared("UTF-16").into()] {
        assert_eq!(end(&folder.write("tree.xml", bytes), "")["blackboard"]["x"], "é");
    }
    assert_only(&check(&folder.write("tree.xml", latin1(text)), ""), "encoding", "tree.xml:3:");
    assert_clean(&check(&folder.write("tree.xml", latin1("<!-- é --><A/>")), ""));
}

#[test]
fn what_editors_add_is_passed_over() {
    let body = "<Sequence _description='d' _collapsed='true' _uid='3' editable='true' stale=''>
        <MetadataFields><Metadata author='me'/></MetadataFields><A/></Sequence>";
    let model = "<Action ID='Gone'><input_port name='x'>Text</input_port></Action><Action ID='A'/>
        <SubTree ID='Main'><input_port name='unused'/></SubTree>";
    let file = with_model(&new(body), model).replace("</root>", "<Layout zoom='2'/></root>");
    assert_clean(&check(&file, ""));
    assert_eq!(trace(&file, LEAVES), "S A, S A");
}

#[test]
fn a_blank_port_takes_its_default() {
    assert_eq!(
        trace("<Parallel success_count='' failure_count='' _skipIf=''><A/><RS/></Parallel>", LEAVES),
        "R A RS, S RS"
    );
    assert_eq!(end("<SetBlackboard value='' output_key='x'/>", "")["blackboard"], json!({"x": ""}));
    assert_only(&check("<Sleep msec=''/>", ""), "missing-port", "`msec`");
}

#[test]
fn the_main_tree_is_the_one_that_no_other_calls() {
    let file = |trees: &str| format!("<root BTCPP_format='4'>{trees}</root>");
    assert_eq!(trace(&file("<BehaviorTree><A/></BehaviorTree>"), LEAVES), "S A, S A");
    for id in ["Go home (v2)", "[1]", "42"] {
        let called = format!("<BehaviorTree ID='{id}'><F/></BehaviorTree>");
        let caller = |body| format!("{called}<BehaviorTree ID='Top'>{body}</BehaviorTree>");
        assert_eq!(trace(&file(&caller(format!("<Inverter><SubTree ID='{id}'/></Inverter>"))), LEAVES), "S F, S F");
        assert_only(&check(&file(&caller("<A/>".into())), ""), "no-main-tree", &format!("`{id}`, `Top`"));
    }
}

#[test]
fn includes_are_relative_to_their_file_and_read_once() {
    let folder = Folder::new();
    folder.write("lib/leaf.xml", format4(&[("Leaf", "<A/>")]));
    let middle = "<BehaviorTree ID='Middle'><SubTree ID='Leaf'/></BehaviorTree>";
    folder.write("lib/middle.xml", format!("<root><include path='leaf.xml'/>{middle}</root>"));
    let includes = "<include path='lib/middle.xml'/><include path='./lib/../lib/leaf.xml'/>";
    let project = folder.write("robot.btproj", format!("<root BTCPP_format='4' project_name='p'>{includes}</root>"));
    assert_eq!(trace(&project, LEAVES), "S A, S A");
}

#[test]
fn a_cycle_of_includes_or_a_missing_one_is_named() {
    let folder = Folder::new();
    folder.write("b.xml", "<root>\n<include path='a.xml'/></root>");
    for (include, code, words) in [
        ("path='b.xml'", "include-cycle", "b.xml:2:"),
        ("path='gone.xml'", "unreadable-file", "gone.xml"),
        ("ros_pkg='not_a_package' path='t.xml'", "unreadable-file", "`not_a_package` is not installed"),
        ("", "missing-port", "`path`"),
    ] {
        let file = folder.write("a.xml", format!("<root><include {include}/><BehaviorTree><A/></BehaviorTree></root>"));
        assert_only(&check(&file, ""), code, words);
    }
}

#[test]
fn scripts_run_as_people_write_them() {
    let tree = "<Script code='\n a := 1;\n b := a!=-1;\n c := \"n\" .. a;\n'/>";
    assert_eq!(end(tree, "")["blackboard"], json!({"a": 1, "b": true, "c": "n1"}));
}

#[test]
fn a_control_node_of_the_authors_own_is_named_with_the_nearest() {
    let found = check("<Sequence>\n<MyParallel><A/></MyParallel></Sequence>", "");
    assert_only(&found, "unknown-node", ":2: unknown node `MyParallel`; did you mean `Parallel`?");
    assert_only(&check("<Zigzag><A/></Zigzag>", ""), "unknown-node", "the nearest is `");
}

#[test]
fn malformed_xml_is_refused_with_its_line() {
    let many: String = (0..40).map(|index| format!(" a{index}='1'")).collect();
    for (second_line, words) in [
        ("<A x=1/>", "not in straight quotes"),
        ("<A x=“1”/>", "not in straight quotes"),
        ("<A x='1', y='2'/>", "only spaces between attributes"),
        ("<A x='1' x='2'/>", "`x` is given twice"),
        (&format!("<A{many} a3='2'/>"), "`a3` is given twice"),
        (&format!("<A{many} a30='2'/>"), "`a30` is given twice"),
        ("<A x='1/>", "missing quote"),
        ("<A>", "does not match `<A>` on line 2"),
        ("<!DOCTYPE a [<!ENTITY e 'x'>]><A x='&e;'/>", "never expanded"),
    ] {
        let found = check(&new(&format!("\n{second_line}")), "");
        assert_only(&found, "malformed-xml", words);
        assert_eq!(found.sorted()[0].place.line(), 2, "{second_line}");
    }
    assert_only(&check("<A/>\n<B/>", ""), "malformed-xml", ":2: a file has one top element");
    assert_only(&check("<Sequence><A/>", ""), "malformed-xml", "never closed");
}
