//! A setting that is itself `dryrun mcp -- SERVER…`.

use std::path::Path;

use dryrun_clients::host::servers::Program;
use dryrun_plan::Hash;

/// What a proxy's command line says.
#[derive(Debug, PartialEq)]
pub(crate) struct Wrapped<'a> {
    /// Whether another program, such as `env`, starts dryrun.
    is_indirect: bool,
    folder: Option<&'a str>,
    pub name: Option<&'a str>,
    pub server: &'a [String],
}

impl<'a> Wrapped<'a> {
    pub fn parse(words: &'a [String]) -> Option<Self> {
        let start = words.iter().position(|word| file_name(word) == "dryrun")?;
        let end = start + words[start..].iter().position(|word| word == "--")?;
        let (mut folder, mut name, mut is_proxy) = (None, None, false);
        let mut options = words[start + 1..end].iter().map(String::as_str);
        while let Some(option) = options.next() {
            match option {
                "mcp" => is_proxy = true,
                "-C" => folder = options.next(),
                "--name" => name = options.next(),
                _ if let Some(value) = option.strip_prefix("--name=") => name = Some(value),
                _ => folder = Some(option.strip_prefix("-C")?.trim_start_matches('=')),
            }
        }
        is_proxy.then(|| Self { is_indirect: start > 0, folder, name, server: &words[end + 1..] })
    }
}

/// `program` without its proxy, which would hold the call again.
pub(crate) fn unwrap(mut program: Program) -> Program {
    while let Some(wrapped) = Wrapped::parse(&program.words).filter(|it| !it.is_indirect) {
        program.folder.extend(wrapped.folder);
        program.words = wrapped.server.to_vec();
    }
    // Behind `env` or `sh -c` it cannot be taken out, but it can be switched off.
    let line = program.words.join(" ");
    if line.split_once("dryrun").is_some_and(|(_, rest)| rest.contains(" mcp ")) {
        program.variables.insert("AGENT_DRY_RUN".into(), "off".into());
    }
    program
}

/// Names a server's command line without giving its arguments away: `npx-1f0c33a9`.
pub(crate) fn name_of(server: &[String]) -> String {
    let program = file_name(server.first().map_or("", String::as_str));
    let program: String = program.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
    format!("{program}-{}", Hash::of(server.join("\0").as_bytes()).short(8))
}

fn file_name(word: &str) -> &str {
    Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_taken_out_or_switched_off() {
        for (line, words, folder, is_off) in [
            ("/bin/dryrun mcp -- node s -- x", "node s -- x", "/p", false),
            ("dryrun -C sub mcp --name a -- dryrun mcp -C/q -- s", "s", "/q", false),
            ("env A=1 dryrun mcp --name=a -- s", "env A=1 dryrun mcp --name=a -- s", "/p", true),
            ("node /src/dryrun -- x", "node /src/dryrun -- x", "/p", false),
        ] {
            let found =
                unwrap(Program::new(line.split(' ').map(Into::into).collect(), "/p".into()));
            assert_eq!((&*found.words.join(" "), &*found.folder), (words, Path::new(folder)));
            assert_eq!(found.variables.contains_key("AGENT_DRY_RUN"), is_off, "{line}");
        }
    }
}
