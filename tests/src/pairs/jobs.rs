//! Changes to real programs, each recorded as a COMMAND with the default options.

use std::fs;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::postgres::path_of;
use crate::{FaultDisk, GIB, Mount, Recorder, Tape, checkout, renamed, run};

const SERVICE_TIME: Duration = Duration::from_micros(400);

/// The scripts run in bash, in a folder on the cloud disk. `$LEDGER` runs subjects/ledger.py.
#[derive(Clone, Copy)]
pub struct JobChange {
    pub name: &'static str,
    /// It runs once, and may leave files in `..`. The job's own folder is emptied before each run.
    setup: &'static str,
    job: &'static str,
    /// The job's `$1` in the base, and after the change.
    arguments: [&'static str; 2],
    /// How many times longer the disk takes after the change.
    slowdown: u32,
    pub cause: &'static str,
    /// It lowers one cost and raises another, so that undoing it is a regression too.
    pub is_trade: bool,
}

const fn change(name: &'static str, job: &'static str, arguments: [&'static str; 2]) -> JobChange {
    JobChange { name, setup: "", job, arguments, slowdown: 1, cause: "workload", is_trade: false }
}

const TABLE: &str = "head -c 16M /dev/urandom > ../table";
const BENCHMARK: &str = "fio --name=reader --filename=../table --rw=randread --direct=1 \
    --time_based --runtime=1500ms --thinktime=$1 > /dev/null";

const NEW_CLUSTER: &str = "mkdir -m 777 ../pg; cd ../pg; $AS_NOBODY initdb -N -A trust -D db
    $AS_NOBODY pg_ctl start -D db -l log -o \"-k $PWD -c listen_addresses=\"
    $AS_NOBODY pgbench -h $PWD -i -F 90 -s 2 postgres; $AS_NOBODY pg_ctl stop -D db";
const PGBENCH: &str = "cd ../pg
    $AS_NOBODY pg_ctl start -s -D db -l log -o \"-k $PWD -c listen_addresses= -c full_page_writes=$1\"
    $AS_NOBODY pgbench -h $PWD -n -N -t 200 postgres > /dev/null; $AS_NOBODY pg_ctl stop -s -D db";

pub const MORE_FSYNCS: JobChange = change("more-fsyncs", "$LEDGER export 8 $1", ["32", "128"]);
pub const MORE_BYTES: JobChange = change("more-bytes", "$LEDGER export $1 0", ["8", "16"]);

pub const JOB_CHANGES: [JobChange; 12] = [
    MORE_FSYNCS,
    MORE_BYTES,
    change("synchronous", "$LEDGER insert wal $1 1", ["normal", "full"]),
    change("journal-mode", "$LEDGER insert $1 full 1", ["wal", "delete"]),
    change("commit-each-row", "$LEDGER insert wal full $1", ["20", "1"]),
    JobChange { cause: "cpu", ..change("dropped-index", "$LEDGER look-up $1", ["indexed", "not"]) },
    JobChange { setup: NEW_CLUSTER, ..change("full-page-writes", PGBENCH, ["off", "on"]) },
    JobChange {
        setup: TABLE,
        ..change("smaller-buffer", "dd if=../table of=copy oflag=direct bs=$1", ["1M", "64k"])
    },
    JobChange {
        setup: TABLE,
        ..change(
            "read-twice",
            "for pass in $1; do dd if=../table iflag=direct bs=256k | cksum; done",
            ["1", "1 2"],
        )
    },
    JobChange {
        setup: "seq 300000 > ../numbers",
        cause: "cpu",
        is_trade: true,
        ..change("compression-level", "zstd -q -$1 ../numbers -o numbers.zst", ["3", "17"])
    },
    JobChange {
        setup: TABLE,
        cause: "time",
        ..change("timed-slower-code", BENCHMARK, ["0", "1000"])
    },
    JobChange {
        setup: TABLE,
        slowdown: 3,
        cause: "device",
        ..change("timed-slower-disk", BENCHMARK, ["0", "0"])
    },
];

/// A filesystem that is set up for one change. Its parts end in this order when it is dropped.
pub struct Workspace {
    change: JobChange,
    pub filesystem: Mount,
    disk: FaultDisk,
    links: TempDir,
}

impl Workspace {
    pub fn new(change: JobChange) -> Self {
        let (disk, links) = (FaultDisk::cloud(GIB), tempfile::tempdir().expect("create a folder"));
        renamed("python3", "ledger", links.path());
        let workspace = Self { change, filesystem: Mount::ext4(disk.path()), disk, links };
        // The job's first run brings its programs into the page cache.
        for script in ["chmod 755 ..", change.setup, change.job] {
            let words = workspace.command(script, change.arguments[0]);
            run(Command::new(&words[0]).args(&words[1..]));
        }
        workspace
    }

    pub fn record(&self, is_changed: bool, options: &[&str]) -> Tape {
        let words = self.command(self.change.job, self.change.arguments[usize::from(is_changed)]);
        let time = SERVICE_TIME * if is_changed { self.change.slowdown } else { 1 };
        self.disk.service_time(time).flush_time(time);
        let mut args = [&["--disk", self.disk.name(), "--host", "lab"], options, &["--"]].concat();
        args.extend(words.iter().map(String::as_str));
        let tape = Recorder::run(&args);
        assert!(tape.status.success(), "{}", tape.stderr);
        tape
    }

    /// Empties the job's folder, and gives the words that run `script` in it.
    fn command(&self, script: &str, argument: &str) -> Vec<String> {
        let folder = self.filesystem.path().join("job");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).expect("make the job's folder");
        run(Command::new("sync").arg("-f").arg(&folder));
        let (links, checkout, bin) =
            (self.links.path().display(), checkout().display(), path_of(""));
        let script = format!(
            "cd {}; LEDGER='{links}/ledger {checkout}/tests/subjects/ledger.py'; PATH={}:$PATH
            AS_NOBODY='setpriv --reuid nobody'; {script}",
            folder.display(),
            bin.display()
        );
        ["bash", "-ec", &script, "job", argument].map(Into::into).into()
    }
}
