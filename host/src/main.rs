//! The `hostler` command.

fn main() -> std::process::ExitCode {
    hostler::enable_workers([]);
    hostler::command_line()
}
