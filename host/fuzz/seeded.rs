use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

const CASES: u32 = 3000;

/// Replaces a few bytes.
#[derive(Clone, Debug)]
struct Damage {
    at: Index,
    cut: usize,
    with: Vec<u8>,
}

/// `property` panics if it does not hold.
pub fn check(samples: &[impl AsRef<[u8]>], property: fn(&[u8])) {
    let samples: Vec<_> = samples.iter().map(|it| it.as_ref().to_vec()).collect();
    samples.iter().for_each(|sample| property(sample));

    // The samples' own bytes are the ones that mean something to the parser.
    let byte = prop_oneof![4 => select(samples.concat()), 1 => any::<u8>(), 1 => Just(u8::MAX)];
    let damage = (any::<Index>(), 0..3_usize, vec(byte, 0..3));
    let damage = damage.prop_map(|(at, cut, with)| Damage { at, cut, with });
    let input = (select(samples), vec(damage, 1..4)).prop_map(|(mut bytes, damages)| {
        for Damage { at, cut, with } in damages {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + cut), with);
        }
        bytes
    });
    let mut runner = TestRunner::new(ProptestConfig {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let result = runner.run(&input, |bytes| {
        property(&bytes);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}
