//! What is a regression, and what it is put down to.

use serde_json::json;

use super::model::*;
use crate::support::{Io, MS, READ, SECOND, Synthetic, disk, pick};

const LARGE: Io = Io { bytes: 1 << 20, device_ns: Some(4 * MS), ..READ };

#[test]
fn rows_hold_the_exact_percentiles_and_an_interval_around_the_change() {
    let (base, new) = (steady(READ), steady(slowed(READ, 1.25)));
    let answer =
        compare(&base, &new, &[]).is("regression, device").says("run-to-run noise is unknown");
    for (side, tape) in [("base_ns", &base), ("new_ns", &new)] {
        let exact = &tape.json(&["latency"])["rows"][0];
        for metric in ["p50", "p99", "p999"] {
            assert_eq!(answer.row(&[metric, "total"])[side], exact[format!("{metric}_ns")]);
        }
    }
    let median = answer.row(&["p50", "total"]);
    let [low, high] = ["change_low", "change_high"].map(|key| median[key].as_f64().unwrap());
    assert_eq!(median["change"], 0.25);
    assert!(0.22 < low && low < 0.25 && 0.25 < high && high < 0.28, "{median}");
    assert_eq!(answer.row(&["p999", "total"])["verdict"], "too-few-samples");
    assert_eq!(compare(&new, &base, &[]).is("pass").row(&["p50", "total"])["verdict"], "better");
}

#[test]
fn a_rise_must_exceed_both_the_threshold_and_the_floor() {
    let (base, new) = (steady(READ), steady(slowed(READ, 1.08)));
    compare(&base, &new, &[]).is("pass");
    compare(&base, &new, &["--threshold", "5%"]).is("regression, device");
    compare(&base, &new, &["--threshold", "5%", "--min-delta", "100us"]).is("pass");
    compare(&base, &steady(slowed(READ, 3.0)), &["--threshold", "off"]).is("pass");
}

#[test]
fn parts_explain_and_gate_only_if_the_policy_says_so() {
    let queued = |ns| steady(Io { queue_ns: Some(ns), ..READ });
    let (base, new) = (queued(1_000), queued(3_000));
    assert_eq!(compare(&base, &new, &[]).is("pass").row(&["p50", "queue"])["verdict"], "pass");
    compare_by(&base, &new, "[[row]]\npart = 'queue'\nthreshold = '50%'").is("regression, queue");
    let answer = compare(&base, &queued(MS / 2), &[]).is("regression, queue");
    assert_eq!(answer.row(&["p50", "queue"])["verdict"], "worse");
}

#[test]
fn a_queue_that_grows_with_a_slower_device_is_the_devices_fault() {
    let deep = |ns| steady(Io { queue_ns: Some(3 * ns), device_ns: Some(ns), ..READ });
    compare(&deep(MS), &deep(MS * 5 / 4), &[]).is("regression, device");
}

#[test]
fn slower_flushes_are_blamed_before_the_reads_that_wait_behind_them() {
    let with_flushes_of = |ns| {
        run(4_000, |n| match n % 20 {
            0 => Io { flush_ns: Some(ns), ..FLUSH },
            1 => Io { device_ns: Some(MS + ns), ..READ },
            _ => READ,
        })
    };
    let answer =
        compare(&with_flushes_of(MS), &with_flushes_of(8 * MS), &[]).is("regression, flush");
    assert_eq!(answer.row(&["read", "p99", "total"])["verdict"], "regression");
}

#[test]
fn a_slow_tail_is_caught_while_the_median_stands() {
    let tail = |factor| run(3_000, |n| if n % 50 == 0 { slowed(READ, factor) } else { READ });
    let answer = compare(&tail(1.0), &tail(9.0), &[]).is("regression, device");
    assert_eq!(answer.row(&["p50", "total"])["verdict"], "pass");
    // One run a side cannot vouch for a small change in a tail, unless the policy asks.
    compare(&tail(1.0), &tail(1.4), &[]).is("pass");
    compare_by(&tail(1.0), &tail(1.4), "[[row]]\nmetric = 'p99'\nthreshold = '10%'")
        .is("regression, device");
}

fn mixed(large_in_five: i64, large: Io, factor: f64) -> Synthetic {
    run(3_000, |n| slowed(if n % 5 < large_in_five { large } else { READ }, factor))
}

#[test]
fn another_mix_of_size_process_or_op_is_a_workload_change() {
    let answer = compare(&mixed(1, LARGE, 1.0), &mixed(4, LARGE, 1.0), &[]).is("pass, workload");
    assert_eq!(answer.row(&["p50", "total"])["verdict"], "workload");
    assert_eq!(
        pick(&answer.0["mix"], &["value", "base_share", "new_share"]),
        json!([["4 KiB", 0.8, 0.2], ["1 MiB", 0.2, 0.8]])
    );
    for other in [Io { comm: Some("scan"), ..slowed(READ, 4.0) }, slowed(WRITE, 4.0)] {
        compare(&mixed(1, other, 1.0), &mixed(4, other, 1.0), &[]).is("pass, workload");
    }
    compare(&mixed(0, LARGE, 1.0), &mixed(3, LARGE, 1.0), &[]).is("pass, workload");
}

#[test]
fn neither_a_lighter_mix_nor_a_new_name_hides_a_slower_device() {
    compare(&mixed(4, LARGE, 1.0), &mixed(1, LARGE, 1.3), &[]).is("regression, device");
    let renamed = steady(Io { comm: Some("app2"), ..slowed(READ, 1.3) });
    compare(&steady(READ), &renamed, &[]).is("regression, device");
}

#[test]
fn a_median_in_the_gap_between_two_sizes_neither_hides_a_slower_device_nor_feigns_one() {
    let half_large = |small_ones, factor| {
        run(2_000, |n| slowed(if n * 7 % 2_000 < small_ones { READ } else { LARGE }, factor))
    };
    let answer = compare(&half_large(1_005, 1.0), &half_large(995, 1.0), &[]).is("pass");
    assert!(answer.row(&["p50", "total"])["change"].as_f64().unwrap() > 2.0);
    compare(&half_large(995, 1.0), &half_large(1_005, 1.25), &[]).is("regression, device");
}

#[test]
fn sizes_with_nothing_alike_cannot_be_judged() {
    compare(&steady(READ), &steady(LARGE), &[])
        .is("inconclusive, workload")
        .says("more than doubled");
}

#[test]
fn by_finds_one_slow_process_among_many_and_pools_kernel_workers() {
    let with = |worker, factor| {
        run(900, |n| match n % 10 {
            0 => Io { comm: Some(worker), cgroup: Some("/db"), ..slowed(READ, factor) },
            _ => READ,
        })
    };
    let (base, new) = (with("kworker/u4:1", 1.0), with("kworker/u4:7", 1.5));
    compare(&base, &new, &[]).is("pass");
    for (key, value) in [("comm", "kworker"), ("cgroup", "/db")] {
        let answer = compare(&base, &new, &["--by", key]).is("regression, device");
        assert_eq!(answer.row(&[value, "p50", "total"])["verdict"], "regression");
    }
}

#[test]
fn new_errors_are_a_regression_and_a_steady_rate_is_not() {
    let failing =
        |count, every| run(count, |n| Io { error: if n % every == 7 { 5 } else { 0 }, ..READ });
    compare(&steady(READ), &failing(2_000, 2_000), &[]).is("regression, device");
    compare(&steady(READ), &failing(2_000, 2_000), &["--threshold", "off"])
        .is("regression, device");
    compare(&failing(2_000, 100), &failing(4_000, 100), &[]).is("pass");
    compare(&failing(2_000, 100), &failing(2_000, 80), &[]).is("pass");
    compare(&failing(2_000, 100), &failing(2_000, 10), &[]).is("regression, device");
}

#[test]
fn one_long_stall_or_a_hang_is_caught_though_no_percentile_moves() {
    let stalled = |state, ns| {
        let mut rows = ios(2_000, |_| READ);
        rows.retain(|io| !(3 * SECOND - 2 * MS..3 * SECOND + ns).contains(&io.at_ns));
        rows.push(Io { at_ns: 3 * SECOND, device_ns: Some(ns), state, ..READ });
        Synthetic::of(rows)
    };
    for new in [stalled("done", SECOND), stalled("unfinished", 2 * SECOND)] {
        let answer = compare(&steady(READ), &new, &[]).is("regression, device");
        assert_eq!(answer.row(&["stall_time"])["verdict"], "regression");
        assert_eq!(answer.row(&["p99", "total"])["verdict"], "pass");
        check(&new, "[[budget]]\nstall_time = '500ms'").is("regression, device");
        check(&new, "[[budget]]\nmax = '500ms'").is("regression, device");
    }
    compare(&steady(READ), &stalled("done", 100 * MS), &[]).is("pass");
}

fn on_disks(names: [&'static str; 2], factor: f64) -> Synthetic {
    let nth = |n| match n % 2 {
        0 => Io { disk: names[0], ..READ },
        _ => Io { disk: names[1], ..slowed(READ, factor) },
    };
    run(400, nth).with(|manifest| manifest.disks = names.map(|name| disk(name, &[])).into())
}

#[test]
fn disks_are_matched_when_alone_by_name_or_as_told() {
    compare(&on_disks(["sda"; 2], 1.0), &on_disks(["vdb"; 2], 1.0), &[]).is("pass");
    let (base, new) = (on_disks(["sda", "sdb"], 1.0), on_disks(["sda", "vdb"], 2.0));
    compare(&base, &new, &[]).is("inconclusive").says("--match sdb=vdb");
    for options in [&[][..], &["--disk", "sdb"], &["--disk", "vdb"]] {
        let options = [&["--match", "/dev/sdb=vdb"], options].concat();
        let answer = compare(&base, &new, &options).is("regression, device");
        assert_eq!(answer.row(&["vdb", "p50", "total"])["verdict"], "regression");
    }
    let (base, swapped) = (on_disks(["sda", "sdb"], 2.0), on_disks(["sdb", "sda"], 2.0));
    compare(&base, &swapped, &["--match", "sda=sdb,sdb=sda"]).is("pass");
    let error = base.run(&["compare", text(new.path()), "--match", "sdz=vdb"]).failure();
    assert!(error.contains("sdz") && error.contains("sda, sdb"), "{error}");
}

#[test]
fn what_differs_in_the_manifests_is_listed() {
    let set_up = |kernel: &str, scheduler: &str| {
        steady(READ).with(|manifest| {
            manifest.kernel = kernel.into();
            let queue = [("scheduler", scheduler), ("nr_requests", "64")];
            manifest.disks[0].queue = queue.map(|(key, value)| (key.into(), value.into())).into();
        })
    };
    let answer = compare(&set_up("6.1", "none"), &set_up("6.12", "bfq"), &[]).is("pass");
    assert_eq!(
        pick(&answer.0["differences"], &["disk", "setting", "base", "new"]),
        json!([[null, "kernel", "6.1", "6.12"], ["sda", "scheduler", "none", "bfq"]])
    );
}
