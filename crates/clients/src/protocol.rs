//! What a hook must know about a client.

use std::path::PathBuf;

use dryrun_engine::{Call, Decision, Engine, Environment, Event, Tools, Variables};

use crate::wire::{Answer, Payload, Request};

/// How a client talks to its hooks.
pub trait Protocol: Tools {
    /// Its name for people.
    fn title(&self) -> &'static str;

    /// The folder of the user's own settings for it.
    fn user_folder(&self, variables: &Variables) -> Option<PathBuf>;

    /// Its names for events.
    fn events(&self) -> Events;

    /// Whether it is what has sent `payload` to a hook that was installed for another client.
    fn has_sent(&self, payload: &Payload, variables: &Variables) -> bool;

    /// The event that `payload` tells of, or why it is none of this client's.
    fn parse(&self, payload: Payload, environment: &Environment) -> Result<Event, String>;

    /// The folder that the session of `event` was started in, where calls may name another.
    fn start_folder(&self, event: &Event, environment: &Environment) -> Option<PathBuf>;

    /// `decision` on `request`, in the form that the client obeys.
    fn encode(&self, request: &Request, decision: Decision) -> Answer;

    /// The answer that leaves `call` undecided, for a plugin that has announced it to ask again.
    /// `variables` are the hook's.
    fn deferral(&self, call: &Call, variables: &Variables) -> Option<Answer>;

    /// The key in a hook's answer whose text it shows to the user, if it has one.
    fn key_for_user(&self) -> Option<&'static str>;

    /// The answer to `request` in hold mode, if that is not just the engine's reply, as when the
    /// client can be shown a file with its held changes.
    fn answer_held(&self, engine: &Engine, request: &Request) -> Option<Answer>;
}

/// A client's names for the events that its hook gets.
#[derive(Clone, Copy, Debug)]
pub struct Events {
    /// A session or a subagent starts.
    pub start: &'static [&'static str],
    /// The user has sent a prompt, with which a note reaches the model.
    pub turn_start: &'static str,
    /// The agent has given its answer.
    pub turn_end: &'static str,
    /// A call is about to run. The first is that of every tool.
    pub before: &'static [&'static str],
    /// A call has run.
    pub after: &'static [&'static str],
}
