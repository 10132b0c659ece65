//! Translates the spellings of BehaviorTree.CPP 3.x, so that later stages know one language.

use std::borrow::Cow;

use super::Tag;
use super::read::Format;
use super::tags::{Raw, RawAttribute};

/// Rewrites a node's attributes in place, and gives its ID.
pub(super) fn translate<'a>(id: &'a str, tag: Tag, element: &mut Raw, format: Format) -> &'a str {
    let old = format == Format::Three;
    if old {
        for attribute in &mut element.attributes {
            if let Some(braced) = attribute.value.strip_prefix('$').filter(|rest| super::key_in(rest).is_some()) {
                attribute.value = braced.to_owned().into();
            }
        }
    }
    if tag == Tag::SubTree {
        if old || element.name == "SubTreePlus" {
            element.rename("__autoremap", "_autoremap");
            element.rename("__shared_blackboard", "_shared");
        }
        return id;
    }
    match id {
        "SequenceStar" if old => {
            element.default_to("back_to_back", "true");
            element.default_to("forget_on_halt", "true");
        }
        "Repeat" | "Retry" | "RetryUntilSuccessful" | "RetryUntilSuccesful" if old => {
            element.default_to("back_to_back", "true");
        }
        "Parallel" => {
            element.rename("success_threshold", "success_count");
            element.rename("failure_threshold", "failure_count");
            // With the oldest spelling, it fails only once the threshold is out of reach.
            if element.rename("threshold", "success_count") {
                element.default_to("failure_count", "-1");
            }
        }
        "RunOnce" if format != Format::Four => element.default_to("then_skip", "false"),
        _ => {}
    }
    match id {
        "SequenceStar" => "SequenceWithMemory",
        "Retry" | "RetryUntilSuccesful" => "RetryUntilSuccessful",
        _ => id,
    }
}

impl Raw<'_> {
    fn has(&self, name: &str) -> bool {
        self.attributes.iter().any(|attribute| attribute.name == name)
    }

    fn rename(&mut self, old: &str, new: &'static str) -> bool {
        let taken = self.has(new);
        let found = self.attributes.iter_mut().find(|attribute| !taken && attribute.name == old);
        found.map(|attribute| attribute.name = new).is_some()
    }

    fn default_to(&mut self, name: &'static str, value: &'static str) {
        self.attributes.retain(|attribute| attribute.name != name || !attribute.value.is_empty());
        if !self.has(name) {
            self.attributes.push(RawAttribute { name, value: Cow::Borrowed(value), offset: self.offset });
        }
    }
}
