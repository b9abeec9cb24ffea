//! Allowlist checks: whether a text is one of iotape's own, and so holds no name.

/// The recorder's and the importer's fixed messages, without their numbers.
const STOCK_PHRASES: [&str; 12] = [
    "the command exited with status ",
    "the time was up",
    "stopped by SIGINT",
    "stopped by SIGTERM",
    "stopped by SIGHUP",
    "an I/O took s or more",
    "an I/O took ms or more",
    "an I/O took µs or more",
    "it reached --max-size",
    "free space fell to --min-free",
    "blktrace says that it dropped  events",
    " futex calls of -bit programs are left out: record a -bit build",
];

pub fn is_stock_phrase(text: &str) -> bool {
    STOCK_PHRASES.contains(&text.replace(|c: char| c.is_ascii_digit() || c == '.', "").as_str())
}

pub fn is_among(words: &str, text: &str) -> bool {
    words.split_ascii_whitespace().any(|word| word == text)
}
