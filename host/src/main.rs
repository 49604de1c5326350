//! The `hostler` command.

// Runs are allocated and freed in batches, which the C library's small caches handle badly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    hostler::enable_workers([]);
    hostler::command_line()
}
