use super::*;

fn failure<'a>(kind: &'a str, reason: &'a str) -> Repeat<'a> {
    Repeat {
        level: Level::WARN,
        pipeline: Some("billing"),
        plugin: None,
        line: "will retry",
        kind: Some(kind),
        reason,
    }
}

/// How many of them are logged.
fn admit(all: &mut Group, count: u64, reason: impl Fn(u64) -> String) -> u64 {
    let logged = (0..count).filter(|&n| all.admit(failure("down", &reason(n))));
    logged.count() as u64
}

fn summaries(all: &mut Group, ending: Ending) -> Vec<Storm> {
    let mut storms = Vec::new();
    all.end_period(ending, &mut |storm| storms.push(storm.clone()));
    storms
}

fn counts(all: &mut Group) -> Vec<(u64, u64, bool)> {
    let storms = summaries(all, Ending::Calm).into_iter();
    storms.map(|it| (it.left_out, it.total, it.over)).collect()
}

fn same(_: u64) -> String {
    "the bank answers 503".into()
}

/// Another word of letters for each number.
fn name(n: u64) -> String {
    let letter = |digit: u8| char::from(digit - b'0' + b'a');
    n.to_string().bytes().map(letter).collect()
}

#[test]
fn a_trickle_is_logged_whole_and_then_forgotten() {
    let mut all = Group::default();
    for _ in 0..3 {
        assert_eq!(admit(&mut all, 10, same), 10);
        assert_eq!(counts(&mut all), []);
        assert!(all.subgroups.is_empty());
    }
}

#[test]
fn a_storm_is_counted_each_period_and_once_more_when_it_ends() {
    let mut all = Group::default();
    assert_eq!(admit(&mut all, 1000, same), 10);
    assert_eq!(counts(&mut all), [(990, 990, false)]);
    assert_eq!(admit(&mut all, 500, same), 0);
    assert_eq!(counts(&mut all), [(500, 1490, false)]);
    assert_eq!(admit(&mut all, 2, same), 0);
    assert_eq!(counts(&mut all), [(2, 1492, true)]);
    assert_eq!(admit(&mut all, 1, same), 1);
}

#[test]
fn a_storm_hides_no_other_failure() {
    let mut all = Group::default();
    admit(&mut all, 1000, same);
    assert!(all.admit(failure("down", "the bank answers 401")));
    assert!(all.admit(failure("timeout", &same(0))));
    assert!(all.admit(Repeat {
        pipeline: Some("shipping"),
        ..failure("down", &same(0))
    }));
}

#[test]
fn reasons_that_quote_ids_are_one_storm_and_hide_no_other_wording() {
    let mut all = Group::default();
    let logged = admit(&mut all, 1000, |n| format!("order ab-{n:x}0 is late"));
    assert_eq!(logged, 14);
    assert!(all.admit(failure("down", "order 7 is unknown")));
    let [storm] = &summaries(&mut all, Ending::All)[..] else {
        panic!("one storm was expected");
    };
    assert_eq!((storm.total, storm.varied, storm.over), (986, true, true));
}

#[test]
fn endless_wordings_are_bounded_and_hide_no_other_kind() {
    let mut all = Group::default();
    assert_eq!(admit(&mut all, 1000, name), 18);
    assert!(all.admit(failure("timeout", "too slow")));
    assert_eq!(counts(&mut all), [(982, 982, false)]);
}

#[test]
fn endless_kinds_are_bounded() {
    let mut all = Group::default();
    let logged = (0..1000).filter(|&n| all.admit(failure(&name(n), "no")));
    assert_eq!(logged.count(), 26);
    assert_eq!(counts(&mut all), [(974, 974, false)]);
}
