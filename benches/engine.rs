//! Times the engine on one tree file, and prints the figures as JSON. `benches/peer.py` does the same for the peer.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bt_executor::{Diagnostics, Program, Registry, Tree};

fn load(text: &str, registry: &Registry) -> Result<Tree, Diagnostics> {
    let mut diagnostics = Diagnostics::default();
    Tree::new(Program::load(text, registry, &Default::default(), &mut diagnostics).ok_or(diagnostics)?)
}

/// The median, in nanoseconds, of what `sample` gives in about a third of a second.
fn median(mut sample: impl FnMut() -> Duration) -> u128 {
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < 5 || start.elapsed() < Duration::from_millis(300) {
        samples.push(sample());
    }
    samples.sort();
    samples[samples.len() / 2].as_nanos()
}

/// With room for `events`, the tree records them as it does for a viewer.
fn time_ticks(tree: &mut Tree, events: usize) -> u128 {
    let batch = (20_000 / tree.program().nodes().len()).max(1) as u32;
    tree.history().capacity = events;
    median(|| {
        let start = Instant::now();
        for _ in 0..batch {
            black_box(tree.tick(black_box(Duration::ZERO)));
            tree.history().events.clear();
            tree.history().notices.clear();
        }
        start.elapsed() / batch
    })
}

fn resident_kilobytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:")?.trim_end_matches("kB").trim().parse().ok())
        .unwrap_or(0)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = std::fs::read_to_string(std::env::args().nth(1).ok_or("usage: engine_bench TREE.xml")?)?;
    let (registry, before) = (Registry::default(), resident_kilobytes());
    let mut tree = load(&text, &registry).map_err(|errors| errors.to_string())?;
    let status = tree.tick(Duration::ZERO).status;
    let figures = serde_json::json!({
        "status": status,
        "bytes": (resident_kilobytes() - before) * 1024,
        "tick_ns": time_ticks(&mut tree, 0),
        "recording_tick_ns": time_ticks(&mut tree, usize::MAX),
        "load_ns": median(|| {
            let start = Instant::now();
            let _tree = black_box(load(&text, &registry));
            start.elapsed()
        }),
    });
    println!("{figures}");
    Ok(())
}
