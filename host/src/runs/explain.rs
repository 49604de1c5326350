//! Saying where a request would go.

use super::{Engine, request};
use crate::{
    Candidate, Catalog, Explanation, Result, RunRequest,
    catalog::{Load, RuntimeView, agent_id},
};

impl Engine {
    pub(crate) async fn explain(&self, mut request: RunRequest) -> Result<Explanation> {
        request::check(&request)?;
        self.follow_up(&mut request).await?;
        // A run would not wait for every runtime, but the whole picture needs them.
        self.runtimes.settled().await;
        let (catalog, plan) = self.plan(&request).await?;
        let kind = catalog.gated_kind(&plan.candidates, &plan.capability, &plan.operation);
        let candidate = |id: &String| {
            let reason = standing(catalog.runtimes.get(id)?, self.load(id));
            Some(Candidate { agent: agent_id(id, &plan.capability), runtime_id: id.clone(), reason })
        };
        Ok(Explanation {
            reason: rule(&catalog, &request),
            candidates: plan.candidates.iter().filter_map(candidate).collect(),
            gated: kind.is_some(),
            mutation_kind: kind.map(str::to_owned),
            capability: plan.capability,
            operation: plan.operation,
            passed_over: plan.passed_over,
        })
    }
}

fn rule(catalog: &Catalog, request: &RunRequest) -> String {
    const BY_LOAD: &str = "healthy runtimes first, then defaultRuntime, then the least loaded, then by id";
    match request {
        RunRequest { continues: Some(earlier), .. } => format!("a follow-up stays on the agent of run {earlier}"),
        RunRequest { agent: Some(_), .. } => "the request names the agent".to_owned(),
        RunRequest { capability: Some(_), .. } => format!("the request names the capability; {BY_LOAD}"),
        RunRequest { route: Some(name), .. } => match catalog.config.routes.get(name).and_then(|route| route.policy) {
            Some(policy) => format!("route {name:?}: healthy runtimes first, then by its policy {policy}"),
            None => format!("route {name:?}: healthy runtimes first, then its primary, then its fallbacks as listed"),
        },
        RunRequest { objective, .. } if catalog.has_match_in(objective) => {
            format!("the capability's name or alias is in the objective; {BY_LOAD}")
        }
        _ => format!("no name or alias is in the objective, so defaultCapability applies; {BY_LOAD}"),
    }
}

fn standing(view: &RuntimeView, load: Load) -> String {
    let facts = [
        Some(view.state.to_string()),
        view.stale.then(|| "stale".to_owned()),
        Some(format!("{} of {} running", load.running, view.max_concurrency)),
        (load.queued > 0).then(|| format!("{} queued", load.queued)),
        view.entry.cost.map(|cost| format!("cost {cost}")),
        view.entry.quality.map(|quality| format!("quality {quality}")),
        (load.failures > 0).then(|| format!("{} failed", load.failures)),
        load.run_time.map(|time| format!("runs take {time:.1?}")),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
