//! Who may read from which host. Some services act on a GET, so a script does not get all of the web.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;

use reqwest::Url;

use crate::lock;

/// Programs that fetch packages or code, and that run a project's scripts in other processes.
const FETCHERS: &str = "git git-remote-http git-remote-https git-lfs gh glab hg \
    pip __pip-runner__ uv uvx pipx poetry pdm pipenv hatch conda mamba micromamba pixi \
    npm npm-cli npx npx-cli pnpm pnpx yarn corepack cargo rustup go gem bundle bundler composer \
    cabal stack opam nuget conan vcpkg zig apt apt-get brew mise helm";

/// These also run scripts in their own process, so only their [`INSTALLING`] subcommands count.
const RUNTIMES: &str = "bun deno dotnet mix dart flutter swift terraform tofu";
const INSTALLING: &str =
    "install i add update upgrade x cache outdated restore deps.get pub package init";

const INTERPRETERS: [&str; 4] = ["python", "node", "ruby", "php"];

/// The most places to which one command's reads are followed.
const MAX_REDIRECTS: usize = 10_000;

/// What one command may read, beside what any may.
#[derive(Debug, Default)]
pub struct Grant {
    is_download: bool,
    text: String,
    /// Where the answers to its reads have sent it.
    redirects: Mutex<HashSet<Url>>,
}

impl Grant {
    /// A command that `is_download` may read from any host, and another from those in its `text`.
    pub fn new(text: &str, is_download: bool) -> Self {
        Self { is_download, text: text.to_lowercase(), ..Self::default() }
    }

    pub(crate) fn covers(&self, url: &Url) -> bool {
        self.is_download
            || url.host_str().is_some_and(|host| names_host(&self.text, host))
            || lock(&self.redirects).contains(url)
    }

    pub(crate) fn follow(&self, mut redirect: Url) {
        let mut redirects = lock(&self.redirects);
        if redirects.len() < MAX_REDIRECTS {
            redirect.set_fragment(None);
            redirects.insert(redirect);
        }
    }
}

/// A host without a dot counts only in a URL, since it may be any word.
fn names_host(text: &str, host: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    text.match_indices(host).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + host.len()..]);
        let starts = if host.contains(['.', ':']) {
            !before.ends_with(|c| is_in_name(c) || c == '.')
        } else {
            before.ends_with("//")
        };
        starts && !after.trim_start_matches('.').starts_with(is_in_name)
    })
}

/// Whether the process with the command line `words` is a package manager, git or gh.
pub(crate) fn is_fetcher(words: &[String]) -> bool {
    let Some((first, rest)) = words.split_first() else { return false };
    // npm puts a title in the place of its command line.
    let title = first.split(|c| c == ' ' && !first.starts_with('/'));
    let mut words = title.chain(rest.iter().map(String::as_str));
    let mut program = words.next().map(name_of).unwrap_or_default();
    if INTERPRETERS.iter().any(|it| program.starts_with(it)) {
        let script = words.find(|it| !it.starts_with('-') || ["-c", "-e", "-p", "-r"].contains(it));
        program = script.map(name_of).unwrap_or_default();
    }
    let is_in = |names: &str, name| names.split_whitespace().any(|it| it == name);
    is_in(FETCHERS, program)
        || (is_in(RUNTIMES, program) && words.next().is_some_and(|it| is_in(INSTALLING, it)))
}

/// `pip` for `/usr/bin/pip3.12`, and `yarn` for `yarn-4.1.0.cjs`.
fn name_of(path: &str) -> &str {
    let name = Path::new(path).file_name().and_then(|it| it.to_str()).unwrap_or_default();
    let name = name.split('.').next().unwrap_or(name);
    name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_named_only_whole() {
        let text = "curl https://api.example.com/x a.test. http://db:80 | python run";
        for (host, is_named) in [
            ("api.example.com", true),
            ("a.test", true),
            ("db", true),
            ("example.com", false),
            ("api.example", false),
            ("run", false),
        ] {
            assert_eq!(names_host(text, host), is_named, "{host}");
        }
    }

    #[test]
    fn a_fetcher_is_told_from_the_scripts_that_it_runs() {
        for (line, expected) in [
            ("/usr/lib/git-core/git-remote-https|origin", true),
            ("npm install left-pad", true),
            ("node|--no-warnings|/a b/pnpm.cjs|add|x", true),
            ("/v/bin/python3.12|-m|pip|install", true),
            ("python|/v/pip/__pip-runner__.py|install", true),
            ("bun|add|x", true),
            ("bun|run|x.ts", false),
            ("node|install.js", false),
            ("python|-c|pip", false),
            ("python|setup.py|pip", false),
            ("curl|git", false),
        ] {
            assert_eq!(
                is_fetcher(&Vec::from_iter(line.split('|').map(String::from))),
                expected,
                "{line}"
            );
        }
    }
}
