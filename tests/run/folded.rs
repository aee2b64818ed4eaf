//! What git ignores: all of it is in the plan, with one row for each folder.

use super::{USERS, User};
use crate::namespace::isolated;
use crate::scratch::{DRYRUN, Scratch, Snapshot};

const INSTALL: &str = "mkdir -p node_modules/{y,z}/lib; for n in $(seq 150); do echo $n > node_modules/y/lib/$n.js; done; ln -s ../y node_modules/z/y";

fn project() -> Scratch {
    let scratch = Scratch::new().with(
        ".gitignore",
        "*.o\n*.log\n/dist\n/data\nnode_modules\n.venv\n__pycache__\n/target\n",
    );
    let scratch = scratch.with("src/target/mod.rs", "").with("package.json", "{}\n").in_git();
    scratch
        .with("node_modules/x/index.js", "1\n")
        .with("dist/app.js", "1\n")
        .with("data/a.csv", "a\n")
}

fn work_tree(scratch: &Scratch) -> Snapshot {
    let mut files = scratch.snapshot();
    files.retain(|path, _| !path.starts_with(".git"));
    files
}

#[test]
#[ignore = "needs user namespaces"]
fn ignored_work_arrives_as_in_a_direct_run_and_again_after_an_undo() {
    for script in [
        INSTALL,
        "echo 2 > node_modules/x/index.js; touch a.o dist/chunk.js; echo x > src/target/mod.rs",
        "rm -r node_modules",
        "rm -r node_modules; mkdir -p node_modules/x; echo 2 > node_modules/x/index.js",
        "rm -r node_modules/x; touch node_modules/x; rm -r dist; ln -s src dist",
        "mv node_modules/x node_modules/.x-old; mkdir node_modules/x; mv node_modules/.x-old/index.js node_modules/x/main.js",
        "mkdir -p env/bin; touch env/pyvenv.cfg env/CACHEDIR.TAG; ln -s /bin/sh env/bin/python",
        "mkdir -p node_modules/go/ro; touch node_modules/go/ro/f; chmod -R a-w node_modules/go",
        "mkdir web; mv node_modules package.json web",
        "mkdir data/many; cd data/many; seq 1200 | xargs touch",
        "echo b >> data/a.csv; mv dist/app.js data; mv package.json data",
        "rm package.json; mkdir -p package.json/node_modules; touch package.json/node_modules/f",
    ] {
        for user in USERS {
            let (scratch, direct) = (project(), project());
            let original = work_tree(&scratch);
            direct.shell(script);
            scratch.rehearse_as(user, "", script).exits(0);
            let apply = format!("apply {} --yes", scratch.plan_id());
            for _ in 0..2 {
                scratch.run_as(user, &apply).exits(0);
                assert_eq!(work_tree(&scratch), work_tree(&direct), "{script}");
                scratch.run_as(user, "undo --yes").exits(0);
                assert_eq!(work_tree(&scratch), original, "{script}");
            }
        }
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_folder_is_one_row_and_its_content_stays_beside_the_plan() {
    let scratch = project();
    scratch.rehearse(&format!(
        "{INSTALL}; seq 20000 > data/b.csv; for n in $(seq 12); do touch src/$n.o; done"
    ));
    let shown = scratch.run("show").exits(0).stdout;
    let rows = Vec::from_iter(
        shown
            .lines()
            .filter(|it| it.contains("  ("))
            .map(|it| it.split(", by `").next().unwrap().trim()),
    );
    assert_eq!(rows.len(), 3, "{shown}");
    for row in [
        "create  ignored files in src/  (12 files, 0 bytes",
        "modify  data/  (ignored, 1 file, 106.3 KiB",
        "modify  node_modules/  (built or installed, 151 files, 492 bytes",
    ] {
        assert!(rows.iter().any(|it| it.ends_with(row)), "{row}: {shown}");
    }
    assert!(shown.contains("by `bash -c") && !shown.contains('!'), "{shown}");
    assert!(scratch.plan_path().metadata().unwrap().len() < 20_000);
    scratch.run("apply --yes --max-actions 2").exits(1).says("has 3 targets");

    let inode = "stat -c %i $(find . ../state -name 150.js)";
    let stored = scratch.shell(inode);
    scratch.run("apply --yes --max-actions 3").exits(0);
    assert_eq!(scratch.shell(inode), stored);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_row_is_rejected_stale_and_undone_as_a_whole() {
    let script = format!(
        "{INSTALL}; echo 2 > node_modules/x/index.js; echo new >> package.json; git commit -qam Add"
    );
    for (before, flags, code) in [
        ("dryrun review --reject node_modules --accept-rest", "", 0),
        ("dryrun review --reject node_modules/y/lib/1.js --accept-rest", "", 0),
        ("true", "--without node_modules/z", 0),
        ("true", "--except node_modules/y", 3),
        ("echo mine > node_modules/x/index.js", "", 3),
        ("mkdir node_modules/z", "", 3),
    ] {
        let scratch = project();
        scratch.rehearse(&script);
        scratch.shell(&before.replace("dryrun", DRYRUN));
        let modules = "find node_modules -type f | xargs cat";
        let expected = scratch.shell(modules);
        scratch.run(&format!("apply --yes {flags}")).exits(code);
        assert_eq!(scratch.shell(modules), expected, "{before} {flags}");
        assert_eq!(
            scratch.shell("git log -1 --format=%s"),
            "Add\n",
            "no commit holds what git ignores"
        );
    }

    let scratch = project();
    scratch.rehearse(&script);
    scratch.run("apply --yes").exits(0);
    scratch.shell("echo mine >> node_modules/y/lib/7.js");
    let modules = crate::scratch::snapshot(&scratch.root.join("node_modules"));
    scratch.run("undo --yes").exits(3).says("node_modules/y has changed");
    assert_eq!(crate::scratch::snapshot(&scratch.root.join("node_modules")), modules);
    assert_eq!(scratch.shell("git log --format=%s; cat package.json"), "first\n{}\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn deleting_ignored_files_counts_and_warns_for_each_unless_they_are_built() {
    let scratch = project();
    scratch.shell(
        "for n in $(seq 120); do echo $n | tee data/$n.csv node_modules/x/$n.js > src/$n.o; done",
    );
    scratch.rehearse("rm -r data/[0-9]* node_modules src/*.o");
    let shown = scratch.run("show").says("could not bring back: data/1.csv").stdout;
    assert_eq!(shown.matches("! not in git").count(), 120, "{shown}");
    scratch.run("apply --yes").exits(1).says("has 122 targets");
}

#[test]
#[ignore = "needs user namespaces"]
fn only_a_folder_that_declares_itself_a_cache_is_left_out() {
    let script = "mkdir -p target src/__pycache__ node_modules/x/__pycache__ .cache .tox; touch {target,data}/CACHEDIR.TAG \
        {target,src/__pycache__,node_modules/x/__pycache__,.cache,.tox}/f";
    let scratch = project();
    scratch.rehearse(script).says("Left out, as caches: target.");
    assert_eq!(
        scratch.actions(),
        ["create .cache", "create .cache/f", "create data/CACHEDIR.TAG", "create .tox"]
    );

    let (scratch, direct) = (project(), project());
    direct.shell(script);
    scratch.rehearse_as(User::Own, "--include-ignored", script).exits(0);
    scratch.run("apply --yes").exits(0);
    assert_eq!(work_tree(&scratch), work_tree(&direct));
}

#[test]
#[ignore = "needs user namespaces"]
fn running_the_tests_makes_nothing_stale() {
    const TESTS: &str = "mkdir -p {src/target,new,.venv/lib}/__pycache__ node_modules/.vite; date +%N | tee \
        {src/target,new,.venv/lib}/__pycache__/m.pyc node_modules/.vite/results.json";
    let scratch = project().with("node_modules/.vite/results.json", "");
    scratch.rehearse(&format!("{TESTS}; touch new/m.py .venv/lib/m.py; rm -r src/target"));
    scratch.shell("mkdir src/target/__pycache__; echo mine | tee src/target/__pycache__/m.pyc node_modules/.vite/results.json");
    scratch.run("apply --yes").exits(0);
    assert!(!scratch.root.join("src/target").exists());
    scratch.shell(&TESTS.replace("src/target,", ""));
    scratch.run("undo --yes").exits(0);
    assert_eq!(
        scratch.shell("ls -A . src/target | xargs; cat src/target/__pycache__/*"),
        ".: .git .gitignore data dist node_modules package.json src src/target: __pycache__ mod.rs\nmine\n"
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn a_later_run_sees_and_changes_what_was_stored() {
    let (scratch, direct) = (project(), project());
    let scripts = [
        &format!("rm -r node_modules; {INSTALL}; echo 2 > dist/app.js; echo b > data/b.csv"),
        "test ! -e node_modules/x; cat node_modules/y/lib/9.js dist/app.js data/b.csv > seen",
        "echo more >> node_modules/y/lib/9.js; rm data/b.csv; echo 3 >> dist/app.js",
    ];
    for (script, flags) in scripts.iter().zip(["", "--continue", "--continue"]) {
        direct.shell(script);
        scratch.rehearse_as(User::Ordinary, flags, &format!("set -e; {script}")).exits(0);
    }
    assert_eq!(scratch.run("show --stat").stdout.matches("node_modules/  (").count(), 1);
    scratch.run("apply --yes").exits(0);
    assert_eq!(work_tree(&scratch), work_tree(&direct));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_state_folder_on_another_file_system_makes_no_difference() {
    isolated(|| {
        let (scratch, direct) = (project(), project());
        scratch.shell("mkdir ../state; mount -t tmpfs none ../state");
        let (script, original) =
            (format!("rm -r dist node_modules/x; {INSTALL}; echo b > data/b"), work_tree(&scratch));
        direct.shell(&script);
        scratch.rehearse_as(User::Own, "", &script).exits(0);
        let apply = format!("apply {} --yes", scratch.plan_id());
        for _ in 0..2 {
            scratch.run(&apply).exits(0);
            assert_eq!(work_tree(&scratch), work_tree(&direct));
            scratch.run("undo --yes").exits(0);
            assert_eq!(work_tree(&scratch), original);
        }
        scratch.run("gc --all").exits(0);
        assert_eq!(scratch.shell("find ../state -name '*.js'; umount ../state"), "");
    });
}

#[test]
#[ignore = "needs user namespaces"]
fn stored_content_that_was_damaged_is_not_applied() {
    let scratch = project();
    scratch.rehearse(INSTALL);
    scratch.shell("echo X > $(find ../state/projects -name 7.js)");
    scratch.run("apply --yes").exits(3).says("no longer has the content");
    assert_eq!(scratch.shell("ls node_modules"), "x\n");
}

/// A project with a package to install, and a second checkout of it.
fn with_a_package() -> (Scratch, Scratch) {
    let scratch = Scratch::new()
        .with(".gitignore", "node_modules\n/out\n/dist\n")
        .with("package.json", r#"{"name":"app"}"#);
    scratch.put("../pad/package.json", r#"{"name":"pad","version":"1.0.0"}"#);
    scratch.put("../pad/index.js", "module.exports = 42");
    scratch.shell("npm pack --silent --offline ../pad");
    let (scratch, other) = (scratch.in_git(), Scratch::new());
    other.shell(&format!("git clone -q {} .", scratch.root.display()));
    (scratch, other)
}

#[test]
#[ignore = "needs user namespaces and npm"]
fn an_export_has_the_installing_command_in_the_place_of_a_dependency_folder() {
    let (scratch, other) = with_a_package();
    let script = "echo 1 >> a; npm install --silent --offline ./pad-1.0.0.tgz 2>&1 | cat; mkdir -p out/many; \
        node -p 'require(\"pad\")' > out/result; cd out/many; seq 1001 | xargs touch";
    scratch.rehearse(script);
    scratch.rehearse_as(User::Own, "--continue", "touch rejected").exits(0);
    let patch = scratch
        .run("show --patch")
        .exits(0)
        .says("leaves out build and dependency folders: node_modules")
        .stdout;
    assert!(
        patch.contains("b/out/result")
            && patch.contains("b/out/many/1001")
            && !patch.contains("b/node_modules")
    );

    scratch.run("review --reject rejected --accept-rest").exits(0);
    let folder = other.top.join("plan").display().to_string();
    let exported = scratch.run(&format!("export --to {folder}")).exits(0);
    let digest =
        exported.says("this export runs `(npm install --silent --offline ./pad-1.0.0.tgz)`").stdout;
    scratch.run(&format!("compare {folder}")).exits(0);
    scratch.run("discard").exits(0);
    other.run("show ../plan").says("in the place of node_modules/");
    other.run(&format!("apply ../plan --yes --expect {digest}")).exits(0);
    assert_eq!(
        other.shell(
            "node -p 'require(\"pad\")'; cat a out/result; ls out/many | wc -l; test ! -e rejected"
        ),
        "42\n1\n42\n1001\n"
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn an_export_never_has_a_delete_without_the_build_folder_that_may_hold_its_copy() {
    let scratch = project().with("only", "copy\n");
    scratch.rehearse("gzip -c only > dist/only.gz; rm only");
    scratch.run("export --to ../plan").exits(0).says("Apply will skip dist/");
    scratch.run("apply ../plan --yes").exits(3);
    assert!(scratch.read("only").is_some());
}

#[test]
#[ignore = "needs user namespaces"]
fn two_plans_that_differ_only_in_build_folders_are_the_same() {
    let scratch = project();
    for _ in 0..2 {
        scratch.rehearse("date +%N | tee dist/app.js node_modules/new; echo same > data/b");
    }
    scratch.run("compare").exits(0);
    scratch.rehearse("echo other > data/b");
    scratch.run("compare").exits(1).says("data/b");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_folder_that_links_into_what_is_thrown_away_is_installed_again() {
    const TOOL: &str = "mkdir -p ~/.local/share/uv .venv/bin; echo python > ~/.local/share/uv/python; ln -s ~/.local/share/uv/python .venv/bin/";
    let scratch = project().with("setup.sh", TOOL);
    scratch.run("run -- bash setup.sh").exits(0);
    assert_eq!(scratch.actions(), ["command bash setup.sh"]);
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.read(".venv/bin/python").unwrap(), "python\n");

    // To run this again would add its line twice.
    let scratch = project().with("setup.sh", format!("{TOOL}; echo more >> package.json"));
    scratch.run("run -- bash setup.sh").exits(0).says("Apply will skip .venv/");
    scratch.run("apply --yes").exits(3);
    assert!(!scratch.root.join(".venv").exists());
}
