//! A program or library whose addresses can be symbolised. Queries never block: workers find the
//! answers in the background.

use std::mem;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;
use std::time::{Duration, Instant};

use iotape_format::tables::LIBC;
use rustc_hash::{FxHashMap, FxHashSet};

use super::open::{Identity, Opened, Place};
use super::tables::Tables;
use super::unwinding::Unwinding;
use crate::symbols::description::Description;
use crate::symbols::lock;
use crate::symbols::workers::Workers;

const MAX_PLACES: usize = 8;
const MAX_DESCRIBED: usize = 200_000;
/// Symbol tables can be large, so they are dropped when no new address has come for this long.
const TABLES_LIFE: Duration = Duration::from_secs(60);

/// An offset, and whether its source line and inlined calls are wanted.
type Question = (u64, bool);

pub struct Binary {
    /// Unique among all binaries.
    pub key: u64,
    path: Arc<str>,
    /// The build ID that the kernel reported, or else the one in the file.
    build_id: OnceLock<Arc<str>>,
    /// The mappings through which the file may still be opened.
    places: Mutex<Vec<Place>>,
    opened: OnceLock<Option<Opened>>,
    wants_unwinding: AtomicBool,
    unwinding: OnceLock<Unwinding>,
    answers: Mutex<Answers>,
    /// The symbol tables, with the time of their last use.
    tables: Mutex<Option<(Tables, Instant)>>,
    readers: Workers,
}

#[derive(Default)]
struct Answers {
    known: FxHashMap<Question, Arc<Description>>,
    wanted: FxHashSet<Question>,
    is_reading: bool,
}

impl Binary {
    pub(super) fn new(path: &str, identity: Option<&Identity>, readers: &Workers) -> Arc<Self> {
        static KEYS: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            key: KEYS.fetch_add(1, Relaxed),
            path: path.into(),
            build_id: match identity {
                Some(Identity::BuildId(id)) => OnceLock::from(Arc::from(id.as_str())),
                _ => OnceLock::new(),
            },
            places: Mutex::default(),
            opened: OnceLock::new(),
            wants_unwinding: AtomicBool::new(false),
            unwinding: OnceLock::new(),
            answers: Mutex::default(),
            tables: Mutex::default(),
            readers: readers.clone(),
        })
    }

    /// Returns whether this binary can be reused for a new mapping of the same file.
    pub(super) fn is_current(&self) -> bool {
        self.opened.get().is_none_or(|opened| opened.as_ref().is_some_and(Opened::is_unchanged))
    }

    pub(super) fn suggest(&self, place: Place) {
        let mut places = lock(&self.places);
        if self.opened.get().is_none() {
            places.truncate(MAX_PLACES);
            places.push(place);
        }
    }

    /// Finds and opens the file. This may hang, so only a worker calls it.
    pub(super) fn open(&self, path: PathBuf, identity: &Identity) {
        let mut places = std::iter::from_fn(|| lock(&self.places).pop());
        self.settle(places.find_map(|place| Opened::find(&path, identity, &place)));
    }

    pub(super) fn settle(&self, opened: Option<Opened>) {
        if let Some(id) = opened.as_ref().and_then(|opened| opened.layout.build_id.as_deref()) {
            self.build_id.get_or_init(|| id.into());
        }
        let _ = self.opened.set(opened);
    }

    pub(super) fn take_idle_tables(&self) -> Option<Tables> {
        let mut tables = self.tables.try_lock().ok()?;
        tables.take_if(|(_, used)| used.elapsed() > TABLES_LIFE).map(|(tables, _)| tables)
    }

    pub fn is_libc(&self) -> bool {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        LIBC.iter().any(|start| name.starts_with(start))
    }

    /// How the binary is unwound, and the virtual address for `offset`. `None` if the file was not
    /// found.
    pub fn unwinding(self: &Arc<Self>, offset: u64) -> Poll<Option<(&Unwinding, u64)>> {
        let Some(opened) = self.opened.get() else { return Poll::Pending };
        let Some(address) = opened.as_ref().and_then(|opened| opened.layout.address_of(offset))
        else {
            return Poll::Ready(None);
        };
        if !self.wants_unwinding.swap(true, Relaxed) {
            let this = self.clone();
            let read = |opened: &Opened| Unwinding::read(&opened.file, &opened.layout);
            self.readers.run(move || {
                this.unwinding.get_or_init(|| this.intact().map(read).unwrap_or_default());
            });
        }
        self.unwinding.get().map_or(Poll::Pending, |it| Poll::Ready(Some((it, address))))
    }

    /// The frame at `offset`, or `None` until a worker has looked it up.
    pub fn describe(self: &Arc<Self>, offset: u64, wants_source: bool) -> Option<Arc<Description>> {
        self.opened.get()?;
        let mut answers = lock(&self.answers);
        if let Some(known) = answers.known.get(&(offset, wants_source)) {
            return Some(known.clone());
        }
        if answers.wanted.len() < MAX_DESCRIBED / 2 {
            answers.wanted.insert((offset, wants_source));
        }
        if !mem::replace(&mut answers.is_reading, true) {
            let this = self.clone();
            self.readers.run(move || this.read());
        }
        None
    }

    pub fn describe_so_far(&self, offset: u64) -> Arc<Description> {
        let known = lock(&self.answers).known.get(&(offset, false)).cloned();
        known.unwrap_or_else(|| self.unnamed(offset).into())
    }

    fn unnamed(&self, offset: u64) -> Description {
        let (binary, build_id) = (Some(self.path.clone()), self.build_id.get().cloned());
        Description { binary, build_id, offset: Some(offset), ..Description::default() }
    }

    /// A caller's frame is at the last byte of its call. Only x86-64's direct call is decoded.
    fn callee(&self, offset: u64, tables: &Tables, opened: &Opened) -> Option<Description> {
        let mut code = [0; 5];
        opened.file.read_exact_at(&mut code, offset.checked_sub(4)?).ok()?;
        let [0xe8, distance @ ..] = code else { return None };
        let start = (offset + 1).checked_add_signed(i32::from_le_bytes(distance).into())?;
        let function =
            tables.function(opened.layout.address_of(start)?).filter(|(_, offset)| *offset == 0)?;
        cfg!(target_arch = "x86_64")
            .then(|| Description { function: Some(function), ..self.unnamed(start) })
    }

    fn intact(&self) -> Option<&Opened> {
        self.opened.get()?.as_ref().filter(|opened| opened.is_unchanged())
    }

    fn read(&self) {
        let wanted = {
            let mut answers = lock(&self.answers);
            if answers.known.len() >= MAX_DESCRIBED {
                answers.known.clear();
            }
            mem::take(&mut answers.wanted)
        };
        let mut tables = lock(&self.tables);
        let found = self.intact().map(|opened| {
            let (tables, used) =
                tables.get_or_insert_with(|| (Tables::new(opened), Instant::now()));
            *used = Instant::now();
            (&*tables, opened)
        });
        // Function names are published first, since the source lines of a large program take far
        // longer.
        let with_source = wanted.iter().copied().filter(|(_, wants_source)| *wants_source);
        for (offset, wants_source) in
            wanted.iter().map(|(offset, _)| (*offset, false)).chain(with_source)
        {
            if lock(&self.answers).known.contains_key(&(offset, wants_source)) {
                continue;
            }
            let mut description = Description::clone(&self.describe_so_far(offset));
            if let Some((tables, opened)) = found
                && let Some(address) = opened.layout.address_of(offset)
            {
                match wants_source {
                    true => {
                        (description.source, description.inlined) =
                            tables.source(address).unwrap_or_default()
                    }
                    false => {
                        description.function = tables.function(address);
                        description.callee = self.callee(offset, tables, opened).map(Arc::new);
                    }
                }
            }
            lock(&self.answers).known.insert((offset, wants_source), description.into());
        }
        lock(&self.answers).is_reading = false;
    }
}
