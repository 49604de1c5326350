use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{CommandLine, Exit, Result, terminal};

/// Print a script that completes commands and options in a shell
#[derive(Args)]
pub(super) struct Completions {
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result {
        // Not straight to stdout, where the generator would panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut CommandLine::command(), "hostler", &mut script);
        terminal::print_text(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
    }
}
