//! Keeps what took a scan to find out, so that it is scanned for only once.

use std::any::{Any, TypeId};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rustc_hash::FxHashMap;

/// Holds one value of each type. A clone shares them.
#[derive(Clone, Default)]
pub struct Memo(Arc<Mutex<FxHashMap<TypeId, Arc<dyn Any + Send + Sync>>>>);

impl Memo {
    pub fn get_or_find<T: Any + Send + Sync>(
        &self,
        find: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        // The lock is not held during `find`, which may ask for other values.
        let known = || self.0.lock().expect("nothing here panics");
        if let Some(value) = known().get(&TypeId::of::<T>()) {
            return Ok(value.clone().downcast().expect("it is stored under its type"));
        }
        let value = Arc::new(find()?);
        known().insert(TypeId::of::<T>(), value.clone());
        Ok(value)
    }
}
