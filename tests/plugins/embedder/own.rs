//! A provider that no `hostler` executable has.

use hostler::provider::{
    Capability, Decision, Definition, Description, EventStream, Outcome, Result, RunRequest, RunState, RunTable,
    RuntimeProvider, async_trait,
};

pub fn own_provider() -> Definition {
    Definition::new("own", "1", |_| Ok(Own(RunTable::new())))
}

struct Own(RunTable);

#[async_trait]
impl RuntimeProvider for Own {
    async fn describe(&self) -> Result<Description> {
        Ok(Description::available("own", "1"))
    }

    async fn discover_capabilities(&self) -> Result<Vec<Capability>> {
        Ok(vec![Capability::new("agent.echo")])
    }

    async fn execute(&self, request: RunRequest) -> Result<RunState> {
        Ok(self.0.spawn(|_| async { Ok(Outcome::content(request.objective)) }))
    }

    async fn status(&self, run_id: &str) -> Result<RunState> {
        self.0.status(run_id)
    }

    async fn cancel(&self, run_id: &str) -> Result<()> {
        self.0.cancel(run_id).await
    }

    async fn subscribe(&self, run_id: &str) -> Result<EventStream> {
        self.0.subscribe(run_id)
    }

    async fn approve(&self, run_id: &str, decision: Decision) -> Result<()> {
        self.0.approve(run_id, decision)
    }
}
