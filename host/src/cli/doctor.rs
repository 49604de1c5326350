use clap::Args;

use super::{
    Context, Exit, Result,
    client::Purpose,
    terminal::{self, Line, Style, format, views},
};
use crate::readiness::{Depth, DoctorCheck, DoctorCounts, DoctorReport, DoctorStatus};

/// More capabilities than this with the same verdict share one line.
const MOST_ALIKE: usize = 3;

/// Say whether this set-up is sound, and how to cure what is not
///
/// It exits with 1 if something blocks a deploy. What is unknown is only a warning.
#[derive(Args)]
pub(super) struct Doctor {
    /// Also carry out the checks that start a command or open a connection
    #[arg(long)]
    probe: bool,
}

impl Doctor {
    pub(super) async fn run(self, context: &Context) -> Result {
        let report = if let Some(server) = context.server()? {
            let purpose = if self.probe { Purpose::Decide } else { Purpose::Look };
            let reply = server.get("/v1/doctor").query("probe", self.probe).purpose(purpose).send().await?;
            reply.print(context, print)?;
            reply.value
        } else {
            let report = context.builder()?.doctor(if self.probe { Depth::Probe } else { Depth::Passive }).await?;
            if context.json { terminal::print_json(&report) } else { print(&report) }?;
            report
        };
        Ok(if report.deployable { Exit::Done } else { Exit::Failed })
    }
}

fn print(report: &DoctorReport) -> Result<()> {
    let mut checks: Vec<_> = report.checks.iter().collect();
    checks.sort_by_key(|check| (check.status, runtime_of(check).map(|runtime| (runtime, &check.reason_code))));
    let is_alike = |a: &&DoctorCheck, b: &&DoctorCheck| {
        runtime_of(a).is_some()
            && (runtime_of(a), a.status, &a.reason_code) == (runtime_of(b), b.status, &b.reason_code)
    };
    let mut rows = Vec::new();
    for alike in checks.chunk_by(is_alike) {
        match (runtime_of(alike[0]), alike.len()) {
            (Some(runtime), count) if count > MOST_ALIKE => {
                rows.push((format!("{count} capabilities of {runtime}"), alike[0]));
            }
            _ => rows.extend(alike.iter().map(|check| (check.id.clone(), *check))),
        }
    }
    // No `Table`, which would cut the cures off at the edge of the terminal.
    let width = rows.iter().map(|(name, _)| Line::from(name).width()).max().unwrap_or(0) + 2;
    terminal::print_all(rows.iter().map(|(name, check)| {
        let when = check.seen_at.map(|at| format!(" ({})", format::relative(at))).unwrap_or_default();
        let cure = check.hint.as_ref().map(|hint| Line::from(". ") + Style::Action.paint(hint)).unwrap_or_default();
        status(check.status).padded(9)
            + Line::from(name).padded(width)
            + &check.message
            + Style::Faint.paint(when)
            + cure
    }))?;

    if !report.findings.is_empty() {
        terminal::print("")?;
        terminal::print_all(report.findings.iter().flat_map(views::finding))?;
    }
    let DoctorCounts { ready, warning, blocked } = report.counts;
    let verdict = if report.deployable { "deployable" } else { "not deployable" };
    let tally = format!(": {verdict} ({ready} ready, {warning} warning, {blocked} blocked)");
    terminal::print_all([Line::default(), status(report.status) + tally])
}

/// The runtime, for a check of one of its capabilities.
fn runtime_of(check: &DoctorCheck) -> Option<&str> {
    check.id.strip_prefix("capability:")?.split_once("::").map(|(runtime, _)| runtime)
}

fn status(status: DoctorStatus) -> Line {
    let style = match status {
        DoctorStatus::Ready => Style::Good,
        DoctorStatus::Warning => Style::Warning,
        DoctorStatus::Blocked => Style::Bad,
    };
    style.paint(status)
}
