use clap::Args;

use super::{
    Context, Needs, Result,
    follow::{how_to_decide, print_result},
    terminal::{
        self, Line, Style, format,
        views::{self, Fields},
    },
};
use crate::{Run, Timestamp};

/// Show one run, with its result or the approvals that it waits for
#[derive(Args)]
pub(super) struct Show {
    /// The run's id, or enough of its start or end
    run: String,
}

impl Show {
    pub(super) async fn run(self, context: &Context) -> Result {
        let client = context.connect(Needs::History).await?;
        let reply = client.get("/v1/runs/{}").id(&client.run_id(&self.run).await?).send().await?;
        reply.print(context, |run| print(run, context))
    }
}

fn print(run: &Run, context: &Context) -> Result<()> {
    terminal::print_all(fields(run).into_lines())?;
    for approval in &run.pending_approvals {
        terminal::print("")?;
        terminal::print_all(views::approval(approval).into_iter().chain(how_to_decide(approval, context)))?;
    }
    if run.result.is_some() {
        terminal::print("")?;
    }
    print_result(run)
}

fn fields(run: &Run) -> Fields {
    let moment = |time: Timestamp| Line::from(format::relative(time)) + "  " + Style::Faint.paint(time);
    let mut fields = Fields::default();
    fields.line("run", Style::Strong.paint(&run.run_id));
    fields.line("status", views::run_status(run.status));
    fields.line("agent", &run.agent);
    fields.line("operation", &run.operation);
    fields.text("objective", &run.objective);
    fields.text("route", run.route.as_deref().unwrap_or_default());
    fields.text("continues", run.continues.as_deref().unwrap_or_default());
    run.labels.iter().for_each(|(key, value)| fields.line("label", format!("{key}={value}")));
    fields.line("asked by", &run.submitted_by);
    fields.line("created", moment(run.created_at));
    if let Some(end) = run.finished_at {
        fields.line("finished", moment(end));
        fields.text("took", &run.started_at.map(|start| format::duration(end.since(start))).unwrap_or_default());
    }
    for attempt in &run.attempts {
        fields.text("passed over", &format!("{}: {}", attempt.runtime_id, attempt.reason));
    }
    fields.text("usage", &run.usage.as_ref().map(format::usage).unwrap_or_default());
    if let Some(error) = &run.error {
        fields.text("error", &error.to_string());
    }
    fields
}
