//! The `iotape` binary, which only calls the library.

fn main() -> std::process::ExitCode {
    iotape::cli::main()
}
