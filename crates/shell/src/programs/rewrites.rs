//! The files that well-known programs rewrite without being given each by name.

use super::Call;
use super::table::{Role, Trait};
use crate::arg::{Arg, Spread, unknown};
use crate::survey::{Discards, Surveyor};

const NODE_LOCKS: &str = "/package-lock.json /pnpm-lock.yaml /yarn.lock /bun.lock";
const PYTHON: &str = ".py .pyi .ipynb";
const WEB: &str = ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .css .scss .less .html .json .md .yml .yaml";

/// Programs, the words of which they need one first, and the files that they then rewrite anywhere
/// in the project.
const PROJECT_TOOLS: [(&str, &str, &str); 15] = [
    (
        "npm pnpm yarn bun",
        "add remove rm un uninstall update up upgrade init version pkg",
        "/package.json",
    ),
    (
        "npm pnpm yarn bun",
        "add remove rm un uninstall update up upgrade version install i dedupe audit",
        NODE_LOCKS,
    ),
    ("uv poetry pdm rye", "add remove init version", "/pyproject.toml"),
    ("uv poetry pdm", "add remove sync lock install update", "/uv.lock /poetry.lock /pdm.lock"),
    ("pipenv", "install uninstall update lock", "/Pipfile /Pipfile.lock"),
    ("cargo", "add remove rm init upgrade", "/Cargo.toml /Cargo.lock"),
    ("cargo", "update generate-lockfile", "/Cargo.lock"),
    ("cargo", "fmt fix", ".rs"),
    ("go", "get mod work", "/go.mod /go.sum /go.work"),
    ("go", "fmt fix", ".go"),
    ("bundle", "add remove update install", "/Gemfile /Gemfile.lock"),
    ("composer", "require remove update", "/composer.json /composer.lock"),
    ("dotnet", "add remove", ".csproj .fsproj"),
    ("dart flutter", "pub", "/pubspec.yaml /pubspec.lock"),
    ("terraform tofu", "fmt", ".tf .tfvars"),
];

/// Programs, the words of which they need one anywhere, and the files that they then rewrite in the
/// folders that they are given.
const FORMATTERS: [(&str, &str, &str); 7] = [
    ("black isort", "", PYTHON),
    ("ruff autopep8 yapf", "format --fix -i --in-place", PYTHON),
    ("prettier eslint biome stylelint", "--write -w --fix", WEB),
    ("gofmt goimports gofumpt", "-w", ".go"),
    ("rubocop standardrb", "-a -A -x --autocorrect --autocorrect-all --fix", ".rb"),
    ("shfmt", "-w", ".sh .bash"),
    ("cargo", "--fix", ".rs"),
];

/// What only starts the program that follows it.
const RUNNERS: [&str; 9] = [
    "npx",
    "bunx",
    "uvx",
    "uv run",
    "poetry run",
    "pnpm exec",
    "pnpm dlx",
    "python -m",
    "python3 -m",
];

fn is_in(names: &str, word: &Arg<'_>) -> bool {
    names.split(' ').any(|name| word.text.rsplit('/').next() == Some(name))
}

/// Whether `word` is one of `flags`, or a cluster with one of them.
fn has_flag(flags: &str, word: &Arg<'_>) -> bool {
    let cluster = word.text.strip_prefix('-').filter(|it| it.chars().all(char::is_alphabetic));
    let is_in_cluster = |flag: &str| {
        let letter = flag.strip_prefix('-').filter(|it| it.len() == 1);
        letter.zip(cluster).is_some_and(|(letter, cluster)| cluster.contains(letter))
    };
    flags.split(' ').any(|flag| word.is(flag) || is_in_cluster(flag))
}

impl Call<'_> {
    /// For a call that is no read.
    pub(super) fn survey_rewrites(&self, surveyor: &mut Surveyor) {
        let here = Arg::new(".", self.name_span());
        match self.program() {
            Some("git") => self.survey_git(surveyor, &here),
            Some("cp" | "gcp" | "mv" | "gmv" | "rsync" | "install") => self.survey_copy(surveyor),
            Some("tar" | "gtar" | "bsdtar") if self.has(&["x", "extract", "get"]) => {
                let folder = self.values(&["C", "directory"]).last();
                let is_entered = self.folders_entered().next().is_some();
                surveyor.rewrite(
                    folder.filter(|_| !is_entered).or(Some(&here)),
                    "",
                    Some(Discards::All),
                );
            }
            Some("unzip") if self.arguments().iter().any(|it| has_flag("-o", it)) => {
                let folder = self.arguments().iter().skip_while(|it| !it.is("-d")).nth(1);
                surveyor.rewrite(folder.or(Some(&here)), "", Some(Discards::All));
            }
            Some("sed" | "gsed" | "perl")
                if self
                    .arguments()
                    .iter()
                    .any(|it| has_flag("-i --in-place", it) || it.text.starts_with("-i")) =>
            {
                // As `xargs` or `find` gives them.
                let is_unknown =
                    |it: &Arg<'_>| unknown::find(&it.text).is_some() && it.spread != Spread::Glob;
                if self.arguments().last().is_some_and(is_unknown) {
                    surveyor.rewrite(Some(&here), "", None);
                }
            }
            _ if self.is(Trait::Deletes) => {
                for operand in self.operands.iter().filter(|it| it.known().is_some()) {
                    surveyor.rewrite(Some(operand), "", Some(Discards::All));
                }
            }
            _ => self.survey_tool(surveyor, &here),
        }
    }

    fn survey_tool(&self, surveyor: &mut Surveyor, here: &Arg<'_>) {
        let runs_it =
            |runner: &&str| runner.split(' ').zip(self.words).all(|(name, it)| is_in(name, it));
        let runner = RUNNERS.into_iter().find(runs_it).map_or(0, |it| it.split(' ').count());
        let Some((program, arguments)) = self.words.get(runner..).and_then(<[_]>::split_first)
        else {
            return;
        };
        let operands = Vec::from_iter(arguments.iter().filter(|it| !it.text.starts_with('-')));
        let has = |words: &str| arguments.iter().any(|it| is_in(words, it));
        if has("--check --diff --dry-run") {
            return;
        }
        for (programs, subcommands, endings) in PROJECT_TOOLS {
            if is_in(programs, program) && operands.first().is_some_and(|it| is_in(subcommands, it))
            {
                surveyor.rewrite(None, endings, None);
            }
        }
        if is_in("npm pnpm yarn bun make just", program) && has("format fmt lint:fix") {
            surveyor.rewrite(Some(here), "", None);
        }
        if let [subcommand, _, ..] = operands[..]
            && is_in("npm pnpm bun", program)
            && is_in("install i", subcommand)
        {
            surveyor.rewrite(None, "/package.json", None);
        }
        for (programs, needed, endings) in FORMATTERS {
            if is_in(programs, program) && (needed.is_empty() || has(needed)) {
                let paths =
                    operands.iter().copied().filter(|it| !is_in("format check lint clippy", it));
                let paths = Vec::from_iter(paths);
                for path in paths.iter().chain(paths.is_empty().then_some(&here)) {
                    surveyor.rewrite(Some(path), endings, None);
                }
            }
        }
    }

    fn survey_git(&self, surveyor: &mut Surveyor, here: &Arg<'_>) {
        let Some(subcommand) = self.subcommands.first().map(|at| &self.words[*at]) else { return };
        let has = |words: &str| self.arguments().iter().any(|it| has_flag(words, it));
        let mut paths = |otherwise: Option<&Arg<'_>>, discards| {
            for path in
                self.operands.iter().copied().chain(otherwise.filter(|_| self.operands.is_empty()))
            {
                // `:/` and the like start at the top.
                surveyor.rewrite(
                    Some(path).filter(|it| !it.text.starts_with(':')),
                    "",
                    Some(discards),
                );
            }
        };
        let rewrites_history = (subcommand.is("reset")
            && (has("--hard --soft --mixed --keep --merge")
                || self.operands.iter().any(|it| it.text.contains(['~', '^']))))
            || subcommand.is("rebase")
            || has("--amend");
        match &*subcommand.text {
            "commit" => surveyor.survey.commits = true,
            "clean" => paths(Some(here), Discards::Untracked),
            "restore" if has("--staged -S") && !has("--worktree -W") => {}
            "restore" | "rm" if !has("--cached") => paths(None, Discards::Tracked),
            "checkout" if has("-- . ./") => paths(None, Discards::Tracked),
            "reset" | "checkout" | "switch" | "checkout-index"
                if has("--hard -f --force --discard-changes") =>
            {
                surveyor.rewrite(None, "", Some(Discards::Tracked));
            }
            "checkout" | "switch" if has("-b -B -c -C") && self.operands.len() < 2 => {}
            "checkout" | "switch" => {
                // An operand of `checkout` may be a branch or a path.
                if subcommand.is("checkout") {
                    paths(None, Discards::Tracked);
                }
                surveyor.rewrite(None, "", None);
            }
            "stash" if has("drop clear") => {}
            "stash" | "pull" | "merge" | "rebase" | "cherry-pick" | "revert" | "am" => {
                surveyor.rewrite(None, "", None);
            }
            _ => {}
        }
        surveyor.survey.rewrites_history |= rewrites_history && surveyor.folder.is_empty();
    }

    /// Each source lands under its own name, or all over the target.
    fn survey_copy(&self, surveyor: &mut Surveyor) {
        let by_flag = self.options.iter().find(|it| it.clause.role == Role::Target);
        let (target, sources) = match (by_flag.and_then(|it| it.value.as_ref()), &self.operands[..])
        {
            (Some(target), sources) => (target, sources),
            (None, [sources @ .., target]) => (*target, sources),
            _ => return,
        };
        let merges = self.arguments().iter().any(|it| has_flag("-T --no-target-directory", it));
        for source in sources {
            let name = source.known().and_then(|it| it.rsplit('/').next());
            let name = name.filter(|it| !merges && !["", ".", ".."].contains(it));
            let inside = name.map(|name| Arg::new(format!("{}/{name}", target.text), target.span));
            surveyor.rewrite(Some(inside.as_ref().unwrap_or(target)), "", Some(Discards::All));
        }
    }
}
