fn main() -> std::process::ExitCode {
    iotape::cli::main()
}
