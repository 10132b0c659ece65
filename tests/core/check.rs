//! Every error and warning about a tree.

use crate::support::*;

const BINDINGS: &str = "leaves:
  Brake: {service: brake, type: a/B, request: {}, safety_critical: true}
  Move: {action: move, type: a/B, ports: {speed: null}, goal: {}, outputs: {left: feedback.left}}
  A: {action: a, type: a/B}";

#[test]
fn each_mistake_is_one_error_that_says_what_to_do() {
    for (tree, code, words) in [
        ("<Mvoe/>", "unknown-node", "did you mean `Move`?"),
        ("<Teleport/>", "unknown-node", "give it a binding"),
        ("<Sequnece><A/></Sequnece>", "unknown-node", "did you mean `Sequence`?"),
        ("<reactive_fallback><A/></reactive_fallback>", "unknown-node", "did you mean `ReactiveFallback`?"),
        ("<Action/>", "unknown-node", "no `ID`"),
        ("<Other/>", "unknown-node", "<SubTree ID=\"Other\"/>"),
        ("<SubTree ID='Othre'/>", "unknown-subtree", "did you mean `Other`?"),
        ("<SubTree ID='Main'/>", "subtree-cycle", "`Main` -> `Main`"),
        ("<Move speed='1' lfet='{x}'/>", "unknown-port", "did you mean `left`?"),
        ("<AlwaysSuccess x='1'/>", "unknown-port", "it has no ports"),
        ("<Move/>", "missing-port", "`speed`"),
        ("<Inverter/>", "child-count", "0 children, and takes exactly 1"),
        ("<Inverter><A/><A/></Inverter>", "child-count", "group some"),
        ("<Sequence/>", "child-count", "at least 1"),
        ("<A><A/></A>", "child-count", "takes none"),
        ("<IfThenElse><A/></IfThenElse>", "child-count", "2 to 3"),
        ("<SubTree ID='Other'><A/></SubTree>", "child-count", "takes none"),
        ("<A/><A/>", "child-count", "2 root nodes"),
        ("", "child-count", "0 root nodes"),
        ("<Parallel success_count='2'><A/></Parallel>", "impossible-threshold", "`success_count`"),
        ("<ParallelAll max_failures='2'><A/></ParallelAll>", "impossible-threshold", "`max_failures`"),
        ("<A _while='1 +'/>", "bad-script", "expected a value"),
        ("<Sleep msec='1s'/>", "bad-port-value", "`1s` is not a number of milliseconds"),
        ("<Sleep msec='-1'/>", "bad-port-value", "`-1`"),
        ("<Repeat num_cycles='1.5'><A/></Repeat>", "bad-port-value", "not a whole number"),
        ("<Repeat num_cycles='-2'><A/></Repeat>", "bad-port-value", "-1 for no end"),
        ("<RateController hz='0'><A/></RateController>", "bad-port-value", "above 0"),
        ("<RunOnce then_skip='maybe'><A/></RunOnce>", "bad-port-value", "`true` or `false`"),
        ("<Precondition if='true' else='IDLE'><A/></Precondition>", "bad-port-value", "`IDLE`"),
        ("<LoopInt queue='1;two'><A/></LoopInt>", "bad-port-value", "`two`"),
        ("<SubTree ID='Other' _autoremap='maybe'/>", "bad-port-value", "`maybe`"),
    ] {
        let found = check(&format4(&[("Main", tree), ("Other", "<A/>")]), BINDINGS);
        assert_only(&found, code, words);
        assert_eq!(found.errors(), 1, "{tree}");
    }
}

#[test]
fn mistakes_in_a_files_structure_are_named() {
    let sound = format4(&[("Main", "<A/>")]);
    let ring = format4(&[("P", "<SubTree ID='Q'/>"), ("Q", "<SubTree ID='P'/>")]);
    for (file, code, words) in [
        (format4(&[("Main", "<A/>"), ("Main", "<A/>")]), "duplicate-tree", "already defined at <tree>:1"),
        (sound.replacen("'Main'", "'Mian'", 1), "no-main-tree", "did you mean `Main`?"),
        (sound.replace("'4'", "'5'"), "bad-value", "only formats 3 and 4"),
        (sound.replace("</root>", "<Include path='x'/></root>"), "ignored", "did you mean `include`?"),
        ("<root/>".into(), "no-main-tree", "holds no"),
        (ring, "subtree-cycle", "`P` -> `Q` -> `P`"),
    ] {
        assert_only(&check(&file, ""), code, words);
    }
}

#[test]
fn every_problem_is_reported_at_once_in_order() {
    let tree = "<Sequence>\n<Mvoe/>\n<Sleep/>\n<Script code='('/>\n<SubTree ID='No'/>\n<ForceSuccess><Brake/></ForceSuccess></Sequence>";
    let found: Vec<_> = check(tree, BINDINGS).sorted().iter().map(|it| (it.place.line(), it.code)).collect();
    let codes = ["unknown-node", "missing-port", "bad-script", "unknown-subtree", "masked-safety-failure"];
    assert_eq!(found, (2..).zip(codes).collect::<Vec<_>>());
    let cyclic = check(&format4(&[("Main", "<Timeout><SubTree ID='Main'/></Timeout>")]), "");
    assert_eq!(cyclic.sorted().iter().map(|it| it.code).collect::<Vec<_>>(), ["missing-port", "subtree-cycle"]);
}

#[test]
fn a_slip_in_any_built_in_name_is_traced_to_it() {
    let registry = bt_executor::Registry::default();
    let ids = || registry.types().map(|node_type| &*node_type.id);
    for id in ids() {
        let (head, tail) = id.split_at(2);
        let swapped = format!("{head}{}{}{}", &tail[1..2], &tail[..1], &tail[2..]);
        for slip in [id.to_lowercase(), format!("{head}{}", &tail[1..]), format!("{head}x{tail}"), swapped] {
            assert_eq!(bt_executor::input::did_you_mean(&slip, ids()), Some(format!("did you mean `{id}`?")), "{slip}");
        }
    }
}

#[test]
fn a_hidden_safety_failure_is_an_error_unless_it_is_allowed() {
    let find = |tree: &str| check(&format4(&[("Main", tree), ("Stop", "<Sequence><A/><Brake/></Sequence>")]), BINDINGS);
    for tree in [
        "<ForceSuccess #><Brake/></ForceSuccess>",
        "<ForceSuccess><Brake #/></ForceSuccess>",
        "<ForceSuccess><Timeout msec='5' #><Inverter><Brake/></Inverter></Timeout></ForceSuccess>",
        "<Inverter #><ForceFailure><Brake/></ForceFailure></Inverter>",
        "<Inverter #><Sequence><A/><ForceFailure><Brake/></ForceFailure></Sequence></Inverter>",
        "<Sequence><SubTree ID='Stop'/><ForceSuccess><SubTree ID='Stop' #/></ForceSuccess></Sequence>",
    ] {
        let found = find(&tree.replace('#', "_allow='unreachable'"));
        assert_only(&found, "masked-safety-failure", "`Brake`");
        assert_eq!(found.errors(), 1);
        assert_clean(&find(&tree.replace('#', "_allow='unreachable,\n masked-safety-failure'")));
    }
    for tree in
        ["<ForceFailure><Brake/></ForceFailure>", "<Sequence><ForceSuccess><A/></ForceSuccess><Brake/></Sequence>"]
    {
        assert_clean(&find(tree));
    }
}

#[test]
fn each_doubt_is_one_warning_that_can_be_allowed() {
    let stack =
        |ids: &[&str]| ids.iter().rev().fold("<A/>".into(), |inner: String, id| format!("<{id} #>{inner}</{id}>"));
    let (not, yes, no) = ("Inverter", "ForceSuccess", "ForceFailure");
    for (tree, code, words) in [
        (&*stack(&[not, not]), "double-inverter", "remove them"),
        (&stack(&[not, not, not]), "stacked-transforms", "one `Inverter`"),
        (&stack(&[not, no, not]), "stacked-transforms", "one `ForceSuccess`"),
        (&stack(&[not, yes, no]), "stacked-transforms", "one `ForceFailure`"),
        (&stack(&[not, not, not, not]), "stacked-transforms", "change nothing"),
        ("<Fallback><ForceSuccess><A/></ForceSuccess><B #/></Fallback>", "unreachable", "`B` can never run"),
        (
            "<Sequence><ForceFailure><Timeout msec='1'><A/></Timeout></ForceFailure><B #/></Sequence>",
            "unreachable",
            "`B`",
        ),
        ("<Sequence><AlwaysFailure #/><B/></Sequence>", "unreachable", "never succeeds"),
        ("<Sequence><Repeat num_cycles='-1'><A/></Repeat><B #/></Sequence>", "unreachable", "`Repeat`"),
        ("<Repeat num_cycles='0' #><A/></Repeat>", "unreachable", "count of 0"),
        ("<IfThenElse><AlwaysSuccess/><A/><B #/></IfThenElse>", "unreachable", "never fails"),
        ("<Precondition if='1 > 2' #><A/></Precondition>", "unreachable", "always false"),
        ("<Switch2 variable='1' case_1='a' case_2='a'><A/><B #/><C/></Switch2>", "unreachable", "same value"),
        ("<A _skipIf='true' #/>", "unreachable", "`_skipIf`"),
        ("<Sleep msec='{time}' #/>", "unwritten-key", "`time`"),
        ("<Script code='count += 1' #/>", "unwritten-key", "`count`"),
        ("<Script code='speed := 1; x := sped' #/>", "unwritten-key", "did you mean `speed`?"),
    ] {
        let found = check(&tree.replace('#', ""), "");
        assert_only(&found, code, words);
        assert_eq!(found.warnings(), 1, "{tree}");
        assert_clean(&check(&tree.replacen('#', &format!("_allow='{code}'"), 1).replace('#', ""), ""));
    }
}

#[test]
fn a_key_that_is_not_passed_into_a_subtree_is_unwritten_there() {
    let main = "<Sequence><Script code='time := 1'/><SubTree ID='T'/></Sequence>";
    assert_only(
        &check(&format4(&[("Main", main), ("T", "<Sleep msec='{time}'/>")]), ""),
        "unwritten-key",
        "time=\"{time}\"",
    );
}

#[test]
fn a_misspelt_underscore_attribute_is_a_warning() {
    assert_only(&check("<A _skipif='true'/>", ""), "ignored", "did you mean `_skipIf`?");
    assert_only(&check("<A _onlyIf='false'/>", ""), "ignored", "`_skipIf`");
    assert_clean(&check("<A _description='a' _uid='1' _fullpath='a' _collapsed='true'/>", ""));
    assert_only(&check("<A _allow='unreachble'/>", ""), "ignored", "did you mean `unreachable`?");
}

#[test]
fn a_sound_tree_has_no_warning() {
    for tree in [
        "<Sequence><ForceSuccess><A/></ForceSuccess><B/></Sequence>",
        "<Fallback><ForceFailure><A/></ForceFailure><AlwaysSuccess/></Fallback>",
        "<Fallback><ForceSuccess><Delay delay_msec='1'><RunOnce><A/></RunOnce></Delay></ForceSuccess><B/></Fallback>",
        "<Inverter><ForceSuccess><A/></ForceSuccess></Inverter>",
        "<Inverter _post='x := 1'><Inverter><A/></Inverter></Inverter>",
        "<Sequence><Plan path='{path}'/><AlwaysFailure _skipIf='path'/><B/></Sequence>",
        "<Sequence><RetryUntilSuccessful num_attempts='-1'><A/></RetryUntilSuccessful><B/></Sequence>",
        "<Fallback><Timeout msec='5'><Sleep msec='9'/></Timeout><B/></Fallback>",
        "<Sequence><LoopInt queue='1' value='{i}'><Sleep msec='{i}'/></LoopInt><Script code='unread := 1'/></Sequence>",
        "<ReactiveFallback><GoalUpdated/><A/></ReactiveFallback>",
    ] {
        assert_clean(&check(tree, ""));
    }
    assert_clean(&check("<Sleep msec='{time}'/>", "given: [time]"));
    let model = "<SubTree ID='Main'><input_port name='time'/></SubTree>";
    assert_clean(&check(&with_model(&format4(&[("Main", "<Sleep msec='{time}'/>")]), model), ""));
}
