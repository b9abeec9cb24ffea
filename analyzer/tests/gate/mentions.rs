//! Filters and selectors that name what no run has.

use super::model::*;
use super::threads::{CALL, WAIT, waits};
use crate::support::{Io, READ, Synthetic, disk};

fn check_with(tape: &Synthetic, rules: &str, filters: &[&str]) -> Answer {
    let rules = policy(rules);
    let arguments = ["check", "--format=json", "--policy", text(rules.path())];
    Answer::of(tape.run(&[&arguments, filters].concat()))
}

#[test]
fn a_filter_that_names_nothing_is_never_a_pass() {
    let tape = steady(READ).and_waits(10, |_| WAIT);
    let budgets = ["[[budget]]\nios = 5000", "[[budget]]\nlock = '*'\nwaits = 50"];
    for (known, unknown) in [
        ("--disk=sda", "--disk=sdz"),
        ("--comm=app", "--comm=raeder"),
        ("--cgroup=/", "--cgroup=/nowhere"),
        ("--pid=100", "--pid=7"),
    ] {
        let reason = format!("no recording has {}", unknown.replace('=', " "));
        for filters in [&[unknown][..], &[known, unknown]] {
            for budget in budgets {
                check_with(&tape, budget, filters).is("inconclusive").says(&reason);
            }
            compare(&tape, &tape, filters).is("inconclusive").says(&reason);
        }
        check_with(&tape, budgets[0], &[known]).is("pass");
    }
    check_with(&tape, budgets[1], &["--from=1h"]).is("inconclusive").says("--from and --to");
    check_with(&tape, budgets[1], &["--from=1s"]).is("pass");
}

#[test]
fn a_selector_that_names_nothing_is_never_a_pass() {
    let tape = steady(READ).and_calls(100, |_| CALL);
    for (key, known) in [("disk", "sda"), ("comm", "app"), ("cgroup", "/"), ("function", "db::*")] {
        let compare_with = |name: &str| {
            let rules = policy(format!("[[row]]\n{key} = '{name}'\nthreshold = '5%'"));
            compare(&tape, &tape, &["--by=comm,cgroup", "--policy", text(rules.path())])
        };
        compare_with(known).is("pass");
        compare_with("typo").is("inconclusive").says(&format!("has the policy's {key} typo"));
    }
    let budget = "[[budget]]\nlock = '*'\ncgroup = '/nowhere'\nwaits = 0";
    check(&waits(10, |_| WAIT), budget).is("inconclusive").says("cgroup /nowhere");
}

#[test]
fn a_name_that_any_run_has_is_no_mistake_though_it_did_nothing() {
    let with_idle_disk = steady(READ).with(|manifest| manifest.disks.push(disk("sdb", &[])));
    compare(&with_idle_disk, &steady(READ), &["--disk=sda,sdb"]).is("pass");
    let writes = "[[budget]]\nop = 'write'\ncomm = 'app'\nios = 0\nbytes = 0";
    check(&with_idle_disk, writes).is("pass");
    let never_waits = steady(Io { comm: Some("reader"), ..READ }).and_waits(10, |_| WAIT);
    check(&never_waits, "[[budget]]\nlock = '*'\ncomm = 'reader'\nwaits = 0").is("pass");
}

#[test]
fn a_row_of_the_policy_is_never_passed_over_for_how_rows_are_named() {
    let volume = |factor| {
        steady(slowed(READ, factor)).with(|manifest| manifest.disks[0].alias = Some("data".into()))
    };
    let (base, new) = (volume(1.0), volume(1.3));
    let strict = |key| format!("threshold = '50%'\n[[row]]\n{key}\nthreshold = '10%'");
    for key in ["disk = 'data'", "disk = 'sda'"] {
        compare_by(&base, &new, &strict(key)).is("regression, device");
    }
    compare_by(&base, &new, &strict("comm = 'app'")).is("inconclusive").says("add --by comm");
}
