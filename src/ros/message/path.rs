//! Places in a message.

use super::types::{Array, Item};
use super::{Message, MessageType, Shape};
use crate::Value;
use crate::input::{one_of, quoted};
use crate::script::{self, position};

#[derive(Clone, Copy)]
enum Hop {
    Offset(usize),
    /// With no position, the position is given when the path is followed.
    Item(Array, Option<usize>),
}

/// The way from the start of a message to one of its parts.
#[derive(Clone)]
pub struct Path {
    root: &'static MessageType,
    hops: Vec<Hop>,
    shape: Shape,
    /// For messages to users, such as `pose.position.x`.
    pub name: String,
}

impl Path {
    /// The whole message.
    pub fn root(root: &'static MessageType) -> Self {
        Self { root, hops: Vec::new(), shape: Shape::one(Item::Message(root)), name: String::new() }
    }

    /// The same place, as the one that names start from.
    pub fn unnamed(self) -> Self {
        Self { name: String::new(), ..self }
    }

    /// The type of the messages that it leads into.
    pub fn root_type(&self) -> &'static MessageType {
        self.root
    }

    /// What is at its end.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// One of the constants of the message at its end.
    pub fn constant(&self, name: &str) -> Option<Value> {
        self.shape.message_type()?.constants.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
    }

    /// Goes on to a field, or along several with dots between.
    pub fn field(&self, names: &str) -> Result<Self, String> {
        names.split('.').try_fold(self.clone(), |mut path, name| {
            let field =
                path.shape.message_type().and_then(|it| it.field(name)).ok_or_else(|| no_field(path.shape, name))?;
            match path.hops.last_mut() {
                Some(Hop::Offset(offset)) => *offset += field.offset,
                _ => path.hops.push(Hop::Offset(field.offset)),
            }
            path.name.extend([if path.name.is_empty() { "" } else { "." }, name]);
            Ok(Self { shape: field.shape, ..path })
        })
    }

    /// Goes on to an item of an array: a fixed one, or one that is chosen when the path is followed.
    pub fn item(&self, position: Option<usize>) -> Result<Self, String> {
        let array = self.shape.array.ok_or_else(|| format!("a {} is not an array", self.shape.name()))?;
        let name = format!("{}[{}]", self.name, position.map(|it| it.to_string()).unwrap_or_default());
        Ok(Self {
            root: self.root,
            hops: [&self.hops[..], &[Hop::Item(array, position)]].concat(),
            shape: self.shape.element(),
            name,
        })
    }

    /// The address of its end in `message`, which holds a [`Self::shape`]. Panics if the message is of another type.
    pub(super) fn follow(&self, message: &Message, indexes: &[i128]) -> Result<*mut u8, script::Error> {
        let (mut place, mut indexes) = (message.raw(self.root).cast_mut().cast::<u8>(), indexes.iter());
        for hop in &self.hops {
            // SAFETY: each hop was made from the shape at the place before it, and the position is in bounds.
            place = unsafe {
                match *hop {
                    Hop::Offset(offset) => place.add(offset),
                    Hop::Item(array, fixed) => {
                        let index = fixed.map(|it| it as i128).or_else(|| indexes.next().copied()).unwrap_or(0);
                        (array.item)(place.cast(), position(index, (array.size)(place.cast()))?).cast()
                    }
                }
            };
        }
        Ok(place)
    }
}

pub(super) fn no_field(shape: Shape, name: &str) -> String {
    let help = match shape.message_type() {
        Some(it) => {
            let fields = it.fields.iter().chain(&it.view).map(|field| &*field.name);
            let constants = it.constants.iter().map(|(name, _)| &**name).filter(|_| !name.contains(char::is_lowercase));
            one_of(name, fields.chain(constants)).unwrap_or("it is empty".into())
        }
        None if shape.array.is_some() => "take an item first".into(),
        None => "it is one value".into(),
    };
    format!("{} has no field {}; {help}", shape.name(), quoted(name))
}
