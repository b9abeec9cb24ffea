//! Recorded strings, interned so that rows compare and hash them as cheaply as integers.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex};

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

/// Each distinct string is stored once and never freed, so its address identifies it.
#[derive(Clone, Copy, Debug)]
pub struct Name(&'static String);

impl Name {
    pub fn new(text: &str) -> Self {
        static ALL: LazyLock<Mutex<FxHashMap<&str, Name>>> = LazyLock::new(Mutex::default);
        let mut all = ALL.lock().expect("nothing here panics");
        if let Some(name) = all.get(text) {
            return *name;
        }
        let name = Self(Box::leak(Box::new(text.into())));
        all.insert(name.as_str(), name);
        name
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }

    /// `worker-*` for the comm `worker-12`: which thread of a pool gets the work is chance.
    pub fn without_digits(self) -> Self {
        thread_local!(static KNOWN: RefCell<FxHashMap<Name, Name>> = RefCell::default());
        let find = || {
            let mut name = String::new();
            for character in self.as_str().chars() {
                match character {
                    '0'..='9' if name.ends_with('*') => {}
                    '0'..='9' => name.push('*'),
                    other => name.push(other),
                }
            }
            Self::new(&name)
        };
        KNOWN.with_borrow_mut(|known| *known.entry(self).or_insert_with(find))
    }

    fn id(self) -> u64 {
        std::ptr::from_ref(self.0).addr() as u64
    }
}

/// Stands in where a file lacks a name that every row should have.
impl Default for Name {
    fn default() -> Self {
        static UNKNOWN: LazyLock<Name> = LazyLock::new(|| Name::new("?"));
        *UNKNOWN
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id().hash(hasher);
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(other.0)
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}
