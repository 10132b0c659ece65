//! `bt watch` into a pipe or a file: the tree once, then a line for each change.

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::sync::mpsc::Receiver;
use tokio::time::MissedTickBehavior;

use super::model::{Change, Look, Model, Run, Summary, Tree, Verdict};
use super::text::{counted, duration, printable};
use super::wire::Update;

/// The summary and the feedback may change on every tick, so they are printed at most this often.
const REPORT_PERIOD: Duration = Duration::from_secs(1);
/// Deeper nodes are indented no further, which keeps the outline's size linear.
const MAX_INDENT: usize = 40;

/// Prints until `updates` closes or the reader goes away.
pub async fn run(mut model: Model, mut updates: Receiver<Update>) -> io::Result<()> {
    let mut printer = Printer::default();
    let mut reports = tokio::time::interval_at(tokio::time::Instant::now() + REPORT_PERIOD / 4, REPORT_PERIOD);
    reports.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut reader_gone = std::pin::pin!(reader_gone());
    let mut is_open = true;
    while is_open {
        let lines = tokio::select! {
            update = updates.recv() => if let Some(update) = update {
                model.apply(update, Instant::now());
                printer.changes(&model)
            } else {
                is_open = false;
                printer.report(&model, Instant::now())
            },
            _ = reports.tick() => printer.report(&model, Instant::now()),
            () = &mut reader_gone => break,
        };
        let text: String = lines.iter().map(|line| printable(line.trim_end()) + "\n").collect();
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            result => result?,
        }
    }
    Ok(())
}

/// Ends when the other end of the pipe closes, so that `bt watch | head` ends even on a quiet tree.
async fn reader_gone() {
    // The checked constructor would make standard output non-blocking. This one fails on a file,
    // which cannot be polled and never goes away.
    if let Ok(stdout) = io::stdout().as_fd().try_clone_to_owned().and_then(pipe::Sender::from_owned_fd_unchecked)
        && stdout.ready(Interest::ERROR).await.is_ok()
    {
        return;
    }
    std::future::pending().await
}

/// Remembers what has been printed.
#[derive(Default)]
struct Printer {
    epoch: u64,
    has_outline: bool,
    next_change: u64,
    feedback: HashMap<usize, String>,
    summary: Option<Summary>,
    overruns: Option<u64>,
}

impl Printer {
    /// The lines for what has happened to the nodes since the last call.
    fn changes(&mut self, model: &Model) -> Vec<String> {
        let Some(run) = model.run() else { return Vec::new() };
        if self.epoch != model.epoch() {
            *self = Self { epoch: model.epoch(), summary: self.summary.take(), ..Self::default() };
        }
        let history = run.history();
        let mut lines = Vec::new();
        if self.next_change < history.range().start {
            lines.push(format!("({} not shown)", counted(history.range().start - self.next_change, "change")));
        }
        lines.extend(history.since(self.next_change).map(|(_, change)| change_line(&run.tree, change)));
        self.next_change = history.range().end;
        if run.has_state() && !std::mem::replace(&mut self.has_outline, true) {
            lines.extend(outline(run));
            self.feedback = running_feedback(run);
        }
        lines
    }

    /// The lines for what is new in the summary, the tick timing and the feedback.
    fn report(&mut self, model: &Model, now: Instant) -> Vec<String> {
        let summary = model.summary(now);
        let before = self.summary.replace(summary.clone());
        let mut lines = Vec::new();
        // The headline of a silence counts the seconds, which is not news.
        let is_known = before.as_ref().is_some_and(|before| {
            before.verdict == summary.verdict
                && (before.headline == summary.headline || summary.verdict == Verdict::Silent)
        });
        if !is_known {
            lines.push(format!("== {}: {} [{}]", summary.verdict.name(), summary.headline, summary.source));
        }
        let warned = before.map(|before| before.warnings).unwrap_or_default();
        if warned != summary.warnings {
            lines.extend(summary.warnings.iter().map(|warning| format!("!! {warning}")));
            if summary.warnings.is_empty() {
                lines.push("!! No warnings remain".to_owned());
            }
        }
        let overruns = model.status().map(|status| status.overruns);
        if !summary.timing.is_empty() && std::mem::replace(&mut self.overruns, overruns) != overruns {
            lines.push(format!("-- {}", summary.timing));
        }
        if let Some(run) = model.run() {
            let before = std::mem::replace(&mut self.feedback, running_feedback(run));
            let mut news: Vec<_> = self.feedback.iter().filter(|(node, now)| before.get(node) != Some(now)).collect();
            news.sort();
            for (&node, feedback) in news {
                lines.push(format!("{:.3} RUNNING {} #{node}: {feedback}", run.clock, run.tree.label(node)));
            }
        }
        lines
    }
}

fn running_feedback(run: &Run) -> HashMap<usize, String> {
    let nodes = run.nodes.iter().enumerate();
    let speaking = nodes.filter(|(_, node)| node.look == Look::Running && !node.feedback.is_empty());
    speaking.map(|(index, node)| (index, node.feedback.clone())).collect()
}

fn outline(run: &Run) -> impl Iterator<Item = String> {
    let title = format!("Tree {}, {}", run.tree.main_tree, counted(run.nodes.len() as u64, "node"));
    let rows = run.nodes.iter().enumerate().map(|(index, node)| {
        let indent = "  ".repeat(run.tree.depth(index).min(MAX_INDENT));
        let remarks = node.remarks(run.clock);
        let separator = if remarks.is_empty() { "" } else { ": " };
        format!("  {:7} {indent}{} #{index}{separator}{remarks}", node.look.name(), run.tree.label(index))
    });
    std::iter::once(title).chain(rows)
}

fn change_line(tree: &Tree, change: &Change) -> String {
    let mut line = format!("{:.3} {:7} {} #{}", change.time, change.look.name(), tree.label(change.node), change.node);
    if let Some(took) = change.timing.last.filter(|took| *took > 0.0 && change.look != Look::Running) {
        line += &format!(" after {}", duration(took));
    }
    if !change.reason.is_empty() {
        line += &format!(": {}", change.reason);
    }
    if let Some(failed) = change.hides.filter(|_| change.reason.is_empty()) {
        line += &format!(" (hides the failure of {} #{failed})", tree.label(failed));
    }
    if change.merged > 0 {
        line += &format!(" (and {} before it)", counted(change.merged, "quick change"));
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status::{Failure, Idle, Running, Success};
    use crate::monitor::fixtures::*;

    #[test]
    fn a_late_joiner_gets_the_tree_and_the_reason() {
        let (model, mut printer) = (driving(), Printer::default());
        assert_eq!(
            printer.changes(&model),
            [
                "Tree Main, 5 nodes",
                "  RUNNING ReactiveSequence #0",
                "  SUCCESS   IsSafe #1",
                "  RUNNING   Dock #2",
                "  RUNNING     ForceSuccess #3",
                "  RUNNING       drive (Move) #4: 2.0 s · waiting for the server · {\"left\":3}",
            ]
        );
        assert_eq!(
            printer.report(&model, Instant::now()),
            [
                "== RUNNING: drive: waiting for the server [/bt_executor · main.xml]",
                "-- tick 1000 at 100 Hz · mean 20 µs, max 90 µs · late by up to 1.0 ms · 0 overruns",
            ]
        );
        assert!(printer.changes(&model).is_empty() && printer.report(&model, Instant::now()).is_empty());
    }

    #[test]
    fn each_change_is_a_line_and_resets_are_not() {
        let (mut model, mut printer) = (driving(), Printer::default());
        printer.changes(&model);
        let changes = vec![
            because(event(1100, MOVE, Failure), "aborted"),
            hiding(event(1100, FORCE, Success), MOVE),
            event(1100, MOVE, Idle),
        ];
        feed(&mut model, [events(10, changes)]);
        assert_eq!(
            printer.changes(&model),
            [
                "11.000 FAILURE drive (Move) #4 after 3.0 s: aborted",
                "11.000 SUCCESS ForceSuccess #3 (hides the failure of drive (Move) #4)",
            ]
        );
    }

    #[test]
    fn a_node_that_flaps_at_100_hz_takes_a_line_a_second() {
        let (mut model, mut printer) = (driving(), Printer::default());
        printer.changes(&model);
        let mut lines = Vec::new();
        for n in 0..1000 {
            feed(&mut model, [events(10 + n, vec![event(1001 + n, MOVE, if n % 2 == 0 { Failure } else { Running })])]);
            lines.extend(printer.changes(&model));
        }
        assert_eq!(lines.len(), 12 + 9, "a burst, then one a second: {lines:#?}");
        assert!(lines[20].ends_with("quick changes before it)"), "{}", lines[20]);
    }

    #[test]
    fn silence_is_reported_once() {
        let (model, mut printer) = (driving(), Printer::default());
        let now = Instant::now();
        printer.report(&model, now);
        let lines = printer.report(&model, now + Duration::from_secs(5));
        assert!(matches!(&lines[..], [line] if line.starts_with("== SILENT: No message for")), "{lines:?}");
        assert!(printer.report(&model, now + Duration::from_secs(6)).is_empty());
    }
}
