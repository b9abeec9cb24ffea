//! `profile --annotate`, on a library that is compiled here for each architecture.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use iotape_format::tables::{CPU, Frame, STACKS};
use object::{Object, ObjectSection, ObjectSymbol};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Synthetic, assert_says, pick, sample};

const BUILD_ID: &str = "0123456789abcdef0123456789abcdef01234567";
const SOURCE: &str = "void imported(long);
static __attribute__((noinline)) void helper(long n) { imported(n); }
static inline __attribute__((always_inline)) void poke(volatile long *cell)
{
	*cell ^= 77; // \u{1b}[2J
}
#define TEN(step) step step step step step step step step step step
void work(volatile long *cell)
{
	while (*cell > 0)
		poke(cell);
	TEN(TEN(*cell = 0;))
	helper(*cell);
	imported(*cell);
	*cell = 1;
}
";

struct Library {
    folder: TempDir,
    /// Where `work` is in the file.
    offset: i64,
}

impl Library {
    fn build(architecture: &str, build_id: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("work.c"), SOURCE).unwrap();
        let mut clang = Command::new("clang");
        clang.arg(format!("--target={architecture}-linux-gnu"));
        clang.args("-O1 -g -fPIC -shared -nostdlib -fuse-ld=lld work.c -o work.so".split(' '));
        clang.arg(format!("-Wl,--build-id=0x{build_id}")).current_dir(&folder);
        assert!(clang.status().unwrap().success());
        let bytes = fs::read(folder.path().join("work.so")).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let text = file.section_by_name(".text").unwrap();
        let within = file.symbol_by_name("work").unwrap().address() - text.address();
        Self { offset: (text.file_range().unwrap().0 + within) as i64, folder }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// One sample at each of these offsets in `work`, in a binary that was at `path`.
    fn recording(&self, path: &Path, within: &[i64]) -> Synthetic {
        let tape = Synthetic::with_stacks_of("cpu");
        let tape = tape.table(&STACKS, (1..).zip(within), |w, (stack, within)| Frame {
            stack,
            function: Some(w.text("work")),
            binary: Some(w.text(path.to_str().unwrap())),
            build_id: Some(w.text(BUILD_ID)),
            offset: Some(self.offset.saturating_add(*within)),
            function_offset: Some(*within),
            // Only the binary may name a source file.
            file: Some(w.text("/etc/passwd")),
            line: Some(1),
            ..Frame::default()
        });
        tape.table(&CPU, 1..=within.len() as i64, |w, stack| sample(w, "app", stack))
    }
}

const ANNOTATE: [&str; 3] = ["profile", "--annotate", "work"];

fn rows(answer: &Value) -> &[Value] {
    answer["rows"].as_array().unwrap()
}

#[test]
fn both_architectures_have_their_instructions_lines_and_targets() {
    for (architecture, xor, call) in [("x86_64", "xor", "call"), ("aarch64", "eor", "bl")] {
        let library = Library::build(architecture, BUILD_ID);
        let path = library.file("work.so");
        let all = library.recording(&path, &[0]).json(&ANNOTATE);
        let starting = |word: &'static str| {
            let is_it = move |row: &&Value| row["instruction"].as_str().unwrap().starts_with(word);
            rows(&all).iter().filter(is_it)
        };
        let calls = Value::from_iter(starting(call).cloned());
        assert_eq!(
            pick(&calls, &["target", "line"]),
            json!([["helper", 13], ["imported@plt", 14]])
        );
        assert_eq!(calls[0]["instruction"], format!("{call:7} <helper>"));
        assert_eq!(rows(&all).last().unwrap()["instruction"], "ret");
        let poke = starting(xor).next().unwrap();
        assert_eq!([&poke["line"], &poke["source"]], [&json!(11), &json!("poke(cell);")]);
        assert_eq!(pick(&poke["inlined"], &["function", "line"]), json!([["poke", 5]]));
        let at = |row: &Value| format!("+{:#x}", row["function_offset"].as_u64().unwrap());
        let jumps = rows(&all).iter().filter_map(|row| row["target"].as_str());
        let jumps = Vec::from_iter(jumps.filter(|target| target.starts_with('+')));
        let is_instruction = |target: &&str| rows(&all).iter().any(|row| at(row) == *target);
        assert!(!jumps.is_empty() && jumps.iter().all(is_instruction), "{all:#}");

        // A sample within an instruction, as a caller's is, counts toward it.
        let hot = poke["function_offset"].as_i64().unwrap();
        let tape = library.recording(&path, &[vec![0], vec![hot; 23], vec![hot + 1]].concat());
        let answer = tape.json(&ANNOTATE);
        let sampled =
            rows(&answer).iter().filter(|row| row["self_samples"] != 0).cloned().collect();
        assert_eq!(
            pick(&sampled, &["function_offset", "self_samples", "function_share", "hot"]),
            json!([[0, 1, 0.04, false], [hot, 24, 0.96, true]])
        );
        let csv = tape.run(&[&ANNOTATE[..], &["--format", "csv"]].concat()).succeeded();
        assert_eq!(csv.lines().len(), rows(&all).len() + 1);
        for format in ["table", "markdown"] {
            let text = tape.text(&[&ANNOTATE[..], &["--format", format]].concat());
            assert_says(&text, "96.0% work.c:11 poke(cell);");
            assert_says(&text, r"96.0% | poke at work.c:5 *cell ^= 77; // \u{1b}[2J");
            assert_says(&text, &format!("96.0% 24 > {} {xor}", at(poke)));
            assert_says(&text, "cold instructions");
            assert!(text.lines().count() < 50, "{text}");
        }
    }
}

#[test]
fn only_the_recorded_build_is_read_wherever_it_is() {
    let (library, other) = (Library::build("x86_64", BUILD_ID), Library::build("x86_64", "abcd"));
    let pipe = other.file("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let [right, wrong] = [&library, &other].map(|it| it.folder.path().to_str().unwrap());
    for (path, why) in [
        (other.file("work.so"), "is now another build (abcd)"),
        (other.file("gone.so"), "is not on this machine"),
        (pipe, "is not on this machine"),
    ] {
        let tape = library.recording(&path, &[0]);
        let refusal = tape.run(&[&ANNOTATE[..], &["--symbols", wrong]].concat()).failure();
        assert_says(&refusal, why);
        assert_says(&refusal, BUILD_ID);
        let found = tape.json(&[&ANNOTATE[..], &["--symbols", right]].concat());
        assert_eq!(rows(&found)[0]["function_share"], 1.0);
    }
}

#[test]
fn without_its_source_file_a_line_has_its_number() {
    let library = Library::build("aarch64", BUILD_ID);
    let source = library.file("work.c");
    fs::remove_file(&source).unwrap();
    assert!(Command::new("mkfifo").arg(&source).status().unwrap().success());
    let answer = library.recording(&library.file("work.so"), &[0]).json(&ANNOTATE);
    let is_bare = |row: &Value| row["source"].is_null() && row["file"] != "/etc/passwd";
    assert!(rows(&answer).iter().all(is_bare), "{answer:#}");
    let first = &rows(&answer)[0];
    assert!(first["file"].as_str().unwrap().ends_with("work.c") && first["line"] == 9, "{first}");
}

#[test]
fn what_has_no_code_to_show_is_refused_with_the_reason() {
    let tape =
        Synthetic::of_samples(&[("main > run > k:vfs_read", 1), ("main > run", 1), ("?", 1)]);
    for (function, why) in [
        ("vfs_read", "it is in the kernel"),
        ("mian", "The nearest names are: main."),
        ("main", "No sample was in main itself"),
        ("run", "no build ID for /bin/app"),
        ("app+0x1000", "its function's start is unknown"),
    ] {
        assert_says(&tape.run(&["profile", "--annotate", function]).failure(), why);
    }

    let frames = [(0, "small", None), (1, "compiled", Some(4))];
    let tape =
        Synthetic::with_stacks_of("cpu").table(&CPU, [1], |w, stack| sample(w, "app", stack));
    let tape = tape.table(&STACKS, frames, |w, (depth, function, function_offset)| {
        let (function, binary) = (Some(w.text(function)), Some(w.text("[jit]")));
        Frame { stack: 1, depth, function, binary, function_offset, ..Frame::default() }
    });
    let refusal = |function| tape.run(&["profile", "--annotate", function]).failure();
    assert_says(&refusal("small"), "annotate a function that holds it: compiled");
    assert_says(&refusal("compiled"), "it is in [jit]");

    let library = Library::build("x86_64", BUILD_ID);
    let impossible = library.recording(&library.file("work.so"), &[i64::MAX]);
    assert_says(&impossible.run(&ANNOTATE).failure(), "its samples lie outside the code");
}
