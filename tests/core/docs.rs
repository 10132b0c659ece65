//! The pages that must follow the code.

use bt_executor::{Registry, describe};

use crate::support::{assert_clean, check, simulate};

fn path(page: &str) -> String {
    format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"))
}

/// The fenced blocks of one language in a page.
fn samples(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(path(page)).unwrap();
    text.split("```").filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

#[test]
fn reference_page_matches_the_declarations() {
    let wanted = describe::reference(&Registry::default());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path("nodes.md"), &wanted).unwrap();
    }
    assert!(std::fs::read_to_string(path("nodes.md")).unwrap() == wanted, "run this test with UPDATE_DOCS=1");
}

#[test]
fn the_sample_trees_are_sound() {
    let trees = [samples("trees.md", "xml"), samples("tool.md", "xml")].concat();
    assert!(trees.len() >= 2);
    trees.iter().for_each(|tree| assert_clean(&check(tree, "")));
}

#[test]
fn the_sample_scenario_passes() {
    let ticks = simulate(&samples("tool.md", "xml")[0], &samples("tool.md", "yaml")[0]);
    assert_eq!(ticks.last().unwrap()["status"], "SUCCESS");
}
