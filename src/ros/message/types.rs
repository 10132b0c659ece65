//! Loads type support and introspection data from the installed packages. What is loaded stays for good.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, LazyLock, Mutex};

use libloading::Library;
use r2r_rcl::{
    rosidl_message_type_support_t, rosidl_runtime_c__message_initialization, rosidl_service_type_support_t,
    rosidl_typesupport_introspection_c__MessageMember as Member,
    rosidl_typesupport_introspection_c__MessageMembers as Members,
};

use super::{Message, Path, constants};
use crate::Value;
use crate::input::{did_you_mean, package_prefix, quoted};
use crate::ros::Lock;
use crate::ros::rcl::{slice, text};

/// What a field, or an item of an array, is.
#[derive(Clone, Copy)]
pub(super) enum Item {
    Bool,
    Integer {
        bytes: u8,
        signed: bool,
    },
    Float32,
    Float64,
    /// The bound is 0 if there is none.
    Text {
        bound: usize,
    },
    WideText {
        bound: usize,
    },
    Message(&'static MessageType),
    /// A quaternion as a rotation about z.
    Yaw,
    /// A `Time` or a `Duration` as one number.
    Seconds,
    /// `long double`, which no client library supports.
    Unsupported,
}

impl Item {
    /// The size of an item that is only its own bytes, if `other` is the same kind of item.
    pub fn plain_size_shared_with(self, other: Self) -> Option<usize> {
        match (self, other) {
            (Self::Bool, Self::Bool) => Some(1),
            (Self::Float32, Self::Float32) => Some(4),
            (Self::Float64, Self::Float64) => Some(8),
            (Self::Integer { bytes, signed }, Self::Integer { bytes: theirs, signed: are_signed }) => {
                (bytes == theirs && signed == are_signed).then_some(bytes.into())
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Length {
    Exactly(usize),
    AtMost(usize),
}

/// The accessors of an array. `item` has no bounds check, and `resize` ignores the upper bound.
#[derive(Clone, Copy)]
pub(super) struct Array {
    pub length: Length,
    pub size: unsafe extern "C" fn(*const c_void) -> usize,
    pub item: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
    pub resize: Option<unsafe extern "C" fn(*mut c_void, usize) -> bool>,
}

/// What a place in a message holds.
#[derive(Clone, Copy)]
pub struct Shape {
    pub(super) item: Item,
    pub(super) array: Option<Array>,
    /// Those of the message that has the field.
    pub(super) constants: &'static [(String, Value)],
}

impl Shape {
    pub(super) fn one(item: Item) -> Self {
        Self { item, array: None, constants: &[] }
    }

    pub(super) fn element(self) -> Self {
        Self { array: None, ..self }
    }

    /// Its type, if it is one message.
    pub fn message_type(self) -> Option<&'static MessageType> {
        if let (Item::Message(message_type), None) = (self.item, self.array) { Some(message_type) } else { None }
    }

    /// The name of a constant with this value, in the message that has the field.
    pub fn constant_name(self, value: &Value) -> Option<&'static str> {
        self.constants.iter().find(|(_, constant)| constant == value).map(|(name, _)| &**name)
    }

    /// Whether it is one boolean.
    pub fn is_bool(self) -> bool {
        matches!((self.item, self.array), (Item::Bool, None))
    }

    /// A value of this shape, for checking an expression's types at load.
    pub fn example(self) -> Option<Value> {
        let item = match self.item {
            Item::Bool => true.into(),
            Item::Integer { .. } | Item::Float32 | Item::Float64 | Item::Yaw | Item::Seconds => Value::Int(1),
            Item::Text { .. } | Item::WideText { .. } => "1".into(),
            Item::Message(message_type) => {
                Arc::new(Message::new(message_type)).read(&Path::root(message_type), &[]).ok()?
            }
            Item::Unsupported => return None,
        };
        Some(if self.array.is_some() { Value::list([item]) } else { item })
    }

    /// As a `.msg` file would write it.
    pub fn name(self) -> String {
        let bounded = |name: &str, bound| if bound == 0 { name.into() } else { format!("{name}<={bound}") };
        let item = match self.item {
            Item::Bool => "bool".into(),
            Item::Integer { bytes, signed } => format!("{}int{}", if signed { "" } else { "u" }, bytes * 8),
            Item::Float32 => "float32".into(),
            Item::Float64 | Item::Yaw | Item::Seconds => "float64".into(),
            Item::Text { bound } => bounded("string", bound),
            Item::WideText { bound } => bounded("wstring", bound),
            Item::Message(message_type) => message_type.name.clone(),
            Item::Unsupported => "long double".into(),
        };
        match self.array.map(|array| array.length) {
            None => item,
            Some(Length::Exactly(length)) => format!("{item}[{length}]"),
            Some(Length::AtMost(usize::MAX)) => format!("{item}[]"),
            Some(Length::AtMost(bound)) => format!("{item}[<={bound}]"),
        }
    }
}

/// A field of a message type.
pub struct Field {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub shape: Shape,
    pub(super) offset: usize,
}

/// A message type.
pub struct MessageType {
    /// Such as `std_msgs/msg/Bool`.
    pub name: String,
    /// In order.
    pub fields: Vec<Field>,
    /// Another way to read or write the whole message: `yaw` or `seconds`.
    pub(super) view: Option<Field>,
    pub(super) constants: &'static [(String, Value)],
    pub(super) size: usize,
    pub(super) init: unsafe extern "C" fn(*mut c_void, rosidl_runtime_c__message_initialization),
    pub(super) fini: unsafe extern "C" fn(*mut c_void),
    /// From the first argument into the second.
    pub(super) copy: unsafe extern "C" fn(*const c_void, *mut c_void) -> bool,
    pub(super) are_equal: unsafe extern "C" fn(*const c_void, *const c_void) -> bool,
    support: Option<Support<rosidl_message_type_support_t>>,
}

struct Support<T>(*const T);

// SAFETY: type support is static data of a library that is never unloaded, and only rcl looks into it.
unsafe impl<T> Send for Support<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Support<T> {}

impl MessageType {
    /// The type with a name such as `std_msgs/msg/Bool`.
    pub fn load(name: &str) -> Result<&'static Self, String> {
        LOADER.held().message(name)
    }

    pub(in crate::ros) fn support(&self) -> Result<*const rosidl_message_type_support_t, String> {
        self.support.as_ref().map(|support| support.0).ok_or_else(|| format!("{} has no type support", self.name))
    }

    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().chain(&self.view).find(|field| field.name == name)
    }

    /// Whether it is a `Time` or a `Duration`.
    pub fn is_time(&self) -> bool {
        self.view.as_ref().is_some_and(|view| matches!(view.shape.item, Item::Seconds))
    }

    /// Its own constants, then those of the messages in it.
    pub fn constants(&self) -> Vec<&'static (String, Value)> {
        let inner = self.fields.iter().filter_map(|it| it.shape.element().message_type()).flat_map(Self::constants);
        self.constants.iter().chain(inner).collect()
    }
}

/// A service type.
#[derive(Clone, Copy)]
pub struct ServiceType {
    /// What a client sends.
    pub request: &'static MessageType,
    /// What the server answers.
    pub response: &'static MessageType,
    support: &'static Support<rosidl_service_type_support_t>,
}

impl ServiceType {
    /// The type with a name such as `std_srvs/srv/Trigger`.
    pub fn load(name: &str) -> Result<Self, String> {
        LOADER.held().service(name)
    }

    pub(in crate::ros) fn support(self) -> *const rosidl_service_type_support_t {
        self.support.0
    }
}

/// The parts of an action that depend on its type.
#[derive(Clone, Copy)]
pub struct ActionType {
    /// Its request has `goal_id` and `goal`, and its response `accepted` and `stamp`.
    pub send_goal: ServiceType,
    /// Its request has `goal_id`, and its response `status` and `result`.
    pub get_result: ServiceType,
    /// It has `goal_id` and `feedback`.
    pub feedback: &'static MessageType,
}

impl ActionType {
    /// The type with a name such as `test_msgs/action/Fibonacci`.
    pub fn load(name: &str) -> Result<Self, String> {
        let mut loader = LOADER.held();
        loader.handle::<c_void>("rosidl_typesupport_c", "action", name)?;
        Ok(Self {
            send_goal: loader.service(&format!("{name}_SendGoal"))?,
            get_result: loader.service(&format!("{name}_GetResult"))?,
            feedback: loader.message(&format!("{name}_FeedbackMessage"))?,
        })
    }
}

static LOADER: LazyLock<Mutex<Loader>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Loader {
    libraries: HashMap<String, &'static Library>,
    messages: HashMap<String, &'static MessageType>,
    services: HashMap<String, ServiceType>,
}

impl Loader {
    /// Looks a function up in one of the libraries of the package of the type `name`.
    ///
    /// # Safety
    ///
    /// `F` is the function's type.
    unsafe fn function<F: Copy>(&mut self, library: &str, name: &str, symbol: &str) -> Result<F, String> {
        let package = name.split('/').next().unwrap_or(name);
        let file = format!("lib{package}__{library}.so");
        let library = match self.libraries.get(&file) {
            Some(library) => *library,
            None => {
                let path = package_prefix(package)?.join("lib").join(&file);
                // SAFETY: it is a library that rosidl generated, whose initialisers only set up its own data.
                let opened = unsafe { Library::new(&path) };
                let opened = opened.map_err(|error| format!("cannot load the types of `{package}`: {error}"))?;
                *self.libraries.entry(file).or_insert(Box::leak(Box::new(opened)))
            }
        };
        // SAFETY: the caller's promise, and the library is never closed.
        unsafe { library.get::<F>(symbol.as_bytes()) }.map(|function| *function).map_err(|_| unknown_type(name))
    }

    /// `T` is the struct that `library` has for this `kind` of type.
    fn handle<T>(&mut self, library: &str, kind: &str, name: &str) -> Result<*const T, String> {
        let symbol = format!("{library}__get_{kind}_type_support_handle__{}", name.replace('/', "__"));
        // SAFETY: every function named so takes nothing and returns a pointer.
        unsafe { self.function::<unsafe extern "C" fn() -> *const T>(library, name, &symbol).map(|get| get()) }
    }

    fn service(&mut self, name: &str) -> Result<ServiceType, String> {
        if let Some(known) = self.services.get(name) {
            return Ok(*known);
        }
        let support = Box::leak(Box::new(Support(self.handle("rosidl_typesupport_c", "service", name)?)));
        let (request, response) =
            (self.message(&format!("{name}_Request"))?, self.message(&format!("{name}_Response"))?);
        Ok(*self.services.entry(name.into()).or_insert(ServiceType { request, response, support }))
    }

    fn message(&mut self, name: &str) -> Result<&'static MessageType, String> {
        match self.messages.get(name) {
            Some(known) => Ok(known),
            // SAFETY: the handle is introspection's.
            None => self
                .handle("rosidl_typesupport_introspection_c", "message", name)
                .and_then(|it| unsafe { self.describe(it) }),
        }
    }

    /// # Safety
    ///
    /// `introspection` is a message's handle from `rosidl_typesupport_introspection_c`.
    unsafe fn describe(
        &mut self,
        introspection: *const rosidl_message_type_support_t,
    ) -> Result<&'static MessageType, String> {
        // SAFETY: such a handle's data is its members, and the generated functions have these signatures.
        unsafe {
            let members = &*(*introspection).data.cast::<Members>();
            let symbol = format!("{}__{}", text(members.message_namespace_), text(members.message_name_));
            let name = symbol.replace("__", "/");
            if let Some(known) = self.messages.get(&name) {
                return Ok(known);
            }
            let (constants, mut fields) = (constants::of(&name).leak(), Vec::new());
            for member in slice(members.members_, members.member_count_ as usize) {
                let shape = Shape { item: self.item(member)?, array: array(member)?, constants };
                fields.push(Field { name: text(member.name_), shape, offset: member.offset_ as usize });
            }
            fields.retain(|field| field.name != "structure_needs_at_least_one_member");
            let message_type = MessageType {
                view: view(&name, members.size_of_),
                size: members.size_of_,
                init: members.init_function.ok_or_else(|| unknown_type(&name))?,
                fini: members.fini_function.ok_or_else(|| unknown_type(&name))?,
                copy: self.function("rosidl_generator_c", &name, &format!("{symbol}__copy"))?,
                are_equal: self.function("rosidl_generator_c", &name, &format!("{symbol}__are_equal"))?,
                support: self.handle("rosidl_typesupport_c", "message", &name).ok().map(Support),
                name: name.clone(),
                fields,
                constants,
            };
            Ok(*self.messages.entry(name).or_insert(Box::leak(Box::new(message_type))))
        }
    }

    /// # Safety
    ///
    /// `member` is from introspection.
    unsafe fn item(&mut self, member: &Member) -> Result<Item, String> {
        let (integer, bound) = (|bytes, signed| Item::Integer { bytes, signed }, member.string_upper_bound_);
        // The numbers are those of `rosidl_typesupport_introspection_c/field_types.h`.
        Ok(match member.type_id_ {
            1 => Item::Float32,
            2 => Item::Float64,
            4 => integer(1, true),
            5 => integer(2, false),
            6 => Item::Bool,
            7 => integer(1, false),
            id @ 8..=15 => integer(1 << ((id - 8) / 2), id % 2 == 1),
            16 => Item::Text { bound },
            17 => Item::WideText { bound },
            // SAFETY: a nested message's member points to that message's introspection handle.
            18 => Item::Message(unsafe { self.describe(member.members_) }?),
            _ => Item::Unsupported,
        })
    }
}

fn array(member: &Member) -> Result<Option<Array>, String> {
    let length = match (member.is_array_, member.array_size_, member.is_upper_bound_) {
        (false, ..) => return Ok(None),
        (_, 0, _) => Length::AtMost(usize::MAX),
        (_, bound, true) => Length::AtMost(bound),
        (_, length, false) => Length::Exactly(length),
    };
    let (size, item) = member.size_function.zip(member.get_function).ok_or("an array has no accessors")?;
    Ok(Some(Array { length, size, item, resize: member.resize_function }))
}

/// The size guards the layout that the view assumes.
fn view(type_name: &str, size: usize) -> Option<Field> {
    let (name, item) = match (type_name, size) {
        ("geometry_msgs/msg/Quaternion", 32) => ("yaw", Item::Yaw),
        ("builtin_interfaces/msg/Time" | "builtin_interfaces/msg/Duration", 8) => ("seconds", Item::Seconds),
        _ => return None,
    };
    Some(Field { name: name.into(), shape: Shape::one(item), offset: 0 })
}

fn unknown_type(name: &str) -> String {
    let (folder, short) = name.rsplit_once('/').unwrap_or(("", name));
    let files = package_prefix(folder.split('/').next().unwrap_or(""))
        .ok()
        .and_then(|it| it.join("share").join(folder).read_dir().ok());
    let stems = files
        .into_iter()
        .flatten()
        .filter_map(|file| Some(file.ok()?.file_name().to_str()?.strip_suffix(".idl")?.to_owned()));
    let stems: Vec<_> = stems.collect();
    let help = did_you_mean(short, stems.iter().map(String::as_str))
        .unwrap_or("`ros2 interface list` shows those installed".into());
    format!("there is no type {}; {help}", quoted(name))
}
