//! A view as the place where an agent's calls run.

use std::collections::VecDeque;
use std::path::Path;

use dryrun_clients::Client;
use dryrun_clients::host::launch::Shell;
use dryrun_engine::{Call, Handling, Judged, Route, Workspace};
use dryrun_plan::{Staged, Target};
use dryrun_view::View;

use super::notice;
use super::own_server::{self, Aim};
use crate::plan_sync::{Cause, PlanSync};

/// How many commands that were let run are remembered until their shell starts.
const REMEMBERED: usize = 256;

pub(super) struct InView<'a, 'l> {
    pub view: &'a View,
    pub sync: &'a mut PlanSync<'l>,
    on_call: &'a dyn Fn(&Judged),
    is_all_online: bool,
    /// The newest first.
    commands: VecDeque<Permitted>,
}

/// A command that the hook has let run.
struct Permitted {
    id: Option<String>,
    command: String,
    is_online: bool,
}

impl<'a, 'l> InView<'a, 'l> {
    pub fn new(
        view: &'a View,
        sync: &'a mut PlanSync<'l>,
        on_call: &'a dyn Fn(&Judged),
        is_all_online: bool,
    ) -> Self {
        Self { view, sync, on_call, is_all_online, commands: VecDeque::new() }
    }

    /// Whether a shell of `client`'s gets the network. One that is for no known command does not.
    pub fn is_online(&self, client: Client, shell: &Shell) -> bool {
        let is_for =
            |it: &&Permitted| client.host().is_shell_for(shell, it.id.as_deref(), &it.command);
        self.is_all_online || self.commands.iter().find(is_for).is_some_and(|it| it.is_online)
    }

    /// The engine's route, with what only a real view knows: where it keeps writes, and which
    /// servers listen in it. What is sent to those changes nothing outside, and runs offline.
    fn route(&self, call: &Judged) -> Route {
        let aim = |command| own_server::aim(command, &self.view.listening_ports());
        match (call.route_on(&self.sync.staged()), call.command()) {
            (Route::File(paths), _) if !paths.iter().all(|it| self.keeps_writes(it)) => Route::Hold,
            (Route::Hold | Route::Mixed, Some((command, description)))
                if !self.is_all_online && aim(command) == Aim::Only =>
            {
                Route::offline(command, description)
            }
            (Route::Shell { command, description, is_read, is_online: true }, Some((text, _))) => {
                Route::Shell {
                    command,
                    description,
                    is_read,
                    is_online: aim(text) == Aim::Elsewhere,
                }
            }
            (route, _) => route,
        }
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
        Some(notice::SESSION_START.into())
    }

    fn with_files<T>(&self, _: &Staged, look: impl FnOnce(&Staged) -> T) -> T {
        look(&self.sync.staged())
    }

    fn before_call(&mut self, call: &Judged) -> Handling {
        (self.on_call)(call);
        let route = self.route(call);
        match &route {
            Route::Shell { command, is_online, .. } => {
                let (id, command) = (call.call.id.clone(), command.clone());
                self.commands.truncate(REMEMBERED);
                self.commands.push_front(Permitted { id, command, is_online: *is_online });
            }
            Route::Hold => {
                let staged = self.sync.staged();
                let named =
                    call.named_paths(&staged).into_iter().flat_map(|it| staged.resolve(&it));
                if let Err(why) = self.sync.before_held(self.view, named.collect()) {
                    return Handling::TurnDown(dryrun_engine::notice::failed(&why));
                }
            }
            _ => {}
        }
        route.handling()
    }

    fn after_call(&mut self, judged: &Judged, output: &str) -> Option<String> {
        let (call, root) = (judged.call, self.sync.layout().root());
        let mut cause = Cause {
            tool: call.tool.clone(),
            input: call.input.clone(),
            client_id: call.id.clone(),
            folder: call.folder.clone().unwrap_or_else(|| root.to_owned()),
            what: String::new(),
            why: None,
            is_command: false,
            files: Vec::new(),
            preview: None,
        };
        let (command, description, is_read) = match self.route(judged) {
            Route::Shell { command, description, is_read, .. } => (command, description, is_read),
            Route::File(paths) => {
                let names =
                    paths.iter().map(|path| format!(" {}", Target::new(root, path).escaped()));
                cause.what = call.tool.clone() + &names.collect::<String>();
                cause.files = paths;
                let preview = || judged.preview_on(&self.sync.staged()).to_string();
                cause.preview = self.sync.listener.is_some().then(preview);
                let actions = self.sync.after_call(self.view, &cause).ok()?;
                return notice::changed(&actions)
                    .filter(|_| actions.iter().any(|it| it.stale.is_some()));
            }
            _ => return None,
        };

        // A permission callback may have changed the command since.
        let is_it =
            |it: &&Permitted| it.command == command || (it.id.is_some() && it.id == call.id);
        let permitted = self.commands.iter().find(is_it)?;
        let remedy = notice::remedy(output, permitted.is_online || self.is_all_online);
        (cause.what, cause.why, cause.is_command) = (command, description, true);
        let changed = (!is_read).then(|| self.sync.after_call(self.view, &cause).ok()).flatten();
        let notes: Vec<_> = changed
            .and_then(|it| notice::changed(&it))
            .into_iter()
            .chain(remedy.map(Into::into))
            .collect();
        (!notes.is_empty()).then(|| notes.join(" "))
    }
}
