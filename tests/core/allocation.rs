//! A tick of built-in nodes leaves the allocator alone.

use std::time::Duration;

use bt_executor::Registry;

use crate::promises::sample_node;
use crate::support::build;

#[test]
fn no_built_in_node_allocates_once_it_has_run() {
    let registry = Registry::default();
    let children = ["<AlwaysSuccess/>", "<AlwaysFailure/>", "<Sleep msec='30' _onHalted='n += 1' _while='n > 0'/>"];
    for (node_type, child) in registry.types().flat_map(|it| children.map(|child| (it, child))) {
        let xml = sample_node(node_type, &mut fastrand::Rng::with_seed(1), "_post='n += 1'", false, |_| child.into());
        let mut tree = build(&xml, &registry);
        tree.set("n", Some(1.into()));
        let mut run = |ticks: std::ops::Range<u64>| {
            for tick in ticks {
                tree.tick(Duration::from_millis(10 * tick));
                assert_eq!(tree.fault(), None);
                if tick % 9 == 0 {
                    tree.halt();
                }
            }
        };
        run(0..10);
        assert_eq!(allocation_counter::measure(|| run(10..40)).count_total, 0, "{xml}");
    }
}

#[test]
fn a_script_that_builds_no_text_does_not_allocate() {
    let code = "big := 9007199254740993 + 2; mode := 'dock'; ok := mode == 'dock' || big & 1; x := ok ? hypot(3, 4) : 0; x in [1, 5]";
    let mut tree = build(&format!("<ScriptCondition code=\"{code}\"/>"), &Registry::default());
    let counted = allocation_counter::measure(|| assert_eq!(tree.tick(Duration::ZERO).status.name(), "SUCCESS"));
    assert_eq!(counted.count_total, 0);
}
