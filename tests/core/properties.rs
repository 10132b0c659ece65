//! What holds for any tree and any input. The seeds are fixed, so a failure can be repeated.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Duration;

use bt_executor::Status::{self, Failure, Running, Skipped, Success};
use bt_executor::{Behavior, Context, Diagnostics, Fault, Kind, NodeType, PortType, Registry};
use fastrand::Rng;

use crate::support::*;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A sound use of a node type, made from its declaration. Its scripts and keys use the number `n`.
pub fn sample_node(
    node_type: &NodeType,
    rng: &mut Rng,
    extra: &str,
    mut child: impl FnMut(&mut Rng) -> String,
) -> String {
    let mut xml = format!("<{} {extra}", node_type.id);
    for port in &node_type.ports {
        let choices: &[&str] = match port.port_type {
            _ if port.direction == bt_executor::registry::Direction::Output => &["{item}"],
            PortType::Any => &["{n}", "1", "2"],
            PortType::Integer => &["-1", "1"],
            PortType::Count => &["-1", "0", "1", "3"],
            PortType::Milliseconds => &["0", "10", "25"],
            PortType::Positive => &["0.02", "50"],
            PortType::Bool => &["true", "false"],
            PortType::Text => &["1;0", "1", ""],
            PortType::Status => &["SUCCESS", "FAILURE", "RUNNING", "SKIPPED"],
            PortType::Script => &["n > 1", "n := 3 - n"],
            PortType::Key => &["item"],
        };
        xml += &format!(" {}='{}'", port.name, pick(rng, choices));
    }
    let (least, most) = node_type.children.clone().into_inner();
    let children: String = (0..rng.usize(least..=most.min(least + 2))).map(|_| child(rng)).collect();
    format!("{xml}>{children}</{}>", node_type.id)
}

fn random_tree(types: &[&NodeType], rng: &mut Rng, depth: usize, may_call: bool) -> String {
    let hooks =
        ["_skipIf='n > 1'", "_while='n > 1'", "_successIf='n > 1'", "_post='n := 3 - n'", "_onHalted='n := 3 - n'"];
    let extra = match rng.u8(..100) {
        0 => pick(rng, &["_onHalted='unset'", "_onSuccess='unset'", "_while='item'"]),
        1..25 => pick(rng, &hooks),
        _ => "",
    };
    match rng.u8(..10) {
        0 if may_call => format!("<SubTree ID='Sub' _autoremap='true' {extra}/>"),
        draw if depth == 0 || draw < 3 => format!("<Work {extra}/>"),
        _ => sample_node(pick(rng, types), rng, extra, |rng| random_tree(types, rng, depth - 1, may_call)),
    }
}

/// A leaf that answers at random, and counts itself in `busy` for as long as it runs.
#[derive(Clone)]
struct Work {
    rng: Rng,
    busy: Arc<AtomicI32>,
    runs: bool,
}

impl Work {
    fn set(&mut self, runs: bool) {
        self.busy.fetch_add(i32::from(runs) - i32::from(std::mem::replace(&mut self.runs, runs)), Relaxed);
    }
}

impl Behavior for Work {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        self.rng = Rng::with_seed(self.rng.u64(..) ^ context.tick_number());
        let status = pick(&mut self.rng, &[Running, Running, Running, Success, Success, Failure, Failure, Skipped]);
        self.set(status == Running);
        Ok(status)
    }

    fn halt(&mut self, _: &mut Context) {
        self.set(false);
    }
}

#[test]
fn no_leaf_runs_on_after_a_halt_a_pause_or_the_end() {
    let built_in = Registry::default();
    let types: Vec<_> = built_in.types().collect();
    let (mut registry, mut interruptions, mut faults) = (built_in.clone(), 0, 0);
    for seed in 0..5000 {
        let (rng, busy) = (&mut Rng::with_seed(seed), Arc::new(AtomicI32::new(0)));
        let (count, seeds) = (busy.clone(), Arc::new(std::sync::Mutex::new(rng.fork())));
        registry.add(NodeType::new(Kind::Action, "Work", "").prepared(move |_| {
            let work = Work { rng: seeds.lock().unwrap().fork(), busy: count.clone(), runs: false };
            Ok(Box::new(move || Ok(Box::new(work.clone()))))
        }));
        let xml =
            format4(&[("Main", &random_tree(&types, rng, 4, true)), ("Sub", &random_tree(&types, rng, 2, false))]);
        let mut tree = build(&xml, &registry);
        for tick in 0..30 {
            tree.set("n", Some(rng.i64(1..3).into()));
            let status = tree.tick(Duration::from_millis(10 * tick)).status;
            let listed = tree.running().filter(|node| node.id() == "Work").count() as i32;
            assert!(busy.load(Relaxed) <= listed, "a running leaf is not listed: seed {seed}, tick {tick}: {xml}");
            faults += usize::from(tree.fault().is_some());
            let was_busy = busy.load(Relaxed) > 0;
            match rng.u8(..10) {
                _ if status != Running => {}
                0 => tree.halt(),
                1 => tree.suspend(),
                _ => continue,
            }
            interruptions += usize::from(was_busy);
            assert_eq!(busy.load(Relaxed), 0, "seed {seed}, tick {tick}, {status}: {xml}");
        }
    }
    assert!(interruptions > 1000 && faults > 100, "the trees are too tame: {interruptions} and {faults}");
}

/// A sample with a few pieces cut, repeated or put in.
fn mutated(sample: &str, rng: &mut Rng) -> String {
    let pieces: Vec<_> =
        "< > / \" ' { } [ ] ( ) & * ! @ : , ; . - = # ? | é 🤖 \u{feff} \0 \r \n \t -1 0 1e999 .nan null
        99999999999999999999999 -9223372036854775808 <!-- <![CDATA[ <? &#x <<: {=} --- %"
            .split(' ')
            .map(|piece| if piece.is_empty() { " " } else { piece })
            .collect();
    let mut text = sample.to_owned();
    for _ in 0..rng.usize(1..4) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + pick(rng, &[0, 0, 1, 3, 20]));
        let twice = text[start..end].repeat(2);
        let piece = pick(rng, &pieces);
        text.replace_range(start..end, pick(rng, &["", &twice, piece, piece]));
    }
    text
}

/// Feeds mutations to a loader. Some must load and some must not, and every refusal must be fit to show.
fn assert_survives(samples: &[String], load: impl Fn(&str) -> Option<Diagnostics>) {
    let (rng, mut refused, rounds) = (&mut Rng::with_seed(7), 0, 3000);
    for round in 0..rounds {
        let input = mutated(&samples[round % samples.len()], rng);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let found = load(&input).filter(|found| found.errors() > 0)?;
            Some(found.sorted().iter().all(|it| it.render().contains(it.code) && !it.to_string().contains('\n')))
        }));
        let shown = outcome.unwrap_or_else(|_| panic!("it panicked on {input:?}"));
        assert_ne!(shown, Some(false), "{input:?}");
        refused += usize::from(shown.is_some());
    }
    assert!((30..rounds - 30).contains(&refused), "{refused} of {rounds} were refused");
}

#[test]
fn no_xml_panics_the_loader() {
    let trees: Vec<_> = cases().iter().map(|case| case["tree"].as_str().unwrap().to_owned()).collect();
    assert_survives(&trees, |tree| bt_executor::xml::is_text(tree).then(|| check(tree, "")));
}

#[test]
fn no_script_panics_the_parser_or_the_evaluator() {
    let scripts = [
        "a := -n * 0x7fffffffffffffff / -1; a += ~a & 3 | 1 ^ n",
        "t := 'é' .. 1.5e3; t in 'é' ? len(t) : 1 < n <= 3",
        "min(list) + max(n, 2) - hypot(list[-1], abs(pose.x)) != 0 && !(n in [1, n])",
    ];
    assert_survives(&scripts.map(String::from), |code| {
        let tree = format!("<ScriptCondition code=\"{}\"/>", code.replace('&', "&amp;").replace('"', "&quot;"));
        try_simulate(&tree, "blackboard: {n: 2, list: [1, .nan], pose: {x: 1}}", "").err()
    });
}

#[test]
fn no_bindings_panic_the_loader() {
    let bindings = "given: [goal]\nleaves:
  Move: &move
    action: '{server}'
    type: a/action/B
    description: >
      Goes to the café.
    ports: {x: null, server: move, t: {default: 1, if_unset: 2}}
    goal: {pose.x: '{x + 1}', list: [1, 'a{{b}}{x}']}
    accept_timeout: t / 1000
    resend_on: [x]
    outcomes:
      aborted: {status: success, outputs: {code: 'result.codes[0]'}}
  Again: {<<: *move, safety_critical: true}
  Low: {topic: t, type: a/B, when: msg.x < LIMIT, max_age: never, qos: {durability: volatile}}\n";
    assert_survives(&[bindings.into()], |text| Some(check("<Sequence><Low/><Move x='1'/></Sequence>", text)));
}

#[test]
fn no_scenario_panics_the_simulator() {
    let scenario = "tick_ms: 50\nhalt_before: [2]\nblackboard: {x: [1, {y: é}]}\nset_before: {2: {x: null}}
leaves:\n  A: [FAILURE, {status: SUCCESS, takes_ms: 70, outputs: {out: 1}}]
expect:\n  - {tick: 1, ticked: [A], blackboard: {x: 1}}\n  - not_halted: A\n";
    // The number of ticks stays as it is, so that the run stays short.
    assert_survives(&[scenario.into()], |text| {
        try_simulate("<Timeout msec='90'><A out='{x}'/></Timeout>", &format!("ticks: 4\n{text}"), "").err()
    });
}
