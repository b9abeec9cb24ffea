//! Reads text a line at a time, and keeps count of the lines that could not be parsed.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// No tool writes a line this long, so the rest of such a line is skipped.
const MAX_LINE: u64 = 16 << 10;
const MAX_SHOWN: usize = 5;

pub struct Lines {
    source: BufReader<Box<dyn Read>>,
    raw: Vec<u8>,
    line: String,
    pub number: u64,
    pub unreadable: u64,
    /// The numbers of the first unreadable lines. Their text is never kept: a capture that was copied
    /// from a terminal may hold anything else that was typed there.
    shown: Vec<u64>,
    is_cut_off: bool,
}

impl Lines {
    pub fn new(bytes: Box<dyn Read>) -> Self {
        // Text saved on Windows may be UTF-16, as its byte-order mark shows.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self {
            source: BufReader::new(Box::new(text)),
            raw: Vec::new(),
            line: String::new(),
            number: 0,
            unreadable: 0,
            shown: Vec::new(),
            is_cut_off: false,
        }
    }

    /// The next line that is not blank, a comment, or the fence around a paste in Markdown.
    pub fn next(&mut self) -> io::Result<Option<&str>> {
        while self.advance()? {
            if !matches!(self.current().trim_start().chars().next(), None | Some('#' | '`')) {
                return Ok(Some(self.current()));
            }
        }
        Ok(None)
    }

    /// A terminal echoes Ctrl-C in front of whatever comes next.
    pub fn current(&self) -> &str {
        self.line.trim_start_matches("^C").trim_end_matches(['\r', '\n'])
    }

    /// Whether the current line ends in a newline. If not, the file ends within it.
    pub fn is_terminated(&self) -> bool {
        self.raw.ends_with(b"\n")
    }

    fn advance(&mut self) -> io::Result<bool> {
        self.raw.clear();
        match self.read_raw() {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => self.is_cut_off = true,
            other => other?,
        }
        self.line.clear();
        self.line.push_str(&String::from_utf8_lossy(&self.raw));
        self.number += 1;
        Ok(!self.raw.is_empty() && !self.is_cut_off)
    }

    fn read_raw(&mut self) -> io::Result<()> {
        let length = self.source.by_ref().take(MAX_LINE).read_until(b'\n', &mut self.raw)?;
        if length as u64 == MAX_LINE && !self.is_terminated() {
            self.source.skip_until(b'\n')?;
        }
        Ok(())
    }

    pub fn reject_current(&mut self) {
        self.unreadable += 1;
        if self.shown.len() < MAX_SHOWN {
            self.shown.push(self.number);
        }
    }

    pub fn flaws(&self, file: &str) -> Vec<String> {
        let flaw = |number| format!("{file}, line {number} cannot be read");
        let mut flaws = Vec::from_iter(self.shown.iter().map(flaw));
        if self.unreadable > MAX_SHOWN as u64 {
            flaws.push(format!("{} lines of {file} cannot be read in all", self.unreadable));
        }
        flaws.extend(self.is_cut_off.then(|| format!("{file} is cut off")));
        flaws
    }
}

/// A decimal number times 10 to the `scale`, exactly. Floats would lose nanoseconds.
pub fn scaled(text: &str, scale: u32) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (whole, fraction) = digits.split_once('.')?;
    let padding = scale.checked_sub(fraction.len().try_into().ok()?)?;
    let [whole, fraction] = [whole, fraction].map(|part| part.parse::<u64>().map(i128::from).ok());
    Some(sign * (whole? * 10i128.pow(scale) + fraction? * 10i128.pow(padding)))
}

/// The first word, and what follows it.
pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}
