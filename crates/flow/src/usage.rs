//! What a step or a run has used.

use std::fmt;
use std::ops::AddAssign;

use dryrun_plan::text::Visible;
use serde::{Deserialize, Serialize};

/// Time, and tokens and cost as far as the clients report them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    /// The time that passed, to the millisecond.
    pub seconds: f64,
    /// The model that was used last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The tokens sent, cached ones included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// The tokens received, reasoning included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// The cost in US dollars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl AddAssign<&Self> for Usage {
    fn add_assign(&mut self, more: &Self) {
        fn sum<T>(a: Option<T>, b: Option<T>, add: fn(T, T) -> T) -> Option<T> {
            a.into_iter().chain(b).reduce(add)
        }
        *self = Self {
            seconds: ((self.seconds + more.seconds) * 1000.0).round() / 1000.0,
            model: more.model.clone().or(self.model.take()),
            input_tokens: sum(self.input_tokens, more.input_tokens, u64::saturating_add),
            output_tokens: sum(self.output_tokens, more.output_tokens, u64::saturating_add),
            cost_usd: sum(self.cost_usd, more.cost_usd, |a, b| a + b),
        };
    }
}

/// `12.3 s, 1200 tokens in, 85 out, $0.0312, MODEL`.
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} s", self.seconds)?;
        if let (Some(input), Some(output)) = (self.input_tokens, self.output_tokens) {
            write!(f, ", {input} tokens in, {output} out")?;
        }
        self.cost_usd.iter().try_for_each(|cost| write!(f, ", ${cost:.4}"))?;
        self.model.iter().try_for_each(|model| write!(f, ", {}", Visible::line(model)))
    }
}
