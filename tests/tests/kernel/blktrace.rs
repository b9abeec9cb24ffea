//! blktrace and iotape record one run, and must agree on every request.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use iotape_tests::*;

use crate::support::*;

/// The two tracers read the clock in turn, and emulation makes each probe slow. A stage's two ends
/// are usually this close; an interrupt between the two probes can set them much further apart.
const USUAL_GAP_NS: u64 = 50_000;
const STAGES: [&str; 4] = ["Q2G", "G2I", "Q2D", "D2C"];

/// For each action, its time on each sector. The load touches no sector twice.
struct Trace {
    times: BTreeMap<(char, u64), u64>,
    /// The sector, bytes and flags of each completion.
    completions: Vec<(u64, u64, String)>,
}

impl Trace {
    fn parse(text: &str) -> Self {
        let mut trace = Self { times: BTreeMap::new(), completions: Vec::new() };
        for line in text.lines().filter_map(|line| line.strip_prefix("event ")) {
            let [action, seconds, nanos, sector, bytes, rwbs] =
                line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                continue;
            };
            let [seconds, nanos, sector, bytes] =
                [seconds, nanos, sector, bytes].map(|number| number.parse::<u64>().unwrap());
            let action = action.chars().next().unwrap();
            trace.times.insert((action, sector), seconds * 1_000_000_000 + nanos);
            if action == 'C' {
                trace.completions.push((sector, bytes, rwbs.into()));
            }
        }
        trace
    }

    /// The first time that this action touched any of a request's sectors, and the last.
    fn span(&self, action: char, row: &Request) -> (u64, u64) {
        let (start, sectors) = (row.sector.unwrap(), row.bytes.unwrap() / 512);
        let times =
            self.times.range((action, start)..(action, start + sectors)).map(|(_, &time)| time);
        (
            times.clone().min().unwrap_or_else(|| panic!("no {action} for {row:?}")),
            times.max().unwrap(),
        )
    }
}

#[test]
#[ignore = "needs a guest"]
fn blktrace_agrees_request_by_request() {
    let disk = ModuleDisk::null(&["irqmode=2", "completion_nsec=4000000", "hw_queue_depth=4"]);
    disk.set("scheduler", "mq-deadline");
    let folder = tempfile::tempdir().unwrap();
    let mut blktrace = Child::spawn(
        Command::new("blktrace")
            .args(["-d", disk.path(), "-b", "4", "-n", "1024", "-o", "run", "-D"])
            .arg(folder.path()),
    );
    // It writes only whole buffers, which is why they are small.
    wait_until("blktrace is tracing", || {
        Direct::open(disk.path(), 0).read(GIB).unwrap();
        let files = fs::read_dir(folder.path()).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() > 0
    });
    let (tape, stats) = Recorder::around(&disk, &[], || {
        // Scattered reads of many sizes, and writes in a row that merge.
        let reads = Fio::new(disk.path(), "randread")
            .set("bsrange", "4k-64k")
            .set("size", "512m")
            .set("number_ios", 300);
        let writes = Fio::new(disk.path(), "write").set("offset", "2g").set("size", "2m");
        [reads, writes]
            .map(|job| job.depth(16).spawn())
            .into_iter()
            .for_each(|job| drop(job.wait()));
    });
    blktrace.signal(Signal::SIGINT);
    blktrace.wait().success();
    let text = run(Command::new("blkparse")
        .args(["-q", "-i", "run", "-f", "event %a %T %t %S %N %d\n", "-D"])
        .arg(folder.path()));
    let mut trace = Trace::parse(&text);

    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    assert!(rows.iter().any(|row| row.bios > Some(1)), "nothing merged");
    let mut ours: Vec<_> = rows
        .iter()
        .map(|row| (row.sector.unwrap(), row.bytes.unwrap(), row.rwbs.clone()))
        .collect();
    ours.sort();
    trace.completions.retain(|(sector, ..)| *sector != GIB / 512);
    trace.completions.sort();
    assert_eq!(ours, trace.completions);

    let gaps = rows.iter().map(|row| {
        let [(queued, _), (allocated, _), (inserted, _), (_, issued), (_, done)] =
            ['Q', 'G', 'I', 'D', 'C'].map(|action| trace.span(action, row));
        let theirs = [allocated - queued, inserted - allocated, issued - queued, done - issued];
        let ours = [row.q2g_ns, row.g2i_ns, row.queue_ns, row.device_ns].map(Option::unwrap);
        std::array::from_fn::<_, 4, _>(|stage| ours[stage].abs_diff(theirs[stage]))
    });
    let gaps: Vec<_> = gaps.collect();
    for (stage, name) in STAGES.iter().enumerate() {
        let close = gaps.iter().filter(|gaps| gaps[stage] < USUAL_GAP_NS).count();
        assert!(
            close * 10 >= rows.len() * 8,
            "{name} agrees for only {close} of {} requests",
            rows.len()
        );
    }
}
