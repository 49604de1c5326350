use clap::Args;

use super::{Context, Result, approve::Decide};
use crate::Decision;

/// Say no to an approval, which cancels its run
#[derive(Args)]
pub(super) struct Deny {
    #[command(flatten)]
    decide: Decide,
    /// Refuse only this action, and let the run go on if its runtime can
    #[arg(long = "continue")]
    continues: bool,
}

impl Deny {
    pub(super) async fn run(self, context: &Context) -> Result {
        self.decide.run(if self.continues { Decision::deny_and_continue() } else { Decision::deny() }, context).await
    }
}
