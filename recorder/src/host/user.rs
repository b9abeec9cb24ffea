//! Looks up the user that --user names.
//!
//! LDAP and SSSD answer through glibc's name service modules, and loading those crashes a static
//! program. So the host's own `getent` and `id` are asked, and never this program's libc.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use nix::unistd::{Gid, Uid, geteuid};

pub struct User {
    pub name: String,
    pub uid: Uid,
    pub gid: Gid,
    pub home: PathBuf,
}

impl User {
    pub fn find(name_or_uid: &str) -> Result<Self> {
        let found = match output_of("getent", &["passwd", "--", name_or_uid]) {
            // BusyBox has no getent, and no name service either.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let all = fs::read("/etc/passwd").context("--user: cannot read /etc/passwd")?;
                (String::from_utf8_lossy(&all).lines().filter_map(Self::parse))
                    .find(|user| user.name == name_or_uid || user.uid.to_string() == name_or_uid)
            }
            entry => Self::parse(&entry.context("--user: cannot run getent")?),
        };
        let user = found.with_context(|| format!("--user: there is no user {name_or_uid:?}"))?;
        ensure!(
            geteuid().is_root() || geteuid() == user.uid,
            "--user needs root: run it with sudo"
        );
        Ok(user)
    }

    pub fn groups(&self) -> Result<Vec<Gid>> {
        let ids = output_of("id", &["-G", "--", &self.name]).context("--user: cannot run id")?;
        let ids = ids.split_whitespace().filter_map(|id| id.parse().ok());
        let groups = Vec::from_iter(ids.map(Gid::from_raw));
        ensure!(!groups.is_empty(), "--user: `id -G {}` lists no group", self.name);
        Ok(groups)
    }

    /// Parses a line of passwd(5).
    fn parse(entry: &str) -> Option<Self> {
        let [name, _, uid, gid, _, home, ..] = Vec::from_iter(entry.split(':'))[..] else {
            return None;
        };
        let (uid, gid) = (Uid::from_raw(uid.parse().ok()?), Gid::from_raw(gid.parse().ok()?));
        Some(Self { name: name.into(), uid, gid, home: home.into() })
    }
}

fn output_of(program: &str, arguments: &[&str]) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&Command::new(program).args(arguments).output()?.stdout).into())
}
