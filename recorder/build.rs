//! Compiles the BPF programs and generates their Rust side.

use std::path::PathBuf;
use std::{env, fs};

use libbpf_cargo::SkeletonBuilder;

/// Warnings are errors. Rust reads the programs' structs as plain bytes, so they may have no
/// padding; the kernel's own types are exempt. Version 3 is the newest instruction set that Linux
/// 5.10 runs.
const CLANG_ARGS: [&str; 5] = ["-Wall", "-Wextra", "-Wpadded", "-Werror", "-mcpu=v3"];

fn main() {
    println!("cargo::rerun-if-changed=../bpf");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let files = fs::read_dir("../bpf").expect("the BPF programs lie beside the recorder");
    for path in files.flatten().map(|file| file.path()) {
        let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".bpf.c"))
        else {
            continue;
        };
        let built = SkeletonBuilder::new()
            .source(&path)
            .obj(out.join(format!("{name}.bpf.o")))
            .clang_args(CLANG_ARGS)
            .build_and_generate(out.join(format!("{name}.skel.rs")));
        if let Err(error) = built {
            panic!("cannot build the BPF programs, which needs clang: {error:?}");
        }
    }
}
