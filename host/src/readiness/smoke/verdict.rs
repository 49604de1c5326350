//! What a smoke run's record adds up to.

use super::{BlockReason, SmokeReport, SmokeScope, SmokeVerdict, WriteMode};
use crate::RunStatus;

/// Sets the verdict, the scope, the blockers and the next action. `outage` is why the runtime is not up.
pub(super) fn judge(report: &mut SmokeReport, outage: Option<&str>) {
    let id = &report.runtime.id;
    let is_full = report.write_mode == WriteMode::Gated;
    let has_transcript = report.transcript.path.is_some();
    let failed: Vec<_> = report.runs.iter().filter(|run| run.status != RunStatus::Completed).collect();
    let mut blocked: Vec<_> = report.blocked.iter().collect();
    blocked.sort_by_key(|block| block.reason_code == BlockReason::Mutating);

    let is_stuck = blocked.iter().any(|block| block.reason_code != BlockReason::Mutating);
    report.verdict = if !failed.is_empty() {
        SmokeVerdict::Fail
    } else if is_stuck || report.runs.is_empty() || (is_full && !has_transcript) {
        SmokeVerdict::Blocked
    } else {
        SmokeVerdict::Pass
    };
    report.scope = if is_full && has_transcript && blocked.is_empty() && !report.runs.is_empty() {
        SmokeScope::FullValidation
    } else if report.runs.iter().any(|run| run.mutating) {
        SmokeScope::PartialValidation
    } else {
        SmokeScope::ReadOnlySmoke
    };

    // Each with its cure, the most pressing first.
    let mut blockers: Vec<(String, String)> = Vec::new();
    let run_in_full = format!("Run `hostler smoke {id} --full`, and approve what it asks.");
    if let Some(outage) = outage {
        blockers.push((format!("the runtime is not up: {outage}"), "Fix that, and run it again.".to_owned()));
    } else if report.runs.is_empty() && blocked.is_empty() {
        blockers.push(("the runtime offers nothing".to_owned(), "Check its entry's \"capabilities\".".to_owned()));
    }
    for run in failed {
        let scratch = if report.scratch_dir.is_some() { " If it needs its own directory, add --in-place." } else { "" };
        let cure = format!("Fix the cause, or give the capability a \"smoke\" request that suits it.{scratch}");
        let error = run.error.as_deref().unwrap_or_default();
        blockers.push((format!("{} ({}) failed: {error}", run.capability, run.operation), cure));
    }
    for block in blocked.into_iter().filter(|_| outage.is_none()) {
        let cure = match block.reason_code {
            BlockReason::Mutating | BlockReason::ApprovalDenied => &run_in_full,
            BlockReason::ApprovalUnanswered if !is_full => &run_in_full,
            BlockReason::ApprovalUnanswered => "Run it on a terminal, or with --wait and approve from elsewhere.",
            BlockReason::NotServed => "Make the runtime serve it, or remove it from the entry.",
            BlockReason::Refused => "Correct the capability's \"smoke\" request.",
            BlockReason::RuntimeUnavailable | BlockReason::CutShort => "Run it again.",
        };
        blockers
            .push((format!("{} ({}) did not run: {}", block.capability, block.operation, block.reason), cure.into()));
    }
    if !has_transcript {
        blockers.push(("the transcript is not on disk".to_owned(), "Name another directory with --out.".to_owned()));
    }
    if report.fixture {
        let fixture = "a fake runtime is a fixture, so this record is no evidence".to_owned();
        blockers.push((fixture, "Run it on a real runtime.".to_owned()));
    }
    if blockers.is_empty() && !is_full {
        blockers.push(("this smoke run is read-only".to_owned(), format!("Run `hostler smoke {id} --full`.")));
    }
    report.next_action = blockers.first().map(|(_, cure)| cure.clone());
    report.blockers = blockers.into_iter().map(|(blocker, _)| blocker).collect();
}
