//! What a client says of its own turn, when it is asked for JSON.

use serde_json::Value;

/// An agent's last words, and what it has used.
#[derive(Debug, Default)]
pub struct TurnReport {
    /// The words.
    pub words: String,
    /// The model that did most of the work.
    pub model: Option<String>,
    /// The tokens sent, cached ones included.
    pub input_tokens: Option<u64>,
    /// The tokens received, reasoning included.
    pub output_tokens: Option<u64>,
    /// The cost in US dollars.
    pub cost_usd: Option<f64>,
}

impl TurnReport {
    /// The sum of those of `values` that are numbers, if any is.
    pub(crate) fn sum<'a>(values: impl Iterator<Item = &'a Value>) -> Option<u64> {
        values.filter_map(Value::as_u64).reduce(u64::saturating_add)
    }
}
