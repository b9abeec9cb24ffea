//! One live scenario of each kind. `iotape-bench-stalls` plays many more.

use iotape_tests::needs_root;
use iotape_tests::scenarios::{CAUSES, KINDS, Score, play};

/// A busy machine can stop the fault disk in the middle of a scenario, and a pause that happens to
/// catch a flush is truly a slow flush. Neither happens to three seeds in a row.
const ATTEMPTS: u64 = 3;

/// `kind` is a seed's remainder, and every second round of seeds has the same steady loads.
fn assert_judged_right(kind: u64, name: &str) {
    let mut failures = Vec::new();
    for attempt in 0..ATTEMPTS {
        let (tape, truth) = play(kind + attempt * 2 * KINDS);
        assert_eq!(truth.name, name);
        let score = Score::of(tape.path(), &truth);
        let is_right = match name.starts_with("steady") {
            true => score.spurious.is_empty(),
            false => !score.outcomes.is_empty() && score.outcomes.iter().all(|one| one.passes()),
        };
        if is_right {
            return;
        }
        failures.push(score);
    }
    panic!("{name}: {failures:#?}");
}

#[test]
fn each_injected_fault_is_found_with_its_cause_and_start() {
    needs_root!();
    (0..).zip(CAUSES).for_each(|(kind, cause)| assert_judged_right(kind, cause));
}

#[test]
fn steady_loads_make_no_stall() {
    needs_root!();
    assert_judged_right(6, "steady, saturated");
    assert_judged_right(7, "steady, mixed sizes");
}
