//! The node's slow side, on tokio: parameters, loading, the operator's services, and following the graph.

mod execute;
mod graph;
mod parameters;
mod settings;

use std::cell::{Cell, RefCell};
use std::sync::{Arc, mpsc};
use std::time::{Instant, SystemTime};

use execute::ExecuteServer;
use futures::FutureExt;
use futures::future::select_all;
use parameters::ParameterServices;
use r2r::{ParameterValue, QosProfile};
use serde_json::json;
use settings::Settings;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::{Mutex, Notify, oneshot};

use super::chores;
use super::executor::{Command, HALTED_BY_OPERATOR, Operation, Reply, Run};
use super::hub::Hub;
use super::message::{Message, MessageType, ServiceType};
use super::rcl::{Publisher, Result, Subscription};
use super::report::RunNews;
use super::spinner::{Inbox, Spinner};
use crate::bindings::Bindings;
use crate::check::Options;
use crate::{Diagnostics, Program, Registry, Tree, Value};

/// Root entries; `None` is unset.
type Entries = Vec<(String, Option<Value>)>;

/// A tree that has been checked, and can be started any number of times.
#[derive(Clone)]
struct Loaded {
    program: Arc<Program>,
    label: Arc<str>,
    /// Those of an `execute_tree` goal, which win over the parameters.
    entries: Entries,
}

pub struct Control {
    hub: Arc<Hub>,
    registry: Registry,
    commands: mpsc::Sender<(Command, Reply)>,
    parameter_events: Publisher,
    settings: RefCell<Settings>,
    /// Held through each change, so that changes come one at a time.
    loaded: Mutex<Option<Loaded>>,
    last_run: Cell<u64>,
    /// When `~/halt` was last called. A tree that was asked for before that does not start.
    halted_at: Cell<Option<Instant>>,
    /// The first parameter event has gone out, which lists every parameter as new.
    has_announced: Cell<bool>,
}

impl Control {
    pub fn new(hub: Arc<Hub>, registry: Registry, commands: mpsc::Sender<(Command, Reply)>) -> Result<Self> {
        let event_type = MessageType::load("rcl_interfaces/msg/ParameterEvent")?;
        let parameter_events =
            Publisher::new(&hub.node, "/parameter_events", event_type, QosProfile::default().keep_last(100))?;
        // Runs are numbered on from the time, so that a viewer can tell a restarted executor's from the old ones.
        let last_run = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64).into();
        Ok(Self {
            hub,
            registry,
            commands,
            parameter_events,
            settings: Settings::default().into(),
            loaded: Mutex::default(),
            last_run,
            halted_at: None.into(),
            has_announced: false.into(),
        })
    }

    /// Sends a command to the tick's thread.
    pub fn post(&self, command: Command) -> oneshot::Receiver<std::result::Result<&'static str, &'static str>> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.commands.send((command, reply));
        self.hub.signal.nudge();
        outcome
    }

    async fn ask(&self, command: Command) -> Result<&'static str> {
        Ok(self.post(command).await.unwrap_or(Err("the executor is shutting down"))?)
    }

    /// Runs slow work on another thread.
    async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        tokio::task::spawn_blocking(work).await.map_err(|error| format!("internal error: {error}"))?
    }

    /// Reads and checks a tree with the bindings in `settings`. Nothing that runs is touched.
    async fn load(&self, tree: &str, main_tree: &str, entries: Entries, settings: &Settings) -> Result<Loaded> {
        /// A generated tree can have thousands.
        const WARNINGS: usize = 20;
        let (hub, registry, tree, bindings) =
            (self.hub.clone(), self.registry.clone(), tree.to_owned(), settings.text("bindings").to_owned());
        let given = settings.entries().into_iter().chain(entries.clone()).map(|(key, _)| key).collect();
        let options = Options { main_tree: main_tree.into(), given };
        Self::aside(move || {
            let mut diagnostics = Diagnostics::default();
            let program =
                Bindings::read(&bindings, &mut diagnostics).load(&tree, registry, &hub, &options, &mut diagnostics);
            let program = program.ok_or_else(|| diagnostics.to_string())?;
            diagnostics.sorted().iter().take(WARNINGS).for_each(|warning| tracing::warn!("{warning}"));
            let name = Some(program.main_tree()).filter(|id| !id.is_empty()).unwrap_or("<tree>");
            let label = if crate::xml::is_text(&tree) { name } else { &tree }.into();
            Ok(Loaded { program, label, entries })
        })
        .await
    }

    /// Checks the bindings in `settings` alone, for when there is no tree.
    async fn check_bindings(&self, settings: &Settings) -> Result<()> {
        let (hub, mut registry, bindings) =
            (self.hub.clone(), self.registry.clone(), settings.text("bindings").to_owned());
        Self::aside(move || {
            let mut diagnostics = Diagnostics::default();
            Bindings::read(&bindings, &mut diagnostics).register(&mut registry, &hub, |_| false, &mut diagnostics);
            if diagnostics.errors() == 0 { Ok(()) } else { Err(diagnostics.to_string()) }
        })
        .await
    }

    /// Builds a run from nothing, and opens its endpoints.
    async fn build(&self, loaded: &Loaded, settings: &Settings, is_goal: bool) -> Result<Box<Run>> {
        self.last_run.set(self.last_run.get() + 1);
        let (id, Loaded { program, label, entries }, parameters) =
            (self.last_run.get(), loaded.clone(), settings.entries());
        Self::aside(move || {
            let mut tree = Tree::new(program).map_err(|errors| errors.to_string())?;
            parameters.into_iter().chain(entries).for_each(|(key, value)| tree.set(&key, value));
            Ok(Box::new(Run::new(id, label, tree, is_goal)))
        })
        .await
    }

    fn was_halted_since(&self, asked: Instant) -> bool {
        self.halted_at.get().is_some_and(|halted| halted > asked)
    }

    /// `asked` is when the request for the run came.
    async fn swap(&self, mut run: Option<Box<Run>>, unpause: bool, asked: Instant) -> Result<()> {
        match &mut run {
            Some(run) if self.was_halted_since(asked) => {
                tracing::info!("{} was halted while it loaded", run.label);
                run.halt(HALTED_BY_OPERATOR);
            }
            Some(run) => tracing::info!("starting {}", run.label),
            None => {}
        }
        self.ask(Command::Swap { run, unpause }).await.map(drop)
    }

    /// Sets parameters, all or none. All that can fail is done before anything changes.
    async fn set(&self, changes: &[(String, ParameterValue)], asked: Instant) -> Result<()> {
        let mut current = self.loaded.lock().await;
        let old = self.settings.borrow().clone();
        let new = old.with(changes)?;
        let mut next = None;
        if changes.iter().any(|(name, _)| settings::reloads(name)) {
            next = Some(match new.text("tree") {
                "" => self.check_bindings(&new).await.map(|()| (None, None))?,
                tree => {
                    let loaded = self.load(tree, new.text("main_tree"), Vec::new(), &new).await?;
                    (Some(self.build(&loaded, &new, false).await?), Some(loaded))
                }
            });
        }
        if new.uses_sim_time() != old.uses_sim_time() {
            let subscribe = || {
                let qos = QosProfile::default().keep_last(1).best_effort();
                Subscription::new(&self.hub.node, "/clock", MessageType::load("rosgraph_msgs/msg/Clock")?, qos)
            };
            self.ask(Command::Clock(new.uses_sim_time().then(subscribe).transpose()?)).await?;
        }
        if new.pace() != old.pace() {
            self.ask(Command::Pace(new.pace())).await?;
        }
        let entries = new.entries_changed_by(changes);
        if let Some((run, loaded)) = next {
            self.swap(run, false, asked).await?;
            chores::discard(std::mem::replace(&mut *current, loaded));
        } else if !entries.is_empty() {
            self.ask(Command::Set(entries)).await?;
        }
        self.settings.replace(new);
        self.announce(changes.iter().map(|(name, _)| name), &old);
        Ok(())
    }

    /// Starts the tree of an `execute_tree` goal, and gives its run's number.
    async fn execute(
        &self,
        tree: &str,
        main_tree: &str,
        entries: Entries,
        asked: Instant,
        is_wanted: impl Fn() -> bool,
    ) -> Result<u64> {
        let mut current = self.loaded.lock().await;
        let settings = self.settings.borrow().clone();
        let loaded = self.load(tree, main_tree, entries, &settings).await?;
        let run = self.build(&loaded, &settings, true).await?;
        if !is_wanted() {
            chores::discard(run);
            return Err("the goal was cancelled before its tree started".into());
        }
        if self.was_halted_since(asked) {
            chores::discard(run);
            return Err("halted by ~/halt before its tree started".into());
        }
        let id = run.id;
        self.swap(Some(run), false, asked).await?;
        chores::discard(current.replace(loaded));
        Ok(id)
    }

    async fn restart(&self, asked: Instant) -> Result<&'static str> {
        let current = self.loaded.lock().await;
        let settings = self.settings.borrow().clone();
        let run = self
            .build(current.as_ref().ok_or("no tree is loaded; set the parameter `tree`")?, &settings, false)
            .await?;
        self.swap(Some(run), true, asked).await.map(|()| "restarted")
    }
}

/// All that the node serves.
pub struct Services {
    parameters: ParameterServices,
    /// `None` is `~/restart`.
    triggers: Vec<(Inbox, Option<Operation>)>,
    execute: ExecuteServer,
    graph: Arc<Notify>,
}

impl Services {
    pub fn new(hub: &Hub, spinner: &mut Spinner, statuses: UnboundedReceiver<RunNews>) -> Result<Self> {
        let trigger = ServiceType::load("std_srvs/srv/Trigger")?;
        let operations = [
            ("~/pause", Some(Operation::Pause)),
            ("~/resume", Some(Operation::Resume)),
            ("~/step", Some(Operation::Step)),
            ("~/halt", Some(Operation::Halt)),
            ("~/restart", None),
        ];
        Ok(Self {
            parameters: ParameterServices::new(spinner)?,
            triggers: operations
                .into_iter()
                .map(|(name, it)| Ok((spinner.serve(name, trigger)?, it)))
                .collect::<Result<_>>()?,
            execute: ExecuteServer::new(&hub.node, spinner, statuses)?,
            graph: spinner.graph(),
        })
    }

    /// Applies the parameters that the node was started with, then serves until the statuses or the requests end.
    pub async fn serve(self, control: &Control) -> Result<()> {
        let triggers =
            self.triggers.into_iter().map(|(inbox, operation)| trigger(control, inbox, operation).boxed_local());
        let mut triggers = select_all(triggers);
        // An operator can halt or pause the first tree too while it loads.
        tokio::select! {
            biased;
            started = control.start() => started?,
            _ = &mut triggers => return Ok(()),
        }
        let mut tasks = self.parameters.tasks(control);
        tasks.extend(triggers.into_inner());
        tasks.push(self.execute.serve(control).boxed_local());
        tasks.push(graph::follow(&control.hub, self.graph).boxed_local());
        select_all(tasks).await;
        Ok(())
    }
}

async fn trigger(control: &Control, mut inbox: Inbox, operation: Option<Operation>) {
    while let Some((id, _)) = inbox.next().await {
        let outcome = match operation {
            Some(operation) => {
                if matches!(operation, Operation::Halt) {
                    control.halted_at.set(Some(inbox.arrived));
                }
                control.ask(Command::Operate(operation)).await
            }
            None => control.restart(inbox.arrived).await,
        };
        let reply = json!({ "success": outcome.is_ok(), "message": outcome.as_deref().unwrap_or_else(|why| why) });
        inbox.reply(id, Message::from_plain(inbox.service.service_type.response, &reply));
    }
}
