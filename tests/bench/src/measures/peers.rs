//! The same job through Hostler and its peers.

use std::{fs, time::Duration};

use serde_json::json;
use tokio::time::sleep;

use crate::{
    Result, chart,
    figures::{Rounds, header, millis, rounded, row},
    journal_alone,
    load::{self, CLIENTS, ROUND, ROUNDS},
    process::own_cpu_time,
    servers::{Server, cache},
};

const STARTS: usize = 3;

#[derive(Clone, Copy)]
enum Peer {
    Hostler,
    Restate { partitions: u32 },
    A2a,
}

impl Peer {
    fn name(self) -> String {
        match self {
            Self::Hostler => "Hostler".to_owned(),
            Self::Restate { partitions: 1 } => "Restate, 1 partition".to_owned(),
            Self::Restate { partitions } => format!("Restate, {partitions} partitions"),
            Self::A2a => "A2A Python SDK".to_owned(),
        }
    }

    async fn start(self) -> Result<Server> {
        match self {
            Self::Hostler => Server::hostler(json!({}), &[]).await,
            Self::Restate { partitions } => Server::restate(partitions).await,
            Self::A2a => Server::a2a().await,
        }
    }
}

pub async fn peers() -> Result {
    header(&["Server", "Runs/s, 64 clients", "p50, ms", "p99, ms", "Idle memory, MB", "Start to first run, ms"]);
    let (mut bars, mut notes) = (Vec::new(), String::new());
    for peer in [Peer::Hostler, Peer::Restate { partitions: 1 }, Peer::Restate { partitions: 4 }, Peer::A2a] {
        let [mut rate, mut p50, mut p99, mut memory, mut start] = <[Rounds; 5]>::default();
        for _ in 0..STARTS {
            let server = peer.start().await?;
            sleep(Duration::from_secs(1)).await;
            start.push(millis(server.start_time));
            memory.push(server.megabytes());
        }
        let mut server = peer.start().await?;
        // Node compiles as it goes.
        load::during(2 * ROUND, CLIENTS, &server.job).await?;
        let cpu_before = own_cpu_time()?;
        for _ in 0..ROUNDS {
            rate.push(load::during(ROUND, CLIENTS, &server.job).await?.per_second());
        }
        let busy = (own_cpu_time()? - cpu_before).as_secs_f64() / (ROUND.as_secs_f64() * ROUNDS as f64);
        for _ in 0..ROUNDS {
            let sample = load::during(ROUND, 1, &server.job).await?;
            p50.push(sample.percentile(50));
            p99.push(sample.percentile(99));
        }
        row(&[&peer.name(), &rate, &p50, &p99, &memory, &start]);
        bars.push((peer.name(), rate.median()));

        if let Peer::Hostler = peer {
            server.processes[0].stop()?;
            let mut alone = Rounds::default();
            for _ in 0..ROUNDS {
                alone.push(journal_alone::runs_per_second(&server.dir.path().join(".hostler/journal.db"), ROUND / 2)?);
            }
            let busy = rounded(busy * 100.0);
            notes = format!("The journal alone: {alone} runs/s. The load generator used {busy}% of a core on Hostler.");
        }
    }
    println!("\n{notes}");
    Ok(fs::write(cache()?.join("throughput.svg"), chart::bars("No-op runs per second, 64 clients", &bars))?)
}
