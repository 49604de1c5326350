use clap::Args;

use super::{
    Context, Needs, Result,
    terminal::{
        self, Line, Style, Table,
        format::{self, short_id},
        views,
    },
};
use crate::{ApprovalPage, ApprovalState};

/// List the approvals that wait for a decision, oldest first
#[derive(Args)]
pub(super) struct Approvals {
    /// Also those that are closed: the audit trail
    #[arg(long)]
    all: bool,
    /// Only this run's
    #[arg(long)]
    run: Option<String>,
    /// The most to list [default: 1000]
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<u32>,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<String>,
}

impl Approvals {
    pub(super) async fn run(self, context: &Context) -> Result {
        let client = context.connect(Needs::History).await?;
        let mut call = client.get("/v1/approvals").queries("limit", self.limit).queries("cursor", self.cursor);
        if self.all {
            call = call.query("all", true);
        }
        if let Some(run) = &self.run {
            call = call.query("runId", client.run_id(run).await?);
        }
        call.send().await?.print(context, |page| print(page, context))
    }
}

fn print(page: &ApprovalPage, context: &Context) -> Result<()> {
    let mut table = Table::new(["APPROVAL", "RUN", "STATE", "AGENT", "KINDS", "ASKED", "OBJECTIVE"]);
    for approval in &page.approvals {
        let by = approval.decision.as_ref().map(|decision| format!(" by {}", decision.by)).unwrap_or_default();
        table.row([
            Style::Strong.paint(short_id(&approval.approval_id)),
            short_id(&approval.run_id).into(),
            views::approval_state(approval.state) + by,
            Line::from(&approval.agent),
            views::or_dash(Some(approval.kinds().join(", ")).filter(|kinds| !kinds.is_empty())),
            format::relative(approval.created_at).into(),
            views::first_line(&approval.objective),
        ]);
    }
    table.print_or("Nothing waits for approval.")?;
    if let Some(cursor) = &page.next_cursor {
        terminal::say(views::suggestion("For more, add", &format!("--cursor {cursor}")));
    }
    if let Some(first) = page.approvals.iter().find(|approval| approval.state == ApprovalState::Pending) {
        let command = context.command(&format!("show {}", short_id(&first.run_id)));
        terminal::say(views::suggestion("To read one in full:", &command));
    }
    Ok(())
}
