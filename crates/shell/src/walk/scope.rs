//! What is known about variables and functions at one point of a walk.

use std::sync::Arc;

use crate::arg::unknown;

/// Past this many variables, or functions, new ones stay unknown. It bounds the cost of a branch.
const MAX_TRACKED: usize = 32;
/// A longer value is known only by its kind.
const MAX_VALUE_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Scope {
    now: Snapshot,
    /// For each open branch, what holds after it, wherever it stops.
    branches: Vec<Snapshot>,
    in_function: bool,
    /// An error in arithmetic skips the rest of its line, but the shell goes on with the next.
    pub may_skip_assignments: bool,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Snapshot {
    /// Names and values. A variable that is missing may hold anything.
    variables: Vec<(Arc<str>, Arc<str>)>,
    /// Those that are sure to be defined.
    functions: Vec<Arc<str>>,
    /// `IFS` may have been assigned.
    splits_oddly: bool,
}

impl Scope {
    pub fn get(&self, name: &str) -> Option<Arc<str>> {
        let mut variables = self.now.variables.iter();
        Some(variables.find(|(it, _)| **it == *name)?.1.clone())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        let value: Arc<str> = if value.len() > MAX_VALUE_BYTES {
            unknown::kind_of(value).to_string().into()
        } else {
            value.into()
        };
        for branch in &mut self.branches {
            branch.admit(name, &value);
        }
        self.now.splits_oddly |= name == "IFS";
        let has_room = self.now.variables.len() < MAX_TRACKED;
        let is_sure = !self.may_skip_assignments || !self.branches.is_empty();
        match self.now.value_mut(name) {
            Some(_) if !is_sure => self.now.admit(name, &value),
            Some(old) => *old = value,
            None if has_room => self.now.variables.push((name.into(), value)),
            None => {}
        }
    }

    /// Records that the variable may have been set, or may have kept its value.
    pub fn maybe_set(&mut self, name: &str, value: &str) {
        self.open_branch();
        self.set(name, value);
        self.close_branch();
    }

    /// Makes every variable unknown.
    pub fn forget(&mut self) {
        for snapshot in self.branches.iter_mut().chain([&mut self.now]) {
            snapshot.variables.clear();
        }
    }

    pub fn open_branch(&mut self) {
        self.branches.push(self.now.clone());
    }

    pub fn close_branch(&mut self) {
        self.now = self.branches.pop().unwrap_or_default();
    }

    pub fn snapshot(&self) -> Snapshot {
        self.now.clone()
    }

    /// Whether unquoted values may be split at something other than blanks. A function cannot know.
    pub fn splits_oddly(&self) -> bool {
        self.now.splits_oddly || self.in_function
    }

    pub fn in_function(&self) -> bool {
        self.in_function
    }

    /// Whether what is being walked runs exactly once.
    pub fn is_straight(&self) -> bool {
        self.branches.is_empty() && !self.in_function
    }

    /// The scope for the body of a function, which may be called at any later time.
    pub fn for_function(&self) -> Self {
        let mut scope = Self::default();
        scope.now.functions = self.now.functions.clone();
        scope.in_function = true;
        scope
    }

    /// Records a function whose body ended in the scope `after_body`.
    pub fn define(&mut self, name: &str, after_body: &Self) {
        if after_body.now.splits_oddly {
            self.set("IFS", "");
        }
        if self.now.functions.len() < MAX_TRACKED && !self.has_function(name) {
            self.now.functions.push(name.into());
        }
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.now.functions.iter().any(|it| **it == *name)
    }
}

impl Snapshot {
    fn value_mut(&mut self, name: &str) -> Option<&mut Arc<str>> {
        let mut variables = self.variables.iter_mut();
        Some(&mut variables.find(|(it, _)| **it == *name)?.1)
    }

    /// Widens what is known of a variable until it covers `value` too.
    fn admit(&mut self, name: &str, value: &str) {
        self.splits_oddly |= name == "IFS";
        if let Some(old) = self.value_mut(name)
            && **old != *value
        {
            *old = unknown::kind_of_all([&**old, value]).to_string().into();
        }
    }
}
