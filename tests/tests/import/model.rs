//! Synthetic requests, as the events that a kernel would trace and the rows that they must give.

use proptest::collection::vec;
use proptest::prelude::*;

use crate::records::{COMPLETE, ISSUE, QUEUE, Record, renumber};

const WRITE: u64 = 1 << 17;
const PREFLUSH: u64 = 1 << 18;
const FUA: u64 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Path {
    Plain,
    BackMerge,
    FrontMerge,
    RequestMerge,
    Split,
    Requeue,
    InParts,
    Preflush,
    EmulatedFua,
}

#[derive(Clone, Debug)]
pub struct Plan {
    path: Path,
    start_ns: u64,
    /// The time before each event, and its CPU.
    steps: Vec<(u64, u64)>,
}

/// A row's start, sector, bytes and bios, and its queue, device and flush time.
pub type Expected = [u64; 7];

pub fn plans() -> impl Strategy<Value = Vec<Plan>> {
    use Path::*;
    let paths = vec![
        Plain,
        BackMerge,
        FrontMerge,
        RequestMerge,
        Split,
        Requeue,
        InParts,
        Preflush,
        EmulatedFua,
    ];
    let plan = (prop::sample::select(paths), 0..50_000u64, vec((1..5_000u64, 0..3u64), 8));
    vec(plan.prop_map(|(path, start_ns, steps)| Plan { path, start_ns, steps }), 1..40)
}

/// Each request has 16 sectors to itself, right beside the next one's.
pub fn play(plans: &[Plan]) -> (Vec<Record>, Vec<Expected>) {
    let (mut records, mut rows) = (Vec::new(), Vec::new());
    for (index, plan) in (0..).zip(plans) {
        let (first, mut time_ns) = (index * 16, plan.start_ns);
        let mut t = Vec::new();
        for ((action, offset, sectors), (step_ns, cpu)) in
            plan.path.events().into_iter().zip(&plan.steps)
        {
            time_ns += step_ns;
            t.push(time_ns);
            let sector = first + offset;
            let payload =
                if action == 13 { (sector + sectors).to_be_bytes().into() } else { vec![] };
            let (bytes, action, pid, device, cpu) =
                (sectors * 512, action | WRITE, 100 + index, 8 << 20, *cpu);
            records.push(Record {
                time_ns,
                sector,
                bytes,
                action,
                pid,
                device,
                cpu,
                payload,
                ..Record::default()
            });
        }
        let whole = |bios, issued: usize, done: usize| {
            [t[0], first, 8192, bios, t[issued] - t[0], t[done] - t[issued], 0]
        };
        match plan.path {
            Path::Plain => rows.push(whole(1, 3, 4)),
            Path::BackMerge | Path::FrontMerge => rows.push(whole(2, 5, 6)),
            Path::RequestMerge => rows.push(whole(2, 6, 7)),
            Path::Requeue => rows.push(whole(1, 4, 5)),
            Path::InParts => rows.push(whole(1, 5, 6)),
            Path::Split => rows.extend([(0, 3, 7), (8, 5, 6)].map(|(offset, issued, done)| {
                [t[0], first + offset, 4096, 1, t[issued] - t[0], t[done] - t[issued], 0]
            })),
            Path::Preflush => {
                rows.push([
                    t[0],
                    first,
                    8192,
                    1,
                    t[1] - t[0],
                    t[3] - t[2],
                    t[2] - t[1] + t[4] - t[3],
                ]);
            }
            Path::EmulatedFua => {
                rows.push([t[0], first, 8192, 1, t[2] - t[0], t[3] - t[2], t[4] - t[3]])
            }
        }
    }
    records.sort_by_key(|record| record.time_ns);
    renumber(&mut records);
    let start_ns = records[0].time_ns;
    rows.iter_mut().for_each(|row| row[0] -= start_ns);
    rows.sort();
    (records, rows)
}

impl Path {
    /// Each event's action, first sector and sectors.
    #[rustfmt::skip]
    fn events(self) -> Vec<(u64, u64, u64)> {
        let [q, m, f, g, r, d, c, i, x] = [QUEUE, 2, 3, 4, 6, ISSUE, COMPLETE, 12, 13];
        let [all, front, back] = [(0, 16), (0, 8), (8, 8)].map(|(at, n)| move |action| (action, at, n));
        match self {
            Self::Plain => vec![all(q), all(g), all(i), all(d), all(c)],
            Self::BackMerge => vec![front(q), front(g), back(q), back(m), all(i), all(d), all(c)],
            Self::FrontMerge => vec![back(q), back(g), back(i), front(q), front(f), all(d), all(c)],
            Self::RequestMerge => vec![back(q), back(g), back(i), front(q), front(g), back(m), all(d), all(c)],
            Self::Split => vec![all(q), front(x), front(g), front(d), back(g), back(d), back(c), front(c)],
            Self::Requeue => vec![all(q), all(g), all(d), all(r), all(d), all(c)],
            Self::InParts => vec![all(q), all(g), all(d), front(c), back(r), back(d), back(c)],
            Self::Preflush => vec![all(q | PREFLUSH | FUA), all(g | PREFLUSH | FUA), all(d | FUA), all(c | FUA), (c, 0, 0)],
            Self::EmulatedFua => vec![all(q | FUA), all(g | FUA), all(d), all(c), (c, 0, 0)],
        }
    }
}
