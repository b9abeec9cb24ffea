//! kill -9, at any moment.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use iotape_tests::*;

use crate::support::*;

const SEGMENT_MS: u64 = 100;

/// The kernel's ids of the BPF links that a process holds.
fn links_of(pid: u32) -> HashSet<u32> {
    let infos = fs::read_dir(format!("/proc/{pid}/fdinfo")).unwrap().flatten();
    let infos: Vec<_> = infos.filter_map(|info| fs::read_to_string(info.path()).ok()).collect();
    infos
        .iter()
        .flat_map(|info| info.lines())
        .filter_map(|line| line.strip_prefix("link_id:")?.trim().parse().ok())
        .collect()
}

fn link_exists(id: u32) -> bool {
    const BPF_LINK_GET_NEXT_ID: libc::c_int = 31;
    let mut after_and_next = [id - 1, 0];
    // SAFETY: the call reads the first of these two integers and writes the second.
    let status = unsafe {
        libc::syscall(libc::SYS_bpf, BPF_LINK_GET_NEXT_ID, after_and_next.as_mut_ptr(), 8)
    };
    status == 0 && after_and_next[1] == id
}

#[test]
fn a_kill_loses_at_most_the_open_segment_and_leaves_nothing_attached() {
    needs_root!();
    let disk = ScratchDisk::new(GIB);
    disk.set("nomerges", 2);
    // One reader in sector order, so that any hole in what was kept shows.
    let job = Fio::new(disk.path(), "read").set("rate_iops", 3000).runtime(millis(100_000));
    let mut random = fastrand::Rng::with_seed(9);
    let mut unwritten_ms = Vec::new();
    for round in 0..20 {
        let mut recorder =
            Recorder::start(&["--disk", disk.name(), "--segment", &format!("{SEGMENT_MS}ms")]);
        let before = disk.stats();
        let (armed, load) = (Instant::now(), job.spawn());
        let links = links_of(recorder.pid());
        assert!(!links.is_empty() && links.iter().all(|&id| link_exists(id)));
        let (life, mut reads_by) = (Duration::from_micros(random.u64(0..900_000)), Vec::new());
        while armed.elapsed() < life {
            let reads = (disk.stats() - before).reads;
            reads_by.push((reads, SystemTime::now().duration_since(UNIX_EPOCH).unwrap()));
            std::thread::sleep(millis(1));
        }
        recorder.signal(Signal::SIGKILL);
        let lived = armed.elapsed();
        let tape = recorder.wait();
        drop(load);

        let mut sectors: Vec<_> =
            tape.all_requests().iter().map(|row| row.sector.unwrap()).collect();
        sectors.sort_unstable();
        let closed = Duration::from_nanos(tape.manifest()["end_ns"].as_u64().unwrap());
        // Each CPU's ring is drained in turn, so reads after the close may have holes.
        let owed = reads_by.iter().filter(|(_, time)| *time < closed).map(|(reads, _)| *reads);
        let owed = (0..owed.max().unwrap_or(0)).map(|index| index * 8);
        let holes = Vec::from_iter(owed.filter(|sector| sectors.binary_search(sector).is_err()));
        assert!(sectors.is_sorted_by(|a, b| a < b), "round {round}: a read is there twice");
        assert!(holes.is_empty() && tape.lost() == 0, "round {round}: {holes:?}");
        let (rows, recording) = analyzed(tape.path());
        assert_eq!(
            (rows, recording["complete"].as_bool()),
            (tape.block().len() as u64, Some(false)),
            "round {round}"
        );
        unwritten_ms.push((lived.as_secs_f64() - seconds_of(&tape.manifest())) * 1000.0);
        wait_until("the probes are gone", || !links.iter().any(|&id| link_exists(id)));
        disk.wait_until_quiet();
    }
    unwritten_ms.sort_by(f64::total_cmp);
    assert!(unwritten_ms[14] < 2.0 * SEGMENT_MS as f64, "{unwritten_ms:?}");
}
