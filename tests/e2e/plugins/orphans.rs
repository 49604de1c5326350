//! Nothing that a provider starts outlives its worker or the host.

use hostler_tests::{Scratch, Server, Signal, eventually, is_alive, json, send_signal};

use super::fixtures::{descendants, fault};

/// A command whose child ignores `SIGTERM`.
const COMMAND: &str = "trap '' TERM; sleep 600 & echo $$ $! >>pids; wait";

struct Family {
    server: Server,
    worker: u64,
    /// What the faulty plugin started, in other sessions too.
    strays: Vec<u32>,
    /// All that is below the server.
    everyone: Vec<u32>,
}

async fn family() -> Family {
    let command = |id, isolation| json!({ "id": id, "type": "command", "command": ["sh", "-c", COMMAND], "isolation": isolation });
    let dir = Scratch::with_config(
        json!([{ "type": "faulty" }, command("apart", "process"), command("within", "in-process")]),
    );
    dir.plugin("faulty");
    let server = Server::launch(dir.serve().args(["--grace", "0"])).await;
    server.client.settled().await;
    let pids = |text: &str| text.split_whitespace().map(|pid| pid.parse().unwrap()).collect::<Vec<u32>>();

    for agent in ["apart::agent.run", "within::agent.run"] {
        server.client.submit(json!({ "agent": agent, "objective": "wait" })).await;
    }
    eventually("both commands to start", async || pids(&dir.read("pids")).len() == 4).await;
    let strays = pids(server.client.submit_and_wait(fault("family")).await["result"]["content"].as_str().unwrap());
    let everyone = descendants(server.process.pid());
    assert_eq!(strays.len(), 3);
    assert!(strays.iter().chain(&pids(&dir.read("pids"))).all(|pid| everyone.contains(pid)));
    let worker = server.client.runtime("faulty", "up").await["pid"].as_u64().unwrap();
    Family { server, worker, strays, everyone }
}

async fn all_end(pids: &[u32]) {
    eventually(&format!("{pids:?} to end"), async || !pids.iter().any(|pid| is_alive(*pid))).await;
}

#[tokio::test]
async fn after_kill_9_of_the_host_nothing_is_left_even_below_a_stopped_worker() {
    let mut family = family().await;
    send_signal(family.worker, Signal::STOP);
    family.server.kill().await;
    all_end(&family.everyone).await;
}

#[tokio::test]
async fn after_sigterm_nothing_is_left() {
    let mut family = family().await;
    family.server.stop().await.success();
    assert!(!is_alive(family.worker));
    all_end(&family.everyone).await;
}

#[tokio::test]
async fn a_dead_workers_descendants_die_and_no_others() {
    let family = family().await;
    send_signal(family.worker, Signal::KILL);
    all_end(&family.strays).await;
    assert!(family.server.dir.read("pids").split_whitespace().all(|pid| is_alive(pid.parse::<u32>().unwrap())));
}
