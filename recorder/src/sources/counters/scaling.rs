//! Computes the count between two readings of an event, scaled for multiplexing.

use iotape_format::tables::Count;

use crate::perf::Reading;

/// Each thread or CPU is multiplexed separately, so each is scaled separately. A thread or CPU
/// whose counter never ran is assumed to count at the rate of the others.
pub fn between(before: &[Reading], after: &[Reading]) -> Count {
    let mut sum = Count::default();
    let (mut scaled, mut seen_ns) = (0, 0);
    for (before, after) in before.iter().zip(after) {
        let raw = after.value.saturating_sub(before.value);
        let enabled_ns = after.enabled_ns.saturating_sub(before.enabled_ns);
        let running_ns = after.running_ns.saturating_sub(before.running_ns).min(enabled_ns);
        sum.raw += raw as i64;
        sum.enabled_ns += enabled_ns as i64;
        sum.running_ns += running_ns as i64;
        if let Some(value) = scale(raw, enabled_ns, running_ns) {
            scaled += value;
            seen_ns += enabled_ns;
        }
    }
    sum.value = scale(scaled, sum.enabled_ns as u64, seen_ns).map(|value| value as i64);
    sum
}

/// A thread that slept throughout was neither enabled nor running, and truly counted nothing.
fn scale(count: u64, whole_ns: u64, part_ns: u64) -> Option<u64> {
    if whole_ns == part_ns {
        return Some(count);
    }
    (u128::from(count) * u128::from(whole_ns)).checked_div(part_ns.into()).map(|it| it as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic readings, since multiplexing needs a PMU.
    fn value_of(growth: &[(u64, u64, u64)]) -> Option<i64> {
        let start = Reading { value: 7, enabled_ns: 50, running_ns: 20 };
        let after = growth.iter().map(|(value, enabled_ns, running_ns)| Reading {
            value: start.value + value,
            enabled_ns: start.enabled_ns + enabled_ns,
            running_ns: start.running_ns + running_ns,
        });
        between(&vec![start; growth.len()], &Vec::from_iter(after)).value
    }

    #[test]
    fn each_cpu_is_scaled_by_its_own_share() {
        assert_eq!(value_of(&[(100, 10, 10)]), Some(100));
        assert_eq!(value_of(&[(100, 40, 10), (10, 40, 40)]), Some(410));
        assert_eq!(value_of(&[(100, 40, 20), (0, 40, 0)]), Some(400));
        assert_eq!(value_of(&[(4 << 40, 1 << 40, 1 << 39)]), Some(8 << 40));
    }

    #[test]
    fn a_counter_that_never_ran_has_no_value_but_a_sleeping_thread_counts_0() {
        assert_eq!(value_of(&[(0, 40, 0)]), None);
        assert_eq!(value_of(&[(0, 40, 0), (0, 0, 0)]), None);
        assert_eq!(value_of(&[(0, 0, 0)]), Some(0));
    }
}
