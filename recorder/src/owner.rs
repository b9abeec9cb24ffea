//! Whom a recording belongs to.

use std::env;

use anyhow::{Context, Result, ensure};
use nix::unistd::{Gid, Uid, User, geteuid};

#[derive(Clone, Copy)]
pub struct Owner {
    pub uid: Uid,
    pub gid: Gid,
}

impl Owner {
    /// The user named by --user, else the one who called sudo. `None` leaves files as they are made.
    pub fn choose(named: Option<&User>) -> Option<Self> {
        let id = |variable| env::var(variable).ok()?.parse::<u32>().ok();
        match named {
            _ if !geteuid().is_root() => None,
            Some(user) => Some(Self { uid: user.uid, gid: user.gid }),
            None => Some(Self { uid: id("SUDO_UID")?.into(), gid: id("SUDO_GID")?.into() }),
        }
    }
}

pub fn find_user(name: &str) -> Result<User> {
    let user = match name.parse::<u32>() {
        Ok(uid) => User::from_uid(uid.into())?,
        Err(_) => User::from_name(name)?,
    };
    let user = user.with_context(|| format!("--user: there is no user {name:?}"))?;
    ensure!(geteuid().is_root() || geteuid() == user.uid, "--user needs root: run it with sudo");
    Ok(user)
}
