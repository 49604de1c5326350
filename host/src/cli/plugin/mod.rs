mod check;
mod new;
mod template;

use clap::{Args, Subcommand};

use super::{Context, Result};

/// Write and check plugins
#[derive(Args)]
pub(super) struct Plugin {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    New(new::New),
    Check(check::Check),
}

impl Plugin {
    pub(super) async fn run(self, context: &Context) -> Result {
        match self.action {
            Action::New(command) => command.run(context),
            Action::Check(command) => command.run(context).await,
        }
    }
}
