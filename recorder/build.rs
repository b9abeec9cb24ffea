//! Compiles the BPF programs and generates their Rust side.

use std::env;
use std::path::PathBuf;

use libbpf_cargo::SkeletonBuilder;

/// Warnings are errors. Version 3 is the newest instruction set that Linux 5.10 runs.
const CLANG_ARGS: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-mcpu=v3"];

fn main() {
    println!("cargo::rerun-if-changed=../bpf");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let built = SkeletonBuilder::new()
        .source("../bpf/block.bpf.c")
        .obj(out.join("block.bpf.o"))
        .clang_args(CLANG_ARGS)
        .build_and_generate(out.join("block.skel.rs"));
    if let Err(error) = built {
        panic!("cannot build the BPF programs, which needs clang: {error:?}");
    }
}
