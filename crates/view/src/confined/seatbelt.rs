//! A level's rules as a profile for Seatbelt, macOS's sandbox.
//!
//! Only a Mac can compile one. So its text is fixed but for numbers, each path is a parameter, and the
//! denials come last, where they outrank the rest.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Rules;
use super::rules::DEVICES;

/// A profile has a limit on its size. A shared folder with more entries than this takes no writes.
const MAX_ENTRIES: usize = 300;

const ALWAYS: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork process-info* sysctl-read user-preference-read file-read* file-map-executable)
(allow signal (target same-sandbox))
(allow mach-priv-task-port (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm ipc-sysv-sem ipc-sysv-shm pseudo-tty iokit-get-properties system-socket)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow file-write-data file-ioctl (regex #"^/dev/ttys[0-9]+$") (subpath "/dev/fd") (literal "/dev/dtracehelper"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.fonts")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.PowerManagement.control"))
"#;

/// It can look up names, and read its logins from the keychain.
const ONLINE: &str = r#"(allow network*)
(allow mach-lookup
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.securityd.xpc")
  (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.dnssd.service")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd"))
"#;

/// An agent opens a browser to log in, and reads the clipboard.
const AGENT: &str = "(allow mach-lookup lsopen)\n";

/// A `local` filter on what goes out would admit every destination.
const OFFLINE: &str = r#"(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote tcp "localhost:*"))
(allow network-outbound (remote unix-socket (path-regex #"/S[.]gpg-agent[.]extra$")))
"#;

pub(super) struct Profile {
    pub text: String,
    /// The values of the parameters `P0`, `P1` and so on.
    pub paths: Vec<PathBuf>,
}

impl Profile {
    pub fn of(rules: &Rules) -> Self {
        let mut profile = Self { text: ALWAYS.into(), paths: Vec::new() };
        profile.text += if rules.is_online { ONLINE } else { OFFLINE };
        profile.text += if rules.is_agent { AGENT } else { "" };
        for device in DEVICES {
            profile.add("allow file-write-data file-ioctl", "(literal PATH)", device.as_ref());
        }
        // By this its processes are known.
        if !rules.is_agent {
            profile.add("allow file-write-data", "(literal PATH)", &rules.inside.inner_levels());
        }
        let shared = rules.shared.iter().filter_map(|it| Some((it, others_in(it, rules).ok()?)));
        let shared = Vec::from_iter(shared.filter(|it| it.1.len() <= MAX_ENTRIES));
        for path in rules.writable.iter().chain(shared.iter().map(|it| it.0)) {
            profile.add("allow file-write* file-ioctl", "(subpath PATH)", path);
            profile.add(
                "allow network-bind network-inbound",
                "(local unix-socket (subpath PATH))",
                path,
            );
            profile.add("allow network-outbound", "(remote unix-socket (subpath PATH))", path);
        }
        profile.add(
            "allow network-outbound",
            "(remote unix-socket (subpath PATH))",
            &rules.inside.shared(),
        );

        // The clone may be in such a folder, and so are the view's sockets.
        let own = [&rules.writable[..], &rules.readable].concat();
        for (folder, others) in &shared {
            profile.add("deny file-write*", "(literal PATH)", folder);
            for path in others {
                profile.deny_below("file-write*", "FILTER", path, &rules.writable);
                if !rules.is_online {
                    let spared = [&rules.writable[..], &[rules.inside.shared()]].concat();
                    profile.deny_below("network-outbound", "FILTER", path, &spared);
                }
            }
        }
        for path in &rules.unreadable {
            profile.deny_below(
                "file-read-data",
                "(require-all (vnode-type REGULAR-FILE) FILTER)",
                path,
                &own,
            );
            profile.deny_below("network-outbound", "FILTER", path, &own);
        }
        if !rules.is_agent {
            profile.add("deny network-outbound", "(subpath PATH)", &rules.inside.level());
        }
        for port in &rules.closed_ports {
            let _ = writeln!(
                profile.text,
                r#"(deny network-outbound (remote tcp "localhost:{port}"))"#
            );
        }
        profile
    }

    /// Adds a rule, with `PATH` in its `filter` for `path`.
    fn add(&mut self, rule: &str, filter: &str, path: &Path) {
        let filter = filter.replace("PATH", &self.parameter(path));
        let _ = writeln!(self.text, "({rule} {filter})");
    }

    /// Denies `operation` at and below `top`, but for what is `spared` there.
    fn deny_below(&mut self, operation: &str, filter: &str, top: &Path, spared: &[PathBuf]) {
        let mut parts = vec![format!("(subpath {})", self.parameter(top))];
        for path in spared.iter().filter(|it| it.starts_with(top)) {
            parts.push(format!("(require-not (subpath {}))", self.parameter(path)));
        }
        let filter = filter.replace("FILTER", &format!("(require-all {})", parts.join(" ")));
        let _ = writeln!(self.text, "(deny {operation} {filter})");
    }

    fn parameter(&mut self, path: &Path) -> String {
        let known = self.paths.iter().position(|it| it == path);
        let number = known.unwrap_or_else(|| (self.paths.len(), self.paths.push(path.into())).0);
        format!(r#"(param "P{number}")"#)
    }
}

/// The entries of a shared folder that were there before the view.
fn others_in(folder: &Path, rules: &Rules) -> io::Result<Vec<PathBuf>> {
    let start = rules.inside.folder().metadata()?.created()?;
    let is_new =
        |it: &fs::DirEntry| it.metadata().and_then(|it| it.created()).is_ok_and(|it| it > start);
    Ok(fs::read_dir(folder)?.flatten().filter(|it| !is_new(it)).map(|it| it.path()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Inside;
    use crate::confined::Made;

    #[test]
    fn no_path_is_in_its_text_and_the_denials_come_last() {
        let shared = tempfile::tempdir().unwrap();
        let [old, inside] = ["old\") (allow default", "inside"].map(|it| shared.path().join(it));
        [&old, &inside].iter().try_for_each(fs::create_dir).unwrap();
        for (is_online, is_agent) in [(false, false), (true, false), (true, true)] {
            let rules = Rules {
                writable: vec!["/state/clone/project".into()],
                unreadable: vec!["/project".into(), "/state".into()],
                readable: Vec::new(),
                shared: vec![shared.path().into()],
                made: Made::in_notes("/state".as_ref()),
                inside: Inside(inside.clone()),
                is_agent,
                is_online,
                port: 1,
                closed_ports: if is_online { Vec::new() } else { vec![5432] },
            };
            let Profile { text, paths } = Profile::of(&rules);
            let name = |path: &Path| {
                format!(r#"(param "P{}")"#, paths.iter().position(|it| it == path).unwrap())
            };
            assert_eq!(text.matches('(').count(), text.matches(')').count());
            assert!(!text.contains("/project") && !text.contains("(allow default"));
            assert!(text.rfind("\n(allow") < text.find("\n(deny file"));
            assert!(
                text.contains(&format!(
                    "(deny file-write* (require-all (subpath {})))",
                    name(&old)
                ))
            );
            let spared = format!(
                "(subpath {}) (require-not (subpath {}))",
                name("/state".as_ref()),
                name(&rules.writable[0])
            );
            assert!(text.contains(&spared));
            assert_eq!(
                [text.contains("(allow network*)"), !text.contains(":5432")],
                [is_online; 2]
            );
        }
    }
}
