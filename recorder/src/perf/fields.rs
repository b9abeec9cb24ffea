//! Reads the fields of a perf record in order. Each is `None` past the end.

pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn u32(&mut self) -> Option<u32> {
        Some(u32::from_ne_bytes(self.bytes(4)?.try_into().ok()?))
    }

    pub fn u64(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(self.bytes(8)?.try_into().ok()?))
    }

    pub fn words(&mut self, count: usize) -> Option<impl Iterator<Item = u64> + use<'a>> {
        let (words, _) = self.bytes(count.checked_mul(8)?)?.as_chunks();
        Some(words.iter().map(|word| u64::from_ne_bytes(*word)))
    }

    /// The remaining bytes, up to the first NUL.
    pub fn text(self) -> &'a [u8] {
        self.0.split(|byte| *byte == 0).next().unwrap_or_default()
    }
}
