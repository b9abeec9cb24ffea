//! Checks the percentile search against a plain sort, and its limits on passes and memory.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Runs every pass as two threads would, and returns how many further passes it took.
fn select(series: &[Vec<u64>], room: u64) -> (Vec<Distribution>, usize) {
    let mut search = Search::new(series.iter().map(|values| {
        let mut halves = [QuantileAccumulator::default(), QuantileAccumulator::default()];
        values.iter().enumerate().for_each(|(at, value)| halves[at % 3 % 2].add(*value));
        let [mut accumulator, other] = halves;
        accumulator.merge(other);
        accumulator
    }));
    let mut passes = 0;
    while !search.is_settled() {
        let mut halves = [search.buckets(room), search.buckets(room)];
        for (index, values) in series.iter().enumerate() {
            values.iter().enumerate().for_each(|(at, value)| halves[at % 2].add(index, *value));
        }
        let [mut buckets, other] = halves;
        buckets.merge(other);
        let cells: usize = buckets.0.iter().flatten().map(|bucket| bucket.cells.len()).sum();
        assert!(cells as u64 <= room + 16 * 5 * series.len() as u64);
        search.narrow(buckets).unwrap();
        passes += 1;
    }
    (search.distributions().collect(), passes)
}

fn by_sorting(values: &[u64]) -> Distribution {
    let mut sorted = values.to_vec();
    sorted.sort();
    let n = sorted.len();
    let at = |per_mille: usize| Some(sorted[(n * per_mille).div_ceil(1000).checked_sub(1)?]);
    let sum: u128 = sorted.iter().map(|value| u128::from(*value)).sum();
    Distribution {
        count: n as u64,
        min_ns: sorted.first().copied(),
        mean_ns: (2 * sum + n as u128).checked_div(2 * n as u128).map(|mean| mean as u64),
        p50_ns: at(500),
        p90_ns: at(900),
        p95_ns: at(950),
        p99_ns: at(990),
        p999_ns: at(999),
        max_ns: sorted.last().copied(),
    }
}

fn values() -> impl Strategy<Value = Vec<u64>> {
    prop_oneof![
        vec(any::<u64>(), 0..4),
        vec(0..100u64, 500..530),
        vec(1_000_000..1_000_400u64, 0..2_000),
        vec(8_000_000..8_300_000u64, 0..2_000),
        vec((any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift), 0..2_000),
        vec(prop_oneof![Just(0), Just(1 << 40), Just((1 << 40) + 1), Just(u64::MAX)], 0..2_000),
    ]
}

/// Merges two accumulators, each of which may switch to buckets after some of its values.
fn census_of_halves(values: &[u64], economise_at: [usize; 2]) -> QuantileAccumulator {
    let mut halves = [QuantileAccumulator::exact(), QuantileAccumulator::exact()];
    for (at, value) in values.iter().enumerate() {
        halves[at % 3 % 2].add(*value);
        (0..2)
            .filter(|half| economise_at[*half] == at)
            .for_each(|half| halves[half].switch_to_buckets());
    }
    let [mut accumulator, other] = halves;
    accumulator.merge(other);
    accumulator
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_exact_census_equals_a_plain_sort_whenever_it_economises(
        values in vec(prop_oneof![8 => 0..900u64, 8 => 0..5_000u64, 1 => any::<u64>()], 0..12_000),
        economise_at in [0..30_000usize, 0..30_000usize],
    ) {
        let accumulator = census_of_halves(&values, economise_at);
        let counted: u64 = accumulator.histogram().buckets().map(|(_, count)| count).sum();
        prop_assert_eq!(counted, values.len() as u64);
        let mut search = Search::new([accumulator]);
        prop_assert!(search.is_settled() || economise_at.iter().any(|at| *at < values.len()));
        while !search.is_settled() {
            let mut buckets = search.buckets(1 << 20);
            values.iter().for_each(|value| buckets.add(0, *value));
            search.narrow(buckets).unwrap();
        }
        prop_assert_eq!(search.distributions().next(), Some(by_sorting(&values)));
    }

    #[test]
    fn percentiles_equal_a_plain_sort_in_any_room(
        series in vec(values(), 1..4),
        room in prop_oneof![Just(0), 0..1_000u64, Just(1 << 20)],
    ) {
        let expected: Vec<_> = series.iter().map(|values| by_sorting(values)).collect();
        prop_assert_eq!(select(&series, room).0, expected);
    }
}

#[test]
fn a_run_of_equal_values_takes_one_further_pass_and_no_room() {
    let mut values = vec![8_000_123; 100_000];
    values.extend([1, u64::MAX]);
    assert_eq!(select(&[values.clone()], 0), (vec![by_sorting(&values)], 1));
}

#[test]
fn values_that_change_between_passes_are_an_error() {
    let mut accumulator = QuantileAccumulator::default();
    (0..1_000).for_each(|value| accumulator.add(value * 1_000));
    let mut search = Search::new([accumulator]);
    let saw_nothing = search.buckets(1 << 20);
    assert!(search.narrow(saw_nothing).is_err());
}

#[test]
fn crowded_values_take_no_more_room_as_they_go_on_coming() {
    let mut accumulator = QuantileAccumulator::exact();
    (0..500_000).for_each(|n| accumulator.add(n * 7_919 % 4_000));
    assert!(accumulator.exact_bytes() <= 64 << 10, "{} bytes", accumulator.exact_bytes());
}
