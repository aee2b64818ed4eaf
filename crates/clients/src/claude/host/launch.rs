//! Starting Claude Code with the hooks, without touching the user's settings.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use dryrun_plan::project;
use dryrun_plan::tree::Disk;
use dryrun_view::Site;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::in_clone;
use crate::Protocol;
use crate::claude::{CLAUDE, plugin, settings};
use crate::hook_settings::HookSettings;
use crate::host::launch::{
    FORWARD, Hook, LaunchError, Launched, Start, UNCONFINED, private_folder, real_bash,
};

/// The tools whose calls are posted. Another's hook may have to list an MCP server from inside the view.
const POSTED: &str = "Read|Glob|Grep|Write|Edit|Bash";

/// The variable with the shell text that ends a shell which is not confined.
const GUARD: &str = "DRYRUN_GUARD";

pub(super) fn launch(start: &Start) -> Result<Launched, LaunchError> {
    if start.flag_among(&["--bare"]).is_some() {
        let why = "`--bare` switches Claude Code's hooks off, so it was not started";
        return Err(LaunchError::refused(why));
    }
    let folder = start.state_folder(&CLAUDE)?;
    let (command, given) = without_settings(start.command);
    let mut launched = Launched { command, own_state: vec![folder.clone()], ..Launched::default() };
    let Some(hook) = start.hook_command(FORWARD) else { return Ok(launched) };

    let mut settings =
        HookSettings::read(given.as_deref(), start.folder).map_err(io::Error::other)?;
    let url = url_for_posts(start, &settings);
    let groups = CLAUDE.groups(&hook, start.is_in_view());
    settings.add_hooks(if let Some(url) = url { with_posts(groups, url) } else { groups });
    // A project could switch them off.
    settings.0.insert("disableAllHooks".into(), false.into());
    if let Some(site) = start.site() {
        confine(&mut launched, &mut settings, site);
        launched.own_state.extend(state_file(start)?);
        launched.shared_state = shared_folders(&folder, start.folder, site)?;
    }
    if start.may_load_plugin {
        add_plugin(&mut launched, start, &hook, &folder)?;
    }
    if let Some(clone) = start.site().and_then(Site::as_clone) {
        in_clone::add_rules(start, clone.paths(), &mut settings);
        in_clone::add_hooks(start, clone.paths(), &mut settings);
        in_clone::add_servers(start, clone.paths(), &folder, &mut launched)?;
    }
    let mut value = OsString::from(settings.to_string());
    // The URL is secret, as what the user keeps in a file may be, and a command line is not.
    if url.is_some() || given.is_some_and(|it| !it.trim_start().starts_with('{')) {
        let file = NamedTempFile::with_suffix_in(".json", folder)?;
        fs::write(&file, value.as_encoded_bytes())?;
        value = file.path().into();
        launched.files.push(Box::new(file));
    }
    launched.command.splice(1..1, ["--settings".into(), value]);
    Ok(launched)
}

/// Where the client can post to, unless some settings limit that.
fn url_for_posts<'a>(start: &Start<'a>, given: &HookSettings) -> Option<&'a str> {
    let Hook::InView { url, .. } = start.hook else { return None };
    let limits = |settings: &HookSettings| settings.0.contains_key("allowedHttpHookUrls");
    let variables = &start.environment.variables;
    let drop_ins = Path::new(settings::MANAGED).with_extension("d").read_dir();
    let files = (start.folder.ancestors().flat_map(|it| settings::files(it, variables)))
        .chain(CLAUDE.user_folder(variables).map(|it| it.join("remote-settings.json")))
        .chain(drop_ins.into_iter().flatten().flatten().map(|it| it.path()))
        .chain([settings::MANAGED.into()]);
    let is_limited =
        limits(given) || files.filter_map(|it| settings::load(&it)).any(|it| limits(&it));
    url.filter(|_| !is_limited)
}

/// `groups` with a post in the place of a process for the commonest tools. It fails closed too.
fn with_posts(mut groups: Vec<(&'static str, Value)>, url: &str) -> Vec<(&'static str, Value)> {
    let (events, mut post) =
        (CLAUDE.events(), json!({ "type": "http", "url": url, "timeout": 600 }));
    for (event, group) in &mut groups {
        if events.after.contains(event) {
            group["hooks"] = json!([post]);
        } else if *event == events.before[0] {
            group["matcher"] = format!("^(?!({POSTED})$)").into();
        }
    }
    post["onFailure"] = "block".into();
    groups.push((events.before[0], json!({ "matcher": format!("^({POSTED})$"), "hooks": [post] })));
    groups
}

/// Adds the plugin that sees the answers of the user's hooks. Its files go into `folder`.
fn add_plugin(launched: &mut Launched, start: &Start, hook: &str, folder: &Path) -> io::Result<()> {
    let files = plugin::files(
        &json!(["/bin/sh", "-c", format!("exec {hook} --lines")]),
        start.is_in_view(),
    );
    let own = TempDir::with_prefix_in(".dryrun-plugin-", folder)?;
    plugin::write_files(own.path(), files)?;
    launched.command.splice(1..1, ["--plugin-dir".into(), own.path().into()]);
    launched.files.push(Box::new(own));
    launched.has_plugin = true;
    Ok(())
}

/// Has the client run its commands through the stand-in shell.
fn confine(launched: &mut Launched, settings: &mut HookSettings, site: &Site) {
    let inside = site.inside();
    settings.table("env")["CLAUDE_CODE_SHELL"] = inside.stand_in().into();
    // The view takes the place of the client's own sandbox, in which the stand-in is out of reach.
    settings.table("sandbox")["enabled"] = false.into();
    // The client puts this file ahead of every command, in whatever shell it ends up using. It keeps
    // the file for when the conversation is resumed, so the guard itself is in a variable.
    let (test, program) = (inside.test_for_confinement(), inside.program());
    let guard = format!("{test} || {{ {program} {UNCONFINED}; exit 126; }}");
    settings.table("env")[GUARD] = guard.as_str().into();
    let command = format!(r#"echo 'eval "${{{GUARD}-}}"' >>"$CLAUDE_ENV_FILE""#);
    let hook = json!({ "type": "command", "command": command });
    settings.add_hooks([("SessionStart", json!({ "hooks": [hook] }))]);
    launched.variables = vec![
        ("CLAUDE_CODE_SHELL", inside.stand_in().into()),
        (GUARD, guard.into()),
        // The model is told of this one, and writes for it.
        ("SHELL", real_bash().into()),
        // An update would go to a home folder that is thrown away.
        ("DISABLE_AUTOUPDATER", "1".into()),
    ];
    // Its own folder in /tmp may be there already, and is then another session's.
    launched
        .variables
        .extend(site.as_clone().map(|it| ("CLAUDE_CODE_TMPDIR", it.temporary().into())));
}

/// `.claude.json`, if it is not inside the client's folder.
fn state_file(start: &Start) -> io::Result<Option<PathBuf>> {
    let is_moved = start.environment.variables.path("CLAUDE_CONFIG_DIR").is_some();
    let Some(home) = start.environment.home.as_ref().filter(|_| !is_moved) else { return Ok(None) };
    let file = home.join(".claude.json");
    // A mount needs something to stand on.
    if let Ok(mut new) = File::options().write(true).create_new(true).mode(0o600).open(&file) {
        new.write_all(b"{}")?;
    }
    file.canonicalize().map(Some)
}

/// What a shell writes for the client to read: its snapshots, and the project's memory.
fn shared_folders(own: &Path, start: &Path, site: &Site) -> io::Result<Vec<PathBuf>> {
    let root = project::work_tree(&Disk, start).unwrap_or(start.into());
    let folder_of = |root: &Path| {
        own.join("projects")
            .join(root.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
    };
    // The client shortens a long name in a way of its own, and a link may lead into the project.
    let memory = folder_of(&root).join("memory");
    let memory = private_folder(&memory).ok().filter(|real| *real == memory);
    // A clone is another project to it.
    if let Some((memory, clone)) = memory.as_ref().zip(site.as_clone()) {
        let folder = private_folder(&folder_of(&clone.paths().of(&root)));
        let _ = folder.and_then(|it| std::os::unix::fs::symlink(memory, it.join("memory")));
    }
    Ok([private_folder(&own.join("shell-snapshots"))?].into_iter().chain(memory).collect())
}

/// The command line without `--settings`, and the value of that.
fn without_settings(command: &[OsString]) -> (Vec<OsString>, Option<String>) {
    let (mut rest, mut given) = (Vec::new(), None);
    let mut words = command.iter();
    while let Some(word) = words.next() {
        match word.to_str() {
            Some("--") => rest.extend([word].into_iter().chain(words.by_ref()).cloned()),
            Some("--settings") => given = words.next().map(|it| it.to_string_lossy().into_owned()),
            Some(word) if let Some(value) = word.strip_prefix("--settings=") => {
                given = Some(value.into())
            }
            _ => rest.push(word.clone()),
        }
    }
    (rest, given)
}
