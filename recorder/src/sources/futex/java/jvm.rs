//! A JVM's threads, and who owns the locks and monitors that they wait for.

use iotape_format::tables::SHARED_JAVA_LOCKS;
use rustc_hash::FxHashMap;

use super::super::{JavaLayout, JavaPointer, JavaThread, Obstacle};
use super::hotspot::{Fields, Library, Memory};

const MAX_THREADS: u32 = 65_536;
const MAX_CLASSES: usize = 1024;

const OS_THREAD: &[&str] = &["JavaThread::_osthread", "Thread::_osthread"];

/// `ReentrantLock` and `ReentrantReadWriteLock` keep their owner in this class, which extends `Object`.
const LOCK_CLASS: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";

const LOCKS_PACKAGE: &str = "java/util/concurrent/locks/";

/// A monitor's owner until that thread notices the contention. It then has the object on its lock stack.
const ANONYMOUS_OWNER: u64 = 1;
const LOCK_STACK_ENTRIES: usize = 8;

pub struct Jvm {
    memory: Memory,
    fields: Fields,
    /// `None` before Java 17, and under ZGC, whose pointers cannot be followed from outside.
    layout: Option<JavaLayout>,
}

#[derive(Clone, Copy)]
pub struct Thread {
    /// In the JVM's PID namespace.
    pub tid: u32,
    address: u64,
}

impl Jvm {
    /// `None` unless the thread is in a HotSpot JVM.
    pub fn of_thread(tid: u32) -> Option<Self> {
        let (library, memory) = (Library::open(tid)?, Memory::open(tid)?);
        let mut jvm = Self { fields: Fields::read(&library, &memory)?, memory, layout: None };
        if !jvm.is_set(&library, "UseZGC") {
            jvm.layout = jvm.read_layout(&library);
        }
        Some(jvm)
    }

    pub fn shows_locks(&self) -> bool {
        self.layout.is_some() && self.threads().is_some()
    }

    pub fn threads(&self) -> Option<Vec<Thread>> {
        let list = self.field(0, &["ThreadsSMRSupport::_java_thread_list"])?;
        let length: u32 = self.memory.read(list, self.fields.get(&["ThreadsList::_length"])?)?;
        let array = self.field(list, &["ThreadsList::_threads"])?;
        let thread = |index: u32| {
            let address = self.memory.read(array, 8 * u64::from(index))?;
            let os_thread = self.field(address, OS_THREAD)?;
            Some(Thread { tid: self.field(os_thread, &["OSThread::_thread_id"])? as u32, address })
        };
        Some((0..length.min(MAX_THREADS)).filter_map(thread).collect())
    }

    /// What the programs need to find the owner as the thread parks.
    pub fn describe(&self, thread: Thread) -> Option<JavaThread> {
        let handle = self.field(thread.address, &["JavaThread::_threadObj"])?;
        Some(JavaThread { handle, layout: self.layout? })
    }

    /// What each thread is blocked on, by TID.
    pub fn obstacles(&self) -> Vec<(u32, Obstacle)> {
        let (all, mut by_monitor) = (self.threads().unwrap_or_default(), FxHashMap::default());
        let pending = ["JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor"];
        let obstacle = |waiter: &Thread| {
            let Some(monitor) = self.field(waiter.address, &pending) else {
                return Some((waiter.tid, self.blocker(*waiter)?));
            };
            // The search reads every thread, and most of them may wait for one monitor.
            let owner =
                *by_monitor.entry(monitor).or_insert_with(|| self.monitor_owner(monitor, &all));
            Some((waiter.tid, Obstacle { owner, ..Obstacle::default() }))
        };
        all.iter().filter_map(obstacle).collect()
    }

    /// As bpf/futex/java.h does, which can read only the running thread's memory.
    fn blocker(&self, waiter: Thread) -> Option<Obstacle> {
        let JavaThread { handle, layout: it } = self.describe(waiter)?;
        let blocker = self.follow(handle, &[it.handle_to_object, it.object_to_blocker])?;
        let class = self.follow(blocker, &[it.blocker_to_class])?;
        let is_ownable = self.follow(class, &[it.class_to_base_class]) == Some(it.lock_class);
        let path =
            [it.lock_to_owner, it.object_to_thread, it.thread_to_os_thread, it.os_thread_to_tid];
        let owner = self.follow(blocker, &path).filter(|_| is_ownable).map(|tid| tid as u32);
        let name = self.class_name(class).unwrap_or_default();
        let name = name.strip_prefix(LOCKS_PACKAGE).unwrap_or_default();
        let class = SHARED_JAVA_LOCKS.split(' ').find(|lock| name.starts_with(lock));
        Some(Obstacle { owner, blocker, class })
    }

    fn monitor_owner(&self, monitor: u64, all: &[Thread]) -> Option<u32> {
        let owner = self.field(monitor, &["ObjectMonitor::_owner"])?;
        let object = || self.memory.read(self.field(monitor, &["ObjectMonitor::_object"])?, 0);
        // Java 24 gives the owner's number. Before, it was the thread or a place on its stack.
        let owns = |&&Thread { address, .. }: &&Thread| match owner {
            ANONYMOUS_OWNER => {
                object().is_some_and(|it| self.has_locked(address, it) == Some(true))
            }
            _ => {
                owner == address
                    || self.field(address, &["JavaThread::_monitor_owner_id"]) == Some(owner)
                    || self.is_on_stack(address, owner) == Some(true)
            }
        };
        Some(all.iter().find(owns)?.tid)
    }

    fn is_on_stack(&self, thread: u64, address: u64) -> Option<bool> {
        let end = self.field(thread, &["JavaThread::_stack_base", "Thread::_stack_base"])?;
        let bytes = self.field(thread, &["JavaThread::_stack_size", "Thread::_stack_size"])?;
        Some((end.checked_sub(bytes)?..end).contains(&address))
    }

    fn has_locked(&self, thread: u64, object: u64) -> Option<bool> {
        let stack = self.fields.get(&["JavaThread::_lock_stack"])?;
        let within = |name| stack.checked_add(self.fields.get(&[name])?);
        // The top is an offset from the thread.
        let top: u32 = self.memory.read(thread, within("LockStack::_top")?)?;
        let entries = (within("LockStack::_base[0]")?..top.into()).step_by(8);
        let mut entries = entries.take(LOCK_STACK_ENTRIES);
        Some(entries.any(|entry| self.memory.read(thread, entry) == Some(object)))
    }

    fn read_layout(&self, library: &Library) -> Option<JavaLayout> {
        let wide = |offset: u64| JavaPointer { offset: offset as u32, ..JavaPointer::default() };
        let member = |names| self.fields.get(names).map(wide);
        // The JVM works these out as it starts.
        let java_field = |symbol| {
            let offset: u32 = self.memory.read(library.variable(symbol)?.0, 0)?;
            (offset != 0).then_some(wide(offset.into()))
        };
        let narrowed = |pointer, flag, kind: &str, former: &str| {
            let address = |part| {
                self.fields.get(&[&format!("{kind}::{part}"), &format!("{kind}::{former}.{part}")])
            };
            let base = self.memory.read(address("_base")?, 0)?;
            let shift = self.memory.read::<u32>(address("_shift")?, 0)?.min(32) as u8;
            let narrow = JavaPointer { is_narrow: 1, base, shift, ..pointer };
            Some(if self.is_set(library, flag) { narrow } else { pointer })
        };
        let reference = |symbol| {
            narrowed(java_field(symbol)?, "UseCompressedOops", "CompressedOops", "_narrow_oop")
        };
        // The class follows an object's mark word, or else takes that word's highest 22 bits.
        let class = match self.is_set(library, "UseCompactObjectHeaders") {
            true => JavaPointer { spare_bits: 10, ..wide(4) },
            false => wide(8),
        };
        let (flag, kind) = ("UseCompressedClassPointers", "CompressedKlassPointers");
        Some(JavaLayout {
            lock_class: self.class_named(library, LOCK_CLASS)?,
            handle_to_object: wide(0),
            object_to_blocker: reference("_ZN16java_lang_Thread20_park_blocker_offsetE")?,
            blocker_to_class: narrowed(class, flag, kind, "_narrow_klass")?,
            class_to_base_class: wide(
                self.fields.get(&["Klass::_primary_supers[0]"])?.checked_add(8)?,
            ),
            lock_to_owner: reference(
                "_ZN54java_util_concurrent_locks_AbstractOwnableSynchronizer13_owner_offsetE",
            )?,
            object_to_thread: java_field("_ZN16java_lang_Thread13_eetop_offsetE")?,
            thread_to_os_thread: member(OS_THREAD)?,
            os_thread_to_tid: JavaPointer { is_narrow: 1, ..member(&["OSThread::_thread_id"])? },
        })
    }

    /// One of the classes that the JVM itself depends on.
    fn class_named(&self, library: &Library, name: &str) -> Option<u64> {
        let (classes, bytes) = library.variable("_ZN9vmClasses8_klassesE")?;
        let offsets = (0..bytes as u64).step_by(8).take(MAX_CLASSES);
        let mut classes = offsets.filter_map(|offset| self.memory.read(classes, offset));
        classes.find(|class| self.class_name(*class).is_some_and(|it| it.starts_with(name)))
    }

    /// Other bytes may follow the name, since no NUL ends it.
    fn class_name(&self, class: u64) -> Option<String> {
        let text = self.fields.get(&["Symbol::_body"])?;
        self.memory.text(self.field(class, &["Klass::_name"])?.checked_add(text)?)
    }

    fn is_set(&self, library: &Library, flag: &str) -> bool {
        let word =
            library.variable(flag).and_then(|(address, _)| self.memory.read::<u32>(address, 0));
        word.is_some_and(|word| word as u8 != 0)
    }

    /// The 64 bits at a field of `object`, unless they are 0. For a static field, `object` is 0.
    fn field(&self, object: u64, names: &[&str]) -> Option<u64> {
        self.memory.read(object, self.fields.get(names)?).filter(|value| *value != 0)
    }

    fn follow(&self, start: u64, path: &[JavaPointer]) -> Option<u64> {
        path.iter().try_fold(start, |from, pointer| {
            let value: u64 = match pointer.is_narrow {
                0 => self.memory.read(from, pointer.offset.into())?,
                _ => self.memory.read::<u32>(from, pointer.offset.into())?.into(),
            };
            let value = value >> pointer.spare_bits;
            pointer.base.checked_add(value << pointer.shift).filter(|_| value != 0)
        })
    }
}
