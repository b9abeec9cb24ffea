//! The options of the benchmarks that play seeded scenarios.

use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

const USAGE: &str = "the options are --seeds FIRST..END and --keep FOLDER. A seed whose recording is \
    already in FOLDER is judged again, not recorded again";

pub struct Seeds {
    pub seeds: Range<u64>,
    /// Where the recordings go.
    pub folder: PathBuf,
    _scratch: TempDir,
}

impl Seeds {
    pub fn from_args(mut seeds: Range<u64>) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let (mut folder, mut args) = (scratch.path().to_owned(), env::args().skip(1));
        while let Some(option) = args.next() {
            match (option.as_str(), args.next()) {
                ("--seeds", Some(range)) => seeds = parse_range(&range).context(USAGE)?,
                ("--keep", Some(path)) => folder = PathBuf::from(path),
                _ => bail!(USAGE),
            }
        }
        fs::create_dir_all(&folder)?;
        Ok(Self { seeds, folder, _scratch: scratch })
    }
}

fn parse_range(text: &str) -> Option<Range<u64>> {
    let (first, end) = text.split_once("..")?;
    Some(first.parse().ok()?..end.parse().ok()?).filter(|range| !range.is_empty())
}
