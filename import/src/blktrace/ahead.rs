//! Makes batches on a second thread while the first one works on them.

use std::sync::mpsc::{channel, sync_channel};
use std::{panic, thread};

use anyhow::{Result, anyhow};

/// Enough that waking another thread costs little, and few enough to stay in the cache.
pub const BATCH_ITEMS: usize = 1 << 12;
/// Enough to keep the other threads at work while a row group is compressed.
const WAITING_BATCHES: usize = 24;

/// Visits the batches that `make` hands over, in their order. An error in either thread stops both.
pub fn each<T: Send>(
    make: impl FnOnce(&dyn Fn(&mut Vec<T>) -> Result<()>) -> Result<()> + Send,
    mut visit: impl FnMut(&[T]) -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let (sender, batches) = sync_channel(WAITING_BATCHES);
        // Batches go back to be filled again, since new memory costs a fault for each page.
        let (returner, returned) = channel::<Vec<T>>();
        let making = thread::Builder::new().spawn_scoped(scope, move || {
            make(&|batch| {
                let batch = std::mem::replace(batch, returned.try_recv().unwrap_or_default());
                // The other thread's own error is the one that is reported.
                sender.send(batch).map_err(|_| anyhow!("the import has stopped"))
            })
        })?;
        for mut batch in batches {
            visit(&batch)?;
            batch.clear();
            drop(returner.send(batch));
        }
        making.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use anyhow::{bail, ensure};

    use super::*;

    #[test]
    fn every_batch_arrives_once_and_in_order() {
        let mut all = Vec::<u32>::new();
        let note = |batch: &[u32]| {
            all.extend(batch);
            Ok(())
        };
        each(|hand| (0..50).try_for_each(|at| hand(&mut vec![2 * at, 2 * at + 1])), note).unwrap();
        assert_eq!(all, Vec::from_iter(0..100));
    }

    #[test]
    fn an_error_on_either_side_is_the_result() {
        let unread = each::<u64>(|_| bail!("cannot read"), |_| Ok(()));
        assert_eq!(unread.unwrap_err().to_string(), "cannot read");

        let fill = |batch: &[u64]| {
            ensure!(batch[0] < 5, "the disk is full");
            Ok(())
        };
        let unwritten = each(|hand| (0..u64::MAX).try_for_each(|at| hand(&mut vec![at])), fill);
        assert_eq!(unwritten.unwrap_err().to_string(), "the disk is full");
    }
}
