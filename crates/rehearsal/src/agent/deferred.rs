//! Calls that are to be held once the user's own hooks have let them pass.
//!
//! Those run beside ours, so only a plugin in the client sees what they answer.

use std::collections::{HashMap, HashSet};

use dryrun_clients::wire::Answer;
use dryrun_engine::{Call, Event};

pub(super) struct Deferred {
    /// What has the client leave a call to the plugin, if it was started with one.
    answer: Option<Answer>,
    /// The conversations in which the plugin has spoken up.
    conversations: HashSet<String>,
    /// By the ids of their calls.
    events: HashMap<String, Event>,
}

impl Deferred {
    pub fn new(answer: Option<Answer>) -> Self {
        Self { answer, conversations: HashSet::new(), events: HashMap::new() }
    }

    /// Whether the plugin will say what has become of `call`.
    pub fn can_take(&self, call: &Call) -> bool {
        call.id.is_some() && self.conversations.contains(&call.conversation)
    }

    /// Keeps `event` until then, and returns the answer to it.
    pub fn take(&mut self, event: Event) -> Option<Answer> {
        self.events.insert(event.call()?.id.clone()?, event);
        self.answer.clone()
    }

    /// Takes in the plugin's `words`, and returns the event that is to be held now, if one is.
    pub fn hear(&mut self, words: [String; 2]) -> Option<Event> {
        let [verb, name] = words;
        if verb == "started" {
            self.conversations.insert(name);
            return None;
        }
        self.events.remove(&name).filter(|_| verb == "passed")
    }
}
