//! What must not raise an alarm.

use super::model::*;
use crate::support::{Io, READ, Synthetic};

/// A disk whose speed is drawn anew, within a factor of 2.2, ten times in each run.
fn moody(seed: u8) -> Synthetic {
    let (mut luck, mut factor) = (luck(seed), 1.0);
    run(2_000, |n| {
        if n % 200 == 0 {
            factor = (0.8 * luck()).exp();
        }
        slowed(READ, factor * (0.8 + 0.4 * luck()))
    })
}

#[test]
fn requests_that_are_alike_in_time_do_not_count_as_independent() {
    let verdicts = Vec::from_iter((0..20).map(|pair| {
        let answer = compare(&moody(2 * pair), &moody(2 * pair + 1), &[]).is("pass");
        answer.row(&["p50", "total"])["verdict"].clone()
    }));
    // Otherwise the threshold alone would have kept it quiet.
    assert!(verdicts.iter().filter(|verdict| *verdict == "noise").count() >= 2, "{verdicts:?}");
}

fn runs(factors: &[f64]) -> Vec<Synthetic> {
    factors.iter().map(|factor| run(200, |_| slowed(READ, *factor))).collect()
}

#[test]
fn several_runs_are_judged_by_their_spread() {
    let answer = compare_runs(&runs(&[1.0, 1.6, 0.7]), &runs(&[1.5, 0.9, 1.4]), &[]);
    let answer = answer.is("pass");
    let median = answer.row(&["p50", "total"]);
    // By hand: the logarithms differ by 0.1744, with a standard error of 0.2882 and t(4) of 2.776.
    assert_eq!(median["verdict"], "noise");
    for (key, right) in [("change", 0.1906), ("change_low", -0.4651), ("change_high", 1.6498)] {
        assert!((median[key].as_f64().unwrap() - right).abs() < 0.005, "{median}");
    }
    compare_runs(&runs(&[1.0, 1.03, 0.98]), &runs(&[1.25, 1.2, 1.27]), &[])
        .is("regression, device");
    compare_runs(&runs(&[1.0, 1.03, 0.98]), &runs(&[1.25]), &[]).is("regression, device");
    compare_runs(&runs(&[1.0, 1.5]), &runs(&[2.1, 3.1]), &[]).is("inconclusive").says("more runs");
}

#[test]
fn intervals_widen_with_the_number_of_rows() {
    let width = |comms: &[&'static str]| {
        let mut rows = Vec::new();
        for comm in comms {
            rows.extend(ios(200, |_| Io { comm: Some(comm), ..READ }));
        }
        let tape = Synthetic::of(rows);
        compare(&tape, &tape, &["--by", "comm"]).row(&["a", "p50"])["change_high"].as_f64().unwrap()
    };
    assert!(width(&["a", "b", "c", "d", "e", "f", "g", "h"]) > 1.2 * width(&["a"]));
}

#[test]
fn the_output_does_not_depend_on_the_order_of_rows() {
    let rows = |every| {
        ios(3_000, |n| Io { bytes: 4096i64 << (n % every), ..slowed(READ, (n % 7 + 1) as f64) })
    };
    let (base, mut new) = (Synthetic::of(rows(2)), rows(3));
    let forwards = compare(&base, &Synthetic::of(new.clone()), &[]);
    new.reverse();
    assert_eq!(forwards.0["rows"], compare(&base, &Synthetic::of(new), &[]).0["rows"]);
}

#[test]
fn a_busy_cpu_that_delays_nearly_half_of_the_requests_hides_no_slower_device() {
    let busy = |factor| {
        run(2_000, |n| {
            let delayed_in_100 = if n / 200 % 2 == 0 { 25 } else { 60 };
            slowed(READ, if n * 37 % 100 < delayed_in_100 { 4.0 } else { factor })
        })
    };
    compare(&busy(1.0), &busy(1.0), &[]).is("pass");
    compare(&busy(1.0), &busy(1.2), &[]).is("regression, device");
}
