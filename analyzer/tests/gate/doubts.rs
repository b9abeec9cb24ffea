//! What must not pass.

use std::fs;

use iotape_format::Manifest;

use super::model::*;
use crate::support::{Interval, Io, READ, Synthetic};

fn losing(lost: i64, io: Io) -> Synthetic {
    Synthetic::new([Interval { lost, ..ios(2_000, |_| io).into() }])
}

#[test]
fn too_much_loss_settles_nothing_but_a_count_that_is_already_over() {
    let answer = compare(&steady(READ), &losing(5, READ), &[]).is("pass");
    assert_eq!(answer.0["recording"]["lost"], 5);
    compare_by(&steady(READ), &losing(5, READ), "max_loss = 0").is("inconclusive");
    for io in [READ, slowed(READ, 2.0)] {
        compare(&steady(READ), &losing(100, io), &[]).is("inconclusive").says("100 of 2,100 rows");
    }
    check(&losing(100, READ), "[[budget]]\nios = 5000").is("inconclusive");
    check(&losing(100, READ), "[[budget]]\nios = 1000").is("regression, workload");
}

#[test]
fn broken_or_differently_filtered_recordings_are_inconclusive() {
    type Flaw = fn(&mut Manifest);
    let flaws: [(Flaw, &str); 7] = [
        (|manifest| manifest.ended = None, "did not end cleanly"),
        (|manifest| manifest.options.command = vec!["job".into()], "before its command ended"),
        (|manifest| manifest.options.only_slower_ns = Some(1), "--only-slower"),
        (|manifest| manifest.options.pids = vec![100], "with --pid"),
        (|manifest| manifest.options.cgroup = Some("/db".into()), "with --cgroup"),
        (|manifest| manifest.options.partitions = vec!["sda1".into()], "a partition"),
        (|manifest| manifest.options.sync = true, "with --sync"),
    ];
    let sound = steady(READ);
    for (flaw, words) in flaws {
        let flawed = steady(READ).with(flaw);
        compare(&sound, &flawed, &[]).is("inconclusive").says(words);
        compare(&flawed, &sound, &[]).is("inconclusive").says(words);
    }
    let damaged = Synthetic::new([ios(2_000, |_| READ), ios(10, |_| READ)]);
    fs::write(damaged.file("block/000001.parquet"), "PAR1").unwrap();
    compare(&sound, &damaged, &[]).is("inconclusive").says("damaged");
}

#[test]
fn too_little_to_compare_is_inconclusive() {
    let (sound, empty) = (steady(READ), Synthetic::of([]));
    compare(&sound, &run(10, |_| READ), &[]).is("inconclusive").says("too few samples");
    compare(&sound, &Synthetic::of([READ; 500]), &[]).is("inconclusive").says("one burst");
    compare(&sound, &steady(WRITE), &[])
        .is("inconclusive, workload")
        .says("the base has sda read, and the new side sda write");
    for (base, new) in [(&sound, &empty), (&empty, &sound), (&empty, &empty)] {
        compare(base, new, &[]).is("inconclusive").says("0% of the requests");
        compare_by(base, new, "threshold = 'off'\n[[budget]]\nios = '+5%'").is("inconclusive");
    }
    compare(&sound, &sound, &["--comm", "typo"]).is("inconclusive");
}

#[test]
fn time_that_was_not_observed_is_never_taken_for_0() {
    let blind = |factor| steady(Io { queue_ns: None, ..slowed(READ, factor) });
    let answer = compare(&steady(READ), &blind(1.0), &[]).is("inconclusive").says("not observed");
    assert_eq!(answer.row(&["p50", "queue"])["verdict"], "unobserved");
    check(&blind(1.0), "[[budget]]\np50 = '1s'").is("inconclusive");
    let on_device = "[[row]]\npart = 'device'\nthreshold = '10%'";
    compare_by(&blind(1.0), &blind(1.0), on_device).is("pass");
    compare_by(&blind(1.0), &blind(1.5), on_device).is("regression, device");
}

#[test]
fn a_thin_tail_blocks_a_verdict_only_if_the_policy_names_it() {
    let tape = steady(READ);
    compare_by(&tape, &tape, "[[row]]\nop = 'read'\nthreshold = '20%'").is("pass");
    for rules in ["[[row]]\nmetric = 'p999'\nthreshold = '20%'", "[[budget]]\np999 = '1s'"] {
        compare_by(&tape, &tape, rules).is("inconclusive").says("10,000");
        compare_by(&tape, &steady(slowed(READ, 2.0)), rules).is("regression, device");
    }
    let idle = "[[row]]\nop = 'write'\nthreshold = '20%'\n";
    compare_by(&tape, &tape, idle).is("pass").says("matches no row");
    compare_by(&tape, &tape, &format!("{idle}metric = 'p50'")).is("inconclusive");
}

#[test]
fn a_job_that_failed_meets_no_budget() {
    let ended_with = |status| {
        steady(READ).with(|manifest| manifest.ended.as_mut().unwrap().status = Some(status))
    };
    check(&ended_with(0), "[[budget]]\nios = 5000").is("pass");
    check(&ended_with(137), "[[budget]]\nios = 5000").is("inconclusive").says("status 137");
}

#[test]
fn a_slowdown_in_only_some_runs_does_not_pass_as_noise() {
    let runs = |factors: [f64; 3]| factors.map(|factor| steady(slowed(READ, factor)));
    compare_runs(&runs([1.0, 1.01, 0.99]), &runs([1.05, 10.0, 10.0]), &[]).is("inconclusive");
}

#[test]
fn a_disk_that_became_too_slow_to_give_enough_samples_does_not_pass() {
    let reads_and =
        |writes, write| Synthetic::of([ios(20_000, |_| READ), ios(writes, |_| write)].concat());
    let base = reads_and(2_000, WRITE);
    compare(&base, &reads_and(19, slowed(WRITE, 5.0)), &[]).is("inconclusive").says("doubled");
    compare(&base, &reads_and(19, WRITE), &[]).is("pass");
}

#[test]
fn requests_that_hang_do_not_escape_a_percentile_budget() {
    let hanging = |one_in| {
        run(3_000, |n| if n % one_in == 0 { Io { state: "unfinished", ..READ } } else { READ })
    };
    check(&hanging(20), "[[budget]]\np99 = '5ms'").is("inconclusive").says("never finished");
    check(&hanging(1_000), "[[budget]]\np99 = '5ms'").is("pass");
}
