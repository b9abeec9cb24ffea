//! Applies the format's redaction rules to text.

use iotape_format::read::Batch;
use iotape_format::redaction::words::{is_among, is_stock_phrase};
use iotape_format::redaction::{FILE, FUNCTION, Rule};
use iotape_format::tables::declared_columns;

use super::kernel;
use super::names::{Names, WORD};
use iotape_format::tables::{LIBC, TRUNCATED};

/// For each row, whether its other columns let `rule` keep more. If those cannot be read, they do not.
pub fn leniency(rule: Rule, batch: &Batch) -> Vec<bool> {
    let passes = |column, test: fn(&str) -> bool| {
        batch.texts(column, test).iter().map(|passes| *passes == Some(true)).collect()
    };
    match rule {
        Rule::FrameBinary => batch.numbers("kernel").iter().map(|is| *is == Some(1)).collect(),
        Rule::FrameFunction => passes("binary", kernel::is_public_module),
        Rule::CounterDevice => passes("file", |file| file != "net/dev"),
        _ => vec![false; batch.rows()],
    }
}

/// `is_lenient` is from [`leniency`].
pub fn apply(rule: Rule, is_lenient: bool, text: &str, names: &mut Names) -> String {
    let mut each = |rule, separator| {
        Vec::from_iter(text.split(separator).map(|it| apply(rule, false, it, names)))
            .join(separator)
    };
    match rule {
        Rule::Path(kind) => each(Rule::Name(kind), "/"),
        Rule::List(separator, rule) => each(*rule, separator),
        Rule::AsIs => text.into(),
        Rule::Only(may_stay) if may_stay(text) => text.into(),
        Rule::OneOf(words) if is_among(words, text) => text.into(),
        Rule::Source if !declared_columns(text).is_empty() => text.into(),
        Rule::Only(_)
        | Rule::OneOf(_)
        | Rule::Source
        | Rule::Figure
        | Rule::Hash
        | Rule::Class(_) => names.replace(WORD, text),
        Rule::Name(kind) => names.replace(kind, text),
        Rule::Prose if is_stock_phrase(text) => text.into(),
        Rule::Prose => names.replace("text", text),
        Rule::Comm => kernel::comm(text, names),
        Rule::KernelRelease => kernel::release(text, names),
        Rule::CounterDevice if !is_lenient && text == "lo" => text.into(),
        Rule::CounterDevice if !is_lenient => names.replace("interface", text),
        Rule::CounterDevice if kernel::is_device(text) => text.into(),
        Rule::CounterDevice | Rule::Disk if kernel::is_disk(text) => text.into(),
        Rule::CounterDevice | Rule::Disk => names.replace("volume", text),
        Rule::FrameBinary | Rule::FrameFunction if text == TRUNCATED => text.into(),
        Rule::FrameBinary if is_lenient && kernel::is_public_module(text) => text.into(),
        Rule::FrameBinary if is_lenient => format!("[{}]", names.replace("module", text)),
        Rule::FrameBinary | Rule::Binary => binary(text, names),
        Rule::FrameFunction if !is_lenient => apply(FUNCTION, false, text, names),
        // A BPF program's name is chosen by whoever loads it.
        Rule::FrameFunction if text.starts_with("bpf_prog_") => {
            format!("bpf_prog_{}", apply(FUNCTION, false, text, names))
        }
        Rule::FrameFunction => text.into(),
    }
}

fn binary(path: &str, names: &mut Names) -> String {
    if matches!(path, "[kernel]" | "[vdso]" | "[jit]") {
        return path.into();
    }
    let (folder, file) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    // Views skip the frames of the C library, so its prefix is kept.
    let library = LIBC.iter().find(|start| file.starts_with(**start)).unwrap_or(&"");
    let [folder, file] = [folder, file].map(|path| apply(FILE, false, path, names));
    format!("{folder}{library}{file}")
}
