//! Synthetic recordings with stacks.

use iotape_format::SegmentWriter;
use iotape_format::tables::{Block, CPU, Frame, STACKS, Sample};

use super::{Outcome, START_NS, Synthetic};

impl Synthetic {
    /// One interval, in which the rows of the sources in `of` have stacks.
    pub fn with_stacks_of(of: &str) -> Self {
        let tape = Self::empty().next_interval();
        tape.source("stacks", |source| drop(source.settings.insert("of".into(), of.into())))
    }

    /// So many samples of `app` at each stack.
    pub fn of_samples(stacks: &[(&str, usize)]) -> Self {
        let each = (1..).zip(stacks).flat_map(|(id, (path, n))| vec![(id, *path); *n]);
        Self::with_stacks_of("cpu").stacks(&Vec::from_iter(stacks.iter().map(|it| it.0))).table(
            &CPU,
            each,
            |w, (id, path)| Sample { kernel: path.contains("k:"), ..sample(w, "app", id) },
        )
    }

    /// Numbered from 1. Each is its frames from the outermost inwards, with ` > ` between them.
    /// `k:f` is in the kernel, `c:f` in the C library, `f@7` at line 7, and `?` has no name.
    pub fn stacks(self, paths: &[&str]) -> Self {
        let frames = (1..).zip(paths).flat_map(|(stack, path)| {
            (0..).zip(path.rsplit(" > ")).map(move |(depth, name)| (stack, depth, name))
        });
        self.table(&STACKS, frames, |w, (stack, depth, name)| {
            let (binary, name) = match name.split_at_checked(2) {
                Some(("k:", name)) => ("[kernel]", name),
                Some(("c:", name)) => ("/lib/libc.so.6", name),
                _ => ("/bin/app", name),
            };
            let (name, line) =
                name.split_once('@').map_or((name, None), |(a, b)| (a, b.parse().ok()));
            let kernel = binary == "[kernel]";
            Frame {
                stack,
                depth,
                kernel,
                function: (name != "?").then(|| w.text(name)),
                binary: Some(w.text(binary)),
                offset: (!kernel).then_some(0x1000 + line.unwrap_or(0)),
                function_offset: (name != "?").then_some(line.unwrap_or(0)),
                file: line.map(|_| w.text("src/app.c")),
                line,
                ..Frame::default()
            }
        })
    }

    pub fn folded(&self, options: &[&str]) -> Outcome {
        self.run(&[&["flame", "--folded"], options].concat()).succeeded()
    }
}

/// Stack 0 stands for none.
pub fn sample(w: &mut SegmentWriter<Sample>, comm: &str, stack: i64) -> Sample {
    let (comm, stack) = (w.text(comm), (stack != 0).then_some(stack));
    Sample { time_ns: START_NS, pid: 100, tid: 100, comm, period: 10, stack, ..Sample::default() }
}

/// A 4 KiB write of `app` on `sda`.
pub fn write(w: &mut SegmentWriter<Block>, stack: i64, device_ns: i64) -> Block {
    let [disk, op, rwbs, comm, state] = ["sda", "write", "W", "app", "done"].map(|it| w.text(it));
    Block {
        time_ns: START_NS,
        disk,
        leaf: true,
        op,
        rwbs,
        bytes: Some(4096),
        queue_ns: Some(0),
        device_ns: Some(device_ns),
        flush_ns: Some(0),
        comm: Some(comm),
        state,
        stack: (stack != 0).then_some(stack),
        ..Block::default()
    }
}
