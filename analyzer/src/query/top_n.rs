//! Keeps the first few items in some order.

use crate::merge::Merge;

/// Ranks must tell items apart, so that every run keeps the same ones.
pub struct TopN<K, T> {
    limit: usize,
    kept: Vec<(K, T)>,
    /// No item that ranks after this can be among the first `limit`.
    cutoff: Option<K>,
}

impl<K, T> Default for TopN<K, T> {
    fn default() -> Self {
        Self { limit: 0, kept: Vec::new(), cutoff: None }
    }
}

impl<K: Copy + Ord, T> TopN<K, T> {
    /// `item` is called only if it may be among the `limit` with the least ranks.
    #[inline(always)]
    pub fn offer(&mut self, limit: usize, rank: K, item: impl FnOnce() -> T) {
        if self.cutoff.is_none_or(|cutoff| rank <= cutoff) {
            self.keep(limit, rank, item());
        }
    }

    /// The rank after which items are no longer wanted, once that is known.
    pub fn cutoff(&self) -> Option<K> {
        self.cutoff
    }

    fn keep(&mut self, limit: usize, rank: K, item: T) {
        self.limit = limit;
        self.kept.push((rank, item));
        if self.kept.len() / 2 > limit {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.kept.sort_by_key(|(rank, _)| *rank);
        self.cutoff = self.kept.get(self.limit).map(|(rank, _)| *rank).or(self.cutoff);
        self.kept.truncate(self.limit);
    }

    pub fn into_sorted(mut self) -> Vec<T> {
        self.trim();
        self.kept.into_iter().map(|(_, item)| item).collect()
    }
}

impl<K: Copy + Ord, T> Merge for TopN<K, T> {
    fn merge(&mut self, other: Self) {
        other.kept.into_iter().for_each(|(rank, item)| self.offer(other.limit, rank, || item));
    }
}
