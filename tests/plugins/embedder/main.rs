//! A program that embeds the host and is its own worker. It runs each agent once, and prints how that went.
//!
//! Its runtime's threads exist before `enable_workers` is called, which is the harder case.

#![allow(clippy::print_stdout, reason = "the test reads it")]

use std::{error::Error, time::Duration};

use hostler::{Host, RunRequest};
use serde_json::json;

mod own;
use own::own_provider;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    hostler::enable_workers([own_provider()]);
    let host = Host::builder().provider(own_provider()).start().await?;
    host.ready().await;
    for (id, capability) in [("fake", "agent.echo"), ("hello", "agent.hello"), ("own", "agent.echo")] {
        let run = host.submit(RunRequest::agent(format!("{id}::{capability}")).objective("you")).await?;
        let (run, listed) = (json!(run.finished().await?), json!(host.runtimes()));
        let runtime = listed["runtimes"].as_array().into_iter().flatten().find(|runtime| runtime["id"] == id);
        let isolation = runtime.and_then(|runtime| runtime["isolation"].as_str());
        println!("{id} {} {}", isolation.unwrap_or_default(), run["status"].as_str().unwrap_or_default());
    }
    host.shutdown(Duration::ZERO).await;
    Ok(())
}
