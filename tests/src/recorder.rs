//! Running `iotape-record`.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{Child, Disk, DiskStats, Signal, Tape, in_guest, program, wait_until};

/// A recorder that writes to a temporary folder, and is killed when dropped.
pub struct Recorder {
    child: Child,
    path: String,
    folder: TempDir,
}

impl Recorder {
    /// Starts `iotape-record -o TAPE ARGS...`, and returns once its probes are attached.
    #[track_caller]
    pub fn start(args: &[&str]) -> Self {
        let mut recorder = Self::spawn(args);
        let manifest = Path::new(&recorder.path).join("manifest.json");
        wait_until("the recorder is ready", || manifest.exists() || !recorder.child.is_running());
        if !manifest.exists() {
            let ended = recorder.child.wait();
            panic!(
                "the recorder ended with {} before it was ready:\n{}",
                ended.status, ended.stderr
            );
        }
        recorder
    }

    /// Runs a recorder until it ends by itself, whether or not it gets as far as recording.
    #[track_caller]
    pub fn run(args: &[&str]) -> Tape {
        Self::spawn(args).wait()
    }

    /// Records one disk while `load` runs, and also returns what diskstats counted meanwhile.
    #[track_caller]
    pub fn around(disk: &Disk, args: &[&str], load: impl FnOnce()) -> (Tape, DiskStats) {
        let before = disk.wait_until_quiet();
        let recorder = Self::start(&[&["--disk", disk.name()], args].concat());
        load();
        let after = disk.wait_until_quiet();
        (recorder.stop(), after - before)
    }

    /// The recording in progress.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.child.signal(signal);
    }

    /// Stops it as Ctrl-C does. It must end well; for other endings, use `signal` and `wait`.
    #[track_caller]
    pub fn stop(mut self) -> Tape {
        self.signal(Signal::SIGINT);
        // In case the test has paused it.
        self.signal(Signal::SIGCONT);
        Tape::new(self.path, self.child.wait().success(), self.folder)
    }

    /// Waits for it to end, with any status.
    #[track_caller]
    pub fn wait(mut self) -> Tape {
        wait_until("the recorder ends", || !self.child.is_running());
        Tape::new(self.path, self.child.wait(), self.folder)
    }

    #[track_caller]
    fn spawn(args: &[&str]) -> Self {
        let folder = tempfile::tempdir().expect("create a folder for the recording");
        let path = format!("{}/x.tape", folder.path().display());
        let mut recorder = Command::new(program("iotape-record"));
        // These are slow to start under emulation, and a test that is about them says so.
        if in_guest() && !args.iter().any(|arg| ["--without", "system,waits"].contains(arg)) {
            recorder.args(["--without", "system,waits"]);
        }
        let child = Child::spawn(recorder.args(["-o", &path]).args(args));
        Self { child, path, folder }
    }
}
