//! Finding the programs under test, and running the analyzer.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::{Child, Finished};

/// The root of the repository.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("tests/ lies in the checkout")
}

/// The path of `iotape` or `iotape-record`: in `IOTAPE_BIN_DIR` if that is set, else in this build.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    let path = env::var_os("IOTAPE_BIN_DIR").map_or_else(profile_dir, PathBuf::from).join(name);
    assert!(path.exists(), "{} is missing: run cargo build --workspace", path.display());
    path
}

/// Links to a program from `folder`, so that it runs under the comm `name`. `program` is a path, or
/// the name of one of the system's.
#[track_caller]
pub fn renamed(program: impl AsRef<Path>, name: &str, folder: &Path) -> PathBuf {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let folders = ["/usr/bin", "/usr/sbin"]
        .map(PathBuf::from)
        .into_iter()
        .chain(env::split_paths(&search_path));
    let found = folders.map(|bin| bin.join(&program)).find(|path| path.exists());
    let missing =
        || panic!("{} is not installed: run scripts/setup test", program.as_ref().display());
    let link = folder.join(name);
    std::os::unix::fs::symlink(found.unwrap_or_else(missing), &link).expect("link to a program");
    link
}

/// Runs the analyzer, whatever comes of it.
#[track_caller]
pub fn iotape(args: &[&str]) -> Finished {
    Child::spawn(Command::new(program("iotape")).args(args)).wait()
}

/// Runs the analyzer with `--format json`. It must succeed.
#[track_caller]
pub fn iotape_json(args: &[&str]) -> Value {
    iotape(&[args, &["--format", "json"]].concat()).success().json()
}

pub(crate) fn target_dir() -> PathBuf {
    profile_dir().parent().expect("a profile's folder lies in the target folder").to_owned()
}

/// Cargo puts programs in the profile's folder, and tests in `deps` beneath it.
pub(crate) fn profile_dir() -> PathBuf {
    let mut folder = env::current_exe().expect("find this program");
    folder.pop();
    if folder.ends_with("deps") {
        folder.pop();
    }
    folder
}

/// A figure of a JSON answer.
#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}
