//! Large and hostile input ends in a result or a doubt, on a small stack.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::thread;

use dryrun_shell::plain::{Doubt, Entry, Files, Start, evaluate};
use fastrand::Rng;

use super::generate::Scenario;

#[test]
fn work_is_linear_in_the_size_of_the_tree() {
    for (script, files) in [
        ("rm -r big", 100_000),
        ("find big -delete", 10_000),
        ("find big -print0 | xargs -0 rm -rf", 10_000),
        ("for f in big/*; do rm \"$f\"; done; rmdir big", 10_000),
    ] {
        let mut tree = Memory::with_files(files);
        assert_eq!(run(script, &mut tree), Ok(()), "{script}");
        assert_eq!(tree.folders.len(), 1, "{script}");
        assert!(tree.calls < 12 * files, "{script} took {} calls", tree.calls);
    }
}

#[test]
fn endless_work_is_a_doubt() {
    for (script, expected) in [
        (nested("for i in {1..1000}; do ", "; done", 4), "too much work"),
        (format!("x=ab; {}", "x=$x$x; ".repeat(64)), "too much work"),
        (format!("x=aaaa; {}", "x=${x//a/$x}; ".repeat(8)), "too much work"),
        (format!("find . {} -delete", "! ".repeat(50_000)), "nests too deeply"),
        (format!("mkdir -p {}", "a/".repeat(5_000)), "too long"),
        (nested("( ", " )", 50_000), "parse"),
        ("touch {1..99}{1..99}{1..99}".into(), "braces"),
    ] {
        let Doubt(clause) = run(&script, &mut Memory::with_files(1)).unwrap_err();
        assert!(clause.contains(expected), "{script:.60}: {clause}");
    }
}

#[test]
fn nesting_is_followed_or_doubted_at_every_depth() {
    for depth in 1..40 {
        let nest = |inside: &str| {
            nested("{ true && ! ", "; } 2>/dev/null | cat", depth).replace(':', inside)
        };
        let script = nest(&format!("x=`{}`", nest(":")));
        let followed = run(&nest(":"), &mut Memory::with_files(1)).is_ok();
        assert!(followed || depth > 8, "depth {depth}");
        assert!(run(&script, &mut Memory::with_files(1)).is_err() || depth < 16, "depth {depth}");
    }
}

#[test]
fn a_mangled_script_gives_a_result_or_a_tidy_doubt() {
    let pieces =
        ["", "'", "\"", "\\", "/", "*", "[", "]", "-", "$", "{", "}", "%", " ", "é", "\0", ".."];
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let mut script: Vec<String> =
            Scenario::new(seed).script.chars().map(String::from).collect();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..script.len());
            script[at] = rng.choice(pieces).unwrap().into();
        }
        if let Err(Doubt(clause)) = run(&script.concat(), &mut Memory::with_files(3)) {
            assert!(clause.len() < 300 && !clause.contains(char::is_control), "{clause:?}");
        }
    }
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}:{}", open.repeat(depth), close.repeat(depth))
}

fn run(script: &str, tree: &mut Memory) -> Result<(), Doubt> {
    let start = Start { folder: Path::new("/"), home: Some(Path::new("/")) };
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(2 << 20);
        thread.spawn_scoped(scope, || evaluate(script, &start, tree)).unwrap().join().unwrap()
    })
}

/// Folders and empty files in memory.
struct Memory {
    folders: BTreeMap<PathBuf, BTreeSet<OsString>>,
    calls: usize,
}

impl Memory {
    /// `/big`, with so many files in it.
    fn with_files(count: usize) -> Self {
        let names = (0..count).map(|number| format!("{number}.txt").into()).collect();
        let folders = [("/".into(), ["big".into()].into()), ("/big".into(), names)];
        Self { folders: folders.into(), calls: 0 }
    }

    fn siblings(&mut self, path: &Path) -> &mut BTreeSet<OsString> {
        self.calls += 1;
        self.folders.get_mut(path.parent().unwrap()).unwrap()
    }
}

impl Files for Memory {
    fn entry(&mut self, path: &Path) -> Result<Option<Entry>, Doubt> {
        if self.folders.contains_key(path) {
            self.calls += 1;
            return Ok(Some(Entry::Folder { mode: 0o755 }));
        }
        let exists = self.siblings(path).contains(path.file_name().unwrap());
        Ok(exists.then_some(Entry::File { mode: 0o644 }))
    }

    fn list(&mut self, folder: &Path) -> Result<Vec<OsString>, Doubt> {
        self.calls += self.folders[folder].len();
        Ok(self.folders[folder].iter().cloned().collect())
    }

    fn read(&mut self, _: &Path) -> Result<Vec<u8>, Doubt> {
        Ok(Vec::new())
    }

    fn size(&mut self, _: &Path) -> Result<u64, Doubt> {
        Ok(0)
    }

    fn umask(&self) -> u32 {
        0o022
    }

    fn write(&mut self, file: &Path, _: &[u8]) -> Result<(), Doubt> {
        self.siblings(file).insert(file.file_name().unwrap().into());
        Ok(())
    }

    fn copy(&mut self, _: &Path, to: &Path, _: u32) -> Result<(), Doubt> {
        self.write(to, b"")
    }

    fn make_folder(&mut self, path: &Path, _: u32) -> Result<(), Doubt> {
        self.folders.insert(path.into(), BTreeSet::new());
        self.write(path, b"")
    }

    fn make_link(&mut self, path: &Path, _: &Path) -> Result<(), Doubt> {
        self.write(path, b"")
    }

    fn set_mode(&mut self, _: &Path, _: u32) -> Result<(), Doubt> {
        Ok(())
    }

    fn touch(&mut self, _: &Path) -> Result<(), Doubt> {
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> Result<(), Doubt> {
        self.folders.remove(path);
        self.siblings(path).remove(path.file_name().unwrap());
        Ok(())
    }

    fn rename(&mut self, from: &Path, to: &Path) -> Result<(), Doubt> {
        self.remove(from)?;
        self.write(to, b"")
    }
}
