//! Pre- and post-conditions: `_skipIf`, `_while`, `_onSuccess` and the rest.

use super::engine::{Engine, Mode};
use crate::Status::{self, Failure, Idle, Running, Skipped, Success};
use crate::check::{HOOKS, Hooks};
use crate::script;

impl<'a> Engine<'a> {
    fn hooks(&self, index: u32) -> (&'a Hooks, u32) {
        let program = self.program;
        (&program.hooks[program.node(index).plan().hooks as usize], program.layout.nodes[index as usize].frame)
    }

    #[inline(never)]
    pub(super) fn tick_hooked(&mut self, index: u32) -> Status {
        if self.state.fault.is_some() {
            return Running;
        }
        let (hooks, frame) = self.hooks(index);
        let status = match self.preconditions(index, hooks, frame) {
            Ok(Some(Failure)) => self.fail(index),
            Ok(Some(status)) => self.finish(index, status),
            Ok(None) => self.run(index, self.nodes[index as usize].inner),
            Err((hook, error)) => return self.hook_failed(index, hook, error),
        };
        if status.is_complete() {
            let is_same_again = self.state.mode == Mode::AskingAgain && self.nodes[index as usize].last == status;
            for hook in [if status == Success { Hooks::ON_SUCCESS } else { Hooks::ON_FAILURE }, Hooks::POST] {
                if let (Some(script), None) = (&hooks.0[hook], &self.state.fault)
                    && !(is_same_again && script.accumulates())
                    && let Err(error) = script.run(&mut self.frame(frame))
                {
                    return self.hook_failed(index, hook, error);
                }
            }
        }
        status
    }

    /// The answer that takes the place of the node's own, if any.
    fn preconditions(
        &mut self,
        index: u32,
        hooks: &Hooks,
        frame: u32,
    ) -> Result<Option<Status>, (usize, script::Error)> {
        let status = self.nodes[index as usize].status;
        let first = match status {
            Idle => 0,
            Running => Hooks::WHILE,
            _ => return Ok(None),
        };
        for (hook, answer) in [Failure, Success, Skipped, Skipped].into_iter().enumerate().skip(first) {
            let Some(script) = &hooks.0[hook] else { continue };
            if script.test(&mut self.frame(frame)).map_err(|error| (hook, error))? != (hook == Hooks::WHILE) {
                self.reset(index);
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    pub(super) fn after_halt(&mut self, index: u32) {
        let (hooks, frame) = self.hooks(index);
        if let Some(Err(error)) = hooks.0[Hooks::ON_HALTED].as_ref().map(|script| script.run(&mut self.frame(frame))) {
            self.hook_failed(index, Hooks::ON_HALTED, error);
        }
    }

    #[cold]
    fn hook_failed(&mut self, index: u32, hook: usize, error: script::Error) -> Status {
        self.raise(index, format!("in `{}`: {error}", HOOKS[hook]).into())
    }
}
