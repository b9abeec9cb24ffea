//! Names the errors that Linux's block layer returns. The numbers are fixed here, since the
//! analysing machine's own may differ.

/// `EIO`, or `errno 200`.
pub fn describe(error: i64) -> String {
    name(error).map_or_else(|| format!("errno {error}"), Into::into)
}

pub fn name(error: i64) -> Option<&'static str> {
    Some(match error {
        5 => "EIO",
        11 => "EAGAIN",
        12 => "ENOMEM",
        16 => "EBUSY",
        19 => "ENODEV",
        22 => "EINVAL",
        28 => "ENOSPC",
        52 => "EBADE",
        61 => "ENODATA",
        62 => "ETIME",
        67 => "ENOLINK",
        75 => "EOVERFLOW",
        78 => "EREMCHG",
        84 => "EILSEQ",
        95 => "EOPNOTSUPP",
        109 => "ETOOMANYREFS",
        110 => "ETIMEDOUT",
        121 => "EREMOTEIO",
        _ => return None,
    })
}
