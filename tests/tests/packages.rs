//! What `make dist` packs, and what the analyzer needs to build.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use iotape_tests::*;

#[test]
fn the_tarball_and_the_deb_hold_both_programs_with_manuals_and_completions() {
    let folder = tempfile::tempdir().unwrap();
    // Scripts stand in for the programs, whose dev builds would take minutes to compress.
    for name in ["iotape", "iotape-record"] {
        let path = folder.path().join(name);
        fs::write(&path, format!("#!/bin/sh\nexec '{}' \"$@\"\n", program(name).display()))
            .unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    run(Command::new(checkout().join("scripts/package")).arg(folder.path()));
    let sh = |script: &str| run(Command::new("bash").current_dir(&folder).args(["-euc", script]));
    sh(
        "mkdir tar; tar -xf iotape-*.tar.gz -C tar --strip-components=1; dpkg-deb -x iotape_*.deb deb",
    );
    sh("diff -r -x copyright -x changelog.gz -x lintian -x 'LICENSE-*' tar/share deb/usr/share");
    sh("lintian --fail-on error iotape_*.deb");
    // With no script to run at installation, nothing enables the unit.
    sh("test -s deb/lib/systemd/system/iotape-flight.service; ! dpkg-deb -I iotape_*.deb postinst");
    let notices = sh("cat tar/share/doc/iotape/NOTICES");
    for words in
        ["GNU C Library", "libelf", "Version 2.1, February 1999", "Version 3, 29 June 2007", "CDDL"]
    {
        assert!(notices.contains(words), "{words}");
    }
    sh("cd deb/usr/share/doc/iotape; test -s docs/causes.md");
    sh("tar/iotape report tar/share/doc/iotape/fixtures/walkthroughs/commits-before.tape");
    assert_eq!(sh("dpkg-deb -f iotape_*.deb Package"), "iotape\n");
    for bin in ["tar", "deb/usr/bin"] {
        assert!(sh(&format!("{bin}/iotape-record --version")).starts_with("iotape-record "));
        assert!(sh(&format!("{bin}/iotape --version")).starts_with("iotape "));
    }

    let pages =
        [("iotape", "compare"), ("iotape-latency", "heatmap"), ("iotape-record", "duration")];
    for (page, word) in pages {
        assert!(sh(&format!("zcat tar/share/man/man1/{page}.1.gz")).contains(word), "{page}");
    }
    let completed = |name: &str, typed: &str| {
        sh(&format!(
            "set +u; source tar/share/bash-completion/completions/{name}; COMP_WORDS=({name} {typed}); COMP_CWORD=1
             $(complete -p {name} | sed 's/.*-F //; s/ .*//') {name} {typed} {name}; echo $COMPREPLY"
        ))
    };
    assert_eq!(completed("iotape", "lat"), "latency\n");
    assert_eq!(completed("iotape-record", "--dur"), "--duration\n");
    sh(
        "test -s tar/share/zsh/vendor-completions/_iotape -a -s tar/share/fish/vendor_completions.d/iotape.fish",
    );
}

#[test]
fn the_analyzer_needs_neither_clang_nor_libelf() {
    let tree =
        ["tree", "--locked", "--package", "iotape", "--edges", "normal,build", "--prefix", "none"];
    let crates = run(Command::new(env!("CARGO")).current_dir(checkout()).args(tree));
    assert!(crates.contains("polars "));
    for unwanted in ["libbpf", "bindgen", "clang-sys", "procfs", "perf-event"] {
        assert!(!crates.contains(unwanted), "{unwanted}");
    }
}
