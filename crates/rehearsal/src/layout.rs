//! Which folders a rehearsal's view is made of.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use dryrun_engine::Environment;
use dryrun_plan::git::RepositoryFolders;
use dryrun_plan::tree::Disk;
use dryrun_plan::{Hash, Project, project};
use dryrun_view::{Kind, Launch, Layer, Site, Spec, View, can_be_copied_up};

use crate::changes::{Own, ViewFiles};
use crate::layers::Layers;
use crate::{Error, Options, caches, clone};

/// The folder of a view's layers, in its own.
pub(crate) const LAYERS: &str = "layers";

pub(crate) const GIT_LOOKS_ABOVE: &str = "GIT_DISCOVERY_ACROSS_FILESYSTEM";

pub(crate) struct Layout {
    project: Layer,
    pub git: Option<RepositoryFolders>,
    /// HOME, the temporary folders, and the `others`.
    scratch: Vec<Layer>,
    /// The folders beside those that tools write to.
    others: Vec<PathBuf>,
    /// Those among them whose content is of no interest, and the linked build folders among those.
    pub caches: Vec<PathBuf>,
    pub linked: Vec<PathBuf>,
    pub home: Option<PathBuf>,
    /// The repository of a linked work tree, or of a project that is only part of one.
    git_outside: Option<Layer>,
    state: PathBuf,
    pub site: Site,
    files: Arc<Layers>,
}

impl Layout {
    pub fn new(
        environment: &Environment,
        project: &Project,
        view_folder: &Path,
        (kind, options): (Kind, &Options),
    ) -> Result<Self, Error> {
        let root = &project.root;
        if kind == Kind::Overlay {
            dryrun_view::ensure_mountable(root)?;
        }
        let layer = |path: PathBuf| {
            let name = Hash::of(path.as_os_str().as_encoded_bytes()).short(12);
            Layer { store: view_folder.join(LAYERS).join(name), path }
        };
        let git = RepositoryFolders::of(&Disk, root);
        let home = environment.home.as_ref().and_then(|home| home.canonicalize().ok());
        let temporary = project::temporary_folders().iter().cloned();
        let mut folders: Vec<_> = home
            .iter()
            .cloned()
            .chain(temporary)
            .filter(|it| it.is_dir() && it.parent().is_some())
            .collect();
        let state = environment.state()?.path().canonicalize()?;
        let is_other = |path: &PathBuf| {
            let mut taken =
                folders.iter().chain([root, &state]).chain(git.iter().map(|it| &it.common));
            let is_of_system = ["/dev", "/proc", "/sys"].iter().any(|it| path.starts_with(it));
            path.is_dir()
                && can_be_copied_up(path)
                && !is_of_system
                && !taken.any(|it| path.starts_with(it) || it.starts_with(path))
        };
        let mut all_linked = caches::linked_from(root);
        let [linked, mut caches, mut others] =
            [all_linked.clone(), caches::of_user(home.as_deref()), caches::settings()]
                .map(|paths| Vec::from_iter(paths.into_iter().filter(is_other)));
        caches.extend_from_slice(&linked);
        others.extend_from_slice(&caches);
        folders.extend_from_slice(&others);
        folders.sort();
        folders.dedup();
        // One inside another is part of that already, unless it is a file system of its own, or
        // the way to it leads through another user's folder, which could not be copied up.
        let device = |path: &Path| path.metadata().map(|it| it.dev()).ok();
        let is_within = |inner: &Path, outer: &Path| {
            let mut between = inner.ancestors().skip(1).take_while(|it| *it != outer);
            inner != outer
                && inner.starts_with(outer)
                && device(inner) == device(outer)
                && between.all(can_be_copied_up)
        };
        let scratch = folders.iter().filter(|it| {
            !it.starts_with(root) && !folders.iter().any(|outer| is_within(it, outer))
        });
        let (project, scratch) = (layer(root.clone()), Vec::from_iter(scratch.cloned().map(layer)));
        let outside = git.as_ref().filter(|git| !git.common.starts_with(root));
        let git_outside = outside.map(|git| layer(git.common.clone()));
        let (site, layers) = match kind {
            Kind::Overlay => (
                Site::Overlay,
                scratch.iter().chain(&git_outside).chain([&project]).cloned().collect(),
            ),
            Kind::Clone => {
                let (git, home) = (git.as_ref(), home.as_deref());
                // It has no layer for HOME or /tmp, which those in there would be part of.
                let is_apart = |it: &PathBuf| !root.starts_with(it) && !state.starts_with(it);
                all_linked.retain(|it| it.is_dir() && is_apart(it));
                let folders =
                    clone::Folders { root, git, home, state: &state, linked: &all_linked };
                let (clone, layers) = clone::open(&folders, options, layer)?;
                (Site::Clone(clone.into()), layers)
            }
        };
        Ok(Self {
            project,
            git,
            scratch,
            others,
            caches,
            linked,
            home,
            git_outside,
            state,
            site,
            files: Layers::new(kind, layers).into(),
        })
    }

    /// The view's files.
    pub fn files(&self) -> &dyn ViewFiles {
        &*self.files
    }

    /// The same, for another thread.
    pub fn shared_files(&self) -> Arc<dyn ViewFiles> {
        self.files.clone()
    }

    /// Brings its files up to date, which an overlay's always are. Of caches, they then have what is
    /// `wanted`, and each file of one of the `sizes`.
    pub fn collect(&self, wanted: &[PathBuf], sizes: Option<&BTreeSet<u64>>) -> io::Result<()> {
        self.site.as_clone().map_or(Ok(()), |it| it.collect(wanted, sizes))
    }

    /// Those that have a clone's path in a form that cannot be made the real one.
    pub fn naming_the_clone(&self) -> Vec<PathBuf> {
        self.files.naming_the_clone()
    }

    /// Whether the view has something of its own at `path`, be it only in a clone's cache.
    pub fn has_own(&self, path: &Path) -> bool {
        matches!(self.files.own(path), Some(Own::Present(_)))
            || self.site.as_clone().is_some_and(|it| {
                it.paths().of(path).symlink_metadata().is_ok_and(|it| !it.is_symlink())
            })
    }

    /// Makes the view, and starts the command of `spec` in it.
    pub fn start(&self, spec: &Spec) -> Result<Box<dyn View>, Error> {
        self.start_after(spec, |_| {}, || Ok(()))
    }

    /// The same, as [`Site::start_after`] does it.
    pub fn start_after(
        &self,
        spec: &Spec,
        set_up: impl FnOnce(&mut Command),
        first: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Box<dyn View>, Error> {
        let set_up = |command: &mut Command| {
            if let Some(own) = self.site.as_clone() {
                let is_offline = spec.launch == Launch::Offline && spec.inner_files.is_empty();
                clone::lend_gpg_agent(own, self.home.as_deref());
                command.envs(clone::variables(own, self.root(), is_offline));
            }
            // The project is a mount of its own in the view, and git would not look above that.
            if self.git.as_ref().is_some_and(|git| git.top != self.root()) {
                command.env(GIT_LOOKS_ABOVE, "1");
            }
            set_up(command);
        };
        let view = self.site.start_after(spec, set_up, first)?;
        self.files.find_parts();
        Ok(view)
    }

    /// Makes the view with nothing running in it.
    pub fn mount(&self, options: &Options) -> Result<Box<dyn View>, Error> {
        let spec = Spec {
            command: Vec::new(),
            launch: Launch::Offline,
            folder: self.root().into(),
            ..self.spec(options)
        };
        let view = self.start(&spec)?;
        view.wait()?;
        Ok(view)
    }

    pub fn root(&self) -> &Path {
        &self.project.path
    }

    pub fn spec(&self, options: &Options) -> Spec {
        Spec {
            layers: self.layers().cloned().collect(),
            dispensable: self.others.clone(),
            hidden: vec![self.state.clone()],
            folder: options.folder.clone(),
            launch: if options.network { Launch::Online } else { Launch::Offline },
            command: options.command.clone(),
            keeps_changes: true,
            greeting: options
                .greeting
                .and_then(|it| it(self.site.kind(), self.root(), &self.site.path(self.root()))),
            ..Spec::default()
        }
    }

    /// The same view, which keeps nothing that changes the project or its repository. An overlay puts that in `store`.
    pub fn spec_on_top(&self, options: &Options, store: &Path) -> Spec {
        let mut spec = Spec { keeps_changes: false, ..self.spec(options) };
        for (layer, number) in spec.layers.iter_mut().zip(0..) {
            if *layer == self.project || Some(&*layer) == self.git_outside.as_ref() {
                let on_top =
                    Layer { path: layer.path.clone(), store: store.join(number.to_string()) };
                spec.beneath.push(std::mem::replace(layer, on_top));
            }
        }
        spec
    }

    /// Whether `path` is in a temporary folder, and not in a home folder that happens to be there.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let folders = project::temporary_folders()
            .iter()
            .map(|it| (it, true))
            .chain(self.home.iter().map(|it| (it, false)));
        let nearest = folders
            .filter(|(folder, _)| path.starts_with(folder))
            .max_by_key(|(folder, is_temporary)| (folder.components().count(), *is_temporary));
        !path.starts_with(self.root()) && nearest.is_some_and(|(_, is_temporary)| is_temporary)
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.scratch.iter().chain(&self.git_outside).chain([&self.project])
    }
}
