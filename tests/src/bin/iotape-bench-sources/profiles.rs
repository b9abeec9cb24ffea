//! Samples four real programs beside `perf record --call-graph dwarf`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use iotape_format::demangle;
use iotape_format::tables::TRUNCATED;
use iotape_tests::bench::{Verdict, meter};
use iotape_tests::{Child, Postgres, Recorder, Signal, Tape, checkout, run, wait_until};

const LENGTH: Duration = Duration::from_secs(20);
/// The tracers differ a little in frequency, so that their samples do not keep step.
const OURS: &str = "--without=block,system --with=cpu --frequency=999 --target";
const THEIRS: &str = "record -qBN --no-bpf-event -F 997 --call-graph";
/// perf's own 8 KiB of stack would leave out the outer callers.
const WHOLE_STACKS: &str = "dwarf,65528";

const PYTHON: &str = "import json, re
while True:
    text = json.dumps([{'id': n, 'name': f'user{n}'} for n in range(2000)])
    sorted(re.findall(r'user(\\d+)', text), key=int), json.loads(text)";

/// A sample's functions from the innermost, without inlined ones. `None` is one without a name.
type Stack = Vec<Option<String>>;

struct Figures {
    whole_percent: f64,
    /// The largest difference from perf in any function's share, in points.
    self_points: f64,
    /// `None` if perf itself lost the outer callers.
    children_points: Option<f64>,
    cost_ratio: f64,
    size_ratio: f64,
}

pub fn against_perf() -> Vec<Verdict> {
    println!("\n| Program | Whole | Self | Children | CPU, ms | perf's | File, kB | perf's |");
    let folder = tempfile::tempdir().expect("create a folder for the servers");
    let all = [postgres, redis, python, rustfmt].map(|profile| profile(folder.path()));
    let at_most = |target, of: fn(&Figures) -> Option<f64>, most| Verdict {
        target,
        measured: all.each_ref().map(|it| spell(of(it), 3)).join(", "),
        is_met: Some(all.iter().filter_map(of).all(|figure| figure <= most)),
    };
    vec![
        at_most("at most 5% of stacks are truncated", |it| Some(100.0 - it.whole_percent), 5.0),
        at_most("self shares are within 3 points of perf's", |it| Some(it.self_points), 3.0),
        at_most("so are children's shares", |it| it.children_points, 3.0),
        at_most("the recorder takes at most perf's CPU time", |it| Some(it.cost_ratio), 1.0),
        at_most("its file is at most a tenth of perf's", |it| Some(it.size_ratio), 0.1),
    ]
}

fn postgres(folder: &Path) -> Figures {
    let server = Postgres::start(folder, "postgres", 4, &[], Command::new);
    let _load = Child::spawn(server.client("pgbench").args(["-n", "-S", "-T", "3600"]));
    let backend =
        || server.sql("select pid from pg_stat_activity where query like 'SELECT abalance%'");
    wait_until("pgbench connects", || !backend().is_empty());
    measure("PostgreSQL", backend().trim().parse().expect("one backend"))
}

fn redis(folder: &Path) -> Figures {
    let socket = folder.join("redis");
    // Debian's redis-server is a link to this, which goes by the name that it is given.
    let program = iotape_tests::renamed("redis-check-rdb", "redis-server", folder);
    let options = ["--port", "0", "--save", "", "--unixsocket"];
    let server = Child::spawn(Command::new(program).args(options).arg(&socket).current_dir(folder));
    wait_until("Redis starts", || socket.exists());
    let load = ["-q", "-l", "-P", "16", "-r", "10000", "-t", "set,get,zadd,hset", "-s"];
    let _load = Child::spawn(Command::new("redis-benchmark").args(load).arg(&socket));
    measure("Redis", server.pid())
}

fn python(_: &Path) -> Figures {
    let python = Child::spawn(Command::new("/usr/bin/python3").args(["-c", PYTHON]));
    measure("Python", python.pid())
}

fn rustfmt(_: &Path) -> Figures {
    let program = run(Command::new("rustup").args(["which", "rustfmt"]).current_dir(checkout()));
    let again =
        "while :; do \"$0\" --edition 2024 --emit stdout analyzer/src/lib.rs >/dev/null; done";
    let mut shell = Command::new("sh");
    let shell = Child::spawn(shell.args(["-c", again, program.trim()]).current_dir(checkout()));
    measure("rustfmt", shell.pid())
}

fn measure(name: &str, pid: u32) -> Figures {
    let data = tempfile::tempdir().expect("create a folder for perf");
    let (data, pid) = (data.path().join("perf.data"), pid.to_string());
    let ours = || Recorder::start(&Vec::from_iter(OURS.split(' ').chain([&*pid])));
    let theirs = |stacks| {
        let mut perf = Command::new("perf");
        Child::spawn(perf.args(THEIRS.split(' ')).args([stacks, "-p", &pid, "-o"]).arg(&data))
    };
    let stop = |mut perf: Child| {
        perf.signal(Signal::SIGINT);
        perf.wait()
    };

    // Costs are taken in turn, and shares of one stretch of time.
    let (tape, our_ns) = cost(ours, Recorder::stop);
    let (_, their_ns) = cost(|| theirs("dwarf"), stop);
    let [our_bytes, their_bytes] = [Path::new(tape.path()), &data].map(bytes_in);
    let both = || (ours(), theirs(WHOLE_STACKS));
    let ((_, tape), _) = cost(both, |(recorder, perf)| (stop(perf), recorder.stop()));

    let stacks = [our_stacks(&tape), their_stacks(&data)];
    let is_whole = |stack: &&Stack| stack.last().is_some_and(|it| it.as_deref() != Some(TRUNCATED));
    let has_root = |stack: &&Stack| stack.iter().flatten().any(|it| it.starts_with("__libc_start"));
    let figures = Figures {
        whole_percent: percent(stacks[0].iter().filter(is_whole).count(), &stacks[0]),
        self_points: largest_difference(&stacks, 1),
        children_points: (percent(stacks[1].iter().filter(has_root).count(), &stacks[1]) > 90.0)
            .then(|| largest_difference(&stacks, usize::MAX)),
        cost_ratio: our_ns / their_ns,
        size_ratio: our_bytes / their_bytes,
    };
    println!(
        "| {name} | {:.1}% | {:.1} | {} | {:.0} | {:.0} | {:.0} | {:.0} |",
        figures.whole_percent,
        figures.self_points,
        spell(figures.children_points, 1),
        our_ns / 1e6,
        their_ns / 1e6,
        our_bytes / 1e3,
        their_bytes / 1e3
    );
    figures
}

fn spell(figure: Option<f64>, digits: usize) -> String {
    figure.map_or("none".into(), |figure| format!("{figure:.digits$}"))
}

/// A tracer's result, and its CPU time from its launch to its exit.
fn cost<T, R>(start: impl FnOnce() -> T, stop: impl FnOnce(T) -> R) -> (R, f64) {
    let before_ns = meter::ended_children_ns();
    let tracer = start();
    thread::sleep(LENGTH);
    let result = stop(tracer);
    (result, (meter::ended_children_ns() - before_ns) as f64)
}

fn bytes_in(path: &Path) -> f64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => fs::metadata(path).expect("find a tracer's file").len() as f64,
    }
}

fn our_stacks(tape: &Tape) -> Vec<Stack> {
    let mut stacks = BTreeMap::<_, BTreeMap<_, _>>::new();
    for frame in tape.rows("stacks") {
        let function = frame["function"].as_str().map(String::from);
        let is_inlined = frame["function_offset"].is_null() && function.is_some();
        if !is_inlined || function.as_deref() == Some(TRUNCATED) {
            let stack = stacks.entry(frame["stack"].as_i64()).or_default();
            stack.insert(frame["depth"].as_i64(), function);
        }
    }
    let of_row = |row: &serde_json::Value| stacks.get(&row["stack"].as_i64());
    tape.rows("cpu").iter().filter_map(of_row).map(|it| it.values().cloned().collect()).collect()
}

fn their_stacks(data: &Path) -> Vec<Stack> {
    let options = ["script", "--no-inline", "--no-demangle", "--max-stack=256", "-F", "ip,sym"];
    let text = run(Command::new("perf").args(options).arg("-i").arg(data));
    let function = |line: &str| {
        let symbol = line.trim().split_once(' ')?.1.split('@').next()?;
        (symbol != "[unknown]").then(|| demangle(symbol))
    };
    let samples = text.split("\n\n").map(str::trim).filter(|it| !it.is_empty());
    samples.map(|sample| sample.lines().map(function).collect()).collect()
}

fn percent(samples: usize, all: &[Stack]) -> f64 {
    100.0 * samples as f64 / all.len() as f64
}

/// Over the functions that both tracers name, as they choose differently among aliases. A share is
/// of the samples that have the function within `depth` frames.
fn largest_difference(stacks: &[Vec<Stack>; 2], depth: usize) -> f64 {
    let [ours, theirs] = stacks.each_ref().map(|all| {
        let mut counts = BTreeMap::from_iter(all.iter().flatten().flatten().map(|it| (it, 0)));
        for stack in all {
            for function in BTreeSet::from_iter(stack.iter().take(depth).flatten()) {
                *counts.entry(function).or_default() += 1;
            }
        }
        BTreeMap::from_iter(counts.into_iter().map(|(name, count)| (name, percent(count, all))))
    });
    let both = ours.iter().filter_map(|(name, share)| Some((name, share, theirs.get(name)?)));
    let widest = both.max_by(|a, b| (a.1 - a.2).abs().total_cmp(&(b.1 - b.2).abs()));
    let (name, ours, theirs) = widest.expect("a function that both name");
    eprintln!("{name}: {ours:.1}%, and by perf {theirs:.1}%");
    (ours - theirs).abs()
}
