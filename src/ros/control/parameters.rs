//! The parameter services and `/parameter_events`.

use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use r2r::rcl_interfaces::msg::{self, Parameter, ParameterDescriptor, ParameterEvent, SetParametersResult};
use r2r::rcl_interfaces::srv::{
    DescribeParameters, GetParameterTypes, GetParameters, ListParameters, SetParameters, SetParametersAtomically,
};
use r2r::{ParameterValue, WrappedTypesupport};

use super::Control;
use super::settings::{DECLARED, Settings, is_entry, reloads};
use crate::input::{did_you_mean, quoted};
use crate::ros::message::{Message, Path, ServiceType};
use crate::ros::rcl::Result;
use crate::ros::spinner::{Inbox, Spinner};

pub struct ParameterServices([Inbox; 6]);

impl ParameterServices {
    pub fn new(spinner: &mut Spinner) -> Result<Self> {
        let mut serve =
            |name, type_name: &str| spinner.serve(name, ServiceType::load(&format!("rcl_interfaces/srv/{type_name}"))?);
        Ok(Self([
            serve("~/get_parameters", "GetParameters")?,
            serve("~/get_parameter_types", "GetParameterTypes")?,
            serve("~/describe_parameters", "DescribeParameters")?,
            serve("~/list_parameters", "ListParameters")?,
            serve("~/set_parameters", "SetParameters")?,
            serve("~/set_parameters_atomically", "SetParametersAtomically")?,
        ]))
    }

    /// A task for each service, so that a slow load holds up no reading.
    pub fn tasks(self, control: &Control) -> Vec<LocalBoxFuture<'_, ()>> {
        let Self([get, types, describe, list, set, set_atomically]) = self;
        vec![
            answer(get, async |request: GetParameters::Request, _: Envelope| GetParameters::Response {
                values: request.names.iter().map(|name| control.value(name)).collect(),
            }),
            answer(types, async |request: GetParameterTypes::Request, _: Envelope| GetParameterTypes::Response {
                types: request.names.iter().map(|name| control.value(name).type_).collect(),
            }),
            answer(describe, async |request: DescribeParameters::Request, _: Envelope| DescribeParameters::Response {
                descriptors: request.names.into_iter().map(|name| control.describe(name)).collect(),
            }),
            answer(list, async |request: ListParameters::Request, _: Envelope| ListParameters::Response {
                result: control.list(&request),
            }),
            answer(set, async |request: SetParameters::Request, envelope: Envelope| {
                let outcomes = control.set_each(changes(request.parameters, &envelope.message), envelope.arrived).await;
                SetParameters::Response { results: outcomes.into_iter().map(to_result).collect() }
            }),
            answer(set_atomically, async |request: SetParametersAtomically::Request, envelope: Envelope| {
                let outcome =
                    match changes(request.parameters, &envelope.message).into_iter().collect::<Result<Vec<_>>>() {
                        Ok(changes) => control.set(&changes, envelope.arrived).await,
                        Err(why) => Err(why),
                    };
                SetParametersAtomically::Response { result: to_result(outcome) }
            }),
        ]
    }
}

/// A request as it came.
struct Envelope {
    message: Arc<Message>,
    arrived: Instant,
}

fn answer<'a, Q: WrappedTypesupport + 'a, A: WrappedTypesupport + 'a>(
    mut inbox: Inbox,
    handle: impl AsyncFn(Q, Envelope) -> A + 'a,
) -> LocalBoxFuture<'a, ()> {
    async move {
        while let Some((id, request)) = inbox.next().await {
            let reply = handle(request.to_typed(), Envelope { message: request, arrived: inbox.arrived }).await;
            inbox.reply(id, Ok(Message::from_typed(inbox.service.service_type.response, &reply)));
        }
    }
    .boxed_local()
}

impl Control {
    /// Applies the parameters from the command line and from files.
    pub(super) async fn start(&self) -> Result<()> {
        let mut given = Settings::default().0;
        for (name, value) in self.hub.node.parameter_overrides()? {
            // A file may hold other nodes' parameters under a wildcard, so an unknown one is no error.
            if is_entry(&name) || given.contains_key(&name) {
                given.insert(name, value);
            } else if let Some(help) = did_you_mean(&name, DECLARED.map(|(name, _)| name)) {
                tracing::warn!("the parameter {} is ignored; {help}", quoted(&name));
            }
        }
        self.set(&given.into_iter().collect::<Vec<_>>(), self.hub.started).await
    }

    /// Sets each parameter that can be set, and gives each one's outcome.
    ///
    /// They are applied together, as `ros2 param load` needs: one by one, the robot would start on each mixture of the
    /// old and the new `tree`, `bindings` and `main_tree`. If the tree does not load, those three are all refused.
    async fn set_each(&self, changes: Vec<Result<Change>>, asked: Instant) -> Vec<Result<()>> {
        let settings = self.settings.borrow().clone();
        let check = |change: Result<Change>| change.and_then(|it| settings.check(&it).map(|()| it));
        let changes: Vec<_> = changes.into_iter().map(check).collect();
        let mut sound: Vec<_> = changes.iter().flatten().cloned().collect();
        let together = if sound.is_empty() { Ok(()) } else { self.set(&sound, asked).await };
        sound.retain(|(name, _)| !reloads(name));
        let others = if together.is_ok() || sound.is_empty() { Ok(()) } else { self.set(&sound, asked).await };
        let outcome = |(name, _): Change| if reloads(&name) { together.clone() } else { others.clone() };
        changes.into_iter().map(|change| change.and_then(outcome)).collect()
    }

    fn value(&self, name: &str) -> msg::ParameterValue {
        self.settings.borrow().0.get(name).cloned().map(to_message).unwrap_or_default()
    }

    fn describe(&self, name: String) -> ParameterDescriptor {
        let declared = DECLARED.iter().find(|(known, _)| *known == name).map(|(_, description)| *description);
        ParameterDescriptor {
            type_: self.value(&name).type_,
            description: declared
                .unwrap_or(if is_entry(&name) { "An entry of the root blackboard." } else { "" })
                .into(),
            dynamic_typing: is_entry(&name),
            name,
            ..Default::default()
        }
    }

    fn list(&self, request: &ListParameters::Request) -> msg::ListParametersResult {
        let is_shallow = |rest: &str| request.depth == 0 || (rest.matches('.').count() as u64) < request.depth;
        let is_under = |name: &str, prefix: &String| {
            name == prefix || name.strip_prefix(&format!("{prefix}.")).is_some_and(is_shallow)
        };
        let is_listed = |name: &&String| {
            if request.prefixes.is_empty() {
                is_shallow(name)
            } else {
                request.prefixes.iter().any(|prefix| is_under(name, prefix))
            }
        };
        let names: Vec<_> = self.settings.borrow().0.keys().filter(is_listed).cloned().collect();
        let prefixes: std::collections::BTreeSet<_> =
            names.iter().filter_map(|name| Some(name.rsplit_once('.')?.0.to_owned())).collect();
        msg::ListParametersResult { names, prefixes: prefixes.into_iter().collect() }
    }

    pub(super) fn announce<'a>(&self, names: impl Iterator<Item = &'a String>, old: &Settings) {
        let stamp = self.hub.stamp();
        let mut event = ParameterEvent { node: self.hub.node.name.clone(), ..Default::default() };
        (event.stamp.sec, event.stamp.nanosec) = (stamp.sec, stamp.nanosec);
        let is_first = !self.has_announced.replace(true);
        for name in names {
            let list = match (old.0.contains_key(name) && !is_first, self.settings.borrow().0.contains_key(name)) {
                (true, true) => &mut event.changed_parameters,
                (false, true) => &mut event.new_parameters,
                (true, false) => &mut event.deleted_parameters,
                (false, false) => continue,
            };
            list.push(Parameter { name: name.clone(), value: self.value(name) });
        }
        if let Err(why) =
            self.parameter_events.publish(&Message::from_typed(self.parameter_events.message_type, &event))
        {
            tracing::warn!("cannot publish a parameter event: {why}");
        }
    }
}

/// A parameter's name and its new value.
type Change = (String, ParameterValue);

/// r2r reads text that is not UTF-8 as empty, which would unload the tree, so the request's own bytes are looked at.
fn changes(parameters: Vec<Parameter>, request: &Message) -> Vec<Result<Change>> {
    let change = |(index, Parameter { name, value })| {
        if request.has_broken_text(&Path::root(request.message_type()).field("parameters")?.item(Some(index))?) {
            return Err(format!("the parameter {} holds text that is not UTF-8; send it as UTF-8", quoted(&name)));
        }
        Ok((name, from_message(value)))
    };
    parameters.into_iter().enumerate().map(change).collect()
}

fn to_result(outcome: Result<()>) -> SetParametersResult {
    let Err(why) = outcome else { return SetParametersResult { successful: true, reason: String::new() } };
    why.lines().for_each(|line| tracing::warn!("refused: {line}"));
    SetParametersResult { successful: false, reason: why.replace('\0', "\\0") }
}

/// The numbers are those of `rcl_interfaces/msg/ParameterType`.
fn from_message(message: msg::ParameterValue) -> ParameterValue {
    match message.type_ {
        1 => ParameterValue::Bool(message.bool_value),
        2 => ParameterValue::Integer(message.integer_value),
        3 => ParameterValue::Double(message.double_value),
        4 => ParameterValue::String(message.string_value),
        5 => ParameterValue::ByteArray(message.byte_array_value),
        6 => ParameterValue::BoolArray(message.bool_array_value),
        7 => ParameterValue::IntegerArray(message.integer_array_value),
        8 => ParameterValue::DoubleArray(message.double_array_value),
        9 => ParameterValue::StringArray(message.string_array_value),
        _ => ParameterValue::NotSet,
    }
}

fn to_message(value: ParameterValue) -> msg::ParameterValue {
    let mut message = msg::ParameterValue::default();
    match value {
        ParameterValue::NotSet => {}
        ParameterValue::Bool(it) => (message.type_, message.bool_value) = (1, it),
        ParameterValue::Integer(it) => (message.type_, message.integer_value) = (2, it),
        ParameterValue::Double(it) => (message.type_, message.double_value) = (3, it),
        ParameterValue::String(it) => (message.type_, message.string_value) = (4, it),
        ParameterValue::ByteArray(it) => (message.type_, message.byte_array_value) = (5, it),
        ParameterValue::BoolArray(it) => (message.type_, message.bool_array_value) = (6, it),
        ParameterValue::IntegerArray(it) => (message.type_, message.integer_array_value) = (7, it),
        ParameterValue::DoubleArray(it) => (message.type_, message.double_array_value) = (8, it),
        ParameterValue::StringArray(it) => (message.type_, message.string_array_value) = (9, it),
    }
    message
}
