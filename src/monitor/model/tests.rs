use super::*;
use crate::Status::{self, Failure, Idle, Running, Success};
use crate::monitor::fixtures::*;
use crate::monitor::wire::{BlackboardEntry, NodeEvent, NodeNote, TreeEvents, TreeState};

fn view(model: &Model, node: u32) -> &NodeView {
    &model.run().unwrap().nodes[node as usize]
}

fn told(model: &Model) -> Vec<(u32, Look)> {
    model.run().unwrap().history().since(0).map(|(_, change)| (change.node as u32, change.look)).collect()
}

fn warnings(model: &Model) -> Vec<String> {
    model.summary(Instant::now()).warnings
}

/// `drive` has failed, and the decorator has hidden it.
fn later_state(next_event: u64) -> Update {
    let notes = vec![NodeNote { node: MOVE, reason: "aborted".into(), hidden_failures: 1, ..NodeNote::default() }];
    let (status, result) = (vec![1, 0, 1, 2, 0], vec![0, 2, 0, 2, 3]);
    Update::State(TreeState { stamp: stamp(1105), next_event, status, result, notes, ..state() })
}

fn hidden_failure() -> Vec<NodeEvent> {
    let failure = because(event(1100, MOVE, Failure), "aborted");
    vec![failure, event(1100, MOVE, Idle), hiding(event(1100, FORCE, Success), MOVE)]
}

#[test]
fn topics_give_the_same_nodes_in_any_order() {
    let states = || [Update::State(state()), later_state(13)];
    for events_at in 0..=2 {
        for tree_at in 0..=3 {
            let mut updates = states().to_vec();
            updates.insert(events_at, events(10, hidden_failure()));
            updates.insert(tree_at, Update::Structure(structure()));
            let model = model_of(updates);
            let drive = view(&model, MOVE);
            let found = (drive.status, drive.look, &*drive.reason, drive.hidden, drive.hidden_by);
            assert_eq!(found, (Idle, Look::Failure, "aborted", 1, Some(3)), "{events_at} {tree_at}");
            assert_eq!(told(&model), [(MOVE, Look::Failure), (FORCE, Look::Success)], "{events_at} {tree_at}");
            assert!(warnings(&model).is_empty());
        }
    }
}

#[test]
fn an_old_state_does_not_undo_a_newer_event() {
    let model = model_of([Update::Structure(structure()), events(10, hidden_failure()), Update::State(state())]);
    assert_eq!(view(&model, MOVE).look, Look::Failure);
    assert_eq!(view(&model, GUARD).look, Look::Success);
}

#[test]
fn a_halt_is_remembered_and_timed() {
    let mut model = driving();
    let halted = TreeState { stamp: stamp(1100), next_event: 11, status: vec![0; 5], notes: vec![], ..state() };
    feed(&mut model, [events(10, vec![event(1100, MOVE, Idle)]), Update::State(halted)]);
    assert_eq!((view(&model, MOVE).look, view(&model, MOVE).timing.last), (Look::Halted, Some(3.0)));
}

#[test]
fn a_gap_is_counted_and_the_next_state_repairs_it() {
    let mut model = driving();
    feed(&mut model, [events(10, vec![event(1001, GUARD, Success)]), events(14, vec![event(1101, GUARD, Idle)])]);
    assert_eq!(warnings(&model), ["Missed 3 events; nodes may be out of date"]);
    feed(&mut model, [later_state(15)]);
    assert_eq!(warnings(&model), ["Missed 3 events; the nodes are up to date"]);
    assert_eq!(view(&model, MOVE).look, Look::Failure);
    assert_eq!(told(&model)[1..], [(FORCE, Look::Success), (MOVE, Look::Failure)]);
}

#[test]
fn a_swap_starts_afresh_and_ignores_the_old_run() {
    let mut model = driving();
    let next = TreeState { run: 8, status: vec![1], result: vec![0], ..TreeState::default() };
    feed(&mut model, [Update::State(next), Update::Status(TreeStatus { run: 8, ..status() })]);
    assert_eq!(warnings(&model), ["The tree shown is not the executor's current one"]);
    let tree = TreeStructure { run: 8, nodes: vec![node(-1, "Sleep", "Action")], ..structure() };
    feed(&mut model, [Update::Structure(tree), events(10, hidden_failure())]);
    assert_eq!(view(&model, 0).look, Look::Running);
    assert!(told(&model).is_empty() && warnings(&model).is_empty());
}

#[test]
fn a_bag_that_loops_shows_each_lap_alike() {
    let mut model = model_of([]);
    for _ in 0..3 {
        feed(&mut model, [Update::Structure(structure()), Update::State(state())]);
        assert_eq!((view(&model, MOVE).look, view(&model, MOVE).hidden), (Look::Running, 0));
        feed(&mut model, [events(10, hidden_failure()), later_state(13)]);
        assert_eq!(told(&model), [(MOVE, Look::Failure), (FORCE, Look::Success)]);
    }
    assert_eq!(model.epoch(), 3);
}

#[test]
fn what_a_reactive_tree_repeats_on_every_tick_is_told_once() {
    let mut model = driving();
    for n in 0..500 {
        let tick = [Running, Success, Idle].map(|status| event(1001 + n, GUARD, status));
        feed(&mut model, [events(10 + 3 * n, tick.to_vec())]);
    }
    assert_eq!(told(&model), [(GUARD, Look::Success)]);
    assert_eq!((view(&model, GUARD).status, view(&model, GUARD).look), (Idle, Look::Success));
}

#[test]
fn a_reason_that_changes_on_every_tick_delays_no_new_result() {
    let mut model = driving();
    for n in 0..350 {
        feed(&mut model, [events(10 + n, vec![because(event(1001 + n, GUARD, Success), &format!("level {n}"))])]);
    }
    feed(&mut model, [events(360, vec![event(1351, GUARD, Failure)])]);
    assert_eq!(told(&model).len(), 5);
    assert_eq!(told(&model)[4], (GUARD, Look::Failure));
}

#[test]
fn the_last_of_many_quick_changes_is_told_in_the_end() {
    let mut model = driving();
    let mut flapping: Vec<_> = (0..40).map(|n| event(1001 + n, GUARD, Status::from(n % 2 == 0))).collect();
    flapping.push(event(1041, GUARD, Running));
    feed(&mut model, [events(10, flapping), Update::Status(TreeStatus { stamp: stamp(1200), ..status() })]);
    assert_eq!(told(&model).last(), Some(&(GUARD, Look::Running)));
}

#[test]
fn a_status_that_lags_does_not_let_a_flapping_node_through() {
    let mut model = driving();
    for n in 0..1000 {
        let flap = events(10 + n, vec![event(1001 + n, GUARD, Status::from(n % 2 == 1))]);
        feed(&mut model, [flap, Update::Status(status())]);
    }
    assert!(told(&model).len() < 25, "{}", told(&model).len());
}

#[test]
fn a_failure_that_a_running_decorator_hides_is_told_at_once() {
    let mut model = driving();
    let retry =
        vec![event(1001, FORCE, Running), event(1002, MOVE, Failure), hiding(event(1002, FORCE, Running), MOVE)];
    feed(&mut model, [events(10, retry)]);
    assert_eq!(model.run().unwrap().history().since(0).last().unwrap().1.hides, Some(MOVE as usize));
}

#[test]
fn states_alone_make_a_history() {
    let mut model = driving();
    feed(&mut model, std::iter::repeat_n(later_state(13), 4));
    assert_eq!(told(&model), [(FORCE, Look::Success), (MOVE, Look::Failure)]);
}

#[test]
fn a_moment_has_the_nodes_and_the_blackboard_of_its_time() {
    let mut model = driving();
    let emptied = TreeState { stamp: stamp(1300), next_event: 14, blackboard: vec![], ..state() };
    let again = events(13, vec![event(1300, MOVE, Running)]);
    feed(&mut model, [events(10, hidden_failure()), again, Update::State(emptied)]);
    let history = model.run().unwrap().history();
    let moment = history.moment(1).unwrap();
    let drive = &moment.nodes[MOVE as usize];
    assert_eq!((drive.look, drive.hidden, moment.nodes[0].look), (Look::Failure, 1, Look::Running));
    assert_eq!((moment.blackboard.unwrap().len(), moment.message), (2, "drive: waiting for the server"));
    assert_eq!(history.moment(2).unwrap().blackboard.unwrap().len(), 0);
    assert!(history.moment(99).is_none());
}

#[test]
fn old_changes_are_dropped_and_their_effect_is_kept() {
    let mut model = driving();
    feed(&mut model, [events(10, hidden_failure())]);
    let slow = (0..20_000).map(|n| because(event(2000 + n * 200, GUARD, Success), &"x".repeat(2000)));
    feed(&mut model, [events(13, slow.collect())]);
    let history = model.run().unwrap().history();
    assert!(history.range().count() < 10_000);
    assert_eq!(history.moment(history.range().start).unwrap().nodes[MOVE as usize].look, Look::Failure);
}

#[test]
fn messages_without_a_tree_do_not_pile_up() {
    let model = model_of((0..1000).map(|n| events(n, vec![event(n, GUARD, Success)])));
    assert_eq!(model.early.len(), MAX_EARLY);
}

#[test]
fn the_deciding_node_is_the_running_leaf_or_the_origin_of_the_failure() {
    let deciding = |model: &Model| model.run().map(|run| run.tree.deciding(&run.nodes)).unwrap();
    let mut model = driving();
    assert_eq!(deciding(&model), [MOVE as usize]);
    let failures = [MOVE, FORCE, 2, GUARD, 0].map(|node| event(1100, node, Failure));
    feed(&mut model, [events(10, failures.to_vec())]);
    assert_eq!(deciding(&model), [GUARD as usize]);
}

#[test]
fn the_verdict_names_what_stops_the_tree() {
    let now = Instant::now();
    let verdict = |status| model_of([Update::Status(status)]).summary(now).verdict;
    assert_eq!(model_of([]).summary(now).verdict, Verdict::Waiting);
    assert_eq!(verdict(TreeStatus { paused: true, ..status() }), Verdict::Paused);
    assert_eq!(driving().summary(now + Duration::from_secs(60)).verdict, Verdict::Silent);
    assert_eq!(model_of([Update::Status(TreeStatus::default())]).summary(now).headline, "No tree is loaded");
}

#[test]
fn malformed_messages_are_counted_and_change_nothing() {
    let mut model = driving();
    let before = model.run().unwrap().nodes.clone();
    let stray = BlackboardEntry { scope: 5, ..BlackboardEntry::default() };
    let malformed = [
        Update::State(TreeState { status: vec![1], ..state() }),
        Update::State(TreeState { result: vec![9; 5], ..state() }),
        Update::State(TreeState { notes: vec![NodeNote { node: 5, ..NodeNote::default() }], ..state() }),
        Update::State(TreeState { blackboard: vec![stray], ..state() }),
        events(10, vec![event(1, 5, Running)]),
        events(10, vec![hiding(event(1, 0, Running), 5)]),
        events(u64::MAX, vec![event(1, 0, Running)]),
    ];
    feed(&mut model, malformed);
    assert_eq!(model.run().unwrap().nodes, before);
    assert_eq!(warnings(&model), ["Ignored 7 malformed messages"]);
}

#[test]
fn nodes_that_are_not_a_tree_in_document_order_are_refused() {
    for parents in [&[0][..], &[-1, -1], &[-1, 1], &[-1, 9], &[-1, 0, 0, 1], &[-1, -7]] {
        let nodes = parents.iter().map(|&parent| node(parent, "A", "Control")).collect();
        let model = model_of([Update::Structure(TreeStructure { nodes, ..structure() })]);
        assert!(model.run().is_none() && model.malformed == 1, "{parents:?}");
    }
}

#[test]
fn a_new_state_puts_the_nodes_right_after_any_messages() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut model = driving();
        for _ in 0..50 {
            let (number, tick) = (random.choice([0, 5, 20, u64::MAX - 9]).unwrap(), random.u64(..500));
            let any = |random: &mut fastrand::Rng| event(tick, random.u32(..6), Status::ALL[random.usize(..5)]);
            let events = vec![any(&mut random), hiding(any(&mut random), random.u32(..6))];
            let status = (0..5).map(|_| random.u8(..5)).collect();
            let updates = [
                Update::Events(TreeEvents { run: RUN, first: number, dropped: u64::MAX, events }),
                Update::State(TreeState { stamp: stamp(tick), next_event: number, status, ..state() }),
            ];
            feed(&mut model, random.choice(updates));
        }
        feed(&mut model, [Update::State(TreeState { next_event: u64::MAX, ..state() })]);
        let statuses: Vec<_> = model.run().unwrap().nodes.iter().map(|node| node.status as u8).collect();
        assert_eq!(statuses, state().status);
    }
}
