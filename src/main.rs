fn main() -> std::process::ExitCode {
    segmill::cli::main(std::env::args_os(), 0).into()
}
