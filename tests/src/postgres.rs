//! Debian's PostgreSQL, with a cluster of its own that listens on no network.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Child, Signal, renamed, run, wait_until};

/// The server refuses to run as root.
const USER: &str = "nobody";

/// A running server with pgbench's tables, which is stopped when dropped.
pub struct Postgres {
    server: Child,
    folder: PathBuf,
}

impl Postgres {
    /// Makes a cluster in `folder`/db. pgbench's `scale` is about 15 MB a unit. `launcher` makes the
    /// command that runs a program, such as `Command::new`.
    pub fn start(
        folder: &Path,
        comm: &str,
        scale: u32,
        settings: &[&str],
        launcher: impl Fn(&'static str) -> Command,
    ) -> Self {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o777)).expect("open up the folder");
        let as_user = |mut command: Command, program: PathBuf| {
            command.args(["--reuid", USER, "--pdeathsig", "keep"]).arg(program);
            command.arg("-D").arg(folder.join("db")).current_dir(folder);
            command
        };
        run(as_user(Command::new("setpriv"), path_of("initdb")).args([
            "--no-sync",
            "--auth",
            "trust",
        ]));
        let mut server = as_user(launcher("setpriv"), renamed(path_of("postgres"), comm, folder));
        server.arg("-k").arg(folder).args(["-c", "listen_addresses="]);
        server.args(settings.iter().flat_map(|setting| ["-c", setting]));
        let postgres = Self { server: Child::spawn(&mut server), folder: folder.into() };
        wait_until("PostgreSQL starts", || {
            Child::spawn(&mut postgres.client("pg_isready")).wait().status.success()
        });
        run(postgres.client("pgbench").args(["-i", "-I", "dtGvp", "-s", &scale.to_string()]));
        postgres.sql("checkpoint");
        postgres
    }

    pub fn pid(&self) -> u32 {
        self.server.pid()
    }

    /// A command that runs one of PostgreSQL's clients against this server.
    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(path_of(program));
        command.env("PGHOST", &self.folder).env("PGUSER", USER).env("PGDATABASE", "postgres");
        command.env_remove("PGPORT").env_remove("PGHOSTADDR").env_remove("PGSERVICE");
        command
    }

    pub fn sql(&self, statement: &str) -> String {
        run(self.client("psql").args(["-XAtc", statement]))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // An immediate shutdown, in which the server ends its children.
        self.server.signal(Signal::SIGQUIT);
        if !std::thread::panicking() {
            wait_until("PostgreSQL ends", || !self.server.is_running());
        }
    }
}

pub(crate) fn path_of(program: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let complete =
        versions.map(|it| it.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    complete.max().expect("PostgreSQL is not installed: run scripts/setup test").join(program)
}
