//! Seeded scenarios in which programs in five languages contend, deadlock, lack a CPU or idle.

use std::process::Command;
use std::thread::sleep;

use serde_json::Value;

use crate::programs::profile_dir;
use crate::{Child, Disk, Recorder, Subject, Tape, cpu_hogs, iotape_json, millis};

/// The rules were tuned on seeds below this.
pub const FIRST_FRESH_SEED: u64 = 95_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    C,
    Cpp,
    Rust,
    Go,
    Java,
}

/// What the first finding should be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Truth {
    /// Clients wait for a lock that this comm holds.
    Contention(&'static str),
    Deadlock,
    /// Shells that spin keep the program from the CPUs.
    Starved,
    Healthy,
}

use Language::*;
use Truth::*;

/// The subjects say what each kind does.
pub const SCENARIOS: [(Language, &str, Truth); 35] = [
    (C, "mutex", Contention("compactor")),
    (C, "rwlock", Contention("compactor")),
    (C, "semaphore", Contention("compactor")),
    (C, "connections", Contention("client")),
    (C, "deadlock", Deadlock),
    (C, "ticks", Starved),
    (C, "idle", Healthy),
    (Cpp, "mutex", Contention("compactor")),
    (Cpp, "shared_mutex", Contention("compactor")),
    (Cpp, "idle", Healthy),
    (Rust, "mutex", Contention("compactor")),
    (Rust, "rwlock", Contention("compactor")),
    (Rust, "parking-mutex", Contention("compactor")),
    (Rust, "parking-rwlock", Contention("compactor")),
    (Rust, "turns", Contention("client")),
    (Rust, "idle", Healthy),
    (Go, "ticks", Starved),
    (Go, "idle", Healthy),
    (Java, "monitor", Contention("compactor")),
    (Java, "reentrant", Contention("compactor")),
    (Java, "turns", Contention("client")),
    (Java, "idle", Healthy),
    (Java, "lock-turns", Contention("client")),
    (C, "flock", Contention("compactor")),
    (C, "readers", Contention("compactor")),
    (C, "replies", Contention("client")),
    (C, "fcntl", Contention("compactor")),
    (Java, "pool-lock", Contention("compactor")),
    (Java, "connections", Contention("client")),
    (Java, "batches", Healthy),
    (Java, "deadlock", Deadlock),
    (Java, "lock-deadlock", Deadlock),
    (Go, "mutex", Contention("compactor")),
    (Go, "rwmutex", Contention("compactor")),
    (Go, "turns", Contention("client")),
];

#[derive(Debug)]
pub struct Plan {
    pub language: Language,
    pub kind: &'static str,
    pub truth: Truth,
    /// The number of threads, the microseconds of a hold and of a rest, and the seconds to run for.
    arguments: [u64; 4],
    /// The recorder attaches to it once it runs, and does not start it.
    is_target: bool,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let (language, kind, truth) = SCENARIOS[seed as usize % SCENARIOS.len()];
        let mut random = fastrand::Rng::with_seed(seed);
        let hold_us = random.u64(4_000..40_000);
        let (threads, gap_us) = (random.u64(3..9), random.u64(hold_us / 4..hold_us * 3 / 2));
        let is_target = truth == Deadlock || random.bool();
        let arguments = [threads, hold_us, gap_us, if is_target { 60 } else { 2 }];
        Self { language, kind, truth, arguments, is_target }
    }

    /// Records with every source. `disk` is an idle one, so that none of the host's is recorded.
    pub fn play(&self, disk: &Disk) -> Tape {
        let optimised = ["-O2", "-fomit-frame-pointer"];
        let subject = match self.language {
            C => Some(Subject::build("contend.c", &optimised)),
            Cpp => Some(Subject::build("cache.cpp", &optimised)),
            Go => Some(Subject::build("gophers.go", &[])),
            Java => Some(Subject::build("Contend.java", &[])),
            Rust => None,
        };
        let rust = profile_dir().join("iotape-contend").display().to_string();
        let path = subject.as_ref().map_or(&*rust, Subject::path);
        let start =
            if self.language == Java { vec!["java", "-cp", path, "Contend"] } else { vec![path] };
        let numbers = self.arguments.map(|number| number.to_string());
        let command = [&start[..], &[self.kind], &numbers.each_ref().map(String::as_str)].concat();
        let options = ["--disk", disk.name(), "--with", "all"];
        let _hogs = (self.truth == Starved).then(|| cpu_hogs(6));
        if !self.is_target {
            return Recorder::run(&[&options[..], &["--"], &command].concat());
        }
        let child = Child::spawn(Command::new(command[0]).args(&command[1..]));
        sleep(millis(300));
        let recorder =
            Recorder::start(&[&options[..], &["--target", &child.pid().to_string()]].concat());
        sleep(millis(2000));
        recorder.stop()
    }

    /// The report on a recording of this plan, and whether it is right.
    pub fn judge(&self, tape: &str) -> (Value, bool) {
        let report = iotape_json(&["report", tape]);
        let first = &report["findings"][0];
        let begins = |value: &Value, start| value.as_str().is_some_and(|it| it.starts_with(start));
        let is_right = match self.truth {
            Healthy => report["verdict"] == "healthy",
            _ if report["verdict"] != "degraded" => false,
            Deadlock => first["cause"] == "deadlock",
            Starved => first["cause"] == "cpu" && first["culprit"] == "sh",
            // Goroutines have no names, so only the functions tell them apart.
            Contention(holder) if self.language == Go => {
                let held = if holder == "client" {
                    "in turn in main.lookup"
                } else {
                    "held in main.compact"
                };
                let says = |words| first["text"].to_string().contains(words);
                first["cause"] == "contention" && says("in main.lookup, waiting") && says(held)
            }
            Contention(holder) => {
                // Java's methods have names only in a perf map, and a sleep does not show its waker's stack.
                let held_in = if holder == "client" { "lookup" } else { "compact" };
                let names = |function| first["text"].to_string().matches(function).count();
                first["cause"] == "contention"
                    && begins(&first["culprit"], holder)
                    && begins(&first["victims"][0]["comm"], "client")
                    && (self.language == Java
                        || names("lookup") > 0
                            && (["flock", "fcntl"].contains(&self.kind) || names(held_in) > 1))
            }
        };
        (report, is_right)
    }
}
