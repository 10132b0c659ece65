//! An element's attributes to ports, scripts and remappings.

use std::sync::Arc;

use foldhash::HashMap;

use super::keys::{Scope, ScriptKeys, Use};
use super::remaps::{Call, Remap, Remaps};
use super::{ALLOWABLE, HOOKS, Hooks, NONE, Plan, Program};
use crate::Value;
use crate::input::{Diagnostic, Diagnostics, did_you_mean, one_of, quoted, shortened};
use crate::registry::{Direction, Implementation, NodeType, Port, PortSpec, PortType, Site};
use crate::script::Script;
use crate::xml::{At, Attribute, Symbol, key_in};

/// The `_` attributes that Groot2 and BehaviorTree.CPP write on any node, and that change nothing there.
const EDITOR_NOTES: [&str; 7] =
    ["_description", "_uid", "_fullpath", "_fullPath", "_collapsed", "_autoremap", "__autoremap"];

/// Compiles the elements of one tree after another.
#[derive(Default)]
pub(super) struct PortChecker {
    pub scope: Scope,
    /// A script or a port could not be read.
    pub confused: bool,
    pub script_tokens: usize,
    scripts: HashMap<Symbol, Arc<Script>>,
    /// The element at hand, and its ports' names and attributes.
    element: u32,
    names: Vec<Arc<str>>,
    given: Vec<Option<Attribute>>,
}

impl PortChecker {
    pub fn begin_tree(&mut self) {
        self.scripts = HashMap::default();
    }

    fn at(&self, program: &Program, attribute: Option<Attribute>) -> At {
        let at = program.element(self.element).at;
        At { offset: attribute.map_or(at.offset, |attribute| attribute.offset), ..at }
    }

    fn error(
        &self,
        program: &Program,
        attribute: Option<Attribute>,
        code: &'static str,
        message: String,
    ) -> Diagnostic {
        program.document.place(self.at(program, attribute)).error(code, message)
    }

    fn id(&self, program: &Program) -> String {
        quoted(&program.document.symbols[program.element(self.element).id])
    }

    /// Compiles any node but a subtree.
    pub fn node(&mut self, program: &mut Program, element: u32, plan: &mut Plan, diagnostics: &mut Diagnostics) {
        let declared = &program.types[plan.node_type as usize];
        if declared.ports.is_empty()
            && program.element(element).attributes.is_empty()
            && matches!(declared.implementation, Implementation::Native(_))
        {
            return;
        }
        let node_type = declared.clone();
        self.element = element;
        self.match_attributes(program, &node_type, plan, diagnostics);
        let mut sound = true;
        for index in 0..self.given.len() {
            let port = match node_type.ports.get(index) {
                Some(spec) => self.port(program, spec, self.given[index]),
                None => Ok(self.open_port(program, self.given[index].expect("an open port comes from an attribute"))),
            };
            sound &= port.is_ok();
            program.ports.push(diagnostics.keep(port).unwrap_or(Port::Absent));
        }
        self.confused |= !sound;
        let Implementation::Custom(prepare) = &node_type.implementation else { return };
        let id = &program.document.symbols[program.element(element).id];
        let children = program.document.children(element).count();
        match prepare(&Site { id, ports: &program.ports[plan.first_port as usize..], names: &self.names, children }) {
            Ok(maker) => {
                plan.detail = program.makers.len() as u32;
                program.makers.push(maker);
            }
            Err(errors) => errors.into_iter().for_each(|error| {
                let attribute = error.port.and_then(|port| self.given[port]);
                diagnostics.push(self.error(program, attribute, error.code, error.message));
            }),
        }
    }

    fn match_attributes(
        &mut self,
        program: &mut Program,
        node_type: &NodeType,
        plan: &mut Plan,
        diagnostics: &mut Diagnostics,
    ) {
        self.names.clear();
        self.names.extend(node_type.ports.iter().map(|port| port.name.clone()));
        self.given.clear();
        self.given.resize(self.names.len(), None);
        for index in program.element(self.element).attributes.clone() {
            let attribute = program.document.attributes[index as usize];
            let name = &program.document.symbols[attribute.name];
            if let Some(port) = node_type.ports.iter().position(|port| port.name == *name) {
                self.given[port] = Some(attribute);
            } else if !is_port_name(name) {
                self.reserved(program, attribute, plan, diagnostics);
            } else if node_type.open {
                self.names.push(name.clone());
                self.given.push(Some(attribute));
            } else if !diagnostics.is_full()
                && !is_blank_or_editor_note(name, &program.document.symbols[attribute.value])
            {
                self.confused = true;
                let help =
                    one_of(name, node_type.ports.iter().map(|port| &*port.name)).unwrap_or("it has no ports".into());
                let message = format!("{} has no port {}", self.id(program), quoted(name));
                diagnostics.push(self.error(program, Some(attribute), "unknown-port", message).help(help));
            }
        }
    }

    /// Handles an attribute that is not a port. An unknown one may be an editor's, so it is no error.
    fn reserved(
        &mut self,
        program: &mut Program,
        attribute: Attribute,
        plan: &mut Plan,
        diagnostics: &mut Diagnostics,
    ) {
        let (name, value) = (&program.document.symbols[attribute.name], &program.document.symbols[attribute.value]);
        if !name.starts_with('_') || value.trim().is_empty() {
            return;
        }
        if let Some(hook) = HOOKS.iter().position(|hook| *hook == &**name) {
            if plan.hooks == NONE {
                plan.hooks = program.hooks.len() as u32;
                program.hooks.push(Hooks::default());
            }
            let script = self.script(program, attribute.value, Some(attribute));
            program.hooks[plan.hooks as usize].0[hook] = diagnostics.keep(script);
            return;
        }
        let place = || program.document.place(self.at(program, Some(attribute)));
        if &**name == "_allow" {
            let mut allowed = [false; ALLOWABLE.len()];
            for code in value.split(|c: char| c.is_whitespace() || ",;".contains(c)).filter(|code| !code.is_empty()) {
                if let Some(index) = ALLOWABLE.iter().position(|known| *known == code) {
                    allowed[index] = true;
                } else if !diagnostics.is_full_of_warnings() {
                    let message = format!("{} is not a finding that can be allowed", quoted(code));
                    diagnostics.push(place().warning("ignored", message).maybe_help(one_of(code, ALLOWABLE)));
                }
            }
            program.allowed.insert(self.element, allowed);
        } else if !EDITOR_NOTES.contains(&&**name) && !diagnostics.is_full_of_warnings() {
            let help = did_you_mean(name, HOOKS.into_iter().chain(["_allow", "_autoremap"]))
                .unwrap_or_else(|| format!("the attributes that hold a script are `{}`", HOOKS.join("`, `")));
            diagnostics.push(place().warning("ignored", format!("{} is ignored", quoted(name))).help(help));
        }
    }

    fn script(
        &mut self,
        program: &mut Program,
        code: Symbol,
        attribute: Option<Attribute>,
    ) -> Result<Arc<Script>, Diagnostic> {
        if let Some(script) = self.scripts.get(&code) {
            return Ok(script.clone());
        }
        let (text, site) = (program.document.symbols[code].clone(), (self.element, self.at(program, attribute)));
        let mut keys = ScriptKeys { scope: &mut self.scope, symbols: &mut program.document.symbols, site };
        match Script::compile(&text, &mut keys) {
            Ok(script) => {
                self.script_tokens += script.tokens;
                self.scope.note_reads(&script, site);
                Ok(self.scripts.entry(code).or_insert(Arc::new(script)).clone())
            }
            Err(why) => {
                self.confused = true;
                Err(self.error(program, attribute, "bad-script", format!("in the script {}: {why}", quoted(&text))))
            }
        }
    }

    fn key(&mut self, program: &mut Program, key: &str, port: &str, usage: Use, attribute: Option<Attribute>) -> Port {
        let site = (self.element, self.at(program, attribute));
        let key = program.document.symbols.intern(if key == "=" { port } else { key });
        Port::Key(self.scope.note(key, usage | Use::DECLARED, site))
    }

    fn port(
        &mut self,
        program: &mut Program,
        spec: &PortSpec,
        attribute: Option<Attribute>,
    ) -> Result<Port, Diagnostic> {
        let written = attribute.map(|attribute| program.document.symbols[attribute.value].clone());
        let takes_blank =
            matches!(spec.port_type, PortType::Any | PortType::Text) && spec.direction == Direction::Input;
        let value = match (written, &spec.default) {
            (Some(text), _) if !text.is_empty() => Value::Text(text),
            (_, Some(default)) => default.clone(),
            (_, None) if spec.optional => return Ok(Port::Absent),
            (Some(blank), None) if takes_blank => Value::Text(blank),
            (_, None) => {
                let message = format!("{} needs the port {}", self.id(program), quoted(&spec.name));
                let help = format!("give it a value: `{}=\"...\"`", shortened(&spec.name));
                return Err(self.error(program, attribute, "missing-port", message).help(help));
            }
        };
        if let Value::Text(text) = &value {
            if spec.port_type == PortType::Script {
                let code = program.document.symbols.intern(text);
                return self.script(program, code, attribute).map(Port::Script);
            }
            let is_output = spec.direction == Direction::Output;
            let is_bare_key = spec.port_type == PortType::Key || (is_output && program.element(self.element).bare_keys);
            if let Some(key) = key_in(text).or_else(|| (is_bare_key || &**text == "=").then(|| text.trim())) {
                let usage = match spec.direction {
                    Direction::Input if spec.optional => Use::NONE,
                    Direction::Input => Use::READ,
                    Direction::Output | Direction::InOut => Use::WRITE,
                };
                return Ok(self.key(program, key, &spec.name, usage, attribute));
            }
            if is_output {
                let message = format!("the output `{}` must name a key, in braces", spec.name);
                let help = format!("write `{}=\"{{{}}}\"`", spec.name, text.trim());
                return Err(self.error(program, attribute, "bad-port-value", message).help(help));
            }
        }
        spec.port_type.fit(value).map(Port::Literal).map_err(|why| {
            let message = format!("the port `{}` of {}: {why}", spec.name, self.id(program));
            self.error(program, attribute, "bad-port-value", message)
        })
    }

    /// A port that nothing declares. It may be an output, unless the file's model says otherwise.
    fn open_port(&mut self, program: &mut Program, attribute: Attribute) -> Port {
        let (document, element) = (&program.document, program.element(self.element));
        let (name, text) = (document.symbols[attribute.name].clone(), document.symbols[attribute.value].clone());
        let direction =
            document.leaf_models.get(&element.id).and_then(|model| Some(model.get(&attribute.name)?.direction));
        let usage = if direction == Some(Direction::Input) { Use::READ } else { Use::WRITE };
        let bare_keys = element.bare_keys;
        match key_in(&text) {
            Some(key) => self.key(program, key, &name, usage, Some(attribute)),
            None if text.is_empty() => Port::Absent,
            None if bare_keys && direction == Some(Direction::Output) => {
                self.key(program, &text, &name, usage, Some(attribute))
            }
            None => {
                if bare_keys && direction.is_none() {
                    self.key(program, &text, &name, usage, Some(attribute));
                }
                Port::Literal(Value::literal(text))
            }
        }
    }

    /// Compiles a subtree's attributes.
    pub fn call(
        &mut self,
        program: &mut Program,
        call: &mut Call,
        defaults: Option<&Remaps>,
        plan: &mut Plan,
        diagnostics: &mut Diagnostics,
    ) {
        self.element = call.element;
        let &crate::xml::Element { bare_keys, ref attributes, .. } = program.element(call.element);
        let mut blanks = Vec::new();
        for index in attributes.clone() {
            let attribute = program.document.attributes[index as usize];
            let symbols = &program.document.symbols;
            match (&*symbols[attribute.name], &*symbols[attribute.value]) {
                ("_autoremap" | "_shared", "") => {}
                (name @ ("_autoremap" | "_shared"), value) => {
                    let flag = if name == "_shared" { &mut call.shared } else { &mut call.autoremap };
                    let refuse = |why| self.error(program, Some(attribute), "bad-port-value", why);
                    *flag = diagnostics.keep(Value::from(value).to_bool().map_err(refuse)).unwrap_or(true);
                }
                (name, _) if !is_port_name(name) => self.reserved(program, attribute, plan, diagnostics),
                (_, "") => blanks.push(attribute.name),
                _ => {
                    let remap = Remap::new(&mut program.document.symbols, attribute.name, attribute.value, bare_keys);
                    call.remaps.insert(attribute.name, remap);
                }
            }
        }
        if !call.autoremap {
            blanks.retain(|name| defaults.is_none_or(|defaults| !defaults.contains_key(name)));
            call.remaps.extend(blanks.into_iter().map(|name| (name, Remap::Literal("".into()))));
        }
    }
}

fn is_port_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && !matches!(name, "name" | "ID") && !name.contains(':')
}

/// Groot writes a blank for each port of a stale model, and some notes without an underscore.
fn is_blank_or_editor_note(name: &str, value: &str) -> bool {
    value.is_empty() || matches!(name, "editable" | "description")
}
