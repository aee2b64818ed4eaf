//! On a disk that ignores letter case and Unicode form, two spellings are one target.

use crate::namespace::isolated;
use crate::scratch::Scratch;

const DISK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/folding_disk.py");

/// Each is the calls, and the files with their content afterwards. `NAME=TEXT` is a Write.
const CASES: [(&[&str], &str); 9] = [
    (&["rm src/button.tsx", "src/Button.tsx=new"], "café:c src/Button.tsx:new"),
    (&["mv src/button.tsx src/Button.tsx"], "café:c src/Button.tsx:old"),
    (&["mv src/button.tsx t; mv t src/BUTTON.tsx"], "café:c src/BUTTON.tsx:old"),
    (&["SRC/Button.tsx=one", "src/BUTTON.TSX=two"], "café:c src/button.tsx:two"),
    (&["New=one", "new=two"], "New:two café:c src/button.tsx:old"),
    (&["Lib/a=one", "lib/b=two"], "Lib/a:one Lib/b:two café:c src/button.tsx:old"),
    (&["rm -r src", "Src/button.tsx=new"], "Src/button.tsx:new café:c"),
    (&["cafe\u{301}=one", "CAFÉ=two"], "café:two src/button.tsx:old"),
    (&["café=one", "rm src/BUTTON.tsx"], "café:one"),
];

#[test]
#[ignore = "needs user namespaces, FUSE and fusepy"]
fn two_spellings_are_one_target() {
    isolated(|| {
        for (calls, expected) in CASES {
            let scratch = Scratch::new();
            scratch.shell(&format!(
                "mkdir ../disk; /usr/bin/python3 {DISK} $PWD/../disk $PWD >/dev/null 2>&1"
            ));
            let scratch = Unmounting(scratch.with("src/button.tsx", "old").with("café", "c"));
            let (scratch, files) = (&scratch.0, "grep -r '' | LC_ALL=C sort | xargs");
            let before = scratch.shell(files);
            for call in calls {
                match call.split_once('=') {
                    Some((name, text)) => scratch.write(name, text),
                    None => scratch.bash(call),
                };
            }
            assert!(!scratch.run("show").stdout.contains("stale"), "{calls:?}");
            scratch.run("apply --yes").exits(0);
            assert_eq!(scratch.shell(files).trim(), expected, "{calls:?}");
            scratch.run("undo --yes");
            assert_eq!(scratch.shell(files), before, "{calls:?}");
        }
    });
}

#[test]
fn elsewhere_they_are_two() {
    let scratch = Scratch::new().with("readme", "one").with("kept", "");
    scratch.shell("ln kept KEPT");
    scratch.write("README", "two");
    scratch.write("Readme", "three");
    scratch.bash("mv Readme ReadMe; rm KEPT");
    scratch.run("show").says("create  ReadMe");
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("cat readme README ReadMe; ls | wc -l"), "onetwothree4\n");
}

/// The disk's process ends with its mount.
struct Unmounting(Scratch);

impl Drop for Unmounting {
    fn drop(&mut self) {
        self.0.shell("cd /; umount -l $OLDPWD");
    }
}
