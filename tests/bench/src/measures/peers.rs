//! The same job through Hostler and its peers.

use std::{fs, time::Duration};

use serde_json::json;
use tokio::time::sleep;

use crate::{
    Result, chart,
    figures::{Rounds, header, millis, row},
    journal_alone,
    load::{self, CLIENTS, ROUND},
    servers::{Server, cache},
};

/// More than for other tables, since these are the figures that get quoted.
const ROUNDS: usize = 11;

const PEERS: [Peer; 4] = [Peer::Hostler, Peer::Restate { partitions: 1 }, Peer::Restate { partitions: 4 }, Peer::A2a];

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

#[derive(Default)]
struct Figures {
    rate: Rounds,
    p50: Rounds,
    p99: Rounds,
    memory: Rounds,
    /// Without its worker or handler.
    own_memory: Rounds,
    start: Rounds,
}

impl Figures {
    async fn add_round(&mut self, server: &Server) -> Result {
        self.start.push(millis(server.start_time));
        sleep(Duration::from_secs(1)).await;
        self.memory.push(server.megabytes());
        self.own_memory.push(server.processes[0].own_megabytes());
        // Node compiles as it goes.
        load::during(2 * ROUND, CLIENTS, &server.job).await?;
        self.rate.push(load::during(ROUND, CLIENTS, &server.job).await?.per_second());
        let sample = load::during(ROUND, 1, &server.job).await?;
        self.p50.push(sample.percentile(50));
        self.p99.push(sample.percentile(99));
        Ok(())
    }
}

/// In each round every server is started afresh and has the machine to itself. They take turns, so
/// that a drift in the machine's speed falls on all alike.
pub async fn peers() -> Result {
    let (mut all, mut alone) = (PEERS.map(|peer| (peer, Figures::default())), Rounds::default());
    for _ in 0..ROUNDS {
        for (peer, figures) in &mut all {
            let mut server = peer.start().await?;
            figures.add_round(&server).await?;
            if let Peer::Hostler = peer {
                server.processes[0].stop()?;
                alone.push(journal_alone::runs_per_second(&server.dir.path().join(".hostler/journal.db"), ROUND)?);
            }
            drop(server);
            // What it left unwritten must not slow the next one's syncs.
            rustix::fs::sync();
        }
    }
    header(&[
        "Server",
        "Runs/s, 64 clients",
        "p50, ms",
        "p99, ms",
        "Idle memory, MB",
        "Of it the server, MB",
        "Start to first run, ms",
    ]);
    for (peer, Figures { rate, p50, p99, memory, own_memory, start }) in &all {
        row(&[&peer.name(), rate, p50, p99, memory, own_memory, start]);
    }
    println!("\nThe journal alone: {alone} runs/s.");
    let bars = all.map(|(peer, figures)| (peer.name(), figures.rate.median()));
    Ok(fs::write(cache()?.join("throughput.svg"), chart::bars("No-op runs per second, 64 clients", &bars))?)
}
