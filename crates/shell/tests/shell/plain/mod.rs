//! Plain file commands, checked against real bash.

mod cases;
mod disk;
mod generate;
mod limits;
mod twin;

use std::env;

use generate::Scenario;

/// `PLAIN_SEEDS=0..50000` runs more seeds.
#[test]
fn what_is_followed_is_what_bash_does() {
    let seeds = env::var("PLAIN_SEEDS").unwrap_or_else(|_| "0..600".into());
    let (from, to) = seeds.split_once("..").expect("a range such as 0..600");
    let seeds = from.parse::<u64>().unwrap()..to.parse().unwrap();
    let (mut followed, mut changed) = (0, 0);
    for seed in seeds.clone() {
        if let Ok(changes) = twin::compare(&Scenario::new(seed), &format!("seed {seed}")) {
            followed += 1;
            changed += usize::from(!changes.is_empty());
        }
    }
    let all = seeds.count();
    println!("{followed} of {all} scripts were followed, and {changed} of those changed the tree");
    assert!(changed * 6 > all, "too few scripts were followed for the test to mean much");
}
