//! A run on a gateway outlives the host and its worker, and is never mistaken for another.

use faulty_gateway::{Fault, Gateway, Generation};
use hostler_tests::{Server, Signal, Value, column, eventually, is_alive, json, send_signal};

use super::BOTH;

#[derive(Debug, Clone, Copy)]
enum Victim {
    Host,
    Worker,
}

struct Scene {
    gateway: Gateway,
    server: Server,
    run: Value,
}

impl Scene {
    /// A run that the gateway holds after its tool call.
    async fn working(generation: Generation) -> Self {
        let scene = Self::start(generation, json!({ "capability": "agent.review", "objective": "hold" })).await;
        scene.server.client.follow(&scene.run).await.until("tool_finished").await;
        scene
    }

    /// A run that waits for a person on the gateway's own request.
    async fn waiting(generation: Generation) -> (Self, Value) {
        let scene = Self::start(generation, json!({ "capability": "agent.research", "objective": "it" })).await;
        let approval = scene.server.client.pending_approval(&scene.run).await;
        assert_eq!(approval["origin"], "runtime");
        (scene, approval)
    }

    async fn start(generation: Generation, request: Value) -> Self {
        let gateway = Gateway::start(generation);
        // With no list and no declared flag, the host has no gate of its own to answer the gateway from.
        gateway.misbehave([Fault::ListsNothing]);
        let server = Server::start(json!([{
            "id": "deep", "type": "deepagents", "endpoint": gateway.endpoint(), "timeoutMs": 60_000,
            "capabilities": ["agent.review", "agent.research"],
        }]))
        .await;
        let run = server.client.submit(request).await;
        Self { gateway, server, run }
    }

    /// `kill -9`, with `meanwhile` happening on the gateway where no instance can see it.
    async fn crash(&mut self, victim: Victim, meanwhile: impl FnOnce(&Gateway)) {
        let worker = self.server.client.runtime("deep", "up").await["pid"].clone();
        let pid = worker.as_u64().expect("a worker");
        match victim {
            Victim::Host => {
                self.server.kill().await;
                eventually("the worker to die with its host", async || !is_alive(pid)).await;
                meanwhile(&self.gateway);
                self.server.restart().await;
            }
            Victim::Worker => {
                send_signal(pid, Signal::STOP);
                meanwhile(&self.gateway);
                send_signal(pid, Signal::KILL);
            }
        }
        self.server
            .client
            .listed("runtimes", |it| it["state"] == "up" && it["pid"].is_u64() && it["pid"] != worker)
            .await;
    }

    async fn assert_completes_with(&self, kinds: &[&str]) {
        let events = self.server.client.events(&self.run).await;
        assert_eq!(column(&events, "type"), kinds, "{events:#?}");
        assert_eq!(self.gateway.calls("/runs").len(), 1);
    }

    async fn assert_lost_and_stranger_untouched(&self) {
        let run = self.server.client.finished(&self.run).await;
        assert_eq!(run["error"]["code"], "run_lost", "{run:#}");
        assert!(!json!(self.server.client.events(&self.run).await).to_string().contains("stranger"));
        assert_eq!((self.gateway.calls("/approve").len(), self.gateway.calls("/cancel").len()), (0, 0));
    }
}

fn cases() -> impl Iterator<Item = (Generation, Victim)> {
    BOTH.into_iter().flat_map(|generation| [(generation, Victim::Host), (generation, Victim::Worker)])
}

#[tokio::test]
async fn a_run_is_taken_up_again_with_no_event_lost_or_repeated() {
    for (generation, victim) in cases() {
        let mut scene = Scene::working(generation).await;
        let id = scene.gateway.newest_run();
        scene.crash(victim, |gateway| gateway.emit(&id, json!({ "type": "progress" }))).await;
        scene.server.client.follow(&scene.run).await.until("progress").await;
        scene.crash(victim, |gateway| gateway.finish(&id)).await;

        let kinds =
            ["run_created", "run_started", "tool_started", "tool_finished", "progress", "message", "run_completed"];
        scene.assert_completes_with(&kinds).await;
        assert_eq!(scene.server.client.run(&scene.run).await["result"]["content"], "completed hold");
    }
}

#[tokio::test]
async fn a_pending_approval_survives_and_its_decision_reaches_the_gateway_once() {
    for (generation, victim) in cases() {
        let (mut scene, approval) = Scene::waiting(generation).await;
        scene.crash(victim, |_| {}).await;
        assert_eq!(scene.server.client.run(&scene.run).await["pendingApprovals"], json!([approval]));
        scene.server.approver.approve(&approval).await;

        let asked = ["run_created", "run_started", "approval_required", "approval_decided"];
        scene
            .assert_completes_with(&[asked, ["tool_started", "tool_finished", "message", "run_completed"]].concat())
            .await;
        assert_eq!(scene.gateway.calls("/approve").len(), 1);
    }
}

#[tokio::test]
async fn a_cancel_after_a_restart_reaches_the_gateway() {
    let mut scene = Scene::working(Generation::Early).await;
    scene.crash(Victim::Host, |_| {}).await;
    assert_eq!(scene.server.client.cancel(&scene.run).await["status"], "cancelled");
    scene.gateway.await_calls("/cancel", 1).await;
}

#[tokio::test]
async fn a_run_is_not_attached_to_a_stranger_that_has_its_id() {
    for victim in [Victim::Host, Victim::Worker] {
        let (mut scene, approval) = Scene::waiting(Generation::Early).await;
        let id = scene.gateway.newest_run();
        scene.crash(victim, |gateway| assert_eq!(gateway.restart_with_stranger("agent.research"), id)).await;
        // Whether it is accepted depends on whether the run has been found lost yet.
        scene.server.approver.decide(&approval, json!({ "approved": true })).await;
        scene.assert_lost_and_stranger_untouched().await;
    }
}

#[tokio::test]
async fn under_a_running_host_a_stranger_is_not_approved() {
    let (scene, approval) = Scene::waiting(Generation::Early).await;
    scene.gateway.restart_with_stranger("agent.research");
    scene.server.approver.decide(&approval, json!({ "approved": true })).await;
    scene.assert_lost_and_stranger_untouched().await;
}

#[tokio::test]
async fn a_strangers_result_does_not_become_the_runs() {
    let mut scene = Scene::working(Generation::Early).await;
    scene.crash(Victim::Host, |gateway| gateway.finish(&gateway.restart_with_stranger("agent.review"))).await;
    scene.assert_lost_and_stranger_untouched().await;
}
