//! Checks the percentiles against a plain sort, and the limits on rounds and memory.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::merge::merged;
use crate::query::{Accumulator, Distribution, Quantiles, Statistic};

type Figures = (u64, [Option<u64>; 8]);

/// Adds the series in turns, as scans do. Returns the distributions and the number of rounds.
fn find(series: &[Vec<u64>], max_bytes: usize) -> (Vec<Distribution>, usize) {
    let mut quantiles = Quantiles::within(max_bytes);
    for round in 1.. {
        let longest = series.iter().map(Vec::len).max().unwrap_or(0);
        for start in (0..=longest).step_by(300) {
            for (number, values) in series.iter().enumerate() {
                let rest = values.get(start..).unwrap_or_default();
                quantiles.add(number, &rest[..rest.len().min(300)]);
                assert!(quantiles.bytes <= max_bytes.max(32 << 10), "{}", quantiles.bytes);
            }
        }
        if quantiles.end_round().unwrap() {
            return (quantiles.into_distributions().take(series.len()).collect(), round);
        }
    }
    unreachable!()
}

fn figures(distribution: &Distribution) -> Figures {
    assert_eq!(distribution.histogram().map(|(_, count)| count).sum::<u64>(), distribution.count);
    (distribution.count, Statistic::ALL.map(|statistic| distribution.get(statistic)))
}

fn by_sorting(values: &[u64]) -> Figures {
    let mut sorted = values.to_vec();
    sorted.sort();
    let n = sorted.len();
    let at = |per_mille: usize| Some(sorted[(n * per_mille).div_ceil(1000).checked_sub(1)?]);
    let sum: u128 = sorted.iter().map(|value| u128::from(*value)).sum();
    let mean = (2 * sum + n as u128).checked_div(2 * n as u128).map(|mean| mean as u64);
    let (min, max) = (sorted.first().copied(), sorted.last().copied());
    (n as u64, [min, mean, at(500), at(900), at(950), at(990), at(999), max])
}

fn values() -> impl Strategy<Value = Vec<u64>> {
    prop_oneof![
        vec(any::<u64>(), 0..4),
        vec(0..100u64, 500..530),
        vec(1_000_000..1_000_400u64, 0..2_000),
        vec(8_000_000..8_300_000u64, 0..2_000),
        vec((any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift), 0..2_000),
        vec(prop_oneof![Just(0), Just(1 << 40), Just((1 << 40) + 1), Just(u64::MAX)], 0..2_000),
        vec(prop_oneof![8 => 0..900u64, 8 => 0..5_000u64, 1 => any::<u64>()], 0..12_000),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 192,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn percentiles_equal_a_plain_sort_in_any_memory(
        series in vec(values(), 1..5),
        max_bytes in prop_oneof![Just(0), 0..100_000usize, Just(MAX_BYTES)],
    ) {
        let (found, rounds) = find(&series, max_bytes);
        let expected = Vec::from_iter(series.iter().map(|values| by_sorting(values)));
        prop_assert_eq!(Vec::from_iter(found.iter().map(figures)), expected);
        prop_assert!(rounds == 1 || max_bytes < MAX_BYTES);
    }

    #[test]
    fn merged_accumulators_count_as_one_would(first in values(), second in values()) {
        let accumulate = |values: &[u64]| {
            let mut accumulator = Accumulator::default();
            accumulator.add(values);
            accumulator
        };
        let counts = |accumulator: Accumulator| {
            let mut counts = Vec::from_iter(accumulator.counts().filter(|(_, count)| *count > 0));
            counts.sort();
            (counts, accumulator.without_percentiles())
        };
        let both = merged([accumulate(&first), accumulate(&second)]);
        prop_assert_eq!(counts(both), counts(accumulate(&[first, second].concat())));
    }
}

#[test]
fn a_run_of_equal_values_takes_one_further_round_and_no_memory() {
    let mut values = vec![8_000_123; 100_000];
    values.extend([1, u64::MAX]);
    let (found, rounds) = find(&[values.clone()], 0);
    assert_eq!((figures(&found[0]), rounds), (by_sorting(&values), 2));
}

#[test]
fn short_series_that_do_not_fit_together_take_turns() {
    let series = Vec::from_iter((0..200).map(|step| Vec::from_iter((0..100).map(|it| it * step))));
    // The values take 160 kB, in vectors with room for 205 kB.
    let (found, rounds) = find(&series, 100_000);
    assert!(found.iter().map(figures).eq(series.iter().map(|values| by_sorting(values))));
    assert_eq!(rounds, 3);
}

#[test]
fn values_that_change_between_rounds_are_an_error() {
    let mut quantiles = Quantiles::within(0);
    quantiles.add(0, &Vec::from_iter((0..1_000).map(|value| value * 1_000)));
    assert!(!quantiles.end_round().unwrap());
    assert!(quantiles.end_round().is_err());
}

#[test]
fn crowded_values_take_no_more_memory_as_they_go_on_coming() {
    let mut accumulator = Accumulator::exact();
    (0..500_000).for_each(|n| accumulator.add(&[n * 7_919 % 4_000]));
    assert!(accumulator.bytes() <= 64 << 10, "{} bytes", accumulator.bytes());
}
