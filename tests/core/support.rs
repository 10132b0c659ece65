//! Text in, and text out, so that a test can be a table.

use std::convert::Infallible;
use std::path::Path;

use bt_executor::bindings::{Bindings, WithoutRos};
use bt_executor::simulate::{Scenario, Show, Simulation};
use bt_executor::{Diagnostics, Program, Registry, Tree};
use serde_json::Value as Json;

/// A format 4 file. The first tree is the main one.
pub fn format4(trees: &[(&str, &str)]) -> String {
    format3(trees).replacen("<root", "<root BTCPP_format='4'", 1)
}

/// A format 3 file. The first tree is the main one.
pub fn format3(trees: &[(&str, &str)]) -> String {
    let all: String = trees.iter().map(|(id, body)| format!("<BehaviorTree ID='{id}'>{body}</BehaviorTree>")).collect();
    format!("<root main_tree_to_execute='{}'>{all}</root>", trees[0].0)
}

/// A file with a `TreeNodesModel` added.
pub fn with_model(file: &str, model: &str) -> String {
    file.replace("</root>", &format!("<TreeNodesModel>{model}</TreeNodesModel></root>"))
}

/// What `bt check` finds. With no bindings, unknown leaves are trusted.
pub fn check(tree: &str, bindings: &str) -> Diagnostics {
    let (mut diagnostics, mut registry) = (Diagnostics::default(), Registry::default());
    registry.trust_unknown_leaves = bindings.is_empty();
    let bindings = Bindings::parse(bindings, &mut diagnostics);
    let program = bindings.load(tree, registry, &WithoutRos, &Default::default(), &mut diagnostics);
    assert_eq!(program.is_some(), diagnostics.errors() == 0, "{diagnostics}");
    diagnostics
}

/// Each finding, as `file:line: message; help [code]`.
pub fn lines(diagnostics: &Diagnostics) -> Vec<String> {
    diagnostics.sorted().iter().map(ToString::to_string).collect()
}

/// Asserts that there is exactly one finding, and that it has a code and says something.
#[track_caller]
pub fn assert_only(diagnostics: &Diagnostics, code: &str, words: &str) {
    let lines = lines(diagnostics);
    let is_right = matches!(&lines[..], [only] if only.ends_with(&format!("[{code}]")) && only.contains(words));
    assert!(is_right, "wanted [{code}] with {words:?}, found {lines:#?}");
}

/// Asserts that there is no finding.
#[track_caller]
pub fn assert_clean(diagnostics: &Diagnostics) {
    assert_eq!(lines(diagnostics), [""; 0]);
}

/// A tree that is ready to tick.
#[track_caller]
pub fn build(tree: &str, registry: &Registry) -> Tree {
    let mut diagnostics = Diagnostics::default();
    let program = Program::load(tree, registry, &Default::default(), &mut diagnostics);
    Tree::new(program.unwrap_or_else(|| panic!("{diagnostics}\n{tree}"))).unwrap()
}

/// The ticks of `bt simulate --json`, and the expectations that failed.
pub fn try_simulate(tree: &str, scenario: &str, bindings: &str) -> Result<(Vec<Json>, Diagnostics), Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    let bindings = Bindings::parse(bindings, &mut diagnostics);
    let simulation = Scenario::parse(scenario, &mut diagnostics)
        .and_then(|scenario| Simulation::load(tree, scenario, &bindings, "", &mut diagnostics));
    let mut ticks = Vec::new();
    let Ok(failures) = simulation.ok_or(diagnostics)?.run(Show::EveryTick, |step| {
        ticks.push(step.to_json());
        Ok::<_, Infallible>(())
    });
    Ok((ticks, failures))
}

/// The ticks of a simulation that must load and meet its expectations.
#[track_caller]
pub fn simulate(tree: &str, scenario: &str) -> Vec<Json> {
    let (ticks, failures) = try_simulate(tree, scenario, "").unwrap_or_else(|errors| panic!("{errors}\n{tree}"));
    assert_clean(&failures);
    ticks
}

/// The last tick of a simulation.
#[track_caller]
pub fn end(tree: &str, scenario: &str) -> Json {
    simulate(tree, scenario).pop().unwrap()
}

/// For each tick: the status's initial, the leaves ticked, and those halted after a `!`. So `R A B, F A !B`.
#[track_caller]
pub fn trace(tree: &str, scenario: &str) -> String {
    show(&simulate(tree, scenario))
}

/// Ticks as [`trace`] shows them.
pub fn show(ticks: &[Json]) -> String {
    let tick = |tick: &Json| {
        let mut text = tick["status"].as_str().unwrap().replace("SKIPPED", "-")[..1].to_owned();
        for (key, mark) in [("ticked", " "), ("halted", " !")] {
            text.extend(tick[key].as_array().unwrap().iter().flat_map(|id| [mark, id.as_str().unwrap()]));
        }
        text
    };
    ticks.iter().map(tick).collect::<Vec<_>>().join(", ")
}

/// Files that last as long as this does.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, and gives its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().into()
    }
}

/// The conformance cases.
pub fn cases() -> Vec<Json> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    paths.sort();
    let text: String = paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn pick<T: Copy>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
