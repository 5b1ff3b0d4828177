fn main() -> std::process::ExitCode {
    devplace::run_command(std::env::args_os())
}
