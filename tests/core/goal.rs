//! A goal's life against a model of a server, over every order of events.
//!
//! Each world that is a few steps from the start is visited. A step moves the owner, the server, the clock, or any
//! one message, which may be lost, repeated or overtaken. From each world the network then turns reliable, and the
//! promises about the end are checked.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use bt_executor::goal::{Event, Life, Terminal, Verdict};

const ACCEPT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Server {
    Unaware,
    Runs,
    Cancelling,
    Ended(Terminal),
    Rejected,
    /// It was restarted, and knows nothing.
    Forgot,
    Dead,
}

/// The requests, and then what the server sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Message {
    Goal,
    Cancel,
    GetResult,
    Running,
    Rejected,
    Cancelling,
    CancelRefused,
    CancelMissed,
    Ended,
    Result,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Deliver(Message),
    /// It arrives, and will again.
    Repeat(Message),
    Lose(Message),
    /// The server answers a request with a no.
    Refuse(Message),
    Halt,
    /// A result request overtakes the server's own record of the goal. It happens once at most.
    Overtake,
    /// Up to the next deadline.
    Wait,
    /// Longer than any time limit.
    Stall,
    End(Terminal),
    Feedback,
    Kill,
    Restart,
    /// The link goes, so that the server looks dead and is not.
    Cut,
    /// Some server with the same name appears.
    Rediscover,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    life: Life,
    now: Duration,
    server: Server,
    /// How the server ended the goal, even if it has forgotten since.
    terminal: Option<Terminal>,
    owes_result: bool,
    overtaken: bool,
    in_flight: BTreeSet<Message>,
    halted: bool,
    verdict: Option<Verdict>,
    /// The graph has shown the server gone, or it has lost the goal.
    disturbed: bool,
    /// The owner has heard from the server that it has the goal.
    acknowledged: bool,
}

impl World {
    fn new(life: Life, server: Server, halted: bool) -> Self {
        let in_flight = (server == Server::Unaware).then_some(Message::Goal).into_iter().collect();
        let (now, acknowledged) = (Duration::ZERO, server == Server::Runs);
        let (terminal, verdict, owes_result, overtaken, disturbed) = (None, None, false, false, false);
        let mut world = Self {
            life,
            now,
            server,
            terminal,
            owes_result,
            overtaken,
            in_flight,
            halted,
            verdict,
            disturbed,
            acknowledged,
        };
        world.drive();
        world
    }

    fn runs(&self) -> bool {
        matches!(self.server, Server::Runs | Server::Cancelling)
    }

    /// Does what the executor does after each event, and checks the promises that hold at every moment.
    fn drive(&mut self) {
        self.life.expire(self.now);
        if let Some(verdict) = self.life.take_verdict() {
            assert!(!self.halted && self.verdict.replace(verdict).is_none(), "a verdict too many");
            let is_true = match verdict {
                Verdict::Ended(terminal) => self.terminal == Some(terminal),
                Verdict::Rejected => self.server == Server::Rejected || self.disturbed,
                Verdict::NotAccepted => self.now >= ACCEPT_TIMEOUT && !self.acknowledged,
                Verdict::Lost => self.disturbed,
            };
            assert!(is_true, "{verdict:?} is not what happened");
        }
        if self.life.poll_cancel(self.now) {
            assert!(self.is_unwanted(), "a wanted goal is cancelled");
            self.in_flight.insert(Message::Cancel);
        }
        if self.life.poll_result_request(self.now) {
            self.in_flight.insert(Message::GetResult);
        }
        assert!(self.life.deadline().is_none_or(|deadline| deadline > self.now), "the deadline spins");
        assert!(!(self.life.is_over() && self.runs()), "a running goal is forgotten");
    }

    fn is_unwanted(&self) -> bool {
        self.halted || matches!(self.verdict, Some(Verdict::NotAccepted | Verdict::Lost))
    }

    fn tell(&mut self, event: Event) {
        self.acknowledged |= matches!(event, Event::Running | Event::Ended(_));
        self.life.handle(event, self.now);
    }

    fn send(&mut self, message: Message) {
        self.in_flight.insert(message);
    }

    fn receive(&mut self, message: Message) {
        match (message, self.server) {
            (Message::Goal, Server::Unaware) => {
                self.server = Server::Runs;
                self.send(Message::Running);
            }
            (Message::Goal, _) | (Message::Cancel | Message::GetResult, Server::Dead) => {}
            (Message::Cancel, Server::Runs) => {
                self.server = Server::Cancelling;
                self.send(Message::Cancelling);
            }
            (Message::Cancel, Server::Cancelling) => self.send(Message::CancelRefused),
            (Message::Cancel, _) => self.send(Message::CancelMissed),
            (Message::GetResult, Server::Runs | Server::Cancelling) => self.owes_result = true,
            (Message::GetResult, Server::Ended(_)) => self.send(Message::Result),
            (Message::GetResult, _) => self.send(Message::Unknown),
            (Message::Running, _) => self.tell(Event::Running),
            (Message::Rejected, _) => self.tell(Event::Rejected),
            (Message::Cancelling, _) => self.tell(Event::Cancelling),
            (Message::CancelRefused, _) => self.tell(Event::CancelRefused),
            (Message::CancelMissed, _) => self.tell(Event::CancelMissed),
            (Message::Ended, _) => self.tell(Event::Ended(self.terminal.unwrap())),
            (Message::Result, _) => self.tell(Event::Result(self.terminal.unwrap())),
            (Message::Unknown, _) => self.tell(Event::Unknown),
        }
    }

    fn steps(&self) -> Vec<Step> {
        let mut steps =
            vec![Step::Halt, Step::Wait, Step::Stall, Step::Kill, Step::Restart, Step::Cut, Step::Rediscover];
        for &message in &self.in_flight {
            steps.extend([Step::Deliver(message), Step::Lose(message)]);
            // `Life` takes two of these for proof, so its caller must hand on one reply for each request.
            if !(message == Message::Unknown && self.overtaken) {
                steps.push(Step::Repeat(message));
            }
            if matches!((message, self.server), (Message::Goal, Server::Unaware) | (Message::Cancel, Server::Runs)) {
                steps.push(Step::Refuse(message));
            }
        }
        match self.server {
            Server::Runs => {
                steps.extend([Step::Feedback, Step::End(Terminal::Succeeded), Step::End(Terminal::Aborted)])
            }
            Server::Cancelling => steps.extend([Step::End(Terminal::Cancelled), Step::End(Terminal::Succeeded)]),
            Server::Dead => steps.retain(|step| !matches!(step, Step::Rediscover)),
            _ => {}
        }
        if self.server == Server::Runs && !self.overtaken && self.in_flight.contains(&Message::GetResult) {
            steps.push(Step::Overtake);
        }
        steps
    }

    fn take(&mut self, step: Step) {
        if let Step::Deliver(message) | Step::Lose(message) | Step::Refuse(message) = step {
            self.in_flight.remove(&message);
        }
        match step {
            Step::Deliver(message) | Step::Repeat(message) => self.receive(message),
            Step::Lose(_) => {}
            Step::Overtake => {
                self.overtaken = self.in_flight.remove(&Message::GetResult);
                self.send(Message::Unknown);
            }
            Step::Refuse(Message::Goal) => {
                self.server = Server::Rejected;
                self.send(Message::Rejected);
            }
            Step::Refuse(_) => self.send(Message::CancelRefused),
            Step::Halt => {
                self.halted = true;
                self.tell(Event::Halt);
            }
            Step::Wait => self.now = self.life.deadline().unwrap_or(self.now),
            Step::Stall => self.now += Duration::from_secs(3600),
            Step::End(terminal) => {
                (self.server, self.terminal) = (Server::Ended(terminal), Some(terminal));
                self.send(Message::Ended);
                self.in_flight.extend(self.owes_result.then_some(Message::Result));
            }
            Step::Feedback => self.send(Message::Running),
            Step::Kill | Step::Cut => {
                self.server = if matches!(step, Step::Kill) { Server::Dead } else { self.server };
                self.disturbed = true;
                self.tell(Event::ServerGone);
            }
            Step::Restart => {
                (self.server, self.disturbed) = (Server::Forgot, true);
                self.tell(Event::ServerChanged);
            }
            Step::Rediscover => self.tell(Event::ServerChanged),
        }
        self.drive();
    }

    /// Lets every message through from now on, and checks how it all ends.
    fn settle(mut self) {
        // The graph and the latched status topic hold state, so their last word arrives in the end.
        match self.server {
            Server::Runs => self.send(Message::Running),
            Server::Cancelling => self.send(Message::Cancelling),
            Server::Ended(_) => self.send(Message::Ended),
            Server::Dead => self.take(Step::Kill),
            Server::Forgot => self.take(Step::Rediscover),
            Server::Unaware | Server::Rejected => {}
        }
        let mut rounds = 0;
        while let Some(step) = match (self.in_flight.first(), self.server) {
            (Some(&message), _) => Some(Step::Deliver(message)),
            (None, Server::Cancelling) => Some(Step::End(Terminal::Cancelled)),
            (None, _) => self.life.deadline().map(|_| Step::Wait),
        } {
            self.take(step);
            // A sign of life that was still on its way from a dead server does not bring it back into the graph.
            if self.server == Server::Dead {
                self.take(Step::Kill);
            }
            rounds += 1;
            assert!(rounds < 500, "it never comes to rest");
        }
        assert!(!(self.is_unwanted() && self.runs()), "an unwanted goal is left running");
        if self.runs() {
            assert_eq!(self.verdict, None, "a healthy goal has a verdict");
            self.take(Step::End(Terminal::Succeeded));
            return self.settle();
        }
        assert!(self.halted || self.verdict.is_some(), "the owner waits for ever");
        assert_eq!(self.life.unconfirmed_since(), None, "a goal that does not run stays listed");
        assert!(self.life.is_over() || !matches!(self.server, Server::Ended(_)), "an ended goal is kept");
    }
}

/// Visits every world within `depth` steps, and gives the verdicts that were met.
fn explore(start: World, depth: usize) -> HashSet<Verdict> {
    let mut seen = foldhash::HashSet::from_iter([start.clone()]);
    let mut frontier = vec![(start, Vec::new())];
    for _ in 0..depth {
        for (world, path) in std::mem::take(&mut frontier) {
            for step in world.steps() {
                let (mut next, path) = (world.clone(), [&path[..], &[step]].concat());
                let visit = std::panic::AssertUnwindSafe(|| {
                    next.take(step);
                    seen.insert(next.clone()).then(|| next.clone().settle()).is_some()
                });
                if std::panic::catch_unwind(visit).unwrap_or_else(|_| panic!("after {path:?}")) {
                    frontier.push((next, path));
                }
            }
        }
    }
    seen.iter().filter_map(|world| world.verdict).collect()
}

/// `GOAL_DEPTH` looks further, at about four times the cost for each step.
fn depth() -> usize {
    std::env::var("GOAL_DEPTH").map_or(7, |depth| depth.parse().unwrap())
}

#[test]
fn a_sent_goal_keeps_its_promises_in_every_order() {
    let verdicts = explore(World::new(Life::sent(Duration::ZERO, ACCEPT_TIMEOUT), Server::Unaware, false), depth());
    let ended = [Terminal::Succeeded, Terminal::Aborted].map(Verdict::Ended);
    assert_eq!(verdicts, ended.into_iter().chain([Verdict::Rejected, Verdict::NotAccepted, Verdict::Lost]).collect());
}

#[test]
fn a_running_goal_keeps_its_promises_in_every_order() {
    let mut life = Life::sent(Duration::ZERO, ACCEPT_TIMEOUT);
    life.handle(Event::Running, Duration::ZERO);
    assert!(explore(World::new(life, Server::Runs, false), depth() - 1).contains(&Verdict::Lost));
}

#[test]
fn an_orphan_is_cancelled_in_every_order_and_has_no_verdict() {
    assert_eq!(explore(World::new(Life::orphan(Duration::ZERO), Server::Runs, true), depth() - 1), HashSet::new());
}

#[test]
fn an_unanswered_cancel_is_repeated_with_back_off() {
    let mut life = Life::orphan(Duration::ZERO);
    let cancel_times = std::iter::from_fn(|| {
        let now = life.deadline()?;
        life.poll_result_request(now);
        life.poll_cancel(now).then_some(now.as_millis())
    });
    assert_eq!(cancel_times.take(5).collect::<Vec<_>>(), [0, 250, 750, 1750, 2750]);
}

#[test]
fn a_goal_that_the_server_dropped_is_given_up_once_its_acceptance_is_overdue() {
    let seconds = Duration::from_secs;
    let mut life = Life::sent(seconds(0), seconds(5));
    life.handle(Event::Halt, seconds(0));
    for second in 0..=5 {
        assert!(life.unconfirmed_since().is_some(), "at {second} s, a slow server could still accept it");
        life.handle(Event::CancelMissed, seconds(second));
    }
    assert!(life.is_dormant());
    life.handle(Event::Running, seconds(9));
    assert!(life.poll_cancel(seconds(9)));
}
