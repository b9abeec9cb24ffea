//! The small programs in tests/subjects, whose behaviour is known.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::programs::target_dir;
use crate::{checkout, in_guest, run};

/// A compiled subject, which is deleted when dropped.
pub struct Subject {
    path: PathBuf,
    _folder: TempDir,
}

impl Subject {
    /// Compiles a C, C++, Go or Rust file into a program that has the file's name without its ending.
    /// A Java file gives a folder of classes. C and C++ get frame pointers, unless `flags` say otherwise.
    #[track_caller]
    pub fn build(file: &str, flags: &[&str]) -> Self {
        let (name, ending) = file.rsplit_once('.').expect("the file has an ending");
        let folder = tempfile::tempdir().expect("create a folder for the program");
        let path = folder.path().join(name);
        let source = checkout().join("tests/subjects").join(file);
        let kept = kept_for_guests(&source, flags);
        if in_guest() && fs::copy(&kept, &path).is_ok() {
            return Self { path, _folder: folder };
        }
        let output = if ending == "java" { "-d" } else { "-o" };
        // Go takes no flag after its files, and a linker no library before them.
        let (before, after) = if ending == "go" { (flags, &[][..]) } else { (&[][..], flags) };
        run(compiler(ending).args(before).arg(output).arg(&path).arg(source).args(after));
        // Without the copy, a guest only takes longer.
        let _ = fs::create_dir_all(kept.with_file_name("")).and_then(|()| fs::copy(&path, &kept));
        Self { path, _folder: folder }
    }

    pub fn path(&self) -> &str {
        self.path.to_str().expect("temporary paths are text")
    }

    pub fn delete(&self) {
        fs::remove_file(&self.path).expect("delete the program");
    }
}

fn compiler(ending: &str) -> Command {
    const GCC: &[&str] =
        &["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-fno-omit-frame-pointer"];
    let (program, flags) = match ending {
        "rs" => ("rustc", &["--edition=2024", "-Dwarnings"][..]),
        "go" => ("go", &["build"][..]),
        "java" => ("javac", &["-Xlint:all", "-Werror"][..]),
        "c" => ("gcc", GCC),
        _ => ("g++", GCC),
    };
    let mut command = Command::new(program);
    command.args(flags);
    command
}

/// An emulated guest needs many seconds to compile, so it takes the host's build if there is one.
fn kept_for_guests(source: &Path, flags: &[&str]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    (fs::read(source).expect("read the subject"), flags).hash(&mut hasher);
    target_dir().join(format!("tmp/subjects/{:016x}", hasher.finish()))
}
