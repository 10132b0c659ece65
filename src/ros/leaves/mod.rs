//! Bindings as node types: their fields checked against the real message types, and their leaves connected.

mod call;
mod endpoint;
mod fields;
mod filling;
mod goal;
mod publish;
mod request;
mod subscribe;

use std::sync::Arc;

use endpoint::Endpoint;
use fields::Fields;
use filling::Filling;
use request::Requester;

use super::hub::Hub;
use super::message::{ActionType, MessageType, Path, ServiceType};
use super::requests::Server;
use crate::bindings::{Backend, Binding, Interface, Logic, MaxAge, Scope};
use crate::input::{Diagnostics, package_prefix};
use crate::registry::{Maker, Site, SiteError};
use crate::{Behavior, NodeType};

/// Checks bindings against the installed types, and opens nothing. Its leaves cannot run.
pub struct TypesOnly;

impl Backend for TypesOnly {
    fn node_type(&self, binding: &Binding, is_used: bool, diagnostics: &mut Diagnostics) -> Option<NodeType> {
        node_type(None, binding, is_used, diagnostics)
    }
}

impl Backend for Arc<Hub> {
    fn node_type(&self, binding: &Binding, is_used: bool, diagnostics: &mut Diagnostics) -> Option<NodeType> {
        node_type(Some(self.clone()), binding, is_used, diagnostics)
    }
}

/// A binding's type.
#[derive(Clone, Copy)]
pub enum Type {
    Action(ActionType),
    Service(ServiceType),
    Topic(&'static MessageType),
    Publish(&'static MessageType),
}

impl Type {
    pub fn load(interface: Interface, name: &str) -> Result<Self, String> {
        match interface {
            Interface::Action => ActionType::load(name).map(Self::Action),
            Interface::Service => ServiceType::load(name).map(Self::Service),
            Interface::Publish => MessageType::load(name).map(Self::Publish),
            Interface::Topic | Interface::Predicate => MessageType::load(name).map(Self::Topic),
        }
    }

    /// Where the message that a leaf fills in is, and those of [`Interface::roots`].
    pub fn messages(self) -> Result<(Option<Path>, Vec<Path>), String> {
        let inner = |outer, field| Path::root(outer).field(field).map(Path::unnamed);
        Ok(match self {
            Self::Action(it) => (
                Some(inner(it.send_goal.request, "goal")?),
                vec![inner(it.get_result.response, "result")?, inner(it.feedback, "feedback")?],
            ),
            Self::Service(it) => (Some(Path::root(it.request)), vec![Path::root(it.response)]),
            Self::Topic(it) => (None, vec![Path::root(it)]),
            Self::Publish(it) => (Some(Path::root(it)), Vec::new()),
        })
    }
}

/// All that the leaves of one binding share.
struct Bound {
    id: Arc<str>,
    ros_type: Type,
    logic: Logic,
    fields: Fields,
    filling: Filling,
    safety_critical: bool,
}

fn node_type(
    hub: Option<Arc<Hub>>,
    binding: &Binding,
    is_used: bool,
    diagnostics: &mut Diagnostics,
) -> Option<NodeType> {
    let loaded = Type::load(binding.interface, &binding.type_name).and_then(|it| Ok((it, it.messages()?)));
    let (ros_type, (outgoing, incoming)) = loaded
        .map_err(|why| {
            // One bindings file can serve robots that have different packages.
            let is_harmless = !is_used && package_prefix(binding.type_name.split('/').next().unwrap_or("")).is_err();
            let place = binding.yaml.get("type").unwrap_or(&binding.yaml).place();
            diagnostics.push(if is_harmless {
                place.warning("unknown-type", why)
            } else {
                place.error("unknown-type", why)
            });
        })
        .ok()?;

    let mut ports = binding.ports.clone();
    let automatic = outgoing.as_ref().filter(|_| binding.fields_are_ports());
    automatic.inspect(|message| filling::add_ports(message, &mut ports));
    let mut fields = Fields::new(outgoing.clone(), incoming);
    let mut logic = Logic::compile(binding, &ports, &mut fields, diagnostics);
    // A response or a result that says `success: false` is a failure, unless the binding says otherwise.
    let is_request = matches!(binding.interface, Interface::Action | Interface::Service);
    if is_request && fields.root(0).field("success").is_ok_and(|it| it.shape().is_bool()) {
        logic.default_when(binding, &format!("{}.success", binding.interface.roots()[0]), &mut fields);
    }
    let filling = Filling::compile(binding, &ports, outgoing, logic.fill.take(), diagnostics);
    if logic.name.expressions().next().is_none()
        && let (Some(yaml), Err(why)) =
            (binding.yaml.get(binding.interface.key()), endpoint::name(&logic, Scope::empty()))
        && yaml.scalar().is_some_and(|name| !name.contains('{'))
    {
        diagnostics.push(yaml.error("bad-value", why));
    }
    let declared = binding.declaration(ports, &logic);
    let (id, safety_critical) = (binding.id.as_str().into(), binding.safety_critical);
    let bound = Arc::new(Bound { id, ros_type, logic, fields, filling, safety_critical });
    Some(declared.prepared(move |site| prepare(hub.clone(), bound.clone(), site)))
}

fn prepare(hub: Option<Arc<Hub>>, bound: Arc<Bound>, site: &Site) -> Result<Maker, Vec<SiteError>> {
    let scope = bound.logic.scope_at_load(site.ports);
    let error = |port, message| SiteError { code: "bad-port-value", port, message };
    let mut errors: Vec<_> = bound.filling.check(scope).map(|(port, why)| error(port, why)).collect();
    errors.extend(bound.logic.check_site(site.ports, &bound.fields));
    let name = bound.logic.name.is_known(scope).then(|| endpoint::name(&bound.logic, scope));
    if let (Some(Err(why)), Some(expression)) = (&name, bound.logic.name.expressions().next()) {
        errors.push(error(expression.ports.first().copied(), why.clone()));
    }
    let max_age = bound.logic.max_age(scope).unwrap_or(MaxAge::DEFAULT);
    if !errors.is_empty() {
        return Err(errors);
    }
    let name = name.and_then(Result::ok);
    Ok(Box::new(move || {
        let (hub, bound, name) = (hub.clone().ok_or("it runs only in the node")?, bound.clone(), name.as_deref());
        let qos = bound.logic.qos;
        Ok::<Box<dyn Behavior>, _>(match bound.ros_type {
            Type::Action(it) => {
                let server = Endpoint::new(hub, name, move |hub, name| hub.action(name, it).map(Server::Action))?;
                Box::new(goal::Goal::new(Requester::new(bound, server)))
            }
            Type::Service(it) => {
                let server = Endpoint::new(hub, name, move |hub, name| hub.caller(name, it).map(Server::Service))?;
                Box::new(call::Call::new(Requester::new(bound, server)))
            }
            Type::Topic(it) => {
                let need = subscribe::need(&bound.logic, max_age);
                let open = move |hub: &Hub, name: &str| {
                    hub.topic(name, it, qos).inspect(|topic| need.iter().for_each(|it| topic.add_need(it)))
                };
                Box::new(subscribe::Subscribe::new(bound, Endpoint::new(hub, name, open)?))
            }
            Type::Publish(it) => {
                let outlet = Endpoint::new(hub, name, move |hub, name| hub.outlet(name, it, qos))?;
                Box::new(publish::Publish::new(bound, outlet))
            }
        })
    }))
}
