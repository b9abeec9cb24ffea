//! A job whose writes are buffered, on a filesystem that it may have to share.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::compare;
use crate::{Fio, MIB, Mount, Recorder, ScratchDisk, Tape, millis, run, wait_until};

const COUNT_POLICY: &str = r#"
threshold = "off"

[[budget]]
ios = "+5%"
bytes = "+5%"
flushes = "+5%"
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Neighbour {
    None,
    /// Direct reads and writes, with fsyncs.
    Direct,
    /// Buffered writes, which only cgroup v2 tells from the job's.
    Buffered,
}

/// Writes small files, and leaves them dirty.
#[derive(Clone, Copy)]
pub struct BufferedJob {
    pub files: u64,
    pub neighbour: Neighbour,
}

impl BufferedJob {
    pub const FILE_BYTES: u64 = 64 * 1024;

    pub fn record(self, options: &[&str]) -> Tape {
        let disk = ScratchDisk::new(256 * MIB);
        // Whether the writes of adjacent files merge is a matter of timing.
        disk.set("nomerges", 2);
        let filesystem = Mount::ext4(disk.path());
        let (folder, theirs) = (filesystem.path().display(), filesystem.path().join("theirs"));
        fs::write(&theirs, vec![1; 8 * MIB as usize]).expect("write the neighbour's file");
        run(Command::new("sync").arg("-f").arg(&theirs));
        // Dirty before the job, so no part of it.
        fs::write(filesystem.path().join("older"), vec![1; MIB as usize]).expect("write a file");

        let fio = Fio::new(&theirs, "randrw").comm("neighbour").runtime(millis(600_000));
        let fio = fio.set("ioengine", "psync").set("rate_iops", 2000).set("invalidate", 0);
        let before = disk.stats();
        let _neighbour = match self.neighbour {
            Neighbour::None => None,
            Neighbour::Direct => Some(fio.set("fsync", 32).spawn()),
            Neighbour::Buffered => Some(fio.set("direct", 0).set("fsync", 512).spawn()),
        };
        if self.neighbour != Neighbour::None {
            wait_until("the neighbour is at work", || disk.stats().flushes > before.flushes + 1);
        }
        let (bytes, files) = (Self::FILE_BYTES, self.files);
        let job =
            format!("for n in $(seq {files}); do head -c {bytes} /dev/zero > {folder}/$n; done");
        let tape = Recorder::run(
            &[&["--disk", disk.name(), "--host", "lab"], options, &["--", "sh", "-c", &job]]
                .concat(),
        );
        assert!(tape.status.success(), "{}", tape.stderr);
        tape
    }
}

/// Holds the command's own I/Os, bytes and flushes to 5% more than the base's.
#[track_caller]
pub fn compare_counts(base: &str, new: &str) -> Value {
    let policy = tempfile::NamedTempFile::new().expect("create a file for the policy");
    fs::write(&policy, COUNT_POLICY).expect("write the policy");
    compare(&[base], &[new], &["--in-command", "--policy", &policy.path().to_string_lossy()])
}
