//! The victim: a real store under a steady load, with its own log of each change's latency.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::plan::{Kind, Plan, Store};
use crate::{Child, Confinement, Postgres, Signal, checkout, renamed, wait_until};

/// Its parts end in this order when it is dropped.
pub struct Workload {
    client: Option<Child>,
    pub postgres: Option<Postgres>,
    redis: Option<Child>,
    /// It holds the programs' names and pgbench's log.
    scratch: TempDir,
}

impl Workload {
    /// Sets the store up in `folder`, with no load yet.
    pub fn prepare(plan: &Plan, folder: &Path, cgroup: &Confinement) -> Self {
        let scratch = tempfile::tempdir().expect("create a folder");
        let mut workload = Self { client: None, postgres: None, redis: None, scratch };
        if plan.store == Store::Postgres {
            let scale = if plan.kind == Kind::Checkpoint { 4 } else { 2 };
            let server = Postgres::start(folder, &plan.victim, scale, &[], |it| cgroup.command(it));
            // The first change to each page logs all of it, and the checkpoint needs dirty pages.
            server.sql("update pgbench_accounts set abalance = 1 where aid % 60 = 0");
            workload.postgres = Some(server);
        } else if plan.store == Store::Redis {
            // Debian's redis-server is a link to this, which goes by the name that it is given.
            let mut server =
                cgroup.command(renamed("redis-check-rdb", &plan.victim, workload.scratch.path()));
            server.args([
                "--port",
                "0",
                "--save",
                "",
                "--appendonly",
                "yes",
                "--appendfsync",
                "always",
            ]);
            server.arg("--dir").arg(folder).arg("--unixsocket").arg(folder.join("socket"));
            workload.redis = Some(Child::spawn(&mut server));
            wait_until("Redis starts", || folder.join("socket").exists());
        }
        workload
    }

    pub fn start(&mut self, plan: &Plan, folder: &Path, cgroup: &Confinement) {
        let (scratch, rate) = (self.scratch.path(), plan.rate.to_string());
        let script = |mut python: Command, kind| {
            python.arg(checkout().join("tests/subjects/store.py")).arg(kind).arg(folder).arg(&rate);
            python
        };
        let as_victim = || cgroup.command(renamed("python3", &plan.victim, scratch));
        let mut client = match (plan.store, &self.postgres) {
            (_, Some(postgres)) => {
                let mut pgbench = postgres.client("pgbench");
                pgbench.args(["-n", "-N", "-c", "4", "-T", "600", "--log"]).current_dir(scratch);
                pgbench.args(
                    (plan.kind != Kind::HealthyBusyDatabase).then(|| format!("--rate={rate}")),
                );
                pgbench
            }
            (Store::SqliteWal, _) => script(as_victim(), "wal"),
            (Store::SqliteRollback, _) => script(as_victim(), "delete"),
            (Store::Lmdb, _) => script(as_victim(), "lmdb"),
            (Store::Log, _) => script(as_victim(), "log"),
            (Store::Redis, _) => script(Command::new("python3"), "redis"),
            _ => return,
        };
        self.client = Some(Child::spawn(&mut client));
    }

    /// Ends the load, and returns when each change ran, in nanoseconds since the Unix epoch.
    pub fn stop(&mut self) -> Vec<Range<u64>> {
        let Some(mut client) = self.client.take() else { return Vec::new() };
        let log = self.scratch.path().join(format!("pgbench_log.{}", client.pid()));
        assert!(client.is_running(), "the load ended early: {}", client.stderr());
        // pgbench takes this for the end of its time, and writes out its log.
        client.signal(Signal::SIGALRM);
        let own_log = client.wait().stdout;
        let change = |line: &str| {
            let numbers = Vec::from_iter(line.split(' ').map(|it| it.parse().unwrap_or(0u64)));
            let (end_us, took_us) = match numbers[..] {
                [end_us, took_us] => (end_us, took_us),
                // The last is how far behind its schedule the transaction began.
                [_, _, took_us, _, seconds, us, ref lag @ ..] => {
                    (seconds * 1_000_000 + us, took_us - lag.first().unwrap_or(&0))
                }
                _ => return None,
            };
            Some((end_us - took_us) * 1000..end_us * 1000)
        };
        fs::read_to_string(log).unwrap_or(own_log).lines().filter_map(change).collect()
    }
}
