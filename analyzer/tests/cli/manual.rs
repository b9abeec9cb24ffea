//! Checks the manual: the output that it shows, its links, and the report's pointers to it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{assert_says, fixture};

const IOTAPE: &str = env!("CARGO_BIN_EXE_iotape");

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap().replace("\r\n", "\n")
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(checkout().join("docs")).unwrap().map(|page| page.unwrap().path());
    let others = ["README.md", "CHANGELOG.md", "fixtures/README.md"].map(|it| checkout().join(it));
    docs.filter(|page| page.extension().is_some_and(|it| it == "md")).chain(others).collect()
}

/// The text of a page outside its code blocks.
fn prose(page: &Path) -> String {
    read(page).split("```").step_by(2).collect()
}

/// The anchors of a page's headings, as GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// Whether `printed` has just the lines that are `shown`, where a line of `...` stands for any number.
fn is_shown(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((line, rest)) if line.trim() == "..." => {
            (0..=printed.len()).any(|skipped| is_shown(rest, &printed[skipped..]))
        }
        Some((line, rest)) => printed.first() == Some(line) && is_shown(rest, &printed[1..]),
    }
}

/// Replays the `console` blocks of one page from the top of the checkout. Returns how often it ran `iotape`.
fn replay(page: &Path) -> usize {
    let (text, mut folder, mut status, mut runs) = (read(page), checkout(), 0, 0);
    let blocks = text.split("```console").skip(1).map(|it| it.split_once("\n```").unwrap().0);
    for step in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
        let lines = Vec::from_iter(step.lines());
        let words = Vec::from_iter(lines[0].split(' '));
        // A page shows each exit status that is not 0.
        assert!(status == 0 || words == ["echo", "$?"], "{page:?} hides the status {status}");
        let printed = match words[..] {
            ["cd", path] => {
                folder.push(path);
                String::new()
            }
            ["echo", "$?"] => std::mem::take(&mut status).to_string(),
            ["iotape", ref arguments @ ..] => {
                let ran =
                    Command::new(IOTAPE).args(arguments).current_dir(&folder).output().unwrap();
                (status, runs) = (ran.status.code().unwrap(), runs + 1);
                String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap()
            }
            _ => panic!("{page:?} has a command that cannot be replayed: {words:?}"),
        };
        let is_true = is_shown(&lines[1..], &Vec::from_iter(printed.lines()));
        assert!(is_true, "{page:?} shows\n$ {step}\nbut that prints\n{printed}");
    }
    assert_eq!(status, 0, "{page:?} hides its last status");
    runs
}

#[test]
fn commands_print_what_the_pages_show() {
    let replayed = Vec::from_iter(pages().into_iter().filter(|page| replay(page) > 0));
    for name in ["README.md", "slow-commits.md", "stuck-on-a-lock.md", "failing-pull-request.md"] {
        assert!(replayed.iter().any(|page| page.ends_with(name)), "{name} shows no output");
    }
}

#[test]
fn every_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = prose(&page);
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let has_anchor = || anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor);
            if !(target.exists() && has_anchor()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = read(&checkout().join("README.md"));
    for page in pages().iter().filter(|page| page.parent().unwrap().ends_with("docs")) {
        let link = format!("](docs/{}", page.file_name().unwrap().display());
        assert!(readme.contains(&link), "{page:?}");
    }
}

#[test]
fn every_cause_has_a_section() {
    let source = include_str!("../../src/diagnosis/stalls/verdict.rs");
    let arms = source.lines().filter(|line| line.trim_start().starts_with("Cause::"));
    let mut causes = Vec::from_iter(arms.filter_map(|arm| arm.split('"').nth(1)));
    let mut sections = anchors(&checkout().join("docs/causes.md")).split_off(1);
    causes.sort();
    sections.sort();
    assert_eq!(sections, causes);
}

#[test]
fn a_finding_points_to_the_installed_manual() {
    // As the tarball unpacks, and as it or the .deb installs.
    for bin in ["", "bin"] {
        let prefix = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let prefix = prefix.path().canonicalize().unwrap();
        let page = prefix.join("share/doc/iotape").join("docs/causes.md");
        let program = prefix.join(bin).join(Path::new(IOTAPE).file_name().unwrap());
        for file in [&page, &program] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
        }
        fs::write(&page, "").unwrap();
        fs::hard_link(IOTAPE, &program).unwrap();
        let report =
            Command::new(program).arg("report").arg(fixture("demo.tape")).output().unwrap();
        // A long path wraps.
        let report = String::from_utf8(report.stdout).unwrap().replace([' ', '\n'], "");
        assert_says(&report, &format!("See{}#device-pause.", page.display()).replace(' ', ""));
    }
}
