//! One load under each tracer in turn, round after round, so that the machine's moods hit all alike.

use std::thread;

use iotape_tests::bench::{Spread, Verdict, meter};
use iotape_tests::{Child, Disk, Fio, MIB, ScratchDisk, Signal, millis, number, wait_until};

use crate::load;
use crate::tracer::Tracer::{self, Biolatency, Biosnoop, Iotape, IotapeDefaults};
use crate::tracer::bytes_at;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    /// The targets are for this one.
    DeepReads,
    SyncedWrites,
    ManyThreads,
}

impl Load {
    fn job(self, disk: &Disk) -> Fio {
        match self {
            Self::DeepReads => load(disk).ios(1_000_000),
            Self::SyncedWrites => Fio::new(disk.path(), "randwrite").fsync().ios(40_000),
            Self::ManyThreads => {
                load(disk).depth(1).set("ioengine", "psync").set("numjobs", 64).ios(4_000)
            }
        }
    }
}

/// Per request, but for `iops` and `lost`.
struct Sample {
    bpf_ns: f64,
    cpu_ns: f64,
    iops: f64,
    bytes: f64,
    lost: Option<u64>,
}

impl Sample {
    fn cost_ns(&self) -> f64 {
        self.bpf_ns + self.cpu_ns
    }
}

fn measure(tracer: Tracer, load: Load, disk: &Disk, idle: &Disk) -> Result<Sample, String> {
    let folder = tempfile::tempdir().expect("create a folder for the trace");
    let output = folder.path().join("trace");
    let mut child = Child::spawn(&mut tracer.command(disk, idle, &output));
    let pid = child.pid();
    wait_until("the tracer attaches", || !child.is_running() || tracer.has_attached(pid));
    // The peers give no sign once their last probe is attached.
    thread::sleep(millis(1000));
    if !child.is_running() {
        return Err(child.wait().stderr.lines().last().unwrap_or("it ended at once").into());
    }

    let (bpf_before, starting_ns) = (meter::bpf_ns(pid), meter::cpu_ns(pid));
    let before = disk.stats();
    let fio = load.job(disk).run();
    let requests = (disk.stats() - before).requests();
    let (bpf_after, others_ns) = (meter::bpf_ns(pid), meter::ended_children_ns());
    child.signal(Signal::SIGINT);
    let ended = child.wait();
    let cpu_ns = (meter::ended_children_ns() - others_ns).saturating_sub(starting_ns);
    Ok(Sample {
        bpf_ns: (bpf_after - bpf_before) as f64 / requests as f64,
        cpu_ns: cpu_ns as f64 / requests as f64,
        iops: number(&fio.json["read"]["iops"]) + number(&fio.json["write"]["iops"]),
        bytes: bytes_at(&output) as f64 / requests as f64,
        lost: tracer.lost(requests, &output, &ended),
    })
}

/// `tracers` begins with [`Tracer::Nothing`].
pub fn compare(disk: &Disk, load: Load, tracers: &[Tracer], rounds: usize) -> Vec<Verdict> {
    let (_timing, idle) = (meter::time_bpf_programs(), ScratchDisk::new(MIB));
    let mut results: Vec<Result<Vec<Sample>, String>> =
        tracers.iter().map(|_| Ok(Vec::new())).collect();
    for round in 0..rounds {
        eprintln!("round {} of {rounds}", round + 1);
        for turn in 0..tracers.len() {
            let index = (round + turn) % tracers.len();
            let Ok(samples) = &mut results[index] else { continue };
            match measure(tracers[index], load, disk, &idle) {
                Ok(sample) => samples.push(sample),
                Err(why) => results[index] = Err(why),
            }
        }
    }
    print_table(load, rounds, tracers, &results);
    if load != Load::DeepReads {
        return Vec::new();
    }

    let samples =
        |wanted| results[tracers.iter().position(|&tracer| tracer == wanted)?].as_deref().ok();
    let ours = samples(Iotape).expect("iotape runs");
    let against = |target, own, peer, figure: fn(&Sample) -> f64, is_met: fn(f64) -> bool| {
        let ratio =
            samples(own).zip(samples(peer)).and_then(|(ours, theirs)| ratios(ours, theirs, figure));
        let measured = ratio
            .map_or(format!("{} did not run", peer.name()), |ratio| format!("{ratio:.3} times"));
        Verdict { target, measured, is_met: ratio.map(|ratio| is_met(ratio.median)) }
    };
    let bytes = spread(ours, |sample| sample.bytes);
    let lost: Option<u64> = ours.iter().map(|sample| sample.lost).sum();
    vec![
        against(
            "`block` costs at most 0.85 of biolatency",
            Iotape,
            Biolatency,
            Sample::cost_ns,
            |it| it <= 0.85,
        ),
        against(
            "the defaults cost at most 1.25 of biolatency",
            IotapeDefaults,
            Biolatency,
            Sample::cost_ns,
            |it| it <= 1.25,
        ),
        against(
            "`block` keeps at least biolatency's IOPS",
            Iotape,
            Biolatency,
            |it| it.iops,
            |it| it >= 1.0,
        ),
        against(
            "`block` costs at most 1/7 (0.143) of biosnoop",
            Iotape,
            Biosnoop,
            Sample::cost_ns,
            |it| it <= 1.0 / 7.0,
        ),
        Verdict {
            target: "at most 8.5 bytes a request",
            measured: format!("{bytes:.2}"),
            is_met: Some(bytes.median <= 8.5),
        },
        Verdict {
            target: "no loss",
            measured: lost.map_or("unknown".into(), |lost| lost.to_string()),
            is_met: lost.map(|lost| lost == 0),
        },
    ]
}

fn spread(samples: &[Sample], figure: impl Fn(&Sample) -> f64) -> Spread {
    Spread::of(samples.iter().map(figure)).expect("there was a round")
}

/// Each round against the same round.
fn ratios(ours: &[Sample], theirs: &[Sample], figure: impl Fn(&Sample) -> f64) -> Option<Spread> {
    Spread::of(ours.iter().zip(theirs).map(|(ours, theirs)| figure(ours) / figure(theirs)))
}

fn print_table(
    load: Load,
    rounds: usize,
    tracers: &[Tracer],
    results: &[Result<Vec<Sample>, String>],
) {
    let untraced = results[0].as_deref().expect("fio runs without a tracer");
    println!(
        "\nMedian (range) of {rounds} rounds of {load:?}. Untraced IOPS: {}\n",
        spread(untraced, |sample| sample.iops)
    );
    println!(
        "| Tracer | ns per I/O | in BPF | in its process | IOPS kept | Bytes per I/O | Lost |\n|---|---|---|---|---|---|---|"
    );
    for (tracer, result) in tracers.iter().zip(results).skip(1) {
        let samples = match result {
            Ok(samples) => samples,
            Err(why) => {
                println!("| {} | could not run: {why} |", tracer.name());
                continue;
            }
        };
        let [bpf, cpu, bytes] = [
            |sample: &Sample| sample.bpf_ns,
            |sample: &Sample| sample.cpu_ns,
            |sample: &Sample| sample.bytes,
        ]
        .map(|figure| spread(samples, figure).median);
        // perf's probes are not BPF, so their time is in no account.
        let bound = if *tracer == Tracer::Perf { "over " } else { "" };
        let kept = ratios(samples, untraced, |sample| sample.iops).expect("there was a round");
        let lost = samples
            .iter()
            .map(|sample| sample.lost)
            .sum::<Option<u64>>()
            .map(|lost| lost.to_string());
        let (name, cost) = (tracer.name(), spread(samples, Sample::cost_ns));
        println!(
            "| {name} | {bound}{cost} | {bpf:.0} | {cpu:.0} | {kept:.2} | {bytes:.1} | {} |",
            lost.unwrap_or_default()
        );
    }
}
