//! `bt simulate`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use bt_executor::input::printable;
use bt_executor::simulate::{Scenario, Show, Simulation, Step};
use bt_executor::{Diagnostics, Status, Value};
use clap::Args;

use crate::{Files, refuse};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// What the leaves answer, and what to expect.
    #[arg(long, value_name = "FILE")]
    scenario: String,
    /// Print one JSON object a tick.
    #[arg(long)]
    json: bool,
    /// Print only the end.
    #[arg(long)]
    quiet: bool,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> io::Result<bool> {
    let Arguments { files, scenario, json, quiet } = arguments;
    let mut diagnostics = Diagnostics::default();
    let (bindings, main_tree) = (files.bindings(&mut diagnostics), files.main_tree.as_deref().unwrap_or(""));
    let simulation = Scenario::read(scenario, &mut diagnostics)
        .and_then(|scenario| Simulation::load(&files.tree, scenario, &bindings, main_tree, &mut diagnostics));
    let Some(simulation) = simulation else { return refuse(&diagnostics) };
    let mut shown = BTreeMap::new();
    let failures = simulation.run(if *quiet { Show::End } else { Show::EveryTick }, |step| match (json, quiet) {
        (true, _) => {
            serde_json::to_writer(&mut *out, &step.to_json()).map_err(io::Error::from).and_then(|()| writeln!(out))
        }
        (_, true) => writeln!(out, "{} after {} ticks{}", step.status, step.number, printable(&cause(step))),
        _ => writeln!(out, "{}", printable(&line(step, &mut shown))),
    })?;
    out.flush()?;
    if failures.errors() == 0 { Ok(true) } else { refuse(&failures) }
}

fn cause(step: &Step) -> String {
    if step.status == Status::Failure { format!("  ({})", step.tree.why_failed()) } else { String::new() }
}

/// `shown` is the blackboard as the earlier lines leave it, so that only changes are printed.
fn line(step: &Step, shown: &mut BTreeMap<String, Value>) -> String {
    let mut line = format!("tick {:<3} {:>8.3} s  {}", step.number, step.time.as_secs_f64(), step.status);
    for (verb, leaves) in [("ticked", &step.ticked), ("halted", &step.halted)] {
        if !leaves.is_empty() {
            line += &format!("  {verb} {}", leaves.join(", "));
        }
    }
    for (key, value) in step.blackboard() {
        if shown.get(key) != Some(value) {
            line += &format!("  {key}={value:?}");
            shown.insert(key.into(), value.clone());
        }
    }
    for (key, _) in shown.extract_if(.., |key, _| step.tree.get(key).is_none()) {
        line += &format!("  {key} unset");
    }
    line + &cause(step)
}
