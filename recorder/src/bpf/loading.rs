//! Turns a failure to load BPF programs into one line with its remedy.

use std::env;

use anyhow::{Error, Result, anyhow, ensure};
use libbpf_rs::{PrintLevel, set_print};
use procfs::process::Process;

const CAP_SYS_ADMIN: u64 = 1 << 21;
const CAP_PERFMON_AND_BPF: u64 = 1 << 38 | 1 << 39;
const LOG_VARIABLE: &str = "IOTAPE_BPF_LOG";
/// The kernel's own errno, which libc lacks.
const ENOTSUPP: i32 = 524;

/// Fails without the capabilities that BPF needs. Also silences libbpf, whose warnings run to
/// thousands of lines.
pub fn check_privileges() -> Result<()> {
    let held = Process::myself()?.status()?.capeff;
    ensure!(
        held & CAP_SYS_ADMIN != 0 || held & CAP_PERFMON_AND_BPF == CAP_PERFMON_AND_BPF,
        "it needs root, or CAP_BPF and CAP_PERFMON: run it with sudo"
    );
    set_print(
        env::var_os(LOG_VARIABLE).map(|_| (PrintLevel::Info, (|_, line| eprint!("{line}")) as _)),
    );
    Ok(())
}

pub fn explain_failure(error: libbpf_rs::Error) -> Error {
    let said = format!("{error:#}");
    // libbpf-rs gives the errno only in the error's text.
    let errno =
        said.rsplit_once("(os error ").and_then(|(_, rest)| rest.strip_suffix(')')?.parse().ok());
    let remedy = match errno.unwrap_or(0) {
        libc::EACCES => {
            "its verifier rejected them, which is a bug in iotape, or a security module such as SELinux forbids them"
        }
        libc::EPERM => "a container needs --privileged, and Linux 5.10 needs `ulimit -l unlimited`",
        libc::ENOMEM => "it has too little memory for them, so lower --buffer or --max-inflight",
        libc::E2BIG => {
            "a map is too large, so lower --max-inflight, or a program is, which is a bug in iotape"
        }
        libc::EMFILE => "the recorder has too many open files, so raise `ulimit -Hn`",
        libc::ENFILE => "the host has too many open files, so raise the sysctl fs.file-max",
        libc::ENOSYS => "it was built without CONFIG_BPF_SYSCALL, or a sandbox hides that call",
        libc::ESRCH | libc::ENOENT => {
            "it lacks a tracepoint, so it needs Linux 5.10 or later with CONFIG_BPF_EVENTS"
        }
        ENOTSUPP => "it must compile them, so set the sysctl net.core.bpf_jit_enable to 1",
        // Lockdown hides the helpers that read kernel memory, so it fails as an old kernel does.
        libc::EINVAL => {
            "it needs Linux 5.10 or later, and a lockdown mode other than `confidentiality`"
        }
        _ => "iotape knows no remedy for that",
    };
    anyhow!(
        "the kernel refused the BPF programs ({said}): {remedy}; {LOG_VARIABLE}=1 shows the details"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_names_its_own_remedy() {
        for (errno, remedy) in [
            (libc::EACCES, "verifier"),
            (libc::EPERM, "--privileged"),
            (libc::EINVAL, "confidentiality"),
            (libc::ENOMEM, "--buffer"),
            (libc::EMFILE, "ulimit -Hn"),
            (libc::ENFILE, "fs.file-max"),
            (libc::ENOSYS, "CONFIG_BPF_SYSCALL"),
            (ENOTSUPP, "bpf_jit_enable"),
            (libc::EIO, "no remedy"),
        ] {
            let said = explain_failure(libbpf_rs::Error::from_raw_os_error(errno)).to_string();
            assert!(said.contains(remedy), "{said}");
        }
    }
}
