//! Traces recorded from BehaviorTree.CPP and Nav2, and those written from the decorator rules.

use serde_json::{Value as Json, json};

use crate::support::{cases, simulate};

fn is_same(wanted: &Json, found: &Json) -> bool {
    let number = |json: &Json| json.as_f64().or(json.as_bool().map(f64::from)).or_else(|| json.as_str()?.parse().ok());
    wanted == found || number(wanted).zip(number(found)).is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * a.abs() + 1e-12)
}

#[test]
fn every_recorded_trace_is_reproduced() {
    let cases = cases();
    assert!(cases.len() >= 692);
    for case in cases {
        let ticks = simulate(case["tree"].as_str().unwrap(), &case["scenario"].to_string());
        let trace = case["trace"].as_array().unwrap();
        assert_eq!(ticks.len(), trace.len(), "{}", case["name"]);
        for (index, (wanted, mut found)) in trace.iter().zip(ticks).enumerate() {
            let at = format!("{}, tick {}", case["name"], index + 1);
            found["halted"].as_array_mut().unwrap().sort_by_key(Json::to_string);
            for key in ["status", "ticked", "halted"] {
                assert_eq!(found[key], wanted[key], "{key} of {at}");
            }
            let (wanted, found) = (wanted.get("blackboard").cloned().unwrap_or(json!({})), &found["blackboard"]);
            let entries = wanted.as_object().unwrap();
            assert_eq!(found.as_object().unwrap().len(), entries.len(), "{at}: {found}, not {wanted}");
            assert!(entries.iter().all(|(key, value)| is_same(value, &found[key])), "{at}: {found}, not {wanted}");
        }
    }
}
