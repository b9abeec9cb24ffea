//! Detects BPF features that can be found only by trying to load a program.

use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr;

use libbpf_rs::libbpf_sys::{
    BPF_ALU64, BPF_ATOMIC, BPF_CMPXCHG, BPF_DW, BPF_EXIT, BPF_JMP, BPF_MEM, BPF_MOV,
    BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_ST, BPF_STX, bpf_insn, bpf_prog_load,
};

const STACK: u8 = 10;

/// BPF compare-and-swap came in Linux 5.12, but to arm64 only in 5.18.
pub fn has_compare_and_swap() -> bool {
    let instruction = |code: u32, destination, off, imm: u32| {
        let mut instruction =
            bpf_insn { code: code as u8, off, imm: imm as i32, ..bpf_insn::default() };
        instruction.set_dst_reg(destination);
        instruction
    };
    let program = [
        instruction(BPF_ALU64 | BPF_MOV, 0, 0, 0),
        instruction(BPF_ST | BPF_MEM | BPF_DW, STACK, -8, 0),
        instruction(BPF_STX | BPF_ATOMIC | BPF_DW, STACK, -8, BPF_CMPXCHG),
        instruction(BPF_JMP | BPF_EXIT, 0, 0, 0),
    ];
    let (name, licence, length) = (ptr::null(), c"Dual MIT/GPL".as_ptr(), program.len() as _);
    // SAFETY: the pointers outlive the call, and a descriptor that it returns is ours to close.
    unsafe {
        let fd = bpf_prog_load(
            BPF_PROG_TYPE_RAW_TRACEPOINT,
            name,
            licence,
            program.as_ptr(),
            length,
            ptr::null_mut(),
        );
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd)).is_some()
    }
}
