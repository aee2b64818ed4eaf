//! A view as the place where an agent's calls run.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use dryrun_engine::{Call, Handling, Judged, Network, Route, Workspace};
use dryrun_plan::{Staged, Target};
use dryrun_proxy::Stopped;
use dryrun_view::View;
use serde_json::Value;

use super::commands::Commands;
use super::notice;
use super::own_server::{self, Aim};
use super::turns::Turns;
use crate::plan_sync::{Cause, PlanSync};

pub(super) struct InView<'a, 'l> {
    pub view: &'a dyn View,
    pub sync: &'a mut PlanSync<'l>,
    pub commands: Commands,
    pub on_call: &'a dyn Fn(&Judged),
    /// Whether the call at hand is the rest of a chain, which has come to the outside.
    pub is_past_gate: bool,
    /// What ssh was not started for, since the agent was last told.
    pub stopped: Vec<Stopped>,
    pub turns: Turns<'a>,
    /// A folder that the call at hand names by its real path, and that a clone has at another.
    pub real_path: Option<PathBuf>,
}

impl InView<'_, '_> {
    fn aim(&self, command: &str) -> Aim {
        own_server::aim(command, &self.view.network().servers())
    }

    /// Records what the command of `call` has changed so far, and returns what to tell the agent.
    pub fn record_command(&mut self, call: &Call, text: &str) -> Option<String> {
        let why = call.text("description").map(str::trim).filter(|it| !it.is_empty());
        let cause = Cause {
            what: text.into(),
            why: why.map(Into::into),
            is_command: true,
            ..self.cause(call)
        };
        notice::changed(&self.sync.after_call(self.view, &cause).ok()?)
    }

    /// Looks for real paths in a hook's `payload`, where they would be used. In a file's text one may stand.
    pub fn note_real_paths(&mut self, payload: &[u8]) {
        let Some(clone) = self.sync.layout().site.as_clone() else { return };
        let payload = serde_json::from_slice::<Value>(payload).unwrap_or_default();
        let is_used = |name: &str| {
            ["path", "command", "dir", "pattern"].iter().any(|it| name.to_lowercase().contains(it))
        };
        let fields =
            payload["tool_input"].as_object().into_iter().flatten().filter(|it| is_used(it.0));
        let mut texts = fields.filter_map(|it| it.1.as_str());
        self.real_path =
            texts.find_map(|it| clone.paths().real_folder_in(it.as_bytes())).map(Into::into);
    }

    /// Notes in the plan what has not got out since the last time, and returns that.
    pub fn take_stopped(&mut self) -> io::Result<Vec<Stopped>> {
        self.stopped.extend(self.commands.proxy.take_stopped());
        let refused =
            self.stopped.iter().filter(|it| !matches!(it.cause, dryrun_proxy::Cause::Upstream(_)));
        self.sync.note_refused(refused.map(notice::name_of))?;
        Ok(std::mem::take(&mut self.stopped))
    }

    /// The engine's route, with what only a real view knows: where it keeps writes, and which
    /// servers listen in it. What is sent to those changes nothing outside, and runs offline.
    fn route(&self, call: &Judged) -> Route {
        let (staged, text) = (self.sync.staged(), call.command().map(|it| it.0));
        let is_for_own = |text| !self.commands.is_all_online() && self.aim(text) != Aim::Elsewhere;
        match (call.route_on(&staged), text) {
            _ if self.is_past_gate => Route::Hold,
            (Route::File(paths), _) if !paths.iter().all(|it| self.keeps_writes(it)) => Route::Hold,
            (Route::Hold, Some(text)) if own_server::names_loopback(text) || is_for_own(text) => {
                call.route_in_parts(&staged)
            }
            (Route::Mixed, Some(text)) if is_for_own(text) => {
                Route::Shell { is_read: false, network: Network::Proxied }
            }
            (
                Route::Shell { is_read, network: Network::Direct | Network::Download },
                Some(text),
            ) if is_for_own(text) => Route::Shell { is_read, network: Network::Proxied },
            (Route::Chain { split, network: Network::Download }, Some(text))
                if is_for_own(text) =>
            {
                Route::Chain { split, network: Network::Proxied }
            }
            (route, _) => route,
        }
    }

    fn cause(&self, call: &Call) -> Cause {
        Cause {
            tool: call.tool.clone(),
            input: call.input.clone(),
            client_id: call.id.clone(),
            folder: call.folder.clone().unwrap_or_else(|| self.sync.layout().root().to_owned()),
            what: String::new(),
            why: None,
            is_command: false,
            files: Vec::new(),
            preview: None,
        }
    }

    fn after_command(&mut self, call: &Call, text: &str, output: &str) -> Option<String> {
        let permitted = self.commands.end(call, text)?;
        let (is_read, is_online) = (permitted.is_read, permitted.is_online);
        let unreached =
            if is_online { BTreeSet::new() } else { self.view.network().take_unreached() };
        let mut notes =
            Vec::from_iter(if is_read { None } else { self.record_command(call, text) });
        notes.extend(notice::stopped(&self.take_stopped().unwrap_or_default()));
        notes.extend(
            notice::remedy(output, &unreached)
                .or_else(|| notice::remedy_in_clone(output, self.sync.layout().site.as_clone()?)),
        );
        (!notes.is_empty()).then(|| notes.join(" "))
    }

    fn after_file_tool(&mut self, judged: &Judged) -> Option<String> {
        let (Route::File(paths), call) = (self.route(judged), judged.call) else { return None };
        let root = self.sync.layout().root();
        let names = paths.iter().map(|path| format!(" {}", Target::new(root, path).escaped()));
        let what = call.tool.clone() + &names.collect::<String>();
        let preview = || judged.preview_on(&self.sync.staged()).to_string();
        let preview = self.sync.listener.is_some().then(preview);
        let cause = Cause { what, files: paths, preview, ..self.cause(call) };
        let actions = self.sync.after_call(self.view, &cause).ok()?;
        notice::changed(&actions).filter(|_| actions.iter().any(|it| it.stale.is_some()))
    }

    fn keeps_writes(&self, path: &Path) -> bool {
        let layout = self.sync.layout();
        let resolved = self.sync.staged().resolve(path);
        resolved.is_ok_and(|path| path.starts_with(layout.root()) || layout.is_temporary(&path))
    }
}

impl Workspace for InView<'_, '_> {
    fn start(&mut self, call: &Call) -> Option<String> {
        if let Some(listener) = &self.sync.listener {
            listener.start(&call.conversation);
        }
        let _ = self.sync.note_conversation(&call.conversation);
        let clone = self.sync.layout().site.as_clone();
        Some(notice::SESSION_START.to_owned() + clone.map_or("", |_| notice::IN_A_CLONE))
    }

    fn start_turn(&mut self, call: &Call) -> Option<String> {
        self.begin_turn(call)
    }

    fn with_files<T>(&self, _: &Staged, look: impl FnOnce(&Staged) -> T) -> T {
        look(&self.sync.staged())
    }

    fn before_call(&mut self, call: &Judged) -> Handling {
        (self.on_call)(call);
        let text = call.command().map_or("", |it| it.0);
        let site = &self.sync.layout().site;
        match self.route(call) {
            route
                if let Some(real) =
                    self.real_path.take().filter(|_| !matches!(route, Route::Hold)) =>
            {
                return Handling::TurnDown(notice::names_real_path(&real, &site.path(&real)));
            }
            Route::Shell { is_read, network } => {
                self.commands.permit(call.call, text, network, is_read, None)
            }
            Route::Chain { split, network } => {
                self.commands.permit(call.call, text, network, false, Some(split))
            }
            Route::Hold => {
                let staged = self.sync.staged();
                let named =
                    call.named_paths(&staged).into_iter().flat_map(|it| staged.resolve(&it));
                return match self.sync.before_held(self.view, named.collect()) {
                    Ok(()) => Handling::Hold,
                    Err(why) => Handling::TurnDown(dryrun_engine::notice::failed(&why)),
                };
            }
            route => return route.handling(),
        }
        Handling::Run(None)
    }

    fn note_on_held(&self, call: &Judged) -> &'static str {
        if call.judgement.is_mixed { notice::LOCAL_STEPS_HELD } else { "" }
    }

    fn after_call(&mut self, judged: &Judged, output: &str) -> Option<String> {
        let note = match judged.command() {
            Some((text, _)) => self.after_command(judged.call, text, output),
            None => self.after_file_tool(judged),
        };
        note.into_iter()
            .chain(self.urgent_news(judged.call))
            .reduce(|note, news| format!("{note}\n\n{news}"))
    }
}
