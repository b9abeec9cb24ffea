//! Finds the instructions at which a call can end.
//!
//! A breakpoint inside an instruction, or in data, would corrupt the program. So this follows jumps
//! from the entry, and reaches only what is surely code. A switch or an exception handler hides its
//! targets. A function with either is also read from end to end, which is trusted only if both
//! readings agree and nothing treats a part of it as data.
//!
//! Exits lie only in the function and its cold parts. A probe in a function that it tail-calls
//! would slow all the other callers of that function.

mod frames;
mod instruction;
mod landings;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::binary::{Binary, Callee, Symbol};
pub use frames::Frames;
use instruction::{Flow, Instruction, decode};
pub use landings::landings;

const LOCK_PREFIX: u8 = 0xf0;

#[derive(Default)]
pub struct Exits {
    pub returns: BTreeSet<u64>,
    /// Jumps that may be tail calls.
    pub departures: BTreeSet<u64>,
    /// Every jump target in the function, and in the functions that it tail-calls.
    pub targets: BTreeSet<u64>,
}

struct Walk<'a, 'file> {
    binary: &'a Binary<'a>,
    frames: &'a Frames<'file>,
    /// The function's symbol, if it has one.
    name: Option<&'a str>,
    /// The function, and its cold parts.
    own: Vec<Range<u64>>,
    pending: Vec<u64>,
    seen: BTreeMap<u64, Instruction>,
    /// The ranges that were decoded linearly, from end to end.
    swept: Vec<Range<u64>>,
    exits: Exits,
}

pub fn check_entry(binary: &Binary, address: u64) -> Result<()> {
    let first = binary.code_at(address).and_then(|(code, _)| decode(code, address));
    ensure!(
        first.is_some_and(|first| first.can_be_probed),
        "the kernel cannot safely probe its first instruction: probe a caller"
    );
    Ok(())
}

/// Whether a probe here is one that the kernel need not single-step, which makes it much cheaper.
pub fn is_emulated(binary: &Binary, address: u64) -> bool {
    binary
        .code_at(address)
        .and_then(|(code, _)| decode(code, address))
        .is_some_and(|it| it.is_emulated)
}

pub fn find(binary: &Binary, frames: &Frames, function: &Symbol) -> Result<Exits> {
    let mut walk = Walk { name: Some(function.name), ..Walk::new(binary, frames) };
    // A switch can lead straight to a cold part. Static functions may share a name, so a part whose
    // name is not unique is left to be reached by a jump.
    let is_cold = |symbol: &&Symbol| symbol.cold_part_of() == Some(function.name);
    let is_namesake = |it: &Symbol| it.name == function.name && it.address != function.address;
    if !binary.symbols.iter().any(is_namesake) {
        for part in binary.symbols.iter().filter(is_cold) {
            walk.own.push(part.extent());
            walk.sweep(part.extent())?;
        }
    }
    walk.follow(function.address)?;
    ensure!(
        walk.exits.departures.is_empty() || !walk.exits.targets.contains(&function.address),
        "it both loops to its first instruction and jumps away, so its calls cannot be told apart"
    );
    Ok(walk.exits)
}

impl<'a, 'file> Walk<'a, 'file> {
    fn new(binary: &'a Binary<'a>, frames: &'a Frames<'file>) -> Self {
        let (own, pending, seen, swept, exits) = Default::default();
        Self { binary, frames, name: None, own, pending, seen, swept, exits }
    }

    fn follow(&mut self, entry: u64) -> Result<()> {
        self.own.push(self.extent(entry)?);
        self.pending.push(entry);
        while let Some(address) = self.pending.pop() {
            // Other functions get no probes, so they need not be understood.
            if !self.seen.contains_key(&address)
                && let Err(error) = self.visit(address)
                && self.is_own(address)
            {
                return Err(error);
            }
        }
        self.verify()
    }

    fn is_own(&self, address: u64) -> bool {
        self.own.iter().any(|part| part.contains(&address))
    }

    fn visit(&mut self, address: u64) -> Result<()> {
        let (extent, instruction) = (self.extent(address)?, self.decode(address)?);
        self.seen.insert(address, instruction);
        if address == extent.start && self.frames.has_handlers(address) {
            self.sweep(extent.clone())?;
        }
        let next = address.saturating_add(instruction.length);
        // Stop at the function's end: the code after a call that never returns is another
        // function's.
        if matches!(instruction.flow, Flow::Next | Flow::Branch(_)) && next < extent.end {
            self.pending.push(next);
        }
        match instruction.flow {
            Flow::Return if self.is_own(address) => {
                ensure!(instruction.can_be_probed, "its return at {address:#x} cannot be probed");
                self.exits.returns.insert(address);
            }
            Flow::Next | Flow::Trap | Flow::Return => {}
            Flow::Jump(target) | Flow::Branch(target) => match self.binary.code_at(target) {
                Some((_, false)) => {
                    if self.is_own(address) && !self.is_own(target) {
                        match self.is_cold_part(target, address) {
                            true => self.own.push(self.extent(target)?),
                            false => self.depart(address, instruction, None),
                        }
                    }
                    self.jump(target);
                }
                _ => self.depart(address, instruction, slot_of_stub(self.binary, target)),
            },
            Flow::Indirect => {
                self.sweep(extent)?;
                if !self.frames.is_inside_frame(address) {
                    self.depart(address, instruction, instruction.data);
                }
            }
        }
        Ok(())
    }

    /// Whether a jump leads to a cold part of this function. If the target has no symbol, a frame
    /// still on the stack shows that the jump is not a tail call.
    fn is_cold_part(&self, target: u64, jump: u64) -> bool {
        match self.binary.symbol_around(target) {
            Some(symbol) => symbol.cold_part_of().is_some_and(|of| Some(of) == self.name),
            None => self.frames.is_inside_frame(jump),
        }
    }

    fn jump(&mut self, target: u64) {
        self.exits.targets.insert(target);
        self.pending.push(target);
    }

    /// Records a possible tail call. The pointer in `slot` often leads back into this binary,
    /// though nothing promises that.
    fn depart(&mut self, address: u64, instruction: Instruction, slot: Option<u64>) {
        if instruction.can_be_probed && self.is_own(address) {
            self.exits.departures.insert(address);
        }
        let Some(Callee::At(target)) = slot.and_then(|slot| self.binary.slot_target(slot)) else {
            return;
        };
        if self.binary.symbol_around(target).is_some_and(|it| it.address == target && !it.is_ifunc)
        {
            self.jump(target);
        }
    }

    fn sweep(&mut self, extent: Range<u64>) -> Result<()> {
        if self.swept.contains(&extent) {
            return Ok(());
        }
        let mut address = extent.start;
        while address < extent.end {
            self.pending.push(address);
            address = address.saturating_add(self.decode(address)?.length);
        }
        ensure!(address == extent.end, "its last instruction runs past its end");
        self.swept.push(extent);
        Ok(())
    }

    fn verify(&self) -> Result<()> {
        let mut reached = 0;
        for (&address, instruction) in self.seen.iter().filter(|it| self.is_own(*it.0)) {
            // Some code jumps over a lock prefix while the process has only one thread.
            let skips_lock = self.seen.contains_key(&address.wrapping_sub(1))
                && self.binary.code_at(address - 1).is_some_and(|(code, _)| code[0] == LOCK_PREFIX);
            ensure!(address >= reached || skips_lock, "its instructions overlap at {address:#x}");
            reached = reached.max(address.saturating_add(instruction.length));
        }
        let data = self.seen.values().filter_map(|instruction| instruction.data);
        for data in data.filter(|data| self.is_own(*data)) {
            let is_in_swept = self.swept.iter().any(|it| it.start < data && data < it.end);
            let is_in_seen = self.seen.range(..=data).next_back().is_some_and(|(start, it)| {
                data - start < it.length && self.extent(data).is_ok_and(|it| it.start != data)
            });
            ensure!(!is_in_swept && !is_in_seen, "it may hold data among its code, at {data:#x}");
        }
        Ok(())
    }

    fn extent(&self, address: u64) -> Result<Range<u64>> {
        let named = self.binary.symbol_around(address).map(Symbol::extent);
        (named.or_else(|| self.frames.extent(address)))
            .with_context(|| format!("nothing says where the code at {address:#x} ends"))
    }

    fn decode(&self, address: u64) -> Result<Instruction> {
        (self.binary.code_at(address).and_then(|(code, _)| decode(code, address)))
            .with_context(|| format!("there is no valid instruction at {address:#x}"))
    }
}

/// The slot that a PLT stub jumps through. A stub is one indirect jump, perhaps after a branch
/// target marker such as `endbr64`.
fn slot_of_stub(binary: &Binary, stub: u64) -> Option<u64> {
    let (code, _) = binary.code_at(stub).filter(|(_, is_stubs)| *is_stubs)?;
    let first = decode(code, stub)?;
    let jump = match first.flow {
        Flow::Next => decode(code.get(first.length as usize..)?, stub.checked_add(first.length)?)?,
        _ => first,
    };
    jump.data.filter(|_| jump.flow == Flow::Indirect)
}
