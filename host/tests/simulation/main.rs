//! Drives the real scheduler and commit metadata through crashes, revokes, lost assignments, late
//! results, slow publishes, changed limits and clock jumps, and checks each history.
//!
//! `SEEDS=0..1000000` runs other seeds, and `SEEDS=7..8` reproduces one.

mod world;

use std::ops::Range;

use checker::{Rules, Violation, check};
use world::{Bug, World};

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("SEEDS") else {
        return 0..5_000;
    };
    let (first, end) = seeds.split_once("..").expect("SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn simulate(seed: u64, bug: Option<Bug>) -> (World, Result<(), Violation>) {
    let mut world = World::new(seed, bug);
    world.run();
    let verdict = check(&world.chains(), Rules::default(), &world.history).map(drop);
    (world, verdict)
}

#[test]
fn the_promises_hold_through_faults() {
    for seed in seeds() {
        if let (world, Err(violation)) = simulate(seed, None) {
            world.history.iter().for_each(|event| println!("{event:?}"));
            panic!("seed {seed}: {violation:?}");
        }
    }
}

#[test]
fn planted_bugs_are_found() {
    use Violation::*;
    let finds = |bug, is_its_mark: fn(&Violation) -> bool| {
        let found = (0..200).any(|seed| {
            simulate(seed, Some(bug))
                .1
                .is_err_and(|it| is_its_mark(&it))
        });
        assert!(found, "{bug:?} went unnoticed");
    };
    finds(Bug::SettleBeforeConfirmation, |it| matches!(it, Lost(_)));
    finds(Bug::IgnoreMetadata, |it| matches!(it, Repeated(_)));
    finds(Bug::ForgetAttempts, |it| matches!(it, Miscounted(_)));
    finds(Bug::ForgetDueTimes, |it| matches!(it, Early(_)));
    finds(Bug::IgnoreKeys, |it| {
        matches!(it, Overtook(_) | Overlapped(_))
    });
    finds(Bug::ReleaseWithoutDraining, |it| matches!(it, Repeated(_)));
}
