//! The server of the action `~/execute_tree`. A goal follows its run through the executor's statuses.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use r2r::QosProfile;
use r2r::action_msgs::msg::{GoalInfo, GoalStatus, GoalStatusArray};
use r2r::action_msgs::srv::CancelGoal;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::Control;
use crate::monitor::wire::Entry;
use crate::ros::executor::Command;
use crate::ros::hub::LATCHED;
use crate::ros::message::{ActionType, Message, MessageType, Path, ServiceType};
use crate::ros::rcl::{Node, Publisher, RequestId, Result};
use crate::ros::report::{RunNews, publish};
use crate::ros::spinner::{Inbox, Spinner};
use crate::{Status, Value};

/// The codes of `action_msgs/msg/GoalStatus`.
const EXECUTING: i8 = 2;
const CANCELING: i8 = 3;
const SUCCEEDED: i8 = 4;
const CANCELED: i8 = 5;
const ABORTED: i8 = 6;
/// How many ended goals keep their results.
const KEPT: usize = 32;

#[derive(Deserialize)]
struct Request {
    goal_id: r2r::unique_identifier_msgs::msg::UUID,
    #[serde(default)]
    goal: Mission,
}

#[derive(Default, Deserialize)]
struct Mission {
    tree: String,
    main_tree: String,
    blackboard: Vec<Entry>,
}

struct Goal {
    info: GoalInfo,
    code: i8,
    /// Once its tree has started.
    run: Option<u64>,
    /// A status has shown its run, so that any other in a later status has replaced it.
    has_been_seen: bool,
    result: Option<Json>,
    waiting: Vec<RequestId>,
}

pub struct ExecuteServer {
    send_goal: Inbox,
    cancel: Inbox,
    get_result: Inbox,
    feedback: Publisher,
    status: Publisher,
    statuses: UnboundedReceiver<RunNews>,
    /// The newest status, which can come before its goal learns the number of its run.
    newest: Option<RunNews>,
}

impl ExecuteServer {
    pub fn new(node: &Arc<Node>, spinner: &mut Spinner, statuses: UnboundedReceiver<RunNews>) -> Result<Self> {
        let (action, name) =
            (ActionType::load("bt_executor/action/ExecuteTree")?, node.resolve("~/execute_tree", false)?);
        let part = |part: &str| format!("{name}/_action/{part}");
        Ok(Self {
            send_goal: spinner.serve(&part("send_goal"), action.send_goal)?,
            cancel: spinner.serve(&part("cancel_goal"), ServiceType::load("action_msgs/srv/CancelGoal")?)?,
            get_result: spinner.serve(&part("get_result"), action.get_result)?,
            feedback: Publisher::new(node, &part("feedback"), action.feedback, QosProfile::default())?,
            status: Publisher::new(
                node,
                &part("status"),
                MessageType::load("action_msgs/msg/GoalStatusArray")?,
                LATCHED,
            )?,
            statuses,
            newest: None,
        })
    }

    pub async fn serve(mut self, control: &Control) {
        let goals = RefCell::new(VecDeque::<Goal>::new());
        let mut starting = FuturesUnordered::new();
        let start = async |Request { goal_id, goal }, has_broken_text: bool, asked: Instant| {
            let entries =
                goal.blackboard.into_iter().map(|Entry { key, value }| (key, Some(Value::literal(value)))).collect();
            let is_wanted = || goals.borrow().iter().any(|goal| goal.info.goal_id == goal_id && goal.code == EXECUTING);
            let started = match goal.tree.trim() {
                _ if has_broken_text => Err("the goal holds text that is not UTF-8; send it as UTF-8".into()),
                "" => Err("the goal's `tree` is empty".into()),
                tree => control.execute(tree, &goal.main_tree, entries, asked, is_wanted).await,
            };
            (goal_id, started)
        };
        let mut published = Vec::new();
        loop {
            tokio::select! {
                // A run's start is heard of before its statuses, and those before anything new.
                biased;
                Some((id, started)) = starting.next() => {
                    if let Some(goal) = goals.borrow_mut().iter_mut().find(|goal| goal.info.goal_id == id) {
                        self.started(goal, started, control);
                    }
                }
                status = self.statuses.recv() => {
                    let Some(status) = status else { break };
                    self.newest = Some(status);
                    goals.borrow_mut().iter_mut().for_each(|goal| self.follow(goal));
                }
                Some((id, request)) = self.send_goal.next() => {
                    let has_broken_text = request.has_broken_text(&Path::root(request.message_type()));
                    let accepted = self.accept(id, &request, &mut goals.borrow_mut(), control);
                    starting.extend(accepted.map(|request| start(request, has_broken_text, self.send_goal.arrived)));
                }
                Some((id, request)) = self.cancel.next() => self.cancel(id, &request, &mut goals.borrow_mut(), control),
                Some((id, request)) = self.get_result.next() => self.give_result(id, &request, &mut goals.borrow_mut()),
            }
            self.publish_status(&mut goals.borrow_mut(), &mut published);
        }
        for goal in goals.borrow_mut().iter_mut().filter(|goal| goal.result.is_none()) {
            self.end(goal, Status::Idle, "the executor has shut down");
        }
        self.publish_status(&mut goals.borrow_mut(), &mut published);
    }

    fn accept(
        &self,
        id: RequestId,
        request: &Arc<Message>,
        goals: &mut VecDeque<Goal>,
        control: &Control,
    ) -> Option<Request> {
        let request =
            request.to_plain::<Request>().ok().filter(|new| goals.iter().all(|goal| goal.info.goal_id != new.goal_id));
        let stamp = control.hub.stamp();
        let reply = json!({ "accepted": request.is_some(), "stamp": stamp });
        self.send_goal.reply(id, Message::from_plain(self.send_goal.service.service_type.response, &reply));
        let mut info = GoalInfo { goal_id: request.as_ref()?.goal_id.clone(), ..GoalInfo::default() };
        (info.stamp.sec, info.stamp.nanosec) = (stamp.sec, stamp.nanosec);
        goals.push_back(Goal {
            info,
            code: EXECUTING,
            run: None,
            has_been_seen: false,
            result: None,
            waiting: Vec::new(),
        });
        request
    }

    fn started(&self, goal: &mut Goal, started: Result<u64>, control: &Control) {
        match started {
            Ok(run) => {
                goal.run = Some(run);
                if goal.code == CANCELING {
                    control.post(Command::Cancel(run));
                }
                self.follow(goal);
            }
            Err(why) => self.end(goal, Status::Idle, &why),
        }
    }

    fn follow(&self, goal: &mut Goal) {
        let (Some(run), Some(news), None) = (goal.run, &self.newest, &goal.result) else { return };
        let RunNews { status, is_over, cancelling_runs } = news;
        // A cancel is done only when it has reached the robot, so that the client's own guarantee holds through us.
        let may_end = goal.code != CANCELING || !cancelling_runs.contains(&run);
        if status.run == run {
            goal.has_been_seen = true;
            publish(&self.feedback, &json!({ "goal_id": goal.info.goal_id, "feedback": { "status": status } }));
            if *is_over && may_end {
                self.end(goal, status.status, &status.message);
            }
        } else if (status.run > run || goal.has_been_seen) && may_end {
            self.end(goal, Status::Idle, "another tree has taken its place");
        }
    }

    fn end(&self, goal: &mut Goal, status: Status, message: &str) {
        goal.code = match status {
            Status::Success | Status::Skipped => SUCCEEDED,
            Status::Idle if goal.code == CANCELING => CANCELED,
            _ => ABORTED,
        };
        let result = json!({ "status": goal.code, "result": { "status": status, "message": message } });
        goal.waiting.drain(..).for_each(|id| self.send_result(id, &result));
        goal.result = Some(result);
    }

    fn send_result(&self, id: RequestId, result: &Json) {
        self.get_result.reply(id, Message::from_plain(self.get_result.service.service_type.response, result));
    }

    fn give_result(&self, id: RequestId, request: &Arc<Message>, goals: &mut VecDeque<Goal>) {
        let wanted = request.to_plain::<Request>().ok().map(|request| request.goal_id);
        match goals.iter_mut().find(|goal| Some(&goal.info.goal_id) == wanted.as_ref()) {
            Some(Goal { result: Some(result), .. }) => self.send_result(id, result),
            Some(goal) => goal.waiting.push(id),
            None => self.send_result(id, &json!({ "status": 0 })),
        }
    }

    /// A request names one goal, all goals up to a time, both, or with neither, every goal.
    fn cancel(&self, id: RequestId, request: &Message, goals: &mut VecDeque<Goal>, control: &Control) {
        let GoalInfo { goal_id, stamp } = request.to_typed::<CancelGoal::Request>().goal_info;
        let (has_id, until) = (goal_id.uuid.iter().any(|&byte| byte != 0), (stamp.sec, stamp.nanosec));
        let is_meant = |info: &GoalInfo| {
            info.goal_id == goal_id
                || if until == (0, 0) { !has_id } else { (info.stamp.sec, info.stamp.nanosec) <= until }
        };
        let mut reply = CancelGoal::Response::default();
        for goal in goals.iter_mut().filter(|goal| goal.result.is_none() && is_meant(&goal.info)) {
            goal.code = CANCELING;
            goal.run.map(|run| control.post(Command::Cancel(run)));
            reply.goals_canceling.push(goal.info.clone());
        }
        if reply.goals_canceling.is_empty() && has_id {
            // ERROR_GOAL_TERMINATED, or ERROR_UNKNOWN_GOAL_ID.
            reply.return_code = if goals.iter().any(|goal| goal.info.goal_id == goal_id) { 3 } else { 2 };
        }
        self.cancel.reply(id, Ok(Message::from_typed(self.cancel.service.service_type.response, &reply)));
    }

    fn publish_status(&self, goals: &mut VecDeque<Goal>, published: &mut Vec<GoalStatus>) {
        while goals.len() > KEPT
            && goals.iter().position(|goal| goal.result.is_some()).and_then(|it| goals.remove(it)).is_some()
        {}
        let status_list: Vec<_> =
            goals.iter().map(|goal| GoalStatus { goal_info: goal.info.clone(), status: goal.code }).collect();
        if status_list != *published {
            published.clone_from(&status_list);
            let _ =
                self.status.publish(&Message::from_typed(self.status.message_type, &GoalStatusArray { status_list }));
        }
    }
}
