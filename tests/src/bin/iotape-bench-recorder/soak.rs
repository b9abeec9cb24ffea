//! A flight recorder under churn of processes, cgroups and files.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use iotape_tests::bench::{Verdict, meter};
use iotape_tests::{CgroupTree, Child, MIB, Mount, Recorder, ScratchDisk, Signal};

const QUARTER: Duration = Duration::from_secs(45);
/// Each turn makes a cgroup, and in it a process of a new name that syncs a new file.
const CHURN: &str = r#"for ((n = 0; ; n++)); do
    mkdir $1/job$n dir$n; ln -s /usr/bin/dd dir$n/dd$n
    (echo $BASHPID > $1/job$n/cgroup.procs; exec dir$n/dd$n if=/dev/zero of=dir$n/file$n count=8 conv=fsync status=none)
    rm -r dir$n; rmdir $1/job$n
done"#;

/// Segments close 50 times as often as by default, so a leak for each shows as if in hours.
pub fn soak() -> Verdict {
    let (disk, cgroups) = (ScratchDisk::new(256 * MIB), CgroupTree::in_v2());
    let filesystem = Mount::ext4(disk.path());
    let options = "--keep 5s --segment 100ms --save-on-latency 1s --max-saves 2 --disk";
    let mut recorder = Recorder::start(&Vec::from_iter(options.split(' ').chain([disk.name()])));
    let (mut churn, jobs) = (Command::new("bash"), cgroups.root.clone() + &cgroups.make("jobs"));
    let churn =
        Child::spawn(churn.args(["-c", CHURN, "churn", &jobs]).current_dir(filesystem.path()));
    let [_, early, _, late] = [(); 4].map(|()| {
        recorder.signal(Signal::SIGUSR1);
        sleep(QUARTER);
        let files =
            fs::read_dir(format!("/proc/{}/fd", recorder.pid())).expect("list files").count();
        let manifest =
            fs::metadata(format!("{}/manifest.json", recorder.path())).expect("find the manifest");
        [meter::memory_bytes(recorder.pid()) / 1024, files as u64, manifest.len()]
    });
    let tape = recorder.stop();
    drop(churn);
    let processes = tape.rows("tasks").len() as u64 * (4 * QUARTER.as_secs()) / 5;
    Verdict {
        target: "KiB, open files and manifest bytes stay flat under churn",
        measured: format!("{early:?}, then {late:?}, over about {processes} processes"),
        // A reading of /proc may have a file or two open.
        is_met: Some(early.iter().zip(late).all(|(early, late)| late <= early + early / 50 + 2)),
    }
}
