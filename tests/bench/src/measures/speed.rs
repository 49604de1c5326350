//! Hostler's own speed.

use std::{
    fs,
    net::TcpListener,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    Result,
    figures::{Rounds, header, millis, rounded, row},
    http::{Call, Connection},
    load::{self, CLIENTS, ROUND, ROUNDS, until},
    process::{free_port, signal},
    servers::{Server, built, save_config},
};

pub async fn setups() -> Result {
    // It takes connections, and never answers.
    let hanging = TcpListener::bind("127.0.0.1:0")?;
    let collector = |port: u16| vec![("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://127.0.0.1:{port}"))];
    let mut contenders = Vec::new();
    for (name, demo, env) in [
        ("a worker", json!({}), Vec::new()),
        ("in-process", json!({ "isolation": "in-process" }), Vec::new()),
        ("a worker, and a collector that refuses", json!({}), collector(free_port()?)),
        ("a worker, and a collector that hangs", json!({}), collector(hanging.local_addr()?.port())),
    ] {
        contenders.push((name, Server::hostler_with(demo, &[], &env).await?, Rounds::default()));
    }
    let named = Server::hostler(json!({}), &[]).await?.with_named_token().await?;
    contenders.push(("a worker, and a named token", named, Rounds::default()));
    for _ in 0..ROUNDS {
        for (_, server, rate) in &mut contenders {
            rate.push(load::during(ROUND, CLIENTS, &server.job).await?.per_second());
        }
    }
    header(&["Set-up", "Runs/s, 64 clients", "Memory afterwards, MB"]);
    contenders.iter().for_each(|(name, server, rate)| row(&[name, rate, &rounded(server.megabytes())]));
    Ok(())
}

pub async fn events() -> Result {
    const THOUGHTS: u32 = 200_000;
    let server = Server::hostler(json!({}), &[json!({ "id": "busy", "type": "fake", "thoughts": THOUGHTS })]).await?;
    let mut rate = Rounds::default();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let run = server.submit("", "busy::agent.echo", "runId").send().await?;
        let path = format!("/v1/runs/{}/events", run["runId"].as_str().unwrap_or_default());
        let follow = Call { expected: "run_completed", ..server.get(&path) };
        let stream = Connection::open(follow.port).await?.send(&follow).await?;
        rate.push(str::from_utf8(&stream)?.matches("\ndata:").count() as f64 / start.elapsed().as_secs_f64());
    }
    println!("One run's events to a subscriber, journaled: {rate} a second.");
    Ok(())
}

pub async fn neighbours() -> Result {
    const TICK: Duration = Duration::from_millis(250);
    // A new runtime crashes at each tick. One that kept crashing would spend its time in back-off.
    let others =
        |tick: usize| ["hanging".to_owned(), format!("crashing-{tick}")].map(|id| json!({ "id": id, "type": "fake" }));
    let (quiet, server) = (Server::hostler(json!({}), &[]).await?, Server::hostler(json!({}), &others(0)).await?);
    let (mut tick, mut crashes) = (0, 0);
    let mut trouble = async || -> Result {
        loop {
            tick += 1;
            save_config(server.dir.path(), json!({}), &others(tick))?;
            sleep(TICK / 2).await;
            for runtime in server.get("/v1/runtimes").send().await?["runtimes"].as_array().into_iter().flatten() {
                let (Some(id), Some(pid)) = (runtime["id"].as_str(), runtime["pid"].as_u64()) else { continue };
                // The worker may be dead already, and a run on it may be refused.
                match id {
                    "demo" => continue,
                    "hanging" => _ = signal(pid.try_into()?, Signal::STOP),
                    _ => crashes += usize::from(signal(pid.try_into()?, Signal::KILL).is_ok()),
                }
                server.submit("", &format!("{id}::agent.echo"), "").send().await.ok();
            }
            sleep(TICK / 2).await;
        }
    };
    let [mut alone, mut beside] = <[Rounds; 2]>::default();
    for _ in 0..ROUNDS {
        alone.push(load::apart(2 * ROUND, 1, &quiet.job).await?.percentile(99));
        tokio::select! {
            sample = load::apart(2 * ROUND, 1, &server.job) => beside.push(sample?.percentile(99)),
            failed = trouble() => failed?,
        }
    }
    header(&["A healthy runtime", "p99, ms"]);
    row(&[&"alone", &alone]);
    row(&[&format!("beside a runtime that hangs, {crashes} crashes and {tick} reloads"), &beside]);
    Ok(())
}

pub async fn reload() -> Result {
    let [mut edit, mut drop] = <[Rounds; 2]>::default();
    for _ in 0..ROUNDS {
        let skipped = json!({ "id": "hello", "type": "hello" });
        let server = Server::hostler(json!({}), std::slice::from_ref(&skipped)).await?;
        let others = [skipped, json!({ "id": "new", "type": "fake" })];
        edit.push(
            time_to_first_run(&server, "new::agent.echo", || save_config(server.dir.path(), json!({}), &others))
                .await?,
        );
        let copy = || {
            Ok(fs::copy(built("libhostler_provider_hello.so")?, server.dir.path().join("plugins/hello.so"))
                .map(|_| ())?)
        };
        drop.push(time_to_first_run(&server, "hello::agent.hello", copy).await?);
    }
    header(&["Change", "To its first run, ms"]);
    row(&[&"a saved edit", &edit]);
    row(&[&"a dropped plugin", &drop]);
    Ok(())
}

/// In milliseconds, from the start of `change` on a host at rest.
pub async fn time_to_first_run(server: &Server, agent: &str, change: impl FnOnce() -> Result) -> Result<f64> {
    sleep(Duration::from_millis(300)).await;
    let start = Instant::now();
    change()?;
    until::<Value>(async || server.run(agent).send().await).await?;
    Ok(millis(start.elapsed()))
}
