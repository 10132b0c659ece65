//! A program with an async leaf and a decorator of its own, which ticks a tree with no ROS.
//!
//! `cargo run --no-default-features --example custom_nodes`

use std::error::Error;
use std::sync::Arc;
use std::task::Wake;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use bt_executor::{
    Behavior, Context, Diagnostics, Fault, Inputs, Kind, NodeType, Outcome, PortSpec, PortType, Program, Registry,
    Status, Tree, Value,
};
use futures::channel::oneshot;

const TREE: &str = r#"
<Sequence>
  <Stopwatch seconds="{took}">
    <Brew cups="2" litres="{tea}"/>
  </Stopwatch>
  <ForceSuccess>
    <Timeout msec="100">
      <Brew cups="50"/>
    </Timeout>
  </ForceSuccess>
</Sequence>"#;

/// A halt drops this future, and the thread that does the work sees its channel close.
async fn brew(inputs: Inputs) -> Result<Outcome, Fault> {
    let cups = inputs.get("cups")?.to_i64()?;
    let (done, result) = oneshot::channel();
    thread::spawn(move || {
        for cup in 1..=cups {
            thread::sleep(Duration::from_millis(40));
            if done.is_canceled() {
                return;
            }
            println!("cup {cup} of {cups}");
        }
        let _ = done.send(cups as f64 * 0.25);
    });
    Ok(match result.await {
        Ok(litres) => Outcome::success().with("litres", litres),
        Err(_) => Outcome::failure("the kettle broke"),
    })
}

/// Writes how long its child ran.
#[derive(Clone, Default)]
struct Stopwatch {
    started: Duration,
}

impl Stopwatch {
    /// A port is named by its position in the declaration.
    const SECONDS: usize = 0;
}

impl Behavior for Stopwatch {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        if context.begin() {
            self.started = context.now();
        }
        let status = context.tick_child(0);
        if status.is_complete() {
            context.set(Self::SECONDS, Some(Value::Float((context.now() - self.started).as_secs_f64())));
        }
        Ok(status)
    }
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.add(
        NodeType::new(Kind::Action, "Brew", "Makes tea.")
            .port(PortSpec::input("cups", PortType::Integer, "How many cups.").or(1))
            .port(PortSpec::output("litres", "How much was made."))
            .action(brew),
    );
    registry.add(
        NodeType::new(Kind::Decorator, "Stopwatch", "Times its child.")
            .port(PortSpec::output("seconds", "How long the child ran."))
            .behavior(Stopwatch::default()),
    );
    registry
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    const PERIOD: Duration = Duration::from_millis(100);
    let mut diagnostics = Diagnostics::default();
    let program = Program::load(TREE, &registry(), &Default::default(), &mut diagnostics).ok_or(diagnostics)?;
    let mut tree = Tree::new(program)?;
    tree.set_waker(Arc::new(Unpark(thread::current())).into());

    let start = Instant::now();
    let status = loop {
        let ticked = tree.tick(start.elapsed());
        if ticked.status != Status::Running {
            break ticked.status;
        }
        let until_deadline = ticked.deadline.map_or(PERIOD, |deadline| deadline.saturating_sub(start.elapsed()));
        thread::park_timeout(until_deadline.min(PERIOD));
    };
    if status == Status::Failure {
        return Err(tree.why_failed().into());
    }
    for key in ["tea", "took"] {
        println!("{key} = {}", tree.get(key).ok_or("it has no value")?);
    }
    Ok(())
}
