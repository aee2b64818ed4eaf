//! Files that make other things run.

use dryrun_plan::Target;

use super::Topic;

/// Each is a name, or names in a row, anywhere in a path. A final `*` stands for any rest.
const PLACES: [(Topic, &[&str]); 3] = [
    (
        Topic::Ci,
        &[
            ".github/workflows",
            ".github/actions",
            ".gitea/workflows",
            ".forgejo/workflows",
            ".gitlab-ci*",
            ".gitlab/ci",
            ".circleci",
            ".buildkite",
            ".travis.yml",
            ".drone.yml",
            ".woodpecker*",
            ".cirrus.yml",
            ".ci",
            "jenkinsfile*",
            "azure-pipelines*",
            "bitbucket-pipelines.yml",
            "appveyor.yml",
            ".appveyor.yml",
            "cloudbuild.y*",
            "buildspec.y*",
        ],
    ),
    (
        Topic::GitHook,
        &[
            ".git/hooks",
            ".git/config",
            ".gitconfig",
            ".config/git",
            ".githooks",
            ".husky",
            ".pre-commit-config.y*",
            "lefthook*",
            ".lefthook*",
        ],
    ),
    (
        Topic::Settings,
        &[
            "dryrun.toml",
            ".claude",
            ".claude.json",
            ".claude-plugin",
            "claude.md",
            "claude.local.md",
            ".codex",
            ".agents",
            "agents.md",
            "agents.override.md",
            ".gemini",
            "gemini.md",
            ".copilot",
            ".opencode",
            "opencode.json*",
            ".mcp.json",
            "mcp.json",
            ".cursor",
            ".cursorrules",
            ".windsurfrules",
            ".aider.conf.yml",
            ".github/copilot-instructions.md",
            ".github/hooks",
        ],
    ),
];

/// What makes `path` worth a look, if it is such a file or in such a folder.
pub(super) fn topic(path: &Target) -> Option<Topic> {
    // Some file systems take any letter case.
    let path = format!("/{}/", path.escaped().to_lowercase());
    let is_in = |place: &&str| {
        let (name, end) = place.strip_suffix('*').map_or((*place, "/"), |start| (start, ""));
        path.match_indices(name)
            .any(|(at, _)| path[..at].ends_with('/') && path[at + name.len()..].starts_with(end))
    };
    PLACES.iter().find(|(_, places)| places.iter().any(is_in)).map(|(topic, _)| *topic)
}
