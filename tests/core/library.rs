//! A program's own nodes, and what it can ask of a tree.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Wake;
use std::time::Duration;

use bt_executor::Status::{Failure, Running, Success};
use bt_executor::{Behavior, Context, Fault, Kind, NodeType, Outcome, PortSpec, PortType, Registry, Status, Value};
use futures::channel::oneshot;

use crate::support::build;

/// The far end of each `Job` that has been started.
#[derive(Clone, Default)]
struct Jobs(Arc<Mutex<Vec<oneshot::Sender<Outcome>>>>);

impl Jobs {
    fn registry(&self) -> Registry {
        let (jobs, mut registry) = (self.clone(), Registry::default());
        let job = NodeType::new(Kind::Action, "Job", "").port(PortSpec::output("out", ""));
        registry.add(job.action(move |_| {
            let (sender, receiver) = oneshot::channel();
            jobs.0.lock().unwrap().push(sender);
            async { Ok(receiver.await.unwrap()) }
        }));
        registry
    }

    /// For each job that has not been finished: whether its future is alive.
    fn alive(&self) -> Vec<bool> {
        self.0.lock().unwrap().iter().map(|sender| !sender.is_canceled()).collect()
    }

    fn finish(&self, outcome: Outcome) {
        self.0.lock().unwrap().pop().unwrap().send(outcome).unwrap();
    }
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn an_async_leaf_asks_for_a_tick_when_it_ends() {
    let (jobs, wakes) = (Jobs::default(), Arc::new(Wakes::default()));
    let mut tree = build("<Job out='{x}'/>", &jobs.registry());
    tree.set_waker(wakes.clone().into());
    assert_eq!((tree.tick(ms(0)).status, wakes.0.load(Relaxed)), (Running, 0));
    jobs.finish(Outcome::failure("jammed").with("out", 7));
    assert_eq!((wakes.0.load(Relaxed), tree.tick(ms(1)).status), (1, Failure));
    assert_eq!((tree.get("x"), &*tree.why_failed()), (Some(&Value::Int(7)), "Job failed: jammed"));
}

#[test]
fn a_timeout_a_halt_and_a_drop_each_drop_the_future() {
    let jobs = Jobs::default();
    let mut tree = build("<Timeout msec='50'><Job/></Timeout>", &jobs.registry());
    assert_eq!(tree.tick(ms(0)).deadline, Some(ms(50)));
    assert_eq!((tree.tick(ms(50)).status, jobs.alive()), (Failure, vec![false]));
    tree.tick(ms(60));
    tree.halt();
    assert_eq!(tree.tick(ms(70)).deadline, Some(ms(120)));
    assert_eq!(jobs.alive(), [false, false, true]);
    drop(tree);
    assert_eq!(jobs.alive(), [false; 3]);
}

#[test]
fn suspending_stops_the_leaves_and_keeps_the_place() {
    let jobs = Jobs::default();
    let xml = "<Sequence><Script code='runs += 1'/>
        <Parallel><Job _onHalted='runs := -1'/><Sleep msec='100'/></Parallel></Sequence>";
    let mut tree = build(xml, &jobs.registry());
    tree.set("runs", Some(0.into()));
    tree.tick(ms(0));
    tree.suspend();
    assert_eq!(jobs.alive(), [false]);
    assert_eq!((tree.tick(ms(40)).deadline, jobs.alive()), (Some(ms(100)), vec![false, true]));
    jobs.finish(Outcome::success());
    assert_eq!((tree.tick(ms(100)).status, tree.get("runs")), (Success, Some(&Value::Int(1))));
}

#[test]
fn a_condition_with_no_answer_lets_nothing_go_ahead() {
    let jobs = Jobs::default();
    let mut registry = jobs.registry();
    let blocked =
        NodeType::new(Kind::Condition, "Blocked", "").port(PortSpec::input("seen", PortType::Bool, "").optional());
    registry.add(blocked.condition(|inputs| Ok(inputs.get("seen").ok().map(Value::to_bool).transpose()?)));
    let mut tree =
        build("<ReactiveSequence><Inverter><Blocked seen='{x}'/></Inverter><Job/></ReactiveSequence>", &registry);
    for (seen, alive) in [(None, &[][..]), (Some(false), &[true]), (None, &[false])] {
        tree.set("x", seen.map(Value::from));
        assert_eq!((tree.tick(ms(0)).status, &jobs.alive()[..]), (Running, alive));
    }
}

/// Ticks its child, and gives its own answer whatever the child's.
#[derive(Clone)]
struct Careless(Status);

impl Behavior for Careless {
    fn tick(&mut self, context: &mut Context) -> Result<Status, Fault> {
        context.tick_child(0);
        Ok(self.0)
    }
}

#[test]
fn a_careless_decorator_cannot_leave_its_child_running() {
    for (answer, status, faults) in
        [(Success, Success, false), (Status::Skipped, Status::Skipped, false), (Status::Idle, Failure, true)]
    {
        let jobs = Jobs::default();
        let mut registry = jobs.registry();
        registry.add(NodeType::new(Kind::Decorator, "Careless", "").behavior(Careless(answer)));
        let mut tree = build("<Careless><Job/></Careless>", &registry);
        assert_eq!((tree.tick(ms(0)).status, tree.fault().is_some(), jobs.alive()), (status, faults, vec![false]));
    }
}

#[test]
fn a_hidden_failure_is_on_record() {
    let mut tree = build("<ForceSuccess><Sequence><AlwaysFailure/></Sequence></ForceSuccess>", &Registry::default());
    tree.history().capacity = 100;
    assert_eq!(tree.tick(ms(0)).status, Success);
    let history = tree.history();
    assert_eq!(history.notices.iter().map(|it| (it.node, it.hidden_by)).collect::<Vec<_>>(), [(2, Some(0))]);
    assert_eq!(history.events.iter().filter_map(|it| Some((it.node, it.hides?))).collect::<Vec<_>>(), [(0, 2)]);
}
