use clap::Args;

use super::{
    Context, Needs, Result,
    terminal::{self, Line, Style, format::short_id, views},
};
use crate::{Run, RunStatus};

/// Cancel a run, whatever its state; one that has ended stays as it is
#[derive(Args)]
pub(super) struct Cancel {
    /// The run's id, or enough of its start or end
    run: String,
}

impl Cancel {
    pub(super) async fn run(self, context: &Context) -> Result {
        // The run may be on a runtime that has outlived its host, and has to be told.
        let client = context.connect(Needs::Everything).await?;
        let reply = client.post("/v1/runs/{}/cancel").id(&client.run_id(&self.run).await?).send().await?;
        reply.print(context, |run: &Run| {
            let id = Style::Strong.paint(short_id(&run.run_id));
            let (before, after) = match run.status {
                RunStatus::Cancelled => (" is ", "."),
                RunStatus::Completed | RunStatus::Failed => (" had ", " already."),
                _ => (" is still ", ", and ends as soon as its host hears."),
            };
            terminal::print(Line::from("Run ") + id + before + views::run_status(run.status) + after)
        })
    }
}
