//! The `hostler` command.

fn main() {
    hostler::enable_workers([]);
}
