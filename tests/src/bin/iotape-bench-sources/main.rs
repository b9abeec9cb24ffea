//! Measures each source besides `block` beside its peer. docs/performance.md has the figures.
//!
//! Each load is tests/subjects/load.c on one CPU, traced by its PID, and every tracer takes a turn
//! in each round. `perf record` runs with its defaults, so its cost includes a pass over its file
//! for build IDs. It stands in for biostacks, which needs kprobes or fentry.
//!
//! `waits` has no peer, so each of its loads is compared with the same load under no recorder, just
//! before and after. Shares of real programs are of one stretch of time, in which perf copies 64
//! KiB of stack, and a difference is the largest for any function that both name.

mod cases;
mod profiles;
mod table;
mod trial;
mod waits;

use std::env;
use std::process::ExitCode;

use iotape_tests::bench::{Verdict, conclude};
use iotape_tests::{MIB, Recorder, ScratchDisk, Subject, guest, in_guest, is_root, run};

const SYSTEM: &str = "system";
/// Recording every process belongs in a guest, where all of them are the benchmark's.
const IN_GUEST: &str = "futex-in-guest";

fn main() -> ExitCode {
    if !is_root() {
        eprintln!("usage: iotape-bench-sources [SOURCE]... [{IN_GUEST}]\nIt needs root.");
        return ExitCode::from(2);
    }
    let asked = Vec::from_iter(env::args().skip(1));
    let is_asked = |name: &str| asked.is_empty() || asked.iter().any(|it| it == name);
    let subject = Subject::build("load.c", &[]);
    if in_guest() {
        table::compare(&cases::futex_with_whole_host(), &subject);
        return ExitCode::SUCCESS;
    }
    let disk = ScratchDisk::new(64 * MIB);
    let cases = cases::all(&disk).into_iter().filter(|case| is_asked(case.source));
    let mut verdicts = Vec::from_iter(cases.filter_map(|case| table::compare(&case, &subject)));
    verdicts.extend(is_asked("waits").then(|| waits::costs(&subject)).into_iter().flatten());
    verdicts.extend(is_asked("profiles").then(profiles::against_perf).into_iter().flatten());
    verdicts.extend(is_asked(SYSTEM).then(system_cost));
    if is_asked(IN_GUEST) {
        let mut in_guest = guest::for_benchmark();
        print!(
            "\nIn a guest:\n{}",
            run(in_guest.arg(env::current_exe().expect("find this program")))
        );
    }
    conclude(&verdicts)
}

/// The whole recorder's CPU time, from its start to its end.
fn system_cost() -> Verdict {
    let tape = Recorder::run(&["--without", "block", "--", "sleep", "60"]);
    let percent =
        tape.manifest()["recorder"]["cpu_ns"].as_f64().expect("its CPU time") / 60e9 * 100.0;
    let measured = format!("{percent:.3}%");
    Verdict { target: "system costs under 0.5% of one core", measured, is_met: Some(percent < 0.5) }
}
