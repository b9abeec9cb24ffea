//! Runs the commands of each recipe in docs/ci.md, on a repository whose job is known.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use iotape_tests::*;
use serde_yaml_ng::Value;
use tempfile::TempDir;

/// A checkout of a merge request on a disk of its own, with what a runner would provide.
struct Runner {
    filesystem: Mount,
    _disk: ScratchDisk,
    home: TempDir,
    variables: BTreeMap<String, String>,
}

impl Runner {
    /// The base commit's job appends to a file in a loop, and the new one adds `step` to that loop.
    fn new(step: &str, recipes_variables: &Value) -> Self {
        let disk = ScratchDisk::new(64 * MIB);
        let (filesystem, home) = (Mount::ext4(disk.path()), tempfile::tempdir().unwrap());
        let variables = serde_yaml_ng::from_value(recipes_variables.clone()).unwrap();
        let mut runner = Self { filesystem, _disk: disk, home, variables };
        runner.provide_programs();
        let job = |step| {
            format!("#!/bin/sh\nrm -f data; for n in $(seq 40); do echo $n >> data; {step}; done\n")
        };
        let commit = "git add ci; git -c user.name=ci -c user.email=ci@example.org commit -qm job \
                      --allow-empty; git rev-parse HEAD";
        runner.run("git init -q; git remote add origin \"$PWD\"; mkdir ci").success();
        let ci = runner.checkout().join("ci");

        script(&ci.join("io-job"), &job(":"));
        let base = runner.run(commit).success().stdout.trim().to_owned();
        script(&ci.join("io-job"), &job(step));
        runner.run(commit).success();
        let base_names = ["BASE_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"];
        runner.variables.extend(base_names.map(|name| (name.into(), base.clone())));
        runner
    }

    /// The archive of iotape, and stand-ins for sudo and for GitHub's client.
    fn provide_programs(&mut self) {
        let home = self.home.path();
        for name in ["iotape", "iotape-record"] {
            symlink(program(name), home.join(name)).unwrap();
        }
        run(Command::new("tar").current_dir(home).args([
            "--transform=s,^,iotape-0.1.0/,S",
            "-czf",
            "a.tgz",
            "iotape",
            "iotape-record",
        ]));
        fs::create_dir(home.join("bin")).unwrap();
        script(&home.join("bin/sudo"), "#!/bin/sh\nexec \"$@\"\n");
        script(&home.join("bin/gh"), "#!/bin/sh\necho \"$@\" > gh-arguments\n");
        let home = home.display();
        let variables = [
            ("PATH", format!("{home}/bin:{}", std::env::var("PATH").unwrap())),
            ("IOTAPE_URL", format!("file://{home}/a.tgz")),
            ("TAPES", format!("{home}/tapes")),
            ("GITHUB_STEP_SUMMARY", format!("{home}/summary")),
            ("PULL_REQUEST", "7".into()),
        ];
        self.variables.extend(variables.map(|(name, value)| (name.into(), value)));
    }

    fn checkout(&self) -> PathBuf {
        self.filesystem.path().into()
    }

    fn run(&self, commands: &str) -> Finished {
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", commands]);
        Child::spawn(bash.current_dir(self.checkout()).envs(&self.variables)).wait()
    }

    #[track_caller]
    fn read(&self, file: impl AsRef<Path>) -> String {
        fs::read_to_string(self.checkout().join(file)).unwrap()
    }
}

fn script(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn recipe(heading: &str) -> Value {
    let section = include_str!("../../docs/ci.md").split_once(heading).unwrap().1;
    let yaml = section.split_once("```yaml").unwrap().1.split_once("```").unwrap().0;
    serde_yaml_ng::from_str(yaml).unwrap()
}

const CASES: [(&str, i32, &str); 2] =
    [(":", 0, "verdict: pass"), ("sync data", 1, "flushes the disk")];

#[test]
fn the_github_recipe_gates_and_comments() {
    needs_root!();
    let job = &recipe("## GitHub Actions")["jobs"]["io"];
    for (step, status, verdict) in CASES {
        let runner = Runner::new(step, &job["env"]);
        for step in job["steps"].as_sequence().unwrap() {
            let Some(commands) = step["run"].as_str() else { continue };
            let finished = runner.run(commands);
            let right = if step["name"] == "Compare" { status } else { 0 };
            assert_eq!(finished.status.code(), Some(right), "{finished:#?}");
        }
        assert!(runner.read(&runner.variables["GITHUB_STEP_SUMMARY"]).contains(verdict));
        assert_eq!(runner.read("gh-arguments"), "pr comment 7 --body-file io.md\n");
    }
}

#[test]
fn the_gitlab_recipe_gates_and_leaves_a_junit_report() {
    needs_root!();
    let job = &recipe("## GitLab CI")["io"];
    let lines = job["script"].as_sequence().unwrap().iter().map(|line| line.as_str().unwrap());
    let commands = Vec::from_iter(lines).join("\n");
    for (step, status, verdict) in CASES {
        let runner = Runner::new(step, &job["variables"]);
        let finished = runner.run(&commands);
        assert_eq!(finished.status.code(), Some(status), "{finished:#?}");
        let report = runner.read(job["artifacts"]["reports"]["junit"].as_str().unwrap());
        assert!(report.contains(verdict) && report.contains("<failure") == (status == 1));
    }
}
