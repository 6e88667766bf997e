fn main() -> std::process::ExitCode {
    volley_cli::main().into()
}
