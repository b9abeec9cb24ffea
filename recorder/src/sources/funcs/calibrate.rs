//! Measures the cost of a probe hit on this host, since it differs tenfold between machines.

use std::arch::naked_asm;
use std::hint::black_box;
use std::thread;

use anyhow::{Context, Result};
use libbpf_rs::{Link, ProgramMut};
use nix::time::{ClockId, clock_gettime};
use procfs::process::MemoryMaps;

use crate::clock::nanos;
use crate::host::proc::parsed;

const BATCHES: usize = 5;
const CALLS: u64 = 40;

#[derive(Clone, Copy)]
pub struct HitCosts {
    emulated_ns: u64,
    stepped_ns: u64,
}

impl HitCosts {
    /// `program` must not be armed.
    pub fn measure(program: &ProgramMut) -> Result<Self> {
        let (emulated, stepped) = (time(program, emulated)?, time(program, stepped)?);
        // Removing a probe blocks in the kernel, so another thread does it.
        thread::spawn(move || drop((emulated.1, stepped.1)));
        Ok(Self { emulated_ns: emulated.0, stepped_ns: stepped.0 })
    }

    pub fn ns(self, is_emulated: bool, has_uretprobe: bool) -> u64 {
        let hit = if is_emulated { self.emulated_ns } else { self.stepped_ns };
        hit + if has_uretprobe { self.emulated_ns } else { 0 }
    }
}

fn time(program: &ProgramMut, function: extern "C" fn()) -> Result<(u64, Link)> {
    let address = function as usize as u64;
    let maps: MemoryMaps = parsed("/proc/self/maps").context("cannot read /proc/self/maps")?;
    let map = maps.iter().find(|map| (map.address.0..map.address.1).contains(&address));
    let offset = map
        .map(|map| address - map.address.0 + map.offset)
        .context("the recorder is not mapped")?;
    let probe = program.attach_uprobe(false, 0, "/proc/self/exe", offset as usize)?;

    let cpu_ns =
        || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(0, |it| nanos(it.into()));
    let mut batches = [(); BATCHES].map(|()| {
        let start = cpu_ns();
        (0..CALLS).for_each(|_| black_box(function)());
        (cpu_ns() - start) as u64 / CALLS
    });
    batches.sort_unstable();
    Ok((batches[BATCHES / 2], probe))
}

/// Begins with a jump, which the kernel emulates.
#[unsafe(naked)]
extern "C" fn emulated() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("jmp 2f", "2: ret");
    #[cfg(target_arch = "aarch64")]
    naked_asm!("b 2f", "2: ret");
}

/// Begins with an instruction that the kernel single-steps.
#[unsafe(naked)]
extern "C" fn stepped() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("xor eax, eax", "ret");
    #[cfg(target_arch = "aarch64")]
    naked_asm!("mul x0, x0, x0", "ret");
}
