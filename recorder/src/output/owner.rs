//! Chooses the user who owns a recording's files.

use std::env;

use nix::unistd::{Gid, Uid, geteuid};

use crate::host::user::User;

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
