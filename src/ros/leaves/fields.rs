//! The fields of received messages that a binding's expressions read.

use std::sync::Arc;

use crate::Value;
use crate::bindings::{MessageValues, Messages};
use crate::input::did_you_mean;
use crate::ros::message::{Message, Path};
use crate::script::{self, Step, Target};

pub(super) struct Fields {
    outgoing: Option<Path>,
    roots: Vec<Path>,
    paths: Vec<Path>,
}

impl Fields {
    pub fn new(outgoing: Option<Path>, roots: Vec<Path>) -> Self {
        Self { outgoing, roots, paths: Vec::new() }
    }

    pub fn root(&self, index: usize) -> &Path {
        &self.roots[index]
    }

    pub fn of<'a>(&'a self, message: &'a Arc<Message>) -> Received<'a> {
        Received { fields: self, message }
    }
}

impl Messages for Fields {
    fn path(&mut self, root: usize, steps: &[Step]) -> Result<Target, String> {
        let mut path = self.roots[root].clone();
        for (index, step) in steps.iter().enumerate() {
            path = match *step {
                Step::Index => path.item(None)?,
                Step::Field(name) => match path.constant(name) {
                    Some(constant) if index + 1 == steps.len() => return Ok(Target::Constant(constant)),
                    _ => path.field(name)?,
                },
            };
        }
        self.paths.push(path);
        Ok(Target::Path(self.paths.len() as u32 - 1))
    }

    fn example(&self, path: u32) -> Option<Value> {
        self.paths[path as usize].shape().example()
    }

    fn constant(&self, name: &str) -> Result<Value, Option<String>> {
        let types = self.roots.iter().chain(&self.outgoing).filter_map(|path| path.shape().message_type());
        let all: Vec<_> = types.flat_map(|message_type| message_type.constants()).collect();
        let mut named = all.iter().filter(|(known, _)| known == name).map(|(_, value)| value);
        match named.next() {
            Some(first) if named.all(|other| other == first) => Ok(first.clone()),
            Some(_) => {
                Err(Some("several messages define it, so name it through its message, as in `msg.status.NAME`".into()))
            }
            None => Err(did_you_mean(name, all.iter().map(|(known, _)| &**known))
                .filter(|_| !name.contains(char::is_lowercase))),
        }
    }
}

/// A message that has come. An expression reads one message, and is given only that one.
pub(super) struct Received<'a> {
    fields: &'a Fields,
    message: &'a Arc<Message>,
}

impl MessageValues for Received<'_> {
    fn read(&self, path: u32, indexes: &[i128]) -> Result<Value, script::Error> {
        self.message.read(&self.fields.paths[path as usize], indexes)
    }
}
