//! Converts wire structs to and from the bytes that the kernel reads and writes.

use std::borrow::Cow;
use std::mem::MaybeUninit;

use anyhow::Result;
use libbpf_rs::{MapCore, MapFlags};

/// # Safety
///
/// The type must have no padding, and every bit pattern must be a valid value of it.
pub unsafe trait Plain: Copy {}

// SAFETY: integers have no padding and no invalid values.
unsafe impl Plain for u32 {}
// SAFETY: as above.
unsafe impl Plain for u64 {}

pub fn bytes_of<T: Plain>(value: &T) -> &[u8] {
    // SAFETY: a `Plain` value has no uninitialised bytes.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(value).cast(), size_of::<T>()) }
}

#[inline]
pub fn from_bytes<T: Plain>(bytes: &[u8]) -> T {
    // SAFETY: the slicing checks the length, and any bytes are a valid `Plain` value.
    unsafe { bytes[..size_of::<T>()].as_ptr().cast::<T>().read_unaligned() }
}

/// For a record that is cut after its last frame. What it lacks is 0.
#[inline]
pub fn from_prefix<T: Plain>(bytes: &[u8]) -> T {
    let mut whole = MaybeUninit::<T>::zeroed();
    // SAFETY: the copy fits both sides, and any bytes are a valid `Plain` value.
    unsafe {
        bytes.as_ptr().copy_to(whole.as_mut_ptr().cast(), bytes.len().min(size_of::<T>()));
        whole.assume_init()
    }
}

pub fn lookup<K: Plain, V: Plain>(map: &impl MapCore, key: K) -> Result<Option<V>> {
    Ok(map.lookup(bytes_of(&key), MapFlags::ANY)?.map(|value| from_bytes(&value)))
}

/// A C string as valid UTF-8. The kernel cuts names at a byte count, even inside a character.
pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
}

/// A task's name, which the programs copy as two words.
pub fn comm_of(words: [u64; 2]) -> String {
    text_of(words.map(u64::to_ne_bytes).as_flattened()).into_owned()
}
