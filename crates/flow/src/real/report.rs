//! What a client says of its own turn, when it is asked for JSON.
//!
//! | client | flag |
//! |---|---|
//! | Claude Code | `--output-format json` or `stream-json` |
//! | Codex | `exec --json` |
//! | Gemini CLI | `--output-format json` or `stream-json` |

use agent_dryrun::Client;
use serde_json::Value;

use crate::usage::Usage;

/// The agent's last words and its usage. Without a report, the words are all of `stdout`.
pub(super) fn read(client: Option<Client>, stdout: &str) -> (String, Usage) {
    let values = match serde_json::from_str(stdout) {
        Ok(Value::Array(values)) => values,
        Ok(value) => vec![value],
        Err(_) => stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect(),
    };
    let report = client.and_then(|client| match client {
        Client::Claude => claude(&values),
        Client::Codex => codex(&values),
        Client::Gemini => gemini(&values),
    });
    report.unwrap_or_else(|| (stdout.trim_end().into(), Usage::default()))
}

fn claude(values: &[Value]) -> Option<(String, Usage)> {
    let result = values.iter().rfind(|it| it["type"] == "result")?;
    // Unlike `usage`, this counts subagents too.
    let models = || result["modelUsage"].as_object().into_iter().flatten();
    let total = |keys: &[&str]| sum(models().flat_map(|(_, it)| keys.iter().map(|key| &it[key])));
    let usage = Usage {
        model: models().max_by_key(|(_, it)| it["outputTokens"].as_u64()).map(|it| it.0.clone()),
        input_tokens: total(&["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]),
        output_tokens: total(&["outputTokens"]),
        cost_usd: result["total_cost_usd"].as_f64(),
        ..Usage::default()
    };
    Some((text(&result["result"]).or(text(&result["subtype"]))?, usage))
}

fn codex(values: &[Value]) -> Option<(String, Usage)> {
    let total = |key| sum(values.iter().map(|it| &it["usage"][key]));
    let usage = Usage {
        input_tokens: total("input_tokens"),
        output_tokens: total("output_tokens"),
        ..Usage::default()
    };
    let words = |it: &Value| match it["item"]["type"] == "agent_message" {
        true => text(&it["item"]["text"]),
        false => text(&it["error"]["message"]),
    };
    let is_a_report = values.iter().any(|it| it["type"] == "turn.started");
    is_a_report.then(|| (values.iter().rev().find_map(words).unwrap_or_default(), usage))
}

fn gemini(values: &[Value]) -> Option<(String, Usage)> {
    let result = values.iter().rfind(|it| it["stats"].is_object())?;
    let models = || result["stats"]["models"].as_object().into_iter().flatten();
    let total = |streamed, keys: &[&str]| {
        let by_model = models().flat_map(|(_, it)| keys.iter().map(|key| &it["tokens"][key]));
        sum(by_model.chain([&result["stats"][streamed]]))
    };
    let usage = Usage {
        model: models().next_back().map(|(name, _)| name.clone()),
        input_tokens: total("input_tokens", &["prompt"]),
        output_tokens: total("output_tokens", &["candidates", "thoughts"]),
        ..Usage::default()
    };
    let after_tools = values.rsplit(|it| it["type"] == "tool_result").next()?;
    let pieces = after_tools.iter().filter(|it| it["role"] == "assistant");
    let streamed = || pieces.filter_map(|it| it["content"].as_str()).collect();
    let words = text(&result["error"]["message"]).or(text(&result["response"]));
    Some((words.unwrap_or_else(streamed), usage))
}

fn sum<'a>(numbers: impl Iterator<Item = &'a Value>) -> Option<u64> {
    numbers.filter_map(Value::as_u64).reduce(u64::saturating_add)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}
