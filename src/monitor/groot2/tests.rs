use serde_json::json;

use super::*;
use crate::monitor::fixtures::*;
use crate::monitor::wire::{TreeNode, TreeStructure, Update};

fn ask(model: &Model, kind: u8, payload: Option<&str>) -> Result<Reply, &'static str> {
    let header = [PROTOCOL, kind, 1, 2, 3, 4];
    let frames: Vec<&[u8]> = std::iter::once(&header[..]).chain(payload.map(str::as_bytes)).collect();
    reply(model, &Uuid::nil(), &frames, Instant::now())
}

fn answer(model: &Model, kind: u8, payload: Option<&str>) -> Vec<u8> {
    ask(model, kind, payload).unwrap().1.unwrap()
}

fn model_with(nodes: Vec<TreeNode>) -> Model {
    model_of([Update::Structure(TreeStructure { nodes, ..structure() })])
}

#[test]
fn the_tree_has_an_element_for_each_instance_and_the_models() {
    let expected = concat!(
        r#"<root BTCPP_format="4"><BehaviorTree ID="Main" _fullpath="">"#,
        r#"<ReactiveSequence _uid="1" name="ReactiveSequence"><IsSafe _uid="2" name="IsSafe"/>"#,
        r#"<SubTree ID="Dock" _fullpath="Dock::3" _uid="3" name="Dock"/></ReactiveSequence></BehaviorTree>"#,
        r#"<BehaviorTree ID="Dock" _fullpath="Dock::3"><ForceSuccess _uid="4" name="ForceSuccess">"#,
        r#"<Move _uid="5" name="drive" x="{goal}"/></ForceSuccess></BehaviorTree>"#,
        r#"<TreeNodesModel><Decorator ID="ForceSuccess"></Decorator><Condition ID="IsSafe"></Condition>"#,
        r#"<Action ID="Move"><input_port name="x"/></Action><Control ID="ReactiveSequence"></Control>"#,
        r#"</TreeNodesModel></root>"#,
    );
    assert_eq!(String::from_utf8(answer(&driving(), b'T', None)).unwrap(), expected);
}

#[test]
fn markup_in_a_name_stays_text() {
    let model = model_with(vec![TreeNode { name: "\"/><b\x01".into(), ..node(-1, "1 <a>", "Action") }]);
    let xml = String::from_utf8(answer(&model, b'T', None)).unwrap();
    assert!(xml.contains(r#"<_1__a_ _uid="1" name="&quot;/&gt;&lt;b\u{1}"/>"#), "{xml}");
}

#[test]
fn instances_have_unique_paths() {
    let named = |parent| TreeNode { name: "arm".into(), ..node(parent, "Pick", "SubTree") };
    let model = model_with(vec![node(-1, "Sequence", "Control"), named(0), node(1, "Grip", "SubTree"), named(0)]);
    let names: Vec<_> = xml::instance_names(&model.run().unwrap().tree).into_values().collect();
    assert_eq!(names, ["arm", "arm/Grip::3", "arm::4"]);
}

#[test]
fn an_idle_node_reports_ten_plus_its_last_status() {
    let mut model = driving();
    feed(&mut model, [events(10, vec![event(1001, MOVE, Status::Idle)])]);
    assert_eq!(answer(&model, b'S', None), [1, 0, 1, 2, 0, 12, 3, 0, 1, 4, 0, 1, 5, 0, 11]);
}

#[test]
fn blackboards_are_found_by_instance_name() {
    let boards = |names| rmp_serde::from_slice::<Value>(&answer(&driving(), b'B', Some(names))).unwrap();
    assert_eq!(boards("Main;Dock::3;Other"), json!({"Main": {"goal": 1.5}, "Dock::3": {"bay": "north"}}));
    assert_eq!(boards("Other"), Value::Null);
}

#[test]
fn the_header_is_repeated_with_a_uuid_that_changes_on_a_swap() {
    let mut model = driving();
    let before = ask(&model, b'S', None).unwrap().0;
    assert_eq!((&before[..6], before.len()), (&[2, b'S', 1, 2, 3, 4][..], 22));
    assert_eq!(ask(&model, b'S', None).unwrap().0, before);
    feed(&mut model, [Update::Structure(TreeStructure { run: 8, ..structure() })]);
    assert_ne!(ask(&model, b'S', None).unwrap().0, before);
}

#[test]
fn what_cannot_be_answered_is_refused() {
    let (model, now) = (driving(), Instant::now());
    let later = now + Duration::from_secs(60);
    assert_eq!(ask(&model, b'I', Some("{}")), Err("this server is read-only"));
    assert_eq!(ask(&model, b'B', None), Err("must be 2 parts message"));
    assert_eq!(ask(&model_of([]), b'T', None), Err("no tree has been received from the executor"));
    assert_eq!(reply(&model, &Uuid::nil(), &[b"\x02S"], now), Err("wrong request header"));
    assert_eq!(reply(&model, &Uuid::nil(), &[b"\x02S1234"], later), Err("the executor is silent"));
    let huge = model_with((0..65_536).map(|n| node(if n == 0 { -1 } else { 0 }, "A", "Action")).collect());
    assert_eq!(ask(&huge, b'S', None), Err("the protocol allows 65535 nodes at most"));
}
