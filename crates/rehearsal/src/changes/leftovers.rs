//! What the view holds at the end that is not in the plan.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use dryrun_plan::Target;
use dryrun_plan::text::count;
use dryrun_view::Layer;

use super::scan::{Found, Reason};
use super::upper::{Upper, ctime, is_whiteout};
use crate::layout::Layout;

/// Caches and the like, by the start of their path in HOME or in a temporary folder.
const CACHES: &str = ".cache .cargo/registry .cargo/git .cargo/.global-cache .cargo/.package-cache .rustup .npm .node-gyp \
    .yarn .pnpm-store .bun .local/share/pnpm .local/share/uv .local/share/claude .local/state .config/go go/pkg .m2 .gradle \
    .nuget .claude claude- cc-socks node-compile-cache v8-compile-cache hsperfdata_ pytest-of- go-build";

/// How many paths a note names.
const NAMED: usize = 8;

/// A file that is left out or thrown away.
pub(crate) struct Leftover {
    /// Its path in the view.
    pub path: PathBuf,
    /// Where its content is.
    pub place: PathBuf,
    pub found: Metadata,
    /// The path that it is reported under, and why it is left out. Nothing, if it is thrown away.
    pub under: Option<(PathBuf, Reason)>,
    /// Whether it lies deep in a build folder or a cache.
    pub is_machine_made: bool,
}

pub(crate) struct Leftovers(pub Vec<Leftover>);

impl Leftovers {
    pub fn new(layout: &Layout, found: &Found) -> Self {
        let project = Upper::new(&layout.project);
        let mut all = Vec::new();
        let own_repository = layout.root().join(".git");
        for (top, reason) in found.left_out.iter().filter(|(top, _)| **top != own_repository) {
            all.extend(files(&project, top).map(|mut file| {
                file.is_machine_made = *reason == Reason::Repository
                    || (*reason == Reason::Built && file.path.parent() != Some(top));
                Leftover { under: Some((top.clone(), *reason)), ..file }
            }));
        }
        let places: Vec<_> =
            layout.home.iter().chain(dryrun_plan::project::temporary_folders()).collect();
        let is_cache = |path: &Path| {
            let mut rests =
                places.iter().filter_map(|place| path.strip_prefix(place).ok()?.to_str());
            rests.any(|rest| CACHES.split(' ').any(|cache| rest.starts_with(cache)))
        };
        for layer in layout.scratch.iter().flat_map(Layer::parts) {
            let upper = Upper::new(&layer);
            all.extend(
                files(&upper, &layer.path)
                    .map(|file| Leftover { is_machine_made: is_cache(&file.path), ..file }),
            );
        }
        Self(all)
    }

    /// The notes on them. `made_by` names the command that was running at a time.
    pub fn notes(&self, layout: &Layout, made_by: impl Fn(i64) -> String) -> Vec<String> {
        let mut groups = BTreeMap::<_, Vec<&Leftover>>::new();
        let mut thrown_away = Vec::new();
        for file in &self.0 {
            match &file.under {
                // `git status` rewrites a repository's index.
                Some((_, Reason::Repository)) if file.path.ends_with("index") => {}
                Some((top, reason)) => groups.entry((*reason, top)).or_default().push(file),
                None if file.is_machine_made
                    || !(file.found.is_file()
                        || file.found.is_symlink()
                        || is_whiteout(&file.found)) => {}
                None => thrown_away.push(
                    in_home(layout, &file.path)
                        + if is_whiteout(&file.found) { " (deleted)" } else { "" },
                ),
            }
        }
        let name = |path: &Path| Target::new(layout.root(), path).escaped().into_owned();
        let tops = |wanted| {
            groups
                .keys()
                .filter(move |(reason, _)| *reason == wanted)
                .map(|(_, top)| name(top))
                .collect::<Vec<_>>()
        };
        let mut notes = Vec::new();
        let ignored: usize =
            groups.iter().filter(|it| it.0.0 == Reason::Ignored).map(|it| it.1.len()).sum();
        if ignored > 0 {
            notes.push(format!(
                "Left out: {} that git ignores, in {}.",
                count(ignored, "new file"),
                list(&tops(Reason::Ignored))
            ));
        }
        let mut built = BTreeMap::<String, (Vec<String>, usize)>::new();
        for ((_, top), files) in groups.iter().filter(|it| it.0.0 == Reason::Built) {
            let last = files.iter().map(|file| ctime(&file.found)).max().unwrap_or_default();
            let (folders, changes) = built.entry(made_by(last)).or_default();
            folders.push(name(top));
            *changes += files.len();
        }
        for (command, (folders, changes)) in built {
            notes.push(format!(
                "Left out whole: {} in {}, by `{command}`. Run that again after apply.",
                count(changes, "change"),
                list(&folders)
            ));
        }
        for (reason, what) in [
            (Reason::Repository, "changes to another repository"),
            (Reason::Special, "what is no file, link or folder"),
        ] {
            notes.extend(
                Some(tops(reason))
                    .filter(|it| !it.is_empty())
                    .map(|paths| format!("Left out, as {what}: {}.", list(&paths))),
            );
        }
        thrown_away.sort();
        notes.extend(
            (!thrown_away.is_empty())
                .then(|| format!("Thrown away, outside the project: {}.", list(&thrown_away))),
        );
        notes
    }
}

pub(super) fn files<'a>(upper: &'a Upper, top: &Path) -> impl Iterator<Item = Leftover> + use<'a> {
    let files: Vec<_> = upper.walk(top).filter(|(_, found)| !found.is_dir()).collect();
    files.into_iter().map(|(path, found)| Leftover {
        place: upper.place_of(&path),
        path,
        found,
        under: None,
        is_machine_made: false,
    })
}

fn in_home(layout: &Layout, path: &Path) -> String {
    match layout.home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

/// `a, b and 3 more`.
pub(crate) fn list(items: &[String]) -> String {
    match items.split_at_checked(NAMED) {
        Some((named, rest)) if !rest.is_empty() => {
            format!("{} and {} more", named.join(", "), rest.len())
        }
        _ => items.join(", "),
    }
}
