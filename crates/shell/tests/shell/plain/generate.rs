//! Random trees, and random scripts of plain file commands to run in them.
//!
//! A script starts in `root/work`, which is also its `$HOME`, and cannot reach above `root`:
//!
//! - Every link target ends in a name, is relative or starts with `root/work`, and has `..` only
//!   right after a name. So a path that ends in a name leads strictly below `root`, wherever the
//!   links in it have been moved, and one `..` after it stays within `root`.
//! - `cd` goes only to such paths, so one `..` at the start of an operand is safe too.
//! - No glob matches `..`, no variable holds it, and none stands before a slash at a word's start.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use fastrand::Rng;

/// The folder under the root in which a script starts.
pub const WORK: &str = "work";

const NAMES: &[&str] = &["a", "b", "c", "d", "a.txt", "b.txt", "c.log", "e.log", "new", "out"];
const ODD_NAMES: &[&str] =
    &["B", "Z.txt", ".h", "a b", "-f", "é.txt", "x\ny", "*", "[a]", "it's", "_a"];
const GLOBS: &[&str] =
    &["*", "*", "*.txt", "*.log", "?", "[a-c]*", "[!a]*", "*/", "*/*", "*/a*", ".[!.]*", "?.*"];
const TEXTS: &[&str] = &["hi", "'two  words'", "\"\"", "é", "'a\\nb'", "-n", "'100%'", "$'x\\ty'"];
const PIECES: &str = r#"a b .txt - = : , ~ * ? [ab] [!a] ] {a,b} {1..2} {} '' "" '*' "~" \* \\ "\a" \"
    $v ${v} "$v" "${v%.*}" ${v%%.*} "${v#*.}" "${v##*/}" ${v%?} "${v%[a-u]}" "${v/./_}" ${v//t}
    "${v:-z}" "${v%$v}" $(echo) "$(echo "$v")" $(basename "$v") "$(dirname "$v")" `echo` $'\n' ! %"#;
const MODES: &[&str] = &[
    "755",
    "644",
    "600",
    "0700",
    "444",
    "+x",
    "-x",
    "+w",
    "-w",
    "u+x",
    "go-rwx",
    "a+rX",
    "=rw",
    "u=rwX,go=rX",
    "g+w,o-r",
    "a-x+X",
    "o=",
];

/// A tree and a script.
#[derive(Debug)]
pub struct Scenario {
    /// Paths under [`WORK`], each folder before its content.
    pub tree: Vec<(Vec<u8>, Node)>,
    pub script: String,
    pub umask: u32,
}

#[derive(Clone, Debug)]
pub enum Node {
    File {
        mode: u32,
        content: Vec<u8>,
    },
    Folder {
        mode: u32,
    },
    /// An absolute link has the path of [`WORK`] before its target.
    Link {
        to: String,
        absolute: bool,
    },
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let mut author = Author { rng: Rng::with_seed(seed), known: Vec::new(), in_loop: false };
        let tree = author.tree();
        let prelude = author.pick(&["", "", "", "", "set -e\n", "set -euo pipefail; ", "set -x; "]);
        let script = prelude.to_owned() + &author.list(2);
        Self { tree, script, umask: author.pick(&[0o022, 0o022, 0o002, 0o077, 0o027]) }
    }

    /// Makes the tree in the empty folder `root`.
    pub fn plant(&self, root: &Path) -> io::Result<()> {
        let work = root.join(WORK);
        fs::create_dir(&work)?;
        let place = |path: &[u8]| work.join(OsStr::from_bytes(path));
        for (path, node) in &self.tree {
            match node {
                Node::File { content, .. } => fs::write(place(path), content)?,
                Node::Folder { .. } => fs::create_dir(place(path))?,
                Node::Link { to, absolute: true } => symlink(work.join(to), place(path))?,
                Node::Link { to, absolute: false } => symlink(to, place(path))?,
            }
        }
        for (path, node) in self.tree.iter().rev() {
            if let Node::File { mode, .. } | Node::Folder { mode } = node {
                fs::set_permissions(place(path), Permissions::from_mode(*mode))?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    File,
    Folder,
    Link,
}

struct Author {
    rng: Rng,
    /// What is likely to exist, so that most commands have something to work on.
    known: Vec<(String, Kind)>,
    in_loop: bool,
}

impl Author {
    fn tree(&mut self) -> Vec<(Vec<u8>, Node)> {
        let mut tree = Vec::new();
        for _ in 0..self.rng.usize(6..20) {
            let path = self.fresh();
            if self.known.iter().any(|(known, _)| known.eq_ignore_ascii_case(&path)) {
                continue;
            }
            let (kind, node) = match self.rng.u8(..10) {
                0..5 => (Kind::File, self.file()),
                5..8 => {
                    let mode = self.usually(&[0o755, 0o700, 0o775], &[0o555, 0o2755, 0o1777]);
                    (Kind::Folder, Node::Folder { mode })
                }
                _ => (Kind::Link, Node::Link { to: self.link_target(), absolute: self.rng.bool() }),
            };
            tree.push((path.clone().into_bytes(), node));
            self.known.push((path, kind));
        }
        // Other systems refuse names that are not UTF-8.
        if cfg!(target_os = "linux") && self.one_in(6) {
            tree.push((b"\xff\xfe.txt".to_vec(), self.file()));
        }
        tree
    }

    fn file(&mut self) -> Node {
        let content = match self.rng.u8(..6) {
            0 => Vec::new(),
            1 => vec![0, 0xff, b'\r', b'\n', self.rng.u8(..)],
            _ => format!("{}\n", self.rng.u16(..)).into_bytes(),
        };
        Node::File {
            mode: self.usually(&[0o644, 0o755, 0o600, 0o666], &[0o444, 0o4755, 0]),
            content,
        }
    }

    fn list(&mut self, depth: u8) -> String {
        let mut list = self.command(depth);
        for _ in 0..self.rng.u8(..=depth.max(1)) {
            list += self.pick(&[" && ", " && ", "; ", "\n", " || ", " || true; "]);
            list += &self.command(depth);
        }
        list
    }

    fn command(&mut self, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1).filter(|_| self.one_in(3)) else {
            return self.simple()
                + self.usually(&["", "", " 2>/dev/null"], &[" >log 2>&1", " &>/dev/null"]);
        };
        match self.rng.u8(..9) {
            0..3 => self.for_loop(depth),
            3 => format!("( {} )", self.in_folder(depth)),
            4 => self.in_folder(depth),
            5 => format!("{{ {}; }}{}", self.list(depth), self.pick(&["", " > out", " >> a.txt"])),
            6 => {
                format!("if {}; then {}; else {}; fi", self.test(), self.list(depth), self.list(0))
            }
            7 => format!("! {}", self.simple()),
            _ => format!("{{ f={}; {}; }}", quote(&self.existing(None)), self.with_variable(depth)),
        }
    }

    fn in_folder(&mut self, depth: u8) -> String {
        let kind = self.usually(&[Kind::Folder], &[Kind::Link]);
        let folder = self.existing(Some(kind)) + "/";
        let inside =
            |(path, kind): &(String, Kind)| Some((path.strip_prefix(&folder)?.into(), *kind));
        let inner = self.known.iter().filter_map(inside).collect();
        let outer = std::mem::replace(&mut self.known, inner);
        let body = self.list(depth);
        self.known = outer;
        format!("cd ./{} && {body}{}", quote(&folder), self.pick(&["", " && cd -", "; cd"]))
    }

    fn for_loop(&mut self, depth: u8) -> String {
        let words = match self.rng.u8(..6) {
            0 => format!("{} {}", quote(&self.existing(None)), quote(&self.existing(None))),
            1 => "{a,b}.txt n{1..3}".into(),
            2 => format!("$(find . {})", self.find_test(0)),
            _ => self.pick(GLOBS).into(),
        };
        let guard = self.pick(&["", "", "[ -f \"$f\" ] || continue; ", "[ -d \"$f\" ] && break; "]);
        format!("for f in {words}; do {guard}{}; done", self.with_variable(depth))
    }

    fn with_variable(&mut self, depth: u8) -> String {
        let before = std::mem::replace(&mut self.in_loop, true);
        let body = if self.one_in(3) { self.list(depth) } else { self.simple() };
        self.in_loop = before;
        body
    }

    fn simple(&mut self) -> String {
        match self.rng.u8(..23) {
            0..3 => format!(
                "rm {}{}",
                self.pick(&["", "-f ", "-r ", "-rf ", "-rf -- ", "-d "]),
                self.operands()
            ),
            3 => format!("rmdir {}{}", self.pick(&["", "-p "]), self.operand(Some(Kind::Folder))),
            4..6 => format!("mv {}", self.transfer(&["", "", "-f ", "-n ", "-v ", "-T "])),
            6..9 => format!("cp {}", self.transfer(&["", "-r ", "-R ", "-rf ", "-rn ", "-rT "])),
            9 => {
                format!("mkdir {}{}", self.pick(&["", "-p ", "-m 750 "]), self.invent(Kind::Folder))
            }
            10 => format!("mkdir -p {}/{{x,y/z}}", self.destination()),
            11 => format!("touch {}{}", self.usually(&[""], &["-c "]), self.destination()),
            12 => {
                format!("chmod {}{} {}", self.pick(&["", "-R "]), self.pick(MODES), self.operands())
            }
            13 => {
                let (flags, target) = (self.pick(&["s", "sf", "sfn", "sn"]), self.link_target());
                format!("ln -{flags} {} {}", quote(&target), self.destination())
            }
            14..16 => self.write(),
            16..18 => self.find(),
            18..21 => self.words(),
            21 => self.test(),
            _ => self
                .pick(&["ls", "ls | head -1", "echo done", "false", "exit", "ls nothing"])
                .into(),
        }
    }

    fn transfer(&mut self, flags: &[&str]) -> String {
        let flags = self.pick(flags);
        match self.rng.u8(..8) {
            0 => format!("{flags}-t {} {}", self.operand(Some(Kind::Folder)), self.operands()),
            1 | 2 => format!("{flags}{} {}", self.operands(), self.operand(Some(Kind::Folder))),
            3 => format!("{flags}{} .", self.operand(None)),
            _ => format!("{flags}{} {}", self.operand(None), self.destination()),
        }
    }

    fn write(&mut self) -> String {
        let (a, b) = (self.pick(TEXTS), if self.in_loop { "\"$f\"" } else { self.pick(TEXTS) });
        let into = self.pick(&[">", ">", ">>", "| tee", "| tee -a", "| cat >"]);
        let into = format!("{into} {}", self.destination());
        match self.rng.u8(..9) {
            0 | 1 => format!("echo {}{a} {b} {into}", self.pick(&["", "", "-n ", "-e "])),
            2 => {
                format!("printf {} {a} {b} {into}", self.pick(&["'%s\\n'", "'%s=%s;%%'", "'x\\t'"]))
            }
            3 => format!("cat {} {into}", self.operands()),
            4 => format!("cat <<< {b} {into}"),
            5 => format!(
                "{{ cat <<{} {into}\n\t{a} \\$x {b}\nEND\n}}",
                self.pick(&["END", "'END'", "-END"])
            ),
            6 => format!("echo {} {into}", self.pick(GLOBS)),
            7 => format!("cat < {} {into}", self.operand(Some(Kind::File))),
            _ => format!("{}> {}", self.pick(&[": ", ""]), self.destination()),
        }
    }

    /// Prints what a jumble of quotes and expansions comes to. It is never used as a path.
    fn words(&mut self) -> String {
        let value = self.pick(&["a.b.txt", "'x y'", "''", "d/e.f/", "'*'", "é.é", "~", "$(pwd)"]);
        let pieces: Vec<_> = PIECES.split_whitespace().collect();
        let word: String = (0..self.rng.u8(1..4)).map(|_| self.pick(&pieces)).collect();
        let print = match self.rng.u8(..5) {
            0 => format!("cat >> out <<END\n{word}\nEND\n"),
            1 => format!("cat >> out <<< {word};"),
            2 => format!("w={word}; echo -E \"$w\" >> out;"),
            _ => format!("printf '<%s>' {word} >> out;"),
        };
        format!("{{ v={value}; {print} }}")
    }

    fn find(&mut self) -> String {
        let root = if self.rng.bool() { ".".into() } else { self.operand(Some(Kind::Folder)) };
        let options =
            self.pick(&["", "", "", "-maxdepth 1 ", "-mindepth 1 ", "-mindepth 2 ", "-depth "]);
        let pruned = self.usually(&[""], &["-name a -prune -o ", "-path ./b -prune -o "]);
        let action = self.pick(&[
            "-delete",
            "-delete",
            "-print -delete",
            "-exec rm {} +",
            "-exec rm -rf {} +",
            "-prune -exec rm -r {} +",
            "-exec rm -rf {} \\;",
            "-exec rmdir {} \\;",
            "-exec chmod go-r {} +",
            "-exec chmod u+x {} ';'",
            "| xargs rm",
            "-print | xargs -r rm -rf",
            "-print0 | xargs -0 rm -f",
            "| xargs -I{} rm -rf {}",
        ]);
        format!("find {root} {options}{pruned}{} {action}", self.find_test(2))
    }

    fn find_test(&mut self, depth: u8) -> String {
        match self.rng.u8(..if depth == 0 { 6 } else { 9 }) {
            0 | 1 => {
                format!("-name '{}'", self.pick(&["*.txt", "*.log", "a", "?", "[a-c]*", ".*"]))
            }
            2 => self.pick(&["-iname 'b*'", "-path '*/a/*'", "-path './?'"]).into(),
            3 | 4 => format!("-type {}", self.pick(&["f", "f", "d", "l"])),
            5 => "-empty".into(),
            6 => format!("{} {}", self.pick(&["!", "-not"]), self.find_test(depth - 1)),
            7 => format!("\\( {} -o {} \\)", self.find_test(depth - 1), self.find_test(depth - 1)),
            _ => format!("{} {}", self.find_test(depth - 1), self.find_test(depth - 1)),
        }
    }

    fn test(&mut self) -> String {
        let question = self.pick(&["-e", "-f", "-d", "-L", "-s", "! -e"]);
        let form = self.pick(&[("[", " ]"), ("test", "")]);
        format!("{} {question} {}{}", form.0, self.destination(), form.1)
    }

    fn operands(&mut self) -> String {
        match self.rng.u8(..6) {
            0 => format!("{}{}", self.pick(&["", "./"]), self.pick(GLOBS)),
            1 => format!("./{}/{}", quote(&self.existing(Some(Kind::Folder))), self.pick(GLOBS)),
            2 => format!("{} {}", self.operand(None), self.operand(None)),
            _ => self.operand(None),
        }
    }

    fn operand(&mut self, kind: Option<Kind>) -> String {
        if self.in_loop && kind != Some(Kind::Folder) && !self.one_in(4) {
            return self
                .usually(&["./\"$f\"", "\"$f\""], &["$f", "\"$(dirname \"./$f\")\"/a"])
                .into();
        }
        let path = if self.one_in(10) {
            format!("{}/{}", self.existing(Some(Kind::Link)), self.name())
        } else {
            self.existing(kind)
        };
        self.spell(&path)
    }

    fn destination(&mut self) -> String {
        if self.in_loop && !self.one_in(4) {
            let forms = [
                "./\"$f\".bak",
                "\"./${f%.txt}.md\"",
                "\"./x${f##*/}\"",
                "\"./${f/a/q}\"",
                "./\"$(basename \"./$f\" .log)\"2",
            ];
            return self.pick(&forms).into();
        }
        if self.one_in(3) { self.operand(None) } else { self.invent(Kind::File) }
    }

    fn invent(&mut self, kind: Kind) -> String {
        let path = self.fresh();
        self.known.push((path.clone(), kind));
        self.spell(&path)
    }

    fn spell(&mut self, path: &str) -> String {
        let detour = format!("./{}/../", quote(&self.existing(Some(Kind::Folder))));
        let before =
            self.usually(&["", "", "./"], &["~/", "\"$PWD\"/", "../work/", "../", &detour]);
        format!("{before}{}{}", quote(path), self.usually(&[""], &["/", "/", "/."]))
    }

    fn link_target(&mut self) -> String {
        let path = if self.one_in(4) { self.name().into() } else { self.existing(None) };
        let detour = format!("{}/../", self.name());
        format!("{}{path}{}", self.usually(&[""], &["./", &detour]), self.usually(&[""], &["/"]))
    }

    fn existing(&mut self, kind: Option<Kind>) -> String {
        let fitting: Vec<_> =
            self.known.iter().filter(|it| kind.is_none_or(|kind| kind == it.1)).collect();
        match self.rng.choice(fitting) {
            Some((path, _)) => path.clone(),
            None => self.name().into(),
        }
    }

    fn fresh(&mut self) -> String {
        let has_folder = self.known.iter().any(|(_, kind)| *kind == Kind::Folder);
        if has_folder && self.rng.bool() {
            format!("{}/{}", self.existing(Some(Kind::Folder)), self.name())
        } else {
            self.name().into()
        }
    }

    fn name(&mut self) -> &'static str {
        self.usually(NAMES, ODD_NAMES)
    }

    fn usually<T: Copy>(&mut self, common: &[T], rare: &[T]) -> T {
        if self.one_in(8) { self.pick(rare) } else { self.pick(common) }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }
}

fn quote(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "./-_".contains(c)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
