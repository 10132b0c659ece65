//! Inputs that are too large, and paths that are not tree files.

use bt_executor::bindings::Bindings;
use bt_executor::{Diagnostics, Registry, describe, limits};

use crate::support::*;

fn nested(open: &str, inner: &str, close: &str, levels: usize) -> String {
    open.repeat(levels) + inner + &close.repeat(levels)
}

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

/// Trees that each call the next `calls` times.
fn chain(trees: usize, calls: usize, last: &str) -> String {
    let tree = |index, body: &str| format!("<BehaviorTree ID='T{index}'>{body}</BehaviorTree>");
    let caller = |index| {
        let call = format!("<SubTree ID='T{}'/>", index + 1);
        tree(index, &if calls == 1 { call } else { format!("<Sequence>{}</Sequence>", call.repeat(calls)) })
    };
    format!("<root BTCPP_format='4'>{}{}</root>", numbered(trees, caller), tree(trees, last))
}

#[test]
fn a_tree_past_a_limit_is_refused_by_name() {
    let keys = |count| format!("<A{}/>", numbered(count, |index| format!(" k{index}='{{=}}'")));
    let distinct = |element| format!("<A{}/>", numbered(500, |index| format!(" k{index}='{}'", element * 500 + index)));
    for (tree, words) in [
        (chain(40, 2, "<A/>"), "one million"),
        (chain(limits::DEPTH, 1, "<A/>"), "256 levels"),
        (chain(5000, 1, "<A/>"), "256 levels"),
        (nested("<Sequence>", "<A/>", "</Sequence>", limits::DEPTH), "256 levels"),
        ("<Inverter>".repeat(100_000), "256 levels"),
        (format!("<root>{}", "<Note>".repeat(100_000)), "256 levels"),
        (chain(13, 2, &keys(1000)), "2000000 keys"),
        (format!("<Sequence>{}</Sequence>", numbered(2001, distinct)), "1000000 different names and values"),
        (keys(limits::ATTRIBUTES + 1), "1024 attributes"),
        (format!("<A/>{}", " ".repeat(limits::FILE_BYTES)), "16 MiB"),
    ] {
        assert_only(&check(&tree, ""), "limit", words);
    }
}

#[test]
fn ports_and_scripts_have_a_limit_in_all() {
    let bindings =
        format!("leaves: {{A: {{when: true, ports: {{{}}}}}}}", numbered(1000, |it| format!("p{it}: true,")));
    assert_only(&check(&format!("<Sequence>{}</Sequence>", "<A/>".repeat(5000)), &bindings), "limit", "4000000 ports");
    let scripts = numbered(4, |index| format!("<Script code='{index}{}'/>", ";".repeat(1_000_000)));
    assert_only(&check(&format!("<Sequence>{scripts}</Sequence>"), ""), "limit", "1500000 tokens");
}

#[test]
fn a_script_past_a_limit_is_refused_by_name() {
    for (code, words) in [
        (nested("(", "1", ")", 10_000), "256 levels"),
        (nested("-", "1", "", 10_000), "256 levels"),
        (nested("", "1", "+1", 10_000), "256 levels"),
        (nested("", "a", ".b", 10_000), "256 levels"),
        (nested("a:=", "1", "", 10_000), "256 levels"),
        (nested("1?1:", "1", "", 10_000), "256 levels"),
        (nested("", "1", " ", limits::SCRIPT_BYTES), "1 MiB"),
    ] {
        assert_only(&check(&format!("<Script code='{code}'/>"), ""), "bad-script", words);
    }
    let endless = format!("<Script code='text := \"ab\"{}'/>", "; text := text .. text".repeat(40));
    assert!(end(&endless, "")["message"].as_str().unwrap().contains("limit of 16 MiB"));
}

#[test]
fn yaml_past_a_limit_is_refused_by_name() {
    let bomb = |levels| numbered(levels, |index| format!("- &a{} [*a{index}, *a{index}]\n", index + 1));
    for (text, words) in [
        (format!("- &a0 x\n{}", bomb(40)), "1000000 values"),
        (format!("- &a0 {}\n{}", "x".repeat(100_000), bomb(10)), "bytes, with aliases expanded"),
        (format!("- &a0 x\n{}", numbered(100, |index| format!("- &a{} [*a{index}]\n", index + 1))), "64 levels"),
        ("[".repeat(10_000), "64 levels"),
        ("- ".repeat(10_000), "64 levels"),
        ("- &a x\n".repeat(limits::YAML_ANCHORS + 1), "10000 anchors"),
        (format!("[['{}']]", ",".repeat(limits::YAML_HELD_TOKENS)), "tokens in one value"),
    ] {
        assert_only(&check("<A/>", &text), "limit", words);
    }
}

#[test]
fn included_files_share_the_limits() {
    let (folder, mut diagnostics) = (Folder::new(), Diagnostics::default());
    let bomb = numbered(16, |index| format!("  - &a{} [*a{index}, *a{index}]\n", index + 1));
    for name in ["a.yaml", "b.yaml"] {
        folder.write(name, format!("leaves:\n A:\n  when: true\n  description:\n  - &a0 x\n{bomb}"));
    }
    Bindings::read(&folder.write("top.yaml", "include: [a.yaml, b.yaml]"), &mut diagnostics);
    assert_only(&diagnostics, "limit", "b.yaml");

    let link =
        |index| folder.write(&format!("{index}.xml"), format!("<root><include path='{}.xml'/></root>", index + 1));
    assert_only(&check(&(0..=limits::INCLUDE_DEPTH).map(link).collect::<Vec<_>>()[0], ""), "limit", "32 levels");
}

#[test]
fn findings_are_cut_off_in_number_and_in_length() {
    let found = check(&format!("<Sequence>{}</Sequence>", "<Sleep/>".repeat(2 * limits::DIAGNOSTICS)), "");
    assert_eq!(found.errors(), limits::DIAGNOSTICS + 1);
    assert_eq!(found.sorted().last().unwrap().code, "limit");
    assert_eq!(found.to_string().lines().count(), 21);

    let long = "k".repeat(100_000);
    let file = chain(1, 1, &format!("<Sleep msec='{{{long}}}' _allow='unwritten-key'/>"));
    let model = with_model(&file, &format!("<SubTree ID='T1'><input_port name='{long}'/></SubTree>"));
    for found in [check(&model, ""), check("<A/>", &format!("leaves: {{A: {{when: true, ports: [{long}]}}}}"))] {
        assert_only(&found, "missing-port", "k…");
        assert!(found.sorted()[0].render().len() < 2000);
    }
}

#[test]
fn the_deepest_inputs_fit_a_small_stack() {
    let work = || {
        let levels = limits::SCRIPT_DEPTH - 2;
        let scripts =
            [("abs(", ")"), ("(", ")"), ("-", ""), ("", "+1"), ("a:=", ""), ("list[", "]"), ("0?0:", ""), ("", "||0")];
        let parents = [("<Sequence _post='x:=1'>", "</Sequence>"), ("<Timeout msec='9' _while='!0'>", "</Timeout>")];
        for ((open, close), (above, below)) in scripts.into_iter().zip(parents.into_iter().cycle()) {
            let leaf = format!("<Sleep msec='500' _skipIf='({}); false'/>", nested(open, "0", close, levels));
            let file = nested(above, &leaf, below, limits::DEPTH - 1);
            assert_eq!(trace(&file, "{ticks: 2, halt_before: 2, blackboard: {list: [0]}}"), "R, R", "{open}{close}");
            let (tree, mut text) = (build(&file, &Registry::default()), Vec::new());
            describe::graph(tree.program(), describe::Format::Text, &mut text).unwrap();
            assert_eq!(String::from_utf8(text).unwrap().lines().count(), limits::DEPTH);
        }
        assert_eq!(trace(&chain(limits::DEPTH - 1, 1, "<AlwaysSuccess/>"), ""), "S");

        let folder = Folder::new();
        let deep = nested("<Sequence>", "<A/>", "</Sequence>", limits::DEPTH - 1);
        let xml = (1..limits::INCLUDE_DEPTH).fold(folder.write("0.xml", deep), |inner, index| {
            folder.write(&format!("{index}.xml"), format!("<root><include path='{inner}'/></root>"))
        });
        assert_clean(&check(&xml, ""));
        let field = nested("{a: ", &format!("'{{{}}}'", nested("abs(", "1", ")", levels)), "}", limits::YAML_DEPTH - 3);
        let leaves = format!("leaves: {{A: {{action: a, type: a/B, goal: {field}}}}}");
        let yaml = (1..limits::INCLUDE_DEPTH).fold(folder.write("0.yaml", leaves), |inner, index| {
            folder.write(&format!("{index}.yaml"), format!("include: {inner}"))
        });
        assert_clean(&check("<A/>", &format!("include: {yaml}")));
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn what_is_not_a_regular_file_is_never_opened() {
    let folder = Folder::new();
    let fifo = folder.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    for path in [fifo.to_str().unwrap(), folder.path().to_str().unwrap(), "/dev/zero"] {
        let included = format!("<root><include path='{path}'/><BehaviorTree><A/></BehaviorTree></root>");
        for found in [check(path, ""), check(&included, ""), check("<A/>", &format!("include: {path}"))] {
            assert_only(&found, "unreadable-file", "not a regular file");
        }
    }
    let huge = folder.write("huge.xml", "");
    std::fs::File::options().write(true).open(&huge).unwrap().set_len(1 << 36).unwrap();
    assert_only(&check(&huge, ""), "limit", "16 MiB");
}

#[test]
fn a_file_of_another_kind_is_refused_without_a_word_of_it() {
    let folder = Folder::new();
    for content in [
        "user:hunter2:1000",
        "password: hunter2",
        "{\"token\": \"hunter2\"}",
        "\0\x01hunter2",
        "<Password>hunter2</Password>",
        "<?xml version='1.0'?><settings><hunter2 a='b'/></settings>",
        "<login password='hunter2'>",
    ] {
        let path = folder.write("other", content);
        let mut as_bindings = Diagnostics::default();
        Bindings::read(&path, &mut as_bindings);
        let included = check(&format!("<root><include path='{path}'/></root>"), "");
        for (found, code) in [(check(&path, ""), "not-a-tree"), (included, "not-a-tree"), (as_bindings, "not-bindings")]
        {
            assert_only(&found, code, "other:1:");
            assert!(!format!("{found}{}", found.sorted()[0].render()).contains("hunter2"), "{content}");
        }
    }
}
