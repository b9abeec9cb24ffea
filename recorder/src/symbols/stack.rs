//! A stack that has been walked, and whose frames get their names asynchronously.

use std::sync::Arc;

use super::code::{Binary, JitMap};
use super::description::Description;

pub enum Frame {
    /// A frame that has been looked up, and so keeps no file open.
    Described(Arc<Description>),
    InBinary {
        binary: Arc<Binary>,
        offset: u64,
        wants_source: bool,
    },
    InJit {
        map: Arc<JitMap>,
        address: u64,
    },
}

impl Frame {
    /// What is known of the frame so far.
    pub fn description(&self) -> Arc<Description> {
        match self {
            Self::Described(description) => description.clone(),
            Self::InBinary { binary, offset, .. } => binary.describe_so_far(*offset),
            Self::InJit { map, address } => map.describe_so_far(*address),
        }
    }
}

pub struct Stack {
    pub frames: Vec<Frame>,
    /// The number of the interval in which the stack arrived.
    pub interval: u64,
    /// Whether the stack was resolved with information missing, so that a later copy may do better.
    pub is_rough: bool,
    /// Whether the last frame is only a mark, for callers that could not be found.
    pub is_truncated: bool,
}

impl Stack {
    /// Takes the names that are ready, asks for the rest, and returns whether it has them all. JIT
    /// runtimes may write their maps late, so those are read only when the stack's interval is no
    /// longer the `open` one.
    pub fn name(&mut self, open: u64) -> bool {
        let mut is_named = true;
        for frame in &mut self.frames {
            let found = match frame {
                Frame::Described(_) => continue,
                Frame::InBinary { binary, offset, wants_source } => {
                    binary.describe(*offset, *wants_source)
                }
                Frame::InJit { .. } if open == self.interval => None,
                Frame::InJit { map, address } => {
                    let found = map.describe(*address, self.interval);
                    self.is_rough |= found.as_ref().is_some_and(|it| it.function.is_none());
                    found
                }
            };
            match found {
                Some(description) => *frame = Frame::Described(description),
                None => is_named = false,
            }
        }
        is_named
    }
}
