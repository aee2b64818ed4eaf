//! What a server says of its tools, for a hook. No client tells a hook that, so the server is asked
//! once in each conversation.

use std::thread;
use std::time::Duration;

use dryrun_clients::host::servers::{Listing, Located, Server, fitting, strip_name};
use dryrun_clients::{Client, Notes};
use dryrun_engine::{Call, Intent, Session};
use dryrun_plan::McpTool;
use serde::{Deserialize, Serialize};

use crate::{IN_CLIENT, connection};

/// How long a call waits for its server's list. The client has started that server before.
const PATIENCE: Duration = Duration::from_secs(20);

/// The MCP servers of a session, for the engine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Catalog {
    /// Lists a server's tools when it first needs them.
    Listing,
    /// Goes by the lists that are kept. Another process answers each [`Question`].
    Kept,
}

/// A server whose tools are to be listed. It may hold tokens.
#[derive(Serialize, Deserialize)]
pub struct Question {
    conversation: String,
    located: Located,
}

/// What a server has said, if it could be reached.
#[derive(Default, Serialize, Deserialize)]
struct Kept {
    listing: Option<Listing>,
    /// The tools that were called and are not in the list, even after a fresh look.
    missed: Vec<String>,
}

impl dryrun_engine::Servers for Catalog {
    fn describe(&self, call: &Call, session: &Session) -> Option<Call> {
        let question = Question::about(call, session)?;
        let mut fresh = None;
        if *self == Self::Listing && question.is_open(session) {
            // The caller may be on a thread of an async runtime, where no other can be run.
            let listed = thread::scope(|scope| scope.spawn(|| question.list(session)).join());
            fresh = listed.ok().flatten();
            question.keep(fresh.clone(), session);
        }
        let listing = fresh.or_else(|| question.kept(session)?.listing);
        let (identity, read_only_hint) = match &question.located.server {
            Server::Set(setting) => (Some(setting.identity.clone()), None),
            Server::InClient => {
                let told = listing.as_ref().and_then(|it| it.identity.as_ref());
                (told.map(|identity| format!("{IN_CLIENT}{identity}")), None)
            }
            Server::Unseen(hint) => (call.mcp.as_ref().and_then(|it| it.identity.clone()), *hint),
        };
        let read_only_hint = listing.and_then(|it| question.hint_in(&it)?).or(read_only_hint);
        let identity = identity.or(Some(McpTool::UNSEEN.into()));
        let mcp = Some(McpTool { identity, ..question.located.tool });
        Some(Call { mcp, read_only_hint: call.read_only_hint.or(read_only_hint), ..call.clone() })
    }
}

impl Question {
    /// What must be found out before `call` is decided, if anything.
    pub fn before(call: &Call, session: &Session) -> Option<Self> {
        Self::about(call, session).filter(|question| question.is_open(session))
    }

    /// Reaches the server, and returns its list.
    pub fn list(&self, session: &Session) -> Option<Listing> {
        let Located { tool, server } = &self.located;
        let setting = if let Server::Set(setting) = server { Some(&**setting) } else { None };
        let connection = connection::open(self.client(), &tool.server, setting, session, PATIENCE);
        Some(connection.ok()?.listing().clone())
    }

    /// Keeps the server's list for the conversation, or that none could be had.
    pub fn keep(&self, listing: Option<Listing>, session: &Session) {
        let mut kept = self.kept(session).unwrap_or_default();
        kept.listing = listing.or(kept.listing);
        kept.missed.push(self.located.tool.tool.clone());
        Notes::new(session.environment).put(&self.key(), &kept);
    }

    fn about(call: &Call, session: &Session) -> Option<Self> {
        if !matches!(call.intent(), Intent::Mcp(_) | Intent::Unknown) {
            return None;
        }
        let located = call.tools.name().parse::<Client>().ok()?.host().locate(call, session)?;
        Some(Self { conversation: call.conversation.clone(), located })
    }

    /// A tool that is not in the list may have been added since.
    fn is_open(&self, session: &Session) -> bool {
        let is_outdated = |kept: Kept| {
            kept.listing.is_some_and(|it| self.hint_in(&it).is_none())
                && !kept.missed.contains(&self.located.tool.tool)
        };
        !matches!(self.located.server, Server::Unseen(_))
            && self.kept(session).is_none_or(is_outdated)
    }

    /// The tool's hint, if the tool is in `listing`. Of two with one spelling, both must read.
    fn hint_in(&self, listing: &Listing) -> Option<Option<bool>> {
        let (host, Located { tool, server }) = (self.client()?.host(), &self.located);
        let spelled = match server {
            Server::Set(setting) => fitting(host, vec![(**setting).clone()], tool).pop()?.1,
            Server::InClient | Server::Unseen(_) => tool.tool.clone(),
        };
        let meant =
            listing.tools.iter().filter(|(it, _)| strip_name(host, &spelled, it) == Some(""));
        meant.map(|(_, hint)| *hint).reduce(|a, b| if a == b { a } else { Some(false) })
    }

    fn kept(&self, session: &Session) -> Option<Kept> {
        Notes::new(session.environment).get(&self.key())
    }

    fn key(&self) -> [&str; 5] {
        let Located { tool, server } = &self.located;
        let identity = if let Server::Set(setting) = server { &setting.identity } else { "" };
        [&tool.via, "tools", &self.conversation, &tool.server, identity]
    }

    fn client(&self) -> Option<Client> {
        self.located.tool.via.parse().ok()
    }
}
