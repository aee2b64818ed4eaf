//! What an agent has said and used in its turn.

use dryrun_clients::Client;
use dryrun_clients::host::TurnReport;
use serde_json::Value;

use crate::usage::Usage;

/// The agent's last words and its usage. Unless its client was asked for JSON, the words are all of
/// `stdout`.
pub(super) fn read(client: Option<Client>, stdout: &str) -> (String, Usage) {
    let values = match serde_json::from_str(stdout) {
        Ok(Value::Array(values)) => values,
        Ok(value) => vec![value],
        Err(_) => stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect(),
    };
    let report = client.and_then(|client| client.host().turn_report(&values));
    let TurnReport { words, model, input_tokens, output_tokens, cost_usd } = report
        .unwrap_or_else(|| TurnReport { words: stdout.trim_end().into(), ..TurnReport::default() });
    (words, Usage { model, input_tokens, output_tokens, cost_usd, ..Usage::default() })
}
