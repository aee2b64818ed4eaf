//! After an apply, `make` decides as it did in the view.

use crate::scratch::Scratch;

/// `make -q` for each target: 0 where it is up to date.
const DECISIONS: &str =
    "for it in z.out build/y.out stamp; do make -q $it && echo 0 || echo 1; done | xargs";

fn project() -> Scratch {
    let rules = "all: z.out build/y.out stamp\nz.out: a.in\n\tcp a.in z.out\nbuild/y.out: a.in b.in\n\
        \tmkdir -p build; cat a.in b.in > $@\nstamp: b.in\n\ttouch stamp\n";
    let scratch =
        Scratch::new().with("Makefile", rules).with(".gitignore", "/build\n*.out\nstamp\n");
    let scratch = scratch.with("a.in", "a\n").with("b.in", "b\n").in_git();
    scratch.shell("make -s; sleep .02");
    scratch
}

#[test]
#[ignore = "needs user namespaces and make"]
fn files_keep_the_order_of_their_times() {
    for script in [
        "echo 2 > a.in; make -s",
        "echo 2 > a.in; make -s; echo 3 > a.in",
        "echo 2 > b.in; make -s",
        "rm -r build; echo 2 > a.in; make -s; echo 2 > b.in",
        "echo 2 > b.in; rm -r build; make -s build/y.out; echo 2 > a.in; make -s z.out",
        "echo 2 > a.in; make -s; touch b.in",
        "echo 2 > a.in; touch -d 2001-01-01 a.in",
    ] {
        let scratch = project();
        let in_view = scratch
            .rehearse(&format!("{}; {DECISIONS}", script.replace("; ", "; sleep .02; ")))
            .stdout;
        scratch.run("apply --yes").exits(0);
        assert_eq!(scratch.shell(DECISIONS), in_view, "{script}");
        assert_eq!(scratch.shell("sleep .02; touch ../now; find . -newer ../now"), "", "{script}");
    }
}

#[test]
#[ignore = "needs user namespaces and make"]
fn a_persons_build_or_edit_since_never_makes_an_old_output_look_fresh() {
    let scratch = project();
    scratch.rehearse("echo 2 > a.in");
    scratch.shell("sleep .02; make -sB");
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("make -s; cat z.out"), "2\n");

    let scratch = project();
    scratch.rehearse("echo 2 > a.in; make -s");
    scratch.shell("sleep .02; echo mine > b.in");
    scratch.run("apply --yes").exits(0);
    assert_eq!(scratch.shell("make -s; cat build/y.out"), "2\nmine\n");
}

#[test]
#[ignore = "needs user namespaces and make"]
fn what_was_built_from_a_change_that_is_left_out_is_built_again() {
    for (meanwhile, flags, expected) in
        [("echo mine > a.in", "", "mine\n"), ("true", "--except a.in", "a\n")]
    {
        let scratch = project();
        scratch.rehearse("echo 2 > a.in; make -s");
        scratch.shell(meanwhile);
        scratch.run(&format!("apply --yes {flags}"));
        assert_eq!(
            scratch.shell("head -1 build/y.out; make -s; head -1 build/y.out"),
            format!("2\n{expected}")
        );
    }
}

#[test]
#[ignore = "needs user namespaces and make"]
fn undo_makes_no_old_output_look_fresh() {
    let scratch = project().with("a.in", "mine\n");
    scratch.rehearse("make -s");
    scratch.run("apply --yes").exits(0);
    scratch.run("undo --yes").exits(0);
    assert_eq!(scratch.shell("cat z.out; make -s; cat z.out"), "a\nmine\n");
}
