//! Reads text a line at a time, and keeps count of the lines that could not be parsed.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// No tool writes a line this long, so the rest of such a line is skipped.
const MAX_LINE: usize = 16 << 10;
pub const MAX_SHOWN: usize = 5;

/// Twice the kernel's limit. A longer name is several lines that have run together.
const MAX_COMM: usize = 32;

pub struct Lines {
    source: BufReader<Box<dyn Read>>,
    raw: Vec<u8>,
    line: String,
    pub number: u64,
    pub unreadable: u64,
    /// grep has marked a place at which it left lines out.
    pub has_separator: bool,
    /// The numbers of the first unreadable lines. Their text is never kept: a capture that was copied
    /// from a terminal may hold anything else that was typed there.
    shown: Vec<u64>,
    is_cut_off: bool,
    /// The byte that ended the current line.
    ending: Option<u8>,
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
            has_separator: false,
            shown: Vec::new(),
            is_cut_off: false,
            ending: None,
        }
    }

    /// The next line that is not blank, a comment, or a separator.
    pub fn next(&mut self) -> io::Result<Option<&str>> {
        while let Some(line) = self.next_or_comment()? {
            if !is_comment(line) {
                return Ok(Some(self.current()));
            }
        }
        Ok(None)
    }

    /// The next line that is not blank, the fence around a paste in Markdown, or what grep puts
    /// between its groups.
    pub fn next_or_comment(&mut self) -> io::Result<Option<&str>> {
        while self.advance()? {
            let line = self.current().trim();
            if line == "--" {
                self.has_separator = true;
            } else if !line.is_empty() && !line.starts_with('`') {
                return Ok(Some(self.current()));
            }
        }
        Ok(None)
    }

    /// A terminal echoes Ctrl-C in front of whatever comes next, and a reply quotes with `>`.
    pub fn current(&self) -> &str {
        self.line.trim_start_matches(['>', ' ']).trim_start_matches("^C")
    }

    /// Whether the current line has its ending. If not, the file ends within it.
    pub fn is_terminated(&self) -> bool {
        self.ending.is_some()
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
        Ok((self.is_terminated() || !self.raw.is_empty()) && !self.is_cut_off)
    }

    /// A line ends in LF, CR LF or CR.
    fn read_raw(&mut self) -> io::Result<()> {
        if self.ending.take() == Some(b'\r') && self.source.fill_buf()?.starts_with(b"\n") {
            self.source.consume(1);
        }
        while let (None, bytes @ [_, ..]) = (self.ending, self.source.fill_buf()?) {
            let length = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
            self.raw.extend(&bytes[..length.min(MAX_LINE - self.raw.len())]);
            self.ending = bytes.get(length).copied();
            self.source.consume(length + usize::from(self.is_terminated()));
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

pub fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

pub fn is_comm(text: &str) -> bool {
    text.chars().count() <= MAX_COMM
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
