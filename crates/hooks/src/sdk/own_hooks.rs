//! A Rust program's own `PreToolUse` hooks, which ours runs before it decides.
//!
//! The client calls all hooks side by side. So each of theirs runs once for a call, for whichever
//! asks first, and both the client and our hook get its answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_lock::OnceCell;
use claude_agent_sdk_rs::{HookCallback, HookContext, HookInput, HookJsonOutput, HookMatcher};
use regex::bytes::RegexBuilder;
use serde_json::{Value, json};

type PendingAnswer = Arc<OnceCell<HookJsonOutput>>;

#[derive(Default)]
pub(super) struct OwnHooks {
    /// Each with its matcher.
    hooks: Vec<(String, HookCallback)>,
    /// The answers that one side has asked for and the other has not, by call and by hook.
    pending: Mutex<HashMap<(String, usize), PendingAnswer>>,
}

impl OwnHooks {
    pub fn new(matchers: &[HookMatcher]) -> Self {
        let each = |it: &HookMatcher| {
            let pattern = it.matcher.clone().unwrap_or_default();
            it.hooks.clone().into_iter().map(move |hook| (pattern.clone(), hook))
        };
        Self { hooks: matchers.iter().flat_map(each).collect(), ..Self::default() }
    }

    /// The answers of all that are for this call.
    pub async fn answers(
        &self,
        input: &HookInput,
        id: &Option<String>,
        context: &HookContext,
    ) -> Vec<Value> {
        let mut answers = Vec::new();
        for number in (0..self.hooks.len()).filter(|number| self.is_awaited(*number, input)) {
            answers.push(json!(self.run(number, input, id, context).await));
        }
        answers
    }

    /// The answer of the hook with this number.
    pub async fn run(
        &self,
        number: usize,
        input: &HookInput,
        id: &Option<String>,
        context: &HookContext,
    ) -> HookJsonOutput {
        let run = || (self.hooks[number].1)(input.clone(), id.clone(), context.clone());
        let Some(id) = id.clone().filter(|_| self.is_awaited(number, input)) else {
            return run().await;
        };
        let answer = {
            let (mut pending, key) =
                (self.pending.lock().unwrap_or_else(PoisonError::into_inner), (id, number));
            pending.remove(&key).unwrap_or_else(|| pending.entry(key).or_default().clone())
        };
        answer.get_or_init(run).await.clone()
    }

    /// Whether the matcher of the hook with this number fits, as the client reads matchers.
    pub fn is_awaited(&self, number: usize, input: &HookInput) -> bool {
        let (HookInput::PreToolUse(call), (pattern, _)) = (input, &self.hooks[number]) else {
            return false;
        };
        if pattern.is_empty() || pattern == "*" {
            return true;
        }
        if pattern.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c)) {
            return pattern.split(['|', ',']).any(|name| name.trim() == call.tool_name);
        }
        let regex = RegexBuilder::new(pattern).unicode(false).build();
        regex.is_ok_and(|it| it.is_match(call.tool_name.as_bytes()))
    }
}
