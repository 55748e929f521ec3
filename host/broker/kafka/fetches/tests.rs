use super::sizing::*;

const MIB: usize = 1 << 20;

fn sizing() -> Sizing {
    let most = Limits {
        fetch_bytes: MIB,
        queued_messages: 100_000,
    };
    Sizing::new(most, MIB)
}

/// Reads 1,000 fetches from a backlog whose messages take `wire` bytes there and `each` in memory.
/// Gives the most that was queued.
fn drain(sizing: &mut Sizing, wire: usize, each: usize) -> usize {
    let (mut left, mut heaviest) = (0, 0);
    for _ in 0..1000 {
        left += (sizing.limits.fetch_bytes / wire).max(1);
        heaviest = heaviest.max(left * each);
        while left >= sizing.limits.queued_messages {
            let messages = left.min(100);
            left -= messages;
            let pull = Pull {
                messages,
                bytes: messages * each,
                left,
            };
            sizing.note(pull, || true);
        }
    }
    heaviest
}

#[test]
fn an_uncompressed_backlog_is_read_in_the_largest_fetches() {
    let mut sizing = sizing();
    drain(&mut sizing, 290, 650);
    assert_eq!(sizing.limits.fetch_bytes, MIB);
}

#[test]
fn the_queue_stays_near_its_budget_whatever_messages_weigh() {
    for (wire, each) in [(290, 650), (8, 650), (2, 650), (8, 360), (100_000, 100_400)] {
        let heaviest = drain(&mut sizing(), wire, each);
        assert!((MIB..12 * MIB).contains(&heaviest), "{wire}: {heaviest}");
    }
}

#[test]
fn fetches_shrink_when_compression_begins() {
    let mut sizing = sizing();
    drain(&mut sizing, 290, 650);
    drain(&mut sizing, 8, 650);
    assert!(drain(&mut sizing, 8, 650) < 12 * MIB);
}

#[test]
fn a_trickle_does_not_prepare_a_large_fetch() {
    let mut sizing = sizing();
    drain(&mut sizing, 290, 650);
    let pull = Pull {
        messages: 1,
        bytes: 650,
        left: 0,
    };
    for _ in 0..100_000 {
        sizing.note(pull, || false);
    }
    assert_eq!(sizing.limits.fetch_bytes, LEAST_BYTES);
}
