//! How the frames of stacks are found and named.

use std::fs;
use std::process::Command;

use iotape_tests::*;

/// Each stack's user functions from the outermost, as `;main;work`, with its number of rows.
#[derive(Debug)]
pub struct Profile(Vec<(String, u64)>);

impl Profile {
    /// A row's stack must be in the row's own interval.
    #[track_caller]
    pub fn of(tape: &Tape, table: &str, condition: &str) -> Self {
        let by_interval = |table: &str| {
            let files =
                format!("read_parquet('{}/{table}/*.parquet', filename = true)", tape.path());
            format!("(select *, parse_filename(filename) as number from {files})")
        };
        let rows = duckdb(&format!(
            "select path, count(*) as n from {} left join (
                 select number, stack, string_agg(if(kernel, '', ';' || coalesce(function, '?')), ''
                                                  order by depth desc) as path
                 from {} group by all
             ) using (number, stack) where {condition} group by path",
            by_interval(table),
            by_interval("stacks"),
        ));
        let path = |row: &serde_json::Value| {
            row["path"].as_str().expect("the interval has the stack").into()
        };
        Self(rows.iter().map(|row| (path(row), row["n"].as_u64().unwrap())).collect())
    }

    pub fn through(&self, part: &str) -> u64 {
        self.0.iter().filter(|(path, _)| path.contains(part)).map(|(_, rows)| rows).sum()
    }

    #[track_caller]
    pub fn assert_mostly(&self, part: &str) {
        assert!(self.through(part) > self.through("") / 2, "{part} in {self:#?}");
    }
}

const SAMPLING: [&str; 6] = ["--with", "cpu", "--frequency", "999", "--without", "block,system"];

#[track_caller]
pub fn sample(options: &[&str], command: &[&str]) -> Tape {
    let tape = Recorder::run(&[&SAMPLING[..], options, &["--"], command].concat());
    assert!(tape.status.success(), "{}", tape.stderr);
    tape
}

/// A build of spin.c, once it has reached its loops.
pub fn spinning(path: &str) -> Child {
    let child = Child::spawn(Command::new(path).arg("100000"));
    wait_until("the program spins", || child.stderr().contains("spinning"));
    child
}

/// Those in the manifest, each of which must have been said once on the terminal.
#[track_caller]
pub fn warnings(tape: &Tape, source: &str) -> String {
    let listed =
        tape.manifest()["sources"][source]["warnings"].as_array().cloned().unwrap_or_default();
    let texts = Vec::from_iter(listed.iter().map(|text| text.as_str().unwrap()));
    assert!(texts.iter().all(|text| tape.stderr.matches(text).count() == 1), "{}", tape.stderr);
    texts.join("\n")
}

fn build_id(path: &str) -> String {
    let notes = run(Command::new("readelf").args(["-n", path]));
    notes.split("Build ID: ").nth(1).unwrap().lines().next().unwrap().into()
}

#[test]
fn the_caller_of_the_vdso_is_not_skipped() {
    needs_root!();
    let clocks = Subject::build("clocks.cpp", &[]);
    let profile = Profile::of(&sample(&[], &[clocks.path()]), "cpu", "comm = 'clocks'");
    profile.assert_mostly(";main;(anonymous namespace)::Watch::read();clock_gettime");
    assert_eq!(profile.through(";main;clock_gettime"), 0, "{profile:#?}");
}

#[test]
fn names_that_are_found_later_are_whole() {
    needs_root!();
    let (clocks, stripped) = (Subject::build("clocks.cpp", &[]), tempfile::tempdir().unwrap());
    let stripped = format!("{}/clocks", stripped.path().display());
    run(Command::new("strip").args(["-o", &stripped, clocks.path()]));
    let tape = sample(&[], &[&stripped]);
    let flame = iotape(&["flame", tape.path(), "--folded", "--symbols", clocks.path()]).success();
    assert!(flame.stdout.contains(";main;(anonymous namespace)::Watch::read();"), "{flame:?}");
}

#[test]
fn processes_that_end_at_once_are_named() {
    needs_root!();
    let spin = Subject::build("spin.c", &[]);
    let tape =
        sample(&[], &["sh", "-c", &format!("for i in $(seq 40); do {} 5; done", spin.path())]);
    let profile = Profile::of(&tape, "cpu", "comm = 'spin'");
    assert!(profile.through(";main;work;") >= 120, "{profile:#?}");
    let tasks = tape.rows("tasks");
    assert!(
        tasks.iter().filter(|task| task["comm"] == "spin" && task["in_command"] == true).count()
            >= 35
    );
}

#[test]
fn cpp_and_rust_names_are_demangled() {
    needs_root!();
    let cpp = Subject::build("mangled.cpp", &[]);
    let rust = Subject::build("mangled_rust.rs", &["-Copt-level=1"]);
    let tape = sample(&[], &["sh", "-c", &format!("{}; {}", cpp.path(), rust.path())]);
    Profile::of(&tape, "cpu", "comm = 'mangled'")
        .assert_mostly(";main;shop::Till<long>::add(long)");
    Profile::of(&tape, "cpu", "comm = 'mangled_rust'").assert_mostly(";mangled_rust::shop::count");
}

/// The container has its own process numbers and its own /tmp, which goes when it ends.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_containers_binary_and_jit_code_are_named() {
    needs_root!();
    let jit = Subject::build("jit.c", &[]);
    let script = format!(
        "exec <{}; mount -t tmpfs none /tmp; cat >/tmp/inner; chmod +x /tmp/inner; /tmp/inner; :",
        jit.path()
    );
    let tape = sample(&[], &["unshare", "--mount", "--pid", "--fork", "sh", "-ec", &script]);
    Profile::of(&tape, "cpu", "comm = 'inner'").assert_mostly(";main;JS:*count down");
    let frames = tape.rows("stacks");
    assert!(frames.iter().any(|it| it["binary"] == "/tmp/inner" && it["function"] == "main"));
    assert!(frames.iter().any(|it| it["binary"] == "[jit]" && it["function"] == "JS:*count down"));
    let tasks = tape.rows("tasks");
    let task = tasks.iter().find(|task| task["comm"] == "inner").unwrap();
    assert!(task["ns_pid"] != task["pid"] && task["ns_pid"].as_u64() < Some(10), "{task}");
}

#[test]
fn a_stripped_binary_keeps_its_build_id_and_offsets() {
    needs_root!();
    let spin = Subject::build("spin.c", &["-pie", "-fPIE", "-Wl,--build-id"]);
    let stripped = format!("{}-stripped", spin.path());
    run(Command::new("strip").args([spin.path(), "-o", &stripped]));
    let tape = sample(&[], &[&stripped, "200"]);

    let frames = tape.rows("stacks");
    let own = Vec::from_iter(frames.iter().filter(|frame| frame["binary"] == *stripped));
    let id = build_id(spin.path());
    assert!(own.iter().all(|frame| frame["function"].is_null() && frame["build_id"] == *id));
    // In such a program, an instruction's offset is its address.
    let offsets = own.iter().map(|frame| format!("{:x}", frame["offset"].as_u64().unwrap()));
    let names = run(Command::new("addr2line").args(["-f", "-e", spin.path()]).args(offsets));
    assert!(
        ["heavy", "light", "work", "main"]
            .iter()
            .all(|name| names.lines().any(|line| line == *name))
    );
    let warnings = warnings(&tape, "stacks");
    assert!(warnings.contains(&stripped) && warnings.contains("--symbols"), "{warnings}");
}

/// Without a build ID, only the inode and the time of writing tell the two apart.
#[test]
fn a_replaced_binary_never_lends_its_names() {
    needs_root!();
    let first = Subject::build("spin.c", &["-Wl,--build-id=none"]);
    let second = Subject::build("spin.c", &["-Wl,--build-id=none", "-Dwork=toil"]);
    let script =
        format!("cp {0} {0}1; {0}1 300; cat {1} >{0}1; {0}1 300", first.path(), second.path());
    let tape = sample(&[], &["sh", "-ec", &script]);
    let cpu = tape.table("cpu");
    let run_of =
        |which| format!("pid = (select {which}(pid, time_ns) from {cpu} where comm = 'spin1')");
    let [early, late] =
        ["arg_min", "arg_max"].map(|which| Profile::of(&tape, "cpu", &run_of(which)));
    assert!(early.through("toil") == 0 && late.through("work") == 0, "{early:#?} {late:#?}");
    late.assert_mostly(";main;toil;");

    let running = spinning(first.path());
    fs::rename(second.path(), first.path()).unwrap();
    let tape = Recorder::run(
        &[&SAMPLING[..], &["--pid", &running.pid().to_string(), "-d", "200ms"]].concat(),
    );
    Profile::of(&tape, "cpu", "true").assert_mostly(";main;work;");
}

#[test]
fn a_sleep_shows_under_the_caller_of_libc_in_every_interval() {
    needs_root!();
    let naps = Subject::build("naps.c", &[]);
    let script = format!("{0}; {0}; {0}", naps.path());
    let tape = Recorder::run(&[
        "--with",
        "offcpu",
        "--without",
        "block,system",
        "--segment",
        "100ms",
        "--",
        "sh",
        "-c",
        &script,
    ]);
    assert!(tape.manifest()["next_segment"].as_u64() > Some(3) && tape.loss_causes().is_empty());
    let profile = Profile::of(&tape, "offcpu", "comm = 'naps' and task_state = 'interruptible'");
    let callers =
        if cfg!(target_arch = "x86_64") { ";main;rest;nap;usleep;" } else { ";main;rest;" };
    tape.skips().assert_count(profile.through(callers) as usize, 15);

    let frames = tape.rows("stacks");
    for frame in frames.iter().filter(|frame| frame["kernel"] == true) {
        assert!(frame["offset"].is_null(), "{frame}");
        assert!(frame["depth"] != 0 || frame["function"] == "__schedule", "{frame}");
    }
}

#[test]
fn a_binary_on_a_hung_disk_holds_nothing_up() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    let mount = Mount::ext4(disk.path());
    let spin = Subject::build("spin.c", &["-Wl,--build-id"]);
    // This keeps the symbols far from the pages that running it needs.
    let padding = format!("{}.padding", spin.path());
    fs::write(&padding, vec![0; 16 * MIB as usize]).unwrap();
    let path = format!("{}/spin", mount.path().display());
    run(Command::new("objcopy")
        .arg(format!("--add-section=.padding={padding}"))
        .args([spin.path(), &path]));
    run(Command::new("sync").args(["-f", &path]));
    run(Command::new("dd").arg(format!("if={path}")).args(["iflag=nocache", "count=0"]));
    disk.set("read_ahead_kb", 64);
    let running = spinning(&path);

    let hold = disk.hold();
    let options = ["--pid", &running.pid().to_string(), "--segment", "500ms"];
    let recorder = Recorder::start(&[&SAMPLING[..], &options].concat());
    let first = format!("{}/stacks/000001.parquet", recorder.path());
    wait_until("an interval is written", || fs::exists(&first).unwrap());
    hold.release();
    let tape = recorder.stop();

    let sql = format!(
        "select count(function) as named, count(*) filter (build_id = '{}' and \"offset\" > 0) as placed from '{first}' where \"binary\" = '{path}'",
        build_id(spin.path())
    );
    let early = &duckdb(&sql)[0];
    assert!(early["named"] == 0 && early["placed"].as_u64() > Some(0), "{early}");
    assert!(Profile::of(&tape, "cpu", "true").through(";main;work;heavy") > 0 && tape.lost() == 0);
}
