//! A cloud volume's limits on requests and bytes.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Disks that are given clones of one cap share it, as an instance's volumes do.
#[derive(Clone)]
pub struct Cap(Arc<Mutex<[Bucket; 2]>>);

/// A token bucket, kept as the time at which it will be full again.
struct Bucket {
    per_second: f64,
    /// The time that it takes to fill.
    credit: Duration,
    full_at: Instant,
}

impl Cap {
    /// An idle disk saves up as much as it may do in `credit`, and can spend that at once.
    pub fn new(iops: u64, bytes_per_second: u64, credit: Duration) -> Self {
        let bucket = |rate| Bucket { per_second: rate as f64, credit, full_at: Instant::now() };
        Self(Arc::new([bucket(iops), bucket(bytes_per_second)].into()))
    }

    /// Takes the tokens for a request, and returns when it may start.
    pub(super) fn admit(&self, bytes: u64) -> Instant {
        let (now, mut buckets) = (Instant::now(), self.0.lock().unwrap());
        let take = |(bucket, amount): (&mut Bucket, u64)| {
            let cost = Duration::from_secs_f64(amount as f64 / bucket.per_second);
            bucket.full_at = bucket.full_at.max(now) + cost;
            bucket.full_at - bucket.credit
        };
        buckets.iter_mut().zip([1, bytes]).map(take).fold(now, Instant::max)
    }
}
