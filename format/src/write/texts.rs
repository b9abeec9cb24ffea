//! A segment's strings, each stored once.

use std::collections::HashMap;

use crate::Text;

pub struct Texts {
    ids: HashMap<Box<str>, Text>,
    texts: Vec<Box<str>>,
    bytes: usize,
}

impl Texts {
    pub fn new() -> Self {
        let mut texts = Self { ids: HashMap::new(), texts: Vec::new(), bytes: 0 };
        // Intern the empty string first, so that it is `Text::default()`.
        texts.intern("");
        texts
    }

    pub fn intern(&mut self, text: &str) -> Text {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let id = Text(self.texts.len() as u32);
        self.ids.insert(text.into(), id);
        self.texts.push(text.into());
        self.bytes += text.len();
        id
    }

    /// The string behind a [`Text`] that has become a cell.
    pub fn get(&self, cell: i64) -> &str {
        &self.texts[cell as usize]
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
