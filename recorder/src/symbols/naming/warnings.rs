//! Warns of unnamed frames and truncated stacks, counted over all the stacks written so far.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::symbols::description::{Description, JIT, VDSO};

const UNNAMED_PERCENT: u64 = 20;
const TRUNCATED_PERCENT: u64 = 50;
const MIN_STACKS: u64 = 3;
const MAX_BINARIES: usize = 1000;
const BINARIES_NAMED: usize = 3;
/// libc starts every thread, in up to this many frames, which have no public names.
const START_FRAMES: usize = 3;

pub const HIDDEN_KERNEL: &str = "kernel frames have no names, since /proc/kallsyms hides its addresses: \
    run as root with kernel.kptr_restrict at 0 or 1";
pub const LOST_CHANGES: &str = "processes started faster than they could be followed, so some frames \
    lack names: record fewer with --pid or --cgroup";
pub const TOO_MANY_BINARIES: &str = "too many binaries were in use to keep them all open, so some frames \
    lack names: raise `ulimit -Hn`, or record fewer with --pid or --cgroup";

#[derive(Default)]
pub struct Quality {
    stacks: u64,
    truncated: u64,
    frames: u64,
    unnamed: u64,
    unnamed_in: FxHashMap<Option<Arc<str>>, u64>,
}

impl Quality {
    pub fn count(&mut self, frames: &[Arc<Description>], is_truncated: bool, weight: u64) {
        let user = frames.iter().rev().skip(is_truncated.into()).take_while(|frame| !frame.kernel);
        self.stacks += weight * u64::from(user.clone().next().is_some());
        self.truncated += weight * u64::from(is_truncated);
        for (height, frame) in user.enumerate() {
            self.frames += weight;
            let binary = frame.binary.as_deref().unwrap_or_default();
            let is_usual = binary == VDSO || (height < START_FRAMES && binary.contains("/libc.so"));
            if frame.function.is_none() && !is_usual {
                self.unnamed += weight;
                if self.unnamed_in.len() < MAX_BINARIES
                    || self.unnamed_in.contains_key(&frame.binary)
                {
                    *self.unnamed_in.entry(frame.binary.clone()).or_default() += weight;
                }
            }
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        if self.stacks < MIN_STACKS {
            return Vec::new();
        }
        let (unnamed, truncated) =
            (100 * self.unnamed / self.frames, 100 * self.truncated / self.stacks);
        let unnamed = (unnamed >= UNNAMED_PERCENT).then(|| self.about_unnamed(unnamed));
        let truncated = (truncated >= TRUNCATED_PERCENT).then(|| {
            format!(
                "{truncated}% of user stacks are truncated, so callers are missing: they are \
                 too deep, or their code has no frame pointers and its unwind tables were missing \
                 or, as under --unwind fp, not used"
            )
        });
        unnamed.into_iter().chain(truncated).collect()
    }

    fn about_unnamed(&self, percent: u64) -> String {
        let mut worst = Vec::from_iter(&self.unnamed_in);
        worst.sort_by_key(|(binary, count)| (Reverse(**count), *binary));
        worst.retain(|(_, count)| **count * 10 >= self.unnamed / BINARIES_NAMED as u64);
        let (mut places, mut remedies) = (Vec::new(), Vec::new());
        for (binary, _) in worst.into_iter().take(BINARIES_NAMED) {
            let (place, remedy) = match binary.as_deref() {
                None => (
                    "processes that could not be read",
                    "record as root, in the host's PID namespace",
                ),
                Some(JIT) => (JIT, "have the runtime write /tmp/perf-PID.map"),
                Some(path) => (path, "install their debug symbols, or analyse with --symbols DIR"),
            };
            places.push(place.replace(char::is_control, "?"));
            if !remedies.contains(&remedy) {
                remedies.push(remedy);
            }
        }
        if places.is_empty() {
            return format!(
                "{percent}% of user frames have no name: install debug symbols, or analyse with --symbols DIR"
            );
        }
        format!(
            "{percent}% of user frames have no name, mostly in {}: {}",
            places.join(", "),
            remedies.join("; ")
        )
    }
}
