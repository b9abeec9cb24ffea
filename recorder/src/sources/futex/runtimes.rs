//! Looks for followed processes of Java and Go, whose locks the kernel does not see.

use std::collections::BTreeSet;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use libbpf_rs::{Link, Object};

use super::go::GoPrograms;
use super::java::Jvms;
use super::listing::Threads;

/// These bound the cost of a host that starts threads all the time.
const REST: Duration = Duration::from_millis(100);
const REST_PER_PASS: u32 = 20;

const UNLISTED: &str = "Threads could not be listed, so the locks of Java and Go may be missing.";

pub struct Runtimes {
    requests: SyncSender<()>,
    warnings: Arc<Mutex<BTreeSet<&'static str>>>,
}

impl Runtimes {
    /// The work has a thread of its own, since reading a process's memory or binary can hang on its disk.
    pub fn start(lister: Arc<Link>, object: &Object) -> Result<Self> {
        let (mut go, mut jvms) = (GoPrograms::new(object)?, Jvms::new(object)?);
        let (requests, inbox) = sync_channel(1);
        let warnings = Arc::<Mutex<BTreeSet<_>>>::default();
        let runtimes = Self { requests, warnings: warnings.clone() };
        thread::Builder::new().name("iotape-runtimes".into()).spawn(move || {
            let mut last_pass = Duration::ZERO;
            for () in inbox {
                let start = Instant::now();
                let found = match Threads::list(&lister) {
                    Ok(threads) => [go.update(&threads), jvms.update(&threads)],
                    Err(_) => [Some(UNLISTED), None],
                };
                warnings.lock().expect("no holder panics").extend(found.into_iter().flatten());
                // One slow pass has only read a new process's symbols.
                let pass = start.elapsed();
                thread::sleep(REST.max(pass.min(last_pass) * REST_PER_PASS));
                last_pass = pass;
            }
        })?;
        Ok(runtimes)
    }

    /// Call this when a thread has made its first futex call, or a Go program has ended.
    pub fn look_again(&self) {
        // A request that is still waiting covers this one.
        let _ = self.requests.try_send(());
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().expect("no holder panics").iter().map(|it| it.to_string()).collect()
    }
}
