//! An orchestrator: a reviewer proposes more work, which becomes a second run that a person approves.
//!
//! `cargo run -p hostler-embedding --bin orchestrator`

use std::{error::Error, io, time::Duration};

use hostler::{Approver, Decision, Host, Run, RunHandle, RunRequest, Storage};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    hostler::enable_workers([]);
    tokio::runtime::Runtime::new()?.block_on(orchestrate())
}

async fn orchestrate() -> Result<()> {
    let config = json!([
        { "id": "reviewer", "type": "fake", "capabilities": ["agent.review"],
          "proposal": { "capability": "agent.fix", "objective": "mend the broken links" } },
        { "id": "fixer", "type": "fake", "capabilities": [{ "name": "agent.fix", "mutationClass": "write" }] },
    ]);
    let (host, approver) = Host::builder().config(config).storage(Storage::Memory).start_with_approver().await?;

    let mut next = Some(RunRequest::capability("agent.review").objective("audit the docs"));
    while let Some(request) = next {
        let run = see_through(host.submit(request).await?, &approver).await?;
        println!("{} {}: {}", run.agent, run.status, run.content().unwrap_or("no result"));
        // A proposal is only a request. It passes the gate like any other.
        let proposal = run.result.as_ref().and_then(|result| result.get("planExpansionRequest"));
        next = proposal.cloned().map(serde_json::from_value).transpose()?;
    }
    host.shutdown(Duration::from_secs(5)).await;
    Ok(())
}

/// Waits for a run's end, and puts its questions to the person at the terminal.
async fn see_through(handle: RunHandle, approver: &Approver) -> Result<Run> {
    loop {
        let run = handle.wait(Duration::from_secs(60)).await?;
        if run.status.is_final() {
            return Ok(run);
        }
        for approval in run.pending_approvals {
            println!("Let {} {:?}? [y/N]", approval.agent, approval.objective);
            let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
            let decision = if answer.as_deref() == Some("y") { Decision::approve() } else { Decision::deny() };
            approver.decide(&approval.approval_id, decision, "terminal").await?;
        }
    }
}
