//! Builds the `locks` table, on a thread other than the one that drains the rings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{iter, mem, thread};

use anyhow::Result;
use iotape_format::tables::{LOCKS, Lock};
use iotape_format::{IntervalMeta, SegmentWriter};
use libbpf_rs::MapHandle;
use rustc_hash::FxHashSet;

use super::globals::Globals;
use super::{FileNote, Place};
use crate::bpf::lookup;
use crate::interval::DeferredSegments;

// The low bits of a lock, as in bpf/futex/locks.h.
const IS_PLACED: u64 = 1;
const IS_SHARED: u64 = 2;
const BITS: u64 = 3;

/// The value of the `lock` column.
pub fn id(lock: u64) -> i64 {
    (lock >> BITS.count_ones()) as i64
}

pub fn is_shared(lock: u64) -> bool {
    lock & IS_SHARED != 0
}

enum Request {
    Name(u64),
    Close(IntervalMeta, Sender<Result<DeferredSegments>>),
}

pub struct LockNames {
    requests: Sender<Request>,
    /// The locks already sent for naming in the open interval.
    mentioned: FxHashSet<u64>,
}

impl LockNames {
    pub fn start(places: MapHandle, files: MapHandle) -> Result<Self> {
        let (requests, inbox) = channel();
        let serve = move || Namer { places, files, globals: Globals::default() }.serve(inbox);
        thread::Builder::new().name("iotape-locks".into()).spawn(serve)?;
        Ok(Self { requests, mentioned: FxHashSet::default() })
    }

    /// Has a lock named at once, since its file is easiest to find while its process is alive.
    #[inline]
    pub fn mention(&mut self, lock: u64) {
        if lock & IS_PLACED != 0 && self.mentioned.insert(lock) {
            self.send(Request::Name(lock));
        }
    }

    pub fn close(&mut self, interval: IntervalMeta) -> Receiver<Result<DeferredSegments>> {
        let (reply, late) = channel();
        self.mentioned.clear();
        self.send(Request::Close(interval, reply));
        late
    }

    /// If the naming thread has failed, the interval that waits for its reply reports the error.
    fn send(&self, request: Request) {
        let _ = self.requests.send(request);
    }
}

struct Name {
    lock: u64,
    file: Option<PathBuf>,
    symbol: Option<String>,
    offset: u64,
}

struct Namer {
    places: MapHandle,
    files: MapHandle,
    globals: Globals,
}

impl Namer {
    fn serve(mut self, inbox: Receiver<Request>) {
        let mut names = Vec::new();
        for request in inbox {
            match request {
                Request::Name(lock) => names.extend(self.name(lock)),
                Request::Close(interval, reply) => {
                    let _ = reply.send(segment(mem::take(&mut names), interval));
                    self.globals.close_unused();
                }
            }
        }
    }

    fn name(&mut self, lock: u64) -> Option<Name> {
        let place: Place = lookup(&self.places, lock & !BITS).ok()??;
        let note: FileNote = lookup(&self.files, place.file).ok()??;
        let file = path(&note);
        let (symbol, offset) = match is_shared(lock) {
            true => (None, place.offset),
            false => self.globals.find(&place, &note, file.as_deref())?,
        };
        Some(Name { lock, file, symbol, offset })
    }
}

fn path(note: &FileNote) -> Option<PathBuf> {
    let names = note.names.get(..usize::try_from(note.length).ok()?.checked_sub(1)?)?;
    let names = names.rsplit(|byte| *byte == 0).map(OsStr::from_bytes);
    Some(iter::once(OsStr::new("/")).chain(names).collect())
}

fn segment(names: Vec<Name>, interval: IntervalMeta) -> Result<DeferredSegments> {
    let mut writer = SegmentWriter::new(&LOCKS)?;
    for name in names {
        let row = Lock {
            lock: id(name.lock),
            file: name.file.map(|path| writer.text(&path.to_string_lossy())),
            symbol: name.symbol.map(|symbol| writer.text(&symbol)),
            offset: name.offset as i64,
        };
        writer.push(&row)?;
    }
    Ok(DeferredSegments { segments: vec![writer.finish(interval)?], ..DeferredSegments::default() })
}
