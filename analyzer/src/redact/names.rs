//! Gives each name a stand-in (a pseudonym), and keeps the map between the two.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::tape::Name;

/// The kind of stand-in for a value that is not among its column's fixed words.
pub const WORD: &str = "word";

const TAG_LETTERS: u32 = 6;

/// The map of stand-ins. A stand-in is a kind, the map's tag and a number, as in `cgroup-kzqwtb-3`,
/// and tells nothing of the name.
#[derive(Serialize, Deserialize)]
pub struct Names {
    /// Random, so that another map's stand-ins are never mistaken for this map's.
    tag: String,
    /// The original name of each stand-in.
    names: BTreeMap<String, String>,
    /// For each series (a stand-in without its last part), the stand-in of each name.
    #[serde(skip)]
    series: HashMap<String, HashMap<String, String>>,
    /// The key for [`Self::scramble`]. Random, and never stored.
    #[serde(skip)]
    key: RandomState,
}

impl Names {
    pub fn new() -> Self {
        let (count, random) = (26u64.pow(TAG_LETTERS - 1), RandomState::new().hash_one(()));
        let tag = letters(count + random % (25 * count));
        Self { tag, names: BTreeMap::new(), series: HashMap::new(), key: RandomState::new() }
    }

    /// Resumes from a map that [`Self::to_json`] saved.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let mut all: Self = serde_json::from_slice(json)?;
        for (stand_in, name) in &all.names {
            let series = stand_in.rsplit_once('-').map_or("", |(series, _)| series);
            all.series.entry(series.into()).or_default().insert(name.clone(), stand_in.clone());
        }
        Ok(all)
    }

    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    pub fn unknown_words(&self) -> usize {
        self.series.get(&self.series_of(WORD)).map_or(0, HashMap::len)
    }

    pub fn replace(&mut self, kind: &str, name: &str) -> String {
        self.stand_in(self.series_of(kind), name, |number| (number + 1).to_string())
    }

    /// The gate groups comms that differ only in digits, so two stand-ins differ only in digits
    /// exactly when their comms do.
    pub fn replace_comm(&mut self, comm: &str) -> String {
        let pool = Name::new(comm).without_digits().as_str();
        let of_pool = self.stand_in(self.series_of("comm"), pool, letters);
        if pool == comm { of_pool } else { self.stand_in(of_pool, comm, |it| (it + 1).to_string()) }
    }

    /// Rehashes an ID that is itself a hash, since a guess at its input could be checked against
    /// it.
    pub fn scramble(&self, id: i64) -> i64 {
        (self.key.hash_one(id) >> 1) as i64
    }

    fn series_of(&self, kind: &str) -> String {
        format!("{kind}-{}", self.tag)
    }

    /// An empty name stays empty, since views read meaning into that.
    fn stand_in(&mut self, series: String, name: &str, spell: fn(u64) -> String) -> String {
        if name.is_empty() {
            return String::new();
        }
        let known = self.series.entry(series.clone()).or_default();
        if let Some(stand_in) = known.get(name) {
            return stand_in.clone();
        }
        let mut next = (known.len() as u64..).map(|number| format!("{series}-{}", spell(number)));
        let stand_in = next.find(|it| !self.names.contains_key(it)).expect("numbers never end");
        known.insert(name.into(), stand_in.clone());
        self.names.insert(stand_in.clone(), name.into());
        stand_in
    }
}

/// `number` in base 26, with letters as digits.
fn letters(number: u64) -> String {
    let head = if number < 26 { String::new() } else { letters(number / 26) };
    format!("{head}{}", char::from(b'a' + (number % 26) as u8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_of_one_pool_stay_one_pool_and_others_stay_apart() {
        let mut names = Names::new();
        let comms =
            ["worker-1", "worker-12", "alpha", "beta", "io7"].map(|it| names.replace_comm(it));
        assert_ne!(comms[0], comms[1]);
        let pools =
            comms.map(|comm| Name::new(&comm).without_digits().as_str().replace(&names.tag, "TAG"));
        let expected = ["comm-TAG-a-*", "comm-TAG-a-*", "comm-TAG-b", "comm-TAG-c", "comm-TAG-d-*"];
        assert_eq!(pools, expected);
    }
}
