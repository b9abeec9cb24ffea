//! Finds landings: the instructions that calls return to. A call that ends in a tail call passes no
//! probed return, but the caller's next instruction can have a probe, which only such calls reach.

use std::collections::HashMap;

use super::{Frames, Walk, slot_of_stub};
use crate::sources::funcs::binary::{Binary, Callee};

/// The limit for each binary, since the kernel adds and removes probes one at a time.
const MAX_LANDINGS: usize = 256;

/// The address after each call in this binary whose callee `select` accepts, with the value that
/// `select` returned. Only on x86-64.
pub fn landings<T>(binary: &Binary, select: impl Fn(Callee) -> Option<T>) -> Vec<(u64, T)> {
    if !cfg!(target_arch = "x86_64") {
        return Vec::new();
    }
    // The bytes of a call can occur anywhere, so each match is checked against a walk of its
    // function.
    let select = &select;
    let likely = binary.code().flat_map(|(start, code)| {
        code.windows(6).zip(0..).filter_map(move |(bytes, offset)| {
            let (landing, callee) = as_call(binary, bytes, start.wrapping_add(offset))?;
            Some((landing, select(callee)?))
        })
    });
    let (frames, mut walks) = (Frames::read(binary), HashMap::new());
    let is_sure = |(landing, _): &(u64, T)| {
        let Ok(caller) = Walk::new(binary, &frames).extent(landing.wrapping_sub(1)) else {
            return false;
        };
        let walk = walks.entry(caller.start).or_insert_with(|| {
            let mut walk = Walk::new(binary, &frames);
            walk.follow(caller.start).is_ok().then_some(walk)
        });
        // Skip a landing that is also a jump target, since it may be the head of a hot loop.
        caller.contains(landing)
            && walk.as_ref().is_some_and(|walk| {
                walk.seen.get(landing).is_some_and(|it| it.can_be_probed)
                    && !walk.exits.targets.contains(landing)
            })
    };
    likely.filter(is_sure).take(MAX_LANDINGS).collect()
}

/// Decodes `bytes` as a call. Returns its end address and its callee, which is direct or reached
/// through a slot that the loader fills.
fn as_call<'a>(binary: &Binary<'a>, bytes: &[u8], address: u64) -> Option<(u64, Callee<'a>)> {
    let relative = |length, distance| {
        let end = address.wrapping_add(length);
        (end, end.wrapping_add_signed(i32::from_le_bytes(distance).into()))
    };
    match *bytes {
        [0xe8, a, b, c, d, _] => {
            let (end, target) = relative(5, [a, b, c, d]);
            let slot = slot_of_stub(binary, target);
            Some((end, slot.map_or(Some(Callee::At(target)), |slot| binary.slot_target(slot))?))
        }
        [0xff, 0x15, a, b, c, d] => {
            let (end, slot) = relative(6, [a, b, c, d]);
            Some((end, binary.slot_target(slot)?))
        }
        _ => None,
    }
}
