//! A seeded mutation run over every parser. docs/testing.md says how to make it a long one.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::properties::convert;
use crate::support::*;

const SAMPLES: [&str; 16] = [
    "hard-paths/sda.blktrace.0",
    "hard-paths/dm-1.blktrace.0",
    "synthetic/three-cpus/sdx.blktrace.0",
    "piped",
    "fsync/sda.blkparse.txt",
    "biosnoop/libbpf-tools-Q.txt",
    "biosnoop/libbpf-tools-t.txt",
    "synthetic/barrier.txt",
    "synthetic/blkparse-no-comm.txt",
    "synthetic/biosnoop-bpftrace.txt",
    "tools/6.12/perf.txt",
    "tools/6.12/ftrace.txt",
    "tools/5.10/trace-cmd.txt",
    "tools/5.10/bpftrace.txt",
    "tools/6.1/iosnoop.txt",
    "tools/6.12/bpftrace.txt",
];

/// The ends of the integer types, and what else a parser could trip over.
const WORDS: [&str; 12] = [
    "0",
    "-1",
    "4194303",
    "8388607",
    "4294967295",
    "4611686017",
    "9223372036",
    "9223372036854775807",
    "18446744073709551615",
    "",
    "é\u{2003}",
    ") [(: +",
];

/// The length of a binary record without a payload.
const RECORD_BYTES: usize = 48;

#[derive(Clone, Debug)]
enum Change {
    Byte(u8),
    /// Replaces the next run of digits.
    Number(&'static str),
    /// Overwrites four aligned bytes.
    Field(u32),
    /// These two take a number of lines or records.
    Remove(usize),
    Repeat(usize, Index),
    Cut,
}

fn changes() -> impl Strategy<Value = Change> {
    prop_oneof![
        3 => any::<u8>().prop_map(Change::Byte),
        6 => select(&WORDS[..]).prop_map(Change::Number),
        3 => select(&[0, 1, 512, 1 << 31, u32::MAX - 511, u32::MAX][..]).prop_map(Change::Field),
        3 => (1..20usize).prop_map(Change::Remove),
        2 => (1..5usize, any::<Index>()).prop_map(|(count, to)| Change::Repeat(count, to)),
        1 => Just(Change::Cut),
    ]
}

fn apply(bytes: &mut Vec<u8>, at: Index, change: &Change, is_text: bool) {
    let (length, at) = (bytes.len(), at.index(bytes.len() + 1));
    let next = |from: usize, is: fn(&u8) -> bool| {
        bytes[from..].iter().position(is).map_or(length, |ahead| from + ahead)
    };
    let after = |from: usize, count: usize| match is_text {
        true => (0..count).fold(from, |from, _| length.min(next(from, |it| *it == b'\n') + 1)),
        false => length.min((from + count * RECORD_BYTES) / RECORD_BYTES * RECORD_BYTES),
    };
    let (place, new) = match *change {
        Change::Byte(byte) => (at..length.min(at + 1), vec![byte]),
        Change::Number(word) if is_text => {
            let start = next(at, u8::is_ascii_digit);
            (start..next(start, |it| !it.is_ascii_digit()), word.into())
        }
        Change::Number(_) => return,
        Change::Field(value) => (at & !3..length.min((at & !3) + 4), value.to_le_bytes().into()),
        Change::Remove(count) => (after(at, 1)..after(at, 1 + count), Vec::new()),
        Change::Repeat(count, to) => {
            let to = after(to.index(length + 1), 1);
            (to..to, bytes[after(at, 1)..after(at, 1 + count)].into())
        }
        Change::Cut => (at..length, Vec::new()),
    };
    bytes.splice(place, new);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_mangled_capture_gives_a_recording_or_an_error(
        name in select(&SAMPLES[..]),
        changes in vec((any::<Index>(), changes()), 1..10),
    ) {
        let mut bytes = std::fs::read(fixture(name)).unwrap();
        bytes.truncate(12_000);
        changes.iter().for_each(|(at, change)| apply(&mut bytes, *at, change, name.ends_with(".txt")));
        // Reading the rows back fails on any that is negative.
        if let Ok((rows, _)) = convert(bytes) {
            prop_assert!(rows.iter().all(|row| row.time_ns >= 0));
        }
    }
}
