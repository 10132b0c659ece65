//! No input panics a loader. The seeds are fixed, so a failure can be repeated.

use bt_executor::Diagnostics;
use fastrand::Rng;

use crate::support::*;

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
