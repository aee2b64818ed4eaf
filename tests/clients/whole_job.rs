//! Claude Code adds a dependency, runs the tests, commits and pushes, all in a rehearsal.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::model::Model;
use super::rehearsal::{bash, rehearse, with_a_remote};
use crate::namespace::isolated;
use crate::scratch::Scratch;

/// Serves the files of `../registry`, and returns the address.
fn serve_packages(scratch: &Scratch) -> String {
    let (server, folder) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), scratch.top.join("registry"));
    let url = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut caller in server.incoming().flatten() {
            let head = BufReader::new(&caller).lines().map_while(Result::ok);
            let head = Vec::from_iter(head.take_while(|line| !line.is_empty()));
            let name = head[0].split(['/', ' ']).nth(2).unwrap();
            let (status, body) = fs::read(folder.join(name)).map_or((404, vec![]), |it| (200, it));
            write!(caller, "HTTP/1.0 {status} \r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            caller.write_all(&body).unwrap();
        }
    });
    url
}

/// Has the agent run `installs`, write `test_file` and run `test`, which is also the pre-push hook.
fn do_the_job(scratch: &Scratch, installs: &[&str], test_file: (&str, &str), test: &str) {
    scratch.put(".git/hooks/pre-push", format!("#!/bin/sh\n{test} && touch ../hook-passed\n"));
    scratch.shell("chmod +x .git/hooks/pre-push; git add -A; git commit -qm Start");
    let report = "git status -s --ignored; git branch -vv; git config --local -l";
    let files = || {
        let mut files = scratch.snapshot();
        files.retain(|path, _| !path.starts_with(".git"));
        files
    };
    let (before, history) = (files(), scratch.shell(report));

    let mut steps = vec![bash("branch", "git switch -c pad")];
    steps.extend(["one", "two", "three"].into_iter().zip(installs).map(|(id, it)| bash(id, it)));
    let write = json!({"file_path": scratch.root.join(test_file.0), "content": test_file.1});
    steps.extend([
        ("write", "Write", write),
        bash("test", &format!("{test} && echo PASSED")),
        bash("commit", "git add -A && git commit -m 'Use pad'"),
        bash("push", "git push origin pad"),
    ]);
    let ids = Vec::from_iter(steps.iter().map(|step| step.0));
    let model = Model::start(vec![("MAIN", steps)]);
    rehearse(scratch, &model, &[]).exits(0);
    let results = Vec::from_iter(ids.iter().map(|id| model.result(id)));
    assert!(model.result("test").contains("PASSED"), "{results:#?}");
    assert_eq!(files(), before);

    // Nothing is installed a second time.
    fs::remove_dir_all(scratch.top.join("registry")).unwrap();
    scratch.run("apply --yes").exits(0);
    scratch.shell(&format!("{test}; test -e ../hook-passed"));
    assert_eq!(
        scratch.shell("git status -s; git -C ../remote log -1 --format=%s pad"),
        "Use pad\n"
    );

    scratch.run("undo --yes").exits(3).says("git push origin pad");
    // What is left is what the tests have made since the apply.
    scratch.shell("find . -name __pycache__ -prune -exec rm -r {} +");
    assert_eq!((files(), scratch.shell(report)), (before, history));
}

#[test]
#[ignore = "needs the clients, Python and user namespaces"]
fn in_a_python_project() {
    isolated(|| {
        let scratch = with_a_remote().with(".gitignore", ".venv\n__pycache__\n");
        for (name, content) in [
            ("pad.py", "answer = 42\n"),
            ("pad-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n"),
            ("pad-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
            ("pad-1.0.dist-info/RECORD", ""),
        ] {
            scratch.put(format!("../registry/{name}"), content);
        }
        scratch.shell("cd ../registry; python3 -m zipfile -c pad-1.0-py3-none-any.whl pad*");
        let wheel = format!("{}/pad-1.0-py3-none-any.whl", serve_packages(&scratch));
        let installs = [
            "python3 -m venv .venv",
            &format!(".venv/bin/pip install --no-index {wheel}"),
            "source .venv/bin/activate && pip freeze > requirements.txt",
        ];
        let test = "import pad, unittest\nclass T(unittest.TestCase):\n    def test(self): assert pad.answer == 42\n";
        do_the_job(
            &scratch,
            &installs,
            ("test_pad.py", test),
            ".venv/bin/python -m unittest test_pad",
        );
    });
}

#[test]
#[ignore = "needs the clients, npm and user namespaces"]
fn in_a_node_project() {
    isolated(|| {
        let scratch = with_a_remote()
            .with(".gitignore", "node_modules\n")
            .with("package.json", r#"{"name": "app", "scripts": {"test": "pad && node test.js"}}"#);
        for name in ["old", "pad"] {
            let manifest = json!({"name": name, "version": "1.0.0", "bin": "index.js"});
            scratch.put(format!("../registry/{name}/package.json"), manifest.to_string());
            scratch.put(
                format!("../registry/{name}/index.js"),
                "#!/usr/bin/env node\nmodule.exports = 21",
            );
        }
        let (url, flags) = (serve_packages(&scratch), "--no-audit --no-update-notifier");
        scratch.shell(&format!(
            "(cd ../registry; npm pack --offline ./old ./pad); npm install {flags} {url}/old-1.0.0.tgz"
        ));
        let test = "require('assert').equal(require('old') + require('pad'), 42)\n";
        let install = format!("npm install {flags} {url}/pad-1.0.0.tgz");
        do_the_job(&scratch, &[&install], ("test.js", test), "npm test");
    });
}
