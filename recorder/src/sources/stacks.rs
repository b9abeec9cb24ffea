//! The `stacks` source: passes the stacks that other sources' programs capture to the namer.

use std::cell::RefCell;
use std::mem::{self, offset_of};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;

use anyhow::Result;
use iotape_format::Manifest;

use crate::bpf::wire::StackRecord;
use crate::bpf::{Rings, from_bytes};
use crate::clock::Clock;
use crate::config::Config;
use crate::interval::PendingInterval;
use crate::loss::Losses;
use crate::source::{ByteBudget, Source};
use crate::sources::shared::Shared;
use crate::symbols::{Namer, RawStack, StackTop};
use crate::terminal;

struct Stacks {
    clock: Clock,
    namer: Namer,
    rings: Option<Rc<RefCell<Rings>>>,
    waker: Option<OwnedFd>,
    /// The namer's estimate at the last drain, cached so that it does not change between drains.
    open_bytes: u64,
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let rings = shared.stack_rings_in_use();
    let waker =
        rings.as_ref().map(|rings| rings.borrow().waker().try_clone_to_owned()).transpose()?;
    Ok(Box::new(Stacks {
        clock: shared.clock,
        namer: shared.namer(config)?.clone(),
        rings,
        waker,
        open_bytes: 0,
    }))
}

impl Source for Stacks {
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.waker.iter().map(AsFd::as_fd).collect()
    }

    /// Runs after the other sources' drains, so that each row's stack reaches the namer in time.
    fn drain(&mut self, _: ByteBudget, _: &mut Losses) -> Result<()> {
        let (mut stacks, start_ns) = (Vec::new(), self.clock.now());
        if let Some(rings) = &self.rings {
            rings.borrow_mut().drain(|record| {
                stacks.push(decode(record, self.clock));
                Ok(())
            })?;
        }
        self.namer.add(stacks, start_ns);
        self.open_bytes = self.namer.open_bytes();
        Ok(())
    }

    fn rows(&self) -> u64 {
        0
    }

    fn open_bytes(&self) -> u64 {
        self.open_bytes
    }

    fn close_segments(
        &mut self,
        closing: &mut PendingInterval,
        manifest: &mut Manifest,
    ) -> Result<()> {
        let (ids, is_last) = (mem::take(&mut closing.named.stacks), manifest.ended.is_some());
        closing.late.push(self.namer.close(closing.interval, ids, is_last));
        self.open_bytes = 0;
        Ok(())
    }
}

/// Prints the warnings last: they depend on the whole recording, and a blocked terminal must not
/// delay its end.
impl Drop for Stacks {
    fn drop(&mut self) {
        self.namer.warnings().iter().for_each(|text| terminal::say(&format!("warning: {text}")));
    }
}

fn decode(record: &[u8], clock: Clock) -> RawStack {
    let mut whole = [0; size_of::<StackRecord>()];
    whole[..record.len()].copy_from_slice(record);
    let stack: StackRecord = from_bytes(&whole);
    let frames = (record.len() - offset_of!(StackRecord, addresses)) / size_of::<u64>();
    let (kernel, user) = stack.addresses[..frames].split_at(stack.kernel_frames.into());
    RawStack {
        id: stack.id as i64,
        time_ns: clock.epoch_time(stack.time),
        pid: (stack.pid != 0).then_some(stack.pid),
        kernel: kernel.to_vec(),
        user: user.to_vec(),
        top: (stack.sp != 0).then(|| StackTop {
            sp: stack.sp,
            bp: stack.bp,
            #[cfg(target_arch = "aarch64")]
            lr: 0,
            words: stack.top.to_vec(),
        }),
    }
}
