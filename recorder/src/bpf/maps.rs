//! Maps that the recorder creates itself, so that several objects can share them.

use std::os::fd::{AsFd, AsRawFd};

use anyhow::{Context, Result};
use libbpf_rs::libbpf_sys::bpf_map_create_opts;
use libbpf_rs::{MapCore, MapHandle, MapType, OpenObject};

use super::explain_failure;

/// `model` is the template of the maps that this one holds, if it does.
pub fn create_map(
    kind: MapType,
    name: &str,
    [key_bytes, value_bytes]: [u32; 2],
    entries: u32,
    model: Option<&MapHandle>,
) -> Result<MapHandle> {
    let options = bpf_map_create_opts {
        sz: size_of::<bpf_map_create_opts>() as _,
        inner_map_fd: model.map_or(0, |model| model.as_fd().as_raw_fd() as u32),
        ..Default::default()
    };
    MapHandle::create(kind, Some(name), key_bytes, value_bytes, entries, &options)
        .map_err(explain_failure)
}

/// Puts `map` in the place of the object's own of the same name.
pub fn replace_map(open: &mut OpenObject, map: &MapHandle) -> Result<()> {
    let own = open.maps_mut().find(|own| own.name() == map.name());
    Ok(own.context("the programs have no such map")?.reuse_fd(map.as_fd())?)
}
