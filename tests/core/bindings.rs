//! The bindings file, as far as it goes without ROS.

use bt_executor::Diagnostics;
use bt_executor::bindings::{Bindings, Interface};
use serde_json::json;

use crate::support::*;

fn read(bindings: &str) -> Diagnostics {
    check("<AlwaysSuccess/>", bindings)
}

#[test]
fn each_mistake_in_a_leaf_is_one_error() {
    for (leaf, code, words) in [
        ("move", "bad-value", "expected a mapping"),
        ("{acton: a, type: a/B}", "unknown-key", "did you mean `action`?"),
        ("{type: a/B}", "missing-key", "bound to nothing"),
        ("{action: a}", "missing-key", "package/action/Name"),
        ("{action: a, topic: b, type: a/B}", "bad-value", "both `action` and `topic`"),
        ("{action: a, type: a/msg/B}", "unknown-type", "package/action/Name"),
        ("{topic: a, type: ../B}", "unknown-type", "`../B`"),
        ("{topic: a, type: a/B, max_aeg: 1}", "unknown-key", "did you mean `max_age`?"),
        ("{topic: a, type: a/B, max_age: -1}", "bad-value", "seconds from 0"),
        ("{topic: a, type: a/B, max_age: 5s}", "bad-value", "`5s`"),
        ("{topic: a, type: a/B, when_unknown: fail}", "bad-value", "`failure`"),
        ("{topic: a, type: a/B, qos: {reliability: relaible}}", "bad-value", "did you mean `reliable`?"),
        ("{topic: a, type: a/B, ports: [limit], when: msg.x < limt}", "bad-script", "did you mean `limit`?"),
        ("{topic: a, type: a/B, ports: [x], when: x = 1}", "bad-script", "`==` compares"),
        ("{topic: a, type: a/B, when: !msg.data }", "malformed-yaml", "put it in quotes"),
        ("{action: a, type: a/B, safety_critical: maybe}", "bad-value", "`true` or `false`"),
        ("{action: a, type: a/B, ports: [2d]}", "bad-value", "cannot be a port's name"),
        ("{action: a, type: a/B, ports: {x: {defualt: 1}}}", "unknown-key", "did you mean `default`?"),
        ("{action: a, type: a/B, ports: [x], goal: {x: {x}}}", "bad-value", "put it in quotes: \"{x}\""),
        ("{action: a, type: a/B, ports: [x], goal: {x: '{x'}}", "bad-script", "not closed"),
        ("{action: a, type: a/B, ports: [path], resend_on: [pth]}", "unknown-port", "did you mean `path`?"),
        ("{action: a, type: a/B, outputs: {x: result.a + feedback.b}}", "bad-script", "cannot read both"),
        ("{action: a, type: a/B, outcomes: {canceled: success}}", "unknown-key", "did you mean `cancelled`?"),
        ("{action: a, action: b, type: a/B}", "duplicate-key", "`action` is given twice"),
    ] {
        let found = read(&format!("leaves:\n  Leaf: {leaf}"));
        assert_only(&found, code, words);
        assert_eq!(found.sorted()[0].place.line(), 2, "{leaf}");
    }
}

#[test]
fn each_mistake_in_the_file_is_one_error() {
    for (text, code, words) in [
        ("leafs: {}", "unknown-key", "`leaves`"),
        ("Move: {action: a}", "not-bindings", "top-level `leaves:`"),
        ("leaves:\n\tA: {when: true}", "malformed-yaml", "indent with spaces"),
        ("leaves: {}\n---\nleaves: {}", "malformed-yaml", "second document"),
        ("leaves: &a {A: *a}", "malformed-yaml", "its own anchor"),
        ("leaves: {Sleep: {when: true}}", "bad-value", "built-in"),
    ] {
        assert_only(&read(text), code, words);
    }
}

#[test]
fn a_finding_points_at_its_word_on_a_line_of_any_script() {
    let found = read("# é\r\nleaves: {이동: {description: →, when: true, wehn: 1}, B: {when: true, prots: 1}}");
    let words: Vec<_> =
        found.sorted().iter().map(|it| it.place.source.text[it.place.span.clone()].to_owned()).collect();
    assert_eq!(words, ["wehn", "prots"]);
}

#[test]
fn a_broken_binding_does_not_make_its_leaf_unknown() {
    assert_only(&check("<Move x='1'/>", "leaves: {Move: {action: a}}"), "missing-key", "`type`");
    assert_only(&check("<Move x='1'/>", "include: no-such-file.yaml"), "unreadable-file", "no-such-file.yaml");
}

#[test]
fn anchors_merges_and_short_type_names_are_understood() {
    let bindings = "leaves:
      A: &base {action: a, type: pkg::action::B, ports: {x: null}, goal: {x: '{x}'}, safety_critical: yes}
      B: {<<: *base, type: pkg/C, ports: {x: 1}}";
    assert_clean(&check("<Sequence><A x='1'/><B/></Sequence>", bindings));
    assert_only(&check("<ForceSuccess><B/></ForceSuccess>", bindings), "masked-safety-failure", "`B`");
}

#[test]
fn a_file_overrides_those_that_it_includes() {
    let (folder, mut diagnostics) = (Folder::new(), Diagnostics::default());
    folder.write("lib/base.yaml", "leaves: {A: {action: a, type: a/B}, B: {action: b, type: a/B}}");
    let top = folder.write("top.yaml", "include: [lib/base.yaml]\nleaves: {B: {service: b, type: a/B}}");
    let bindings = Bindings::read(&top, &mut diagnostics);
    assert_clean(&diagnostics);
    assert_eq!(["A", "B"].map(|id| bindings.interface(id)), [Some(Interface::Action), Some(Interface::Service)]);

    folder.write("lib/base.yaml", "include: ../top.yaml");
    Bindings::read(&top, &mut diagnostics);
    assert_only(&diagnostics, "include-cycle", "base.yaml:1:");
}

#[test]
fn a_predicate_runs_from_its_ports() {
    let bindings =
        "leaves: {Helps: {ports: {code: {if_unset: 0}}, when: 'code in [0, 104]', outputs: {next: code + 1}}}";
    for (board, status, next) in
        [("{}", "SUCCESS", json!(1)), ("{e: 104}", "SUCCESS", json!(105)), ("{e: 7}", "FAILURE", json!(null))]
    {
        let (ticks, _) =
            try_simulate("<Helps code='{e}' next='{n}'/>", &format!("blackboard: {board}"), bindings).unwrap();
        assert_eq!((&ticks[0]["status"], &ticks[0]["blackboard"]["n"]), (&json!(status), &next), "{board}");
    }
}

#[test]
fn an_output_that_has_no_value_fails_its_leaf() {
    let bindings = "leaves: {First: {ports: [items], outputs: {first: 'items[0]'}}}";
    let (ticks, _) = try_simulate("<First items='{items}' first='{x}'/>", "blackboard: {items: []}", bindings).unwrap();
    assert_eq!(
        ticks[0]["message"],
        "First failed: the output `first` has no value: there is no item 0 in an array of 0"
    );
}

#[test]
fn a_literal_that_an_expression_cannot_take_is_an_error_at_load() {
    let bindings = "leaves: {Low: {ports: [charge, level], when: \"level == 'any' || charge * 100 < level\"}}";
    let site = |level| check(&format!("<Low charge='{{c}}' level='{level}' _allow='unwritten-key'/>"), bindings);
    assert_only(&site("20%"), "bad-port-value", "`20%` is not a number");
    ["20", "any", "{level}"].into_iter().for_each(|level| assert_clean(&site(level)));
    assert_only(&read("leaves: {A: {ports: [x], when: x * 'two' > 1}}"), "bad-script", "`two` is not a number");
}

#[test]
fn a_no_break_space_is_named_on_its_own_line() {
    let clean = "leaves:\n  A:\n    action: a\n    type: a/B # why\n    ports:\n      - x\n    goal: {x: 1, y: 2}\ngiven: [b]\n";
    assert_clean(&read(clean));
    for (at, _) in clean.match_indices(' ').filter(|(at, _)| !clean[..*at].ends_with('#')) {
        let text = format!("{}\u{a0}{}", &clean[..at], &clean[at + 1..]);
        let found = read(&text);
        assert_only(&found, "malformed-yaml", "no-break space");
        assert_eq!(found.sorted()[0].place.line(), clean[..at].matches('\n').count() + 1, "{text:?}");
    }
    assert_clean(&read("leaves:\n  A:\n    when: true\n    description: 注意:\u{3000}停止 quai -\u{a0}lentement"));
    assert_clean(&read(
        "# a:\u{a0}b\nleaves: {A: {when: true, description: 5\u{a0}km\u{a0}!}, B: {when: true, description: '\u{a0}'}}",
    ));
}
