//! Runs the example commands of the README and docs/ that call either program. The analyzer's
//! own tests replay the `console` blocks, which show their output.

use std::fs;
use std::path::Path;
use std::process::Command;

use iotape_tests::*;

/// The examples name disks, processes and cgroups that are not here, and would record for a minute.
/// So each recorder gets the test's own, and keeps all of its other options.
const STAND_INS: &str = r#"
sudo() { "$@"; }
ssh() { shift; "$@"; }
blktrace() { cat fixtures/captures/piped; }
iotape-record() {
  local kept=() chosen=--pid disk=(--disk "$DISK") output=$(mktemp -u -p .)
  while (($#)) && [[ $1 != -- ]]; do
    case $1 in
      -o) [[ $2 != - ]] || output=-; shift ;;
      --disk | --pid | --cgroup | --duration | -d) shift ;;
      --target) chosen=$1; shift ;;
      --without) [[ $2 != *block* ]] || disk=(); kept+=("$1") ;;
      *) kept+=("$1") ;;
    esac
    shift
  done
  command iotape-record -o "$output" "${disk[@]}" $chosen "$PID" --duration 50ms "${kept[@]}" "$@"
}
"#;

/// The files that the examples take for granted.
const FILES: &str = r#"
ln -s "$CHECKOUT/fixtures" fixtures; ln -s "$DB" db
ln -s /bin/true job; ln -s /bin/true job.sh; ln -s /bin/true make
mkdir build; cp fixtures/captures/fsync/sda.blktrace.* .
gzip < fixtures/captures/biosnoop/libbpf-tools-Q.txt > biosnoop.txt.gz
printf '[[budget]]\np99 = "1h"\n' > io.toml
for name in one two three; do
  iotape-record -o $name.tape --host $name --disk "$DISK" --with stacks,cpu,offcpu,sched,counters,futex,klocks \
    --event syscalls:sys_enter_write --event syscalls:sys_exit_write --func ./db:db::get -- ./db log 1
done
iotape-record -o loops.tape --without block --with cpu --frequency 999 -- "$LOOPS" 200 3 1
for name in db db1 app job host base old base-1; do ln -s one.tape $name.tape; done
for name in db2 new new-1; do ln -s two.tape $name.tape; done
tar -caf db3.tar.zst three.tape; tar -cf worker-3.tar three.tape
"#;

/// From `sh` blocks, and from the tables of equivalents.
fn examples(page: &str) -> Vec<String> {
    let has_commands_in_tables = page.contains("| Instead of | Run |");
    let (mut found, mut block) = (Vec::new(), None);
    for line in page.replace("\\\n", " ").lines() {
        match (line.strip_prefix("```"), block) {
            (Some(language), None) => block = Some(language == "sh"),
            (Some(_), Some(_)) => block = None,
            (None, Some(true)) => found.push(line.to_owned()),
            (None, None) if has_commands_in_tables && line.starts_with('|') => {
                let cells = line.split('`').filter(|code| code.contains(" TAPE"));
                found.extend(cells.map(|code| code.replace("TAPE", "db1.tape")));
            }
            (None, _) => {}
        }
    }
    found.retain(|line| ["iotape", "sudo iotape", "ssh "].iter().any(|it| line.starts_with(it)));
    found
}

/// Fits the names to the recordings at hand, and gives each import a new output.
fn adapted(example: &str, number: usize) -> String {
    let example = example.replace("--rename 8:0=", "--rename 253:0=");
    let example = example.replace("db1.tape --annotate FUNCTION", "loops.tape --annotate first");
    match example.contains("iotape import") {
        true => example.replace(".tape", &format!("-{number}.imported")),
        false => example,
    }
}

#[test]
fn every_example_runs() {
    needs_root!();
    let (db, disk) = (Subject::build("db.cpp", &[]), ScratchDisk::new(256 * MIB));
    let loops = Subject::build("two_loops.c", &[]);
    let mount = Mount::ext4(disk.path());
    let log = mount.path().join("other-log");
    let running = Child::spawn(Command::new(db.path()).arg(log).arg("600"));
    let programs = program("iotape");
    let folders = [programs.parent().unwrap(), mount.path(), Path::new("/usr/bin")];
    let bash = |script: &str| {
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", script]).current_dir(mount.path());
        bash.env("PATH", std::env::join_paths(folders).unwrap()).env("CHECKOUT", checkout());
        bash.env("DB", db.path()).env("DISK", disk.name()).env("PID", running.pid().to_string());
        Child::spawn(bash.env("LOOPS", loops.path())).wait()
    };
    bash(FILES).success();

    let pages = fs::read_dir(checkout().join("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages.chain([checkout().join("README.md")]);
    let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let all = Vec::from_iter(pages.flat_map(|page| examples(&fs::read_to_string(page).unwrap())));
    assert!(all.len() > 70, "{all:#?}");
    let failures = all.iter().enumerate().filter_map(|(number, example)| {
        let ended = bash(&format!("{STAND_INS}{}", adapted(example, number)));
        // A gate's verdict on these recordings is chance.
        let is_verdict =
            example.contains(" compare ") && matches!(ended.status.code(), Some(1 | 3));
        (!ended.status.success() && !is_verdict).then(|| format!("{example}\n{}", ended.stderr))
    });
    let failures = Vec::from_iter(failures);
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
