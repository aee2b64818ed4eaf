//! A Rust program's own `PreToolUse` hooks. The client calls them beside ours, which waits for them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_lock::RwLock;
use claude_agent_sdk_rs::HookJsonOutput;
use serde_json::{Value, json};

use super::own_hooks::Said;

/// The client asks them before ours, but the SDK's tasks start in any order.
const HEAD_START: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct OwnHooks(Mutex<HashMap<String, Arc<Hearing>>>);

/// Their answers on one call.
#[derive(Default)]
struct Hearing {
    /// Each of them reads this while it runs.
    is_over: RwLock<bool>,
    answers: Mutex<Vec<Value>>,
}

impl OwnHooks {
    /// Runs one of them. Also returns what it said, if that came too late for ours.
    pub async fn run(
        &self,
        id: &str,
        hook: impl Future<Output = HookJsonOutput>,
    ) -> (HookJsonOutput, Said) {
        let hearing = self.hearing(id);
        let is_over = hearing.is_over.read().await;
        let output = hook.await;
        if *is_over {
            let said = Said::in_all(&[json!(output)]);
            return (output, said);
        }
        hearing.answers.lock().unwrap_or_else(PoisonError::into_inner).push(json!(output));
        (output, Said::Nothing)
    }

    /// What all of them say of the call `id`.
    pub async fn hear(&self, id: &str) -> Said {
        tokio::time::sleep(HEAD_START).await;
        let hearing = self.hearing(id);
        *hearing.is_over.write().await = true;
        let mut answers = hearing.answers.lock().unwrap_or_else(PoisonError::into_inner);
        Said::in_all(&std::mem::take(&mut *answers))
    }

    fn hearing(&self, id: &str) -> Arc<Hearing> {
        let mut hearings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        hearings.entry(id.into()).or_default().clone()
    }
}
