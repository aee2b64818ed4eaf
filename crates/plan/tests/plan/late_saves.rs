//! A person saves a target before the Nth operation of an apply, for every N.

use std::path::Path;

use crate::crashes::World;
use crate::simulated::{Fault, Node, SAVED};

#[test]
fn no_save_is_lost_however_late_it_lands() {
    let fresh = World::new(true, |draft| {
        draft.write("/p/edited".as_ref(), b"new")?;
        draft.write("/p/made".as_ref(), b"new")?;
        draft.delete("/p/file".as_ref())?;
        draft.rename("/p/a".as_ref(), "/p/b".as_ref())
    });
    let mut cases = 0;
    for name in ["/p/edited", "/p/made", "/p/file", "/p/a", "/p/b"] {
        for life in [1, 2, usize::MAX] {
            for nth in 0.. {
                let world = fresh.fork();
                world.disk.fail_at(nth, Fault::Save(name, life));
                let _ = world.resume();
                if !world.disk.mend() {
                    break;
                }
                let _ = world.resume();
                let files = world.disk.snapshot("/p");
                let case = format!("{name} at {nth}, with {life} more");
                assert_eq!(
                    files.get(Path::new(name)),
                    Some(&Node::File(0o644, SAVED.into())),
                    "{case}"
                );
                assert!(files.keys().all(|it| it.extension().is_none()), "{case}");
                cases += 1;
            }
        }
    }
    assert!(cases > 300, "{cases}");
}
