//! Hard links, default ACLs and files that are edited again and again.

use crate::scratch::Scratch;

#[test]
fn undo_keeps_hard_links_together() {
    for command in [
        "echo 2 >> a",
        "sed -i s/1/2/ a",
        "rm a",
        "rm a b",
        "date > a; chmod 600 b",
        "sh -c 'rm $0' a",
    ] {
        let scratch = Scratch::new().with("a", "1\n");
        scratch.shell("ln a b; ln a ../outside");
        scratch.bash(command);
        scratch.run("apply --yes --allow-uncounted-deletes").exits(0);
        assert!(!scratch.run("undo --yes").stdout.contains("Left alone"), "{command}");
        let report = "cat a b ../outside; test a -ef b; test a -ef ../outside; stat -c %a a";
        assert_eq!(scratch.shell(report), "1\n1\n1\n644\n", "{command}");
    }
}

#[test]
fn a_plan_says_where_it_parts_hard_links() {
    let scratch = Scratch::new().with("a", "1\n").with("alone", "1\n");
    scratch.shell("ln a b");
    scratch.write("a", "2\n");
    scratch.write("alone", "2\n");
    scratch.run("show").says("! Parted from their other hard links: a\n");
    scratch.run("apply --yes").exits(0);
    scratch.run("undo --yes").exits(0);
    assert_eq!(scratch.shell("test a -ef b; stat -c %h a; cat a"), "2\n1\n");
}

#[test]
#[ignore = "needs setfacl"]
fn a_new_file_gets_its_folders_default_acl_and_an_old_one_does_not() {
    let script = "echo 1 > shared/new; echo 2 > shared/old; mkdir -p shared/a/b; cp tool shared/a/; echo 3 > shared/c/d/e";
    let [scratch, direct] = [(); 2].map(|()| {
        let scratch = Scratch::new().with("shared/old", "").with("tool", "");
        scratch.shell("chmod 777 tool; setfacl -dm u::rwx,g::rx,g:$(id -g):rwx,o::- shared");
        scratch
    });
    direct.shell(&format!("mkdir -p shared/c/d; {script}"));
    let (commands, _) = script.rsplit_once("; ").unwrap();
    for command in commands.split("; ") {
        scratch.bash(command);
    }
    scratch.write("shared/c/d/e", "3\n");
    scratch.run("apply --yes").exits(0);
    let report = "find shared | sort | xargs getfacl";
    assert_eq!(scratch.shell(report), direct.shell(report));
}

#[test]
fn of_many_edits_only_the_original_is_held() {
    let original = String::from_iter((0..50).map(|n| format!("line {n} is old\n")));
    let scratch = Scratch::new().with("f", &original);
    for n in 0..9 {
        scratch.edit("f", &format!("line {n} is old"), &format!("line {n} is new"));
    }
    let apply = format!("apply {} --yes", scratch.plan_id());
    for _ in 0..2 {
        scratch
            .run(&apply)
            .exits(0)
            .says("Applied 9 actions")
            .says("740 bytes in the holding area");
        assert_eq!(scratch.read("f").unwrap(), original.replacen("old", "new", 9));
        scratch.run(&format!("show --steps {}", &apply[6..14])).says("+line 4 is new");
        scratch.run("undo --yes").exits(0);
        assert_eq!(scratch.read("f").unwrap(), original);
    }
}

#[test]
fn a_kept_version_hides_no_edit_on_disk_and_is_never_trusted() {
    let original = String::from_iter((0..50).map(|n| format!("line {n} is old\n")));
    let scratch = Scratch::new().with("f", &original);
    for n in 0..6 {
        scratch.edit("f", &format!("line {n} is old"), &format!("line {n} is new"));
        scratch.shell(if n == 3 {
            "sed -i s/old/bad/ ../state/projects/*/plans/*.versions/*"
        } else {
            "true"
        });
    }
    scratch.put("f", original + "mine\n");
    let edit =
        serde_json::json!({"file_path": "f", "old_string": "line 9 is old", "new_string": ""});
    let told = scratch.feed("hook", scratch.payload("Edit", edit).to_string()).denial();
    assert!(told.contains("has changed on disk"), "{told}");
    scratch.run("discard").exits(0);
    assert_eq!(scratch.shell("find ../state -name '*.versions'"), "");
}
