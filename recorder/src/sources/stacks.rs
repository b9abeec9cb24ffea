//! The `stacks` source: passes the stacks that other sources' programs capture to the namer.

use std::cell::RefCell;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::{iter, mem};

use anyhow::Result;
use iotape_format::Manifest;
use libbpf_rs::MapHandle;

use crate::bpf::wire::StackRecord;
use crate::bpf::{Rings, from_prefix};
use crate::clock::Clock;
use crate::config::Config;
use crate::interval::PendingInterval;
use crate::loss::Losses;
use crate::source::{ByteBudget, Source};
use crate::sources::shared::Shared;
use crate::symbols::{Method, Namer, RawStack, StackTop};
use crate::terminal;

/// As in bpf/unwind.h.
const STACK_PAGE: u64 = 4096;
const MAX_COPY: u64 = 16 * STACK_PAGE;

struct Stacks {
    clock: Clock,
    namer: Namer,
    rings: Option<Rc<RefCell<Rings>>>,
    waker: Option<OwnedFd>,
    /// The namer's estimate at the last drain, cached so that it does not change between drains.
    open_bytes: u64,
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let (maps, namer) = (shared.stack_maps_in_use(), shared.namer(config)?.clone());
    if let Some(maps) = maps {
        namer.store_rules_in(MapHandle::try_from(&maps.rules)?);
    }
    let rings = maps.map(|maps| maps.rings.clone());
    let waker =
        rings.as_ref().map(|rings| rings.borrow().waker().try_clone_to_owned()).transpose()?;
    Ok(Box::new(Stacks { clock: shared.clock, namer, rings, waker, open_bytes: 0 }))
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
    let (head, pages) = record.split_at(record.len().min(size_of::<StackRecord>()));
    let stack: StackRecord = from_prefix(head);
    let addresses = |from: u32| stack.addresses.iter().copied().skip(from as usize);
    let top = (stack.sp != 0).then(|| {
        let copied =
            pages.get((stack.sp % STACK_PAGE) as usize..).unwrap_or_default().as_chunks().0;
        let words = copied.iter().copied().map(u64::from_ne_bytes).chain(iter::repeat(0));
        StackTop {
            sp: stack.sp,
            bp: stack.bp,
            #[cfg(target_arch = "aarch64")]
            lr: 0,
            words: words
                .take(stack.end.saturating_sub(stack.sp).min(MAX_COPY) as usize / 8)
                .collect(),
        }
    });
    RawStack {
        id: stack.id as i64,
        time_ns: clock.epoch_time(stack.time),
        pid: (stack.pid != 0).then_some(stack.pid),
        kernel: addresses(0).take(stack.kernel_frames as usize).collect(),
        user: addresses(stack.kernel_frames).take(stack.user_frames as usize).collect(),
        top,
        method: match stack.program {
            0 => Method::FramePointers,
            program => Method::Rules { program },
        },
        blocked_tid: (stack.blocked_tid != 0).then_some(stack.blocked_tid),
    }
}
