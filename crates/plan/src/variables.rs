//! The environment that an agent had for a command. A plan never has a variable's value.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::credentials::{is_credential, without_credentials};
use crate::fingerprint::Hash;

/// Variables with their values.
pub type Values = BTreeMap<OsString, OsString>;

/// The variables that a program gave its agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentVariables {
    /// Those that apply must have, each with a hash if the value must be the same too.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub needs: BTreeMap<String, Option<String>>,
    /// The only others that it had, unless it had all of the program's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherits_only: Option<BTreeSet<String>>,
}

impl AgentVariables {
    /// Notes that the agent was given this variable. A credential may be renewed until apply.
    pub fn set(&mut self, name: &str, value: &str) {
        self.needs.insert(name.into(), (!is_credential(name)).then(|| hash(name, value)));
    }

    /// Whether any environment will do.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The names that `values` lacks, or has with another value.
    pub fn unmet_by(&self, values: &Values) -> Vec<String> {
        let is_unmet = |(name, wanted): &(&String, &Option<String>)| {
            let Some(value) = values.get(&OsString::from(name)) else { return true };
            wanted.as_ref().is_some_and(|it| *it != hash(name, &value.to_string_lossy()))
        };
        self.needs.iter().filter(is_unmet).map(|(name, _)| name.clone()).collect()
    }

    /// Those of `values` that the agent had.
    pub fn select(&self, values: &Values) -> Values {
        let mut values = values.clone();
        if let Some(inherited) = &self.inherits_only {
            let had = |name: &str| inherited.contains(name) || self.needs.contains_key(name);
            values.retain(|name, _| name.to_str().is_some_and(had));
        }
        values
    }
}

fn hash(name: &str, value: &str) -> String {
    Hash::of(format!("{name}={}", without_credentials(value)).as_bytes()).short(16)
}
