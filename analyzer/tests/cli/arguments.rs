//! Recordings of release 0.1.0 hold their command's arguments, which may be secrets.

use std::fs;

use crate::gate::model::{policy, steady, text};
use crate::support::{READ, Synthetic};

const SECRET: &str = "hunter2";

#[test]
fn no_output_has_the_arguments_that_a_manifest_holds() {
    let job = |program: &str| -> Synthetic {
        let tape = steady(READ).with(|manifest| manifest.host = program.into());
        let path = tape.file("manifest.json");
        let mut manifest: serde_json::Value =
            serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        manifest["options"]["command"] = vec![program, &format!("--password={SECRET}")].into();
        fs::write(path, manifest.to_string()).unwrap();
        tape
    };
    let (tape, other, budget) = (job("old-job"), job("new-job"), policy("[[budget]]\nios = 1"));
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name).display().to_string();
    let [report, compare, copy] = ["report.html", "compare.html", "copy.tar.zst"].map(file);

    let mut commands = vec![
        vec!["report", "--html", &report],
        vec!["compare", other.argument(), "--html", &compare],
        vec!["redact", "-o", &copy],
    ];
    for format in ["--format=table", "--format=json", "--format=csv"] {
        for view in ["info", "report"] {
            commands.extend([vec![view, format], vec![view, other.argument(), format]]);
        }
    }
    for format in ["--format=table", "--format=json", "--format=markdown", "--format=junit"] {
        commands.push(vec!["compare", other.argument(), format]);
        commands.push(vec!["check", "--policy", text(budget.path()), format]);
    }
    for command in commands {
        let outcome = tape.run(&command);
        assert_ne!(outcome.status, Some(2), "{command:?}: {}", outcome.stderr);
        assert!(!(outcome.stdout + &outcome.stderr).contains(SECRET), "{command:?}");
    }
    for path in [report, compare, file("copy.map.json")] {
        let written = fs::read_to_string(&path).unwrap();
        assert!(written.contains("old-job") && !written.contains(SECRET), "{path}");
    }
    assert_eq!(tape.json(&["info"])["manifest"]["options"]["command"][0], "old-job");
}
