//! Probes that do nothing, on the tracepoints that a plain request passes.

use std::ffi::CStr;
use std::io;

/// The argument that makes the benchmark hold these probes until it is killed.
pub const HOLD: &str = "hold-empty-probes";
const TRACEPOINTS: [&CStr; 3] = [c"block_bio_queue", c"block_rq_issue", c"block_rq_complete"];

const PROG_LOAD: libc::c_int = 5;
const RAW_TRACEPOINT_OPEN: libc::c_int = 17;
const TYPE_RAW_TRACEPOINT: u64 = 17;
/// `r0 = 0; exit`.
static PROGRAM: [u64; 2] = [0xb7, 0x95];

pub fn hold() -> ! {
    for tracepoint in TRACEPOINTS {
        let kind_and_length = TYPE_RAW_TRACEPOINT | (PROGRAM.len() as u64) << 32;
        let program =
            bpf(PROG_LOAD, &[kind_and_length, PROGRAM.as_ptr() as u64, c"GPL".as_ptr() as u64]);
        bpf(RAW_TRACEPOINT_OPEN, &[tracepoint.as_ptr() as u64, program]);
    }
    loop {
        std::thread::park();
    }
}

fn bpf(command: libc::c_int, attributes: &[u64]) -> u64 {
    // SAFETY: the kernel only reads the attributes, and what they point to is static.
    let fd = unsafe {
        libc::syscall(libc::SYS_bpf, command, attributes.as_ptr(), size_of_val(attributes))
    };
    u64::try_from(fd).unwrap_or_else(|_| panic!("bpf({command}): {}", io::Error::last_os_error()))
}
