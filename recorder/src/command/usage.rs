//! Measures what COMMAND and its descendants use, from the kernel's own accounts.

use std::time::Instant;

use iotape_format::manifest::Usage;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use procfs::process::Process;

use crate::host::proc::descendants;

const SECTOR_BYTES: u64 = 512;

pub struct Meter {
    started: Instant,
    /// Helpers have run by now, and a shell that execs the recorder passes on its children's account.
    before: Account,
}

#[derive(Clone, Copy)]
struct Account {
    cpu_ns: u64,

    dirtied_bytes: u64,
    /// What was passed to write calls, on pipes and terminals too.
    passed_bytes: u64,
}

impl Meter {
    pub fn start() -> Self {
        Self { before: of_reaped(), started: Instant::now() }
    }

    /// A process's account passes to its parent when it is reaped. So a server that the command has
    /// stopped, but that has not yet gone, is read from /proc.
    pub fn read(&self) -> Usage {
        let run_ns = self.started.elapsed().as_nanos() as u64;
        let living = Process::myself().into_iter().flat_map(|own| descendants(own.pid as u32));
        let all = Vec::from_iter(living.filter_map(of_living).chain([of_reaped()]));
        let growth = |of: fn(&Account) -> u64| {
            all.iter().map(of).sum::<u64>().saturating_sub(of(&self.before))
        };
        let dirtied_bytes = growth(|it| it.dirtied_bytes);
        let written_bytes = dirtied_bytes.min(growth(|it| it.passed_bytes));
        Usage { run_ns, cpu_ns: growth(|it| it.cpu_ns), written_bytes, dirtied_bytes }
    }
}

fn of_reaped() -> Account {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("its arguments are valid");
    let dirtied_bytes = usage.block_writes() as u64 * SECTOR_BYTES;
    Account {
        cpu_ns: (usage.user_time() + usage.system_time()).num_nanoseconds() as u64,
        dirtied_bytes,
        // This has the recorder's own writes too, which only loosens the bound.
        passed_bytes: Process::myself()
            .and_then(|own| own.io())
            .map_or(dirtied_bytes, |io| io.wchar),
    }
}

fn of_living(pid: u32) -> Option<Account> {
    let process = Process::new(pid as i32).ok()?;
    let (stat, io) = (process.stat().ok()?, process.io().ok());
    let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64;
    Some(Account {
        cpu_ns: ticks * (1_000_000_000 / procfs::ticks_per_second()),
        dirtied_bytes: io.map_or(0, |io| io.write_bytes),
        passed_bytes: io.map_or(0, |io| io.wchar),
    })
}
