//! Runs an objective on the runtimes of a directory, and prints its events and result.
//!
//! `cargo run -p hostler-embedding --bin follow -- examples/quickstart "search for brakes"`

use std::{env, error::Error, time::Duration};

use hostler::{Host, RunRequest};

fn main() -> Result<(), Box<dyn Error>> {
    // First, so that each runtime gets a worker process: this executable, started again.
    hostler::enable_workers([]);

    let [_, dir, objective] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: follow DIR OBJECTIVE".into());
    };
    tokio::runtime::Runtime::new()?.block_on(async {
        let host = Host::builder().dir(dir).start().await?;
        let run = host.submit(RunRequest::new(objective)).await?;
        let mut events = run.events();
        while let Some(event) = events.next().await.transpose()? {
            println!("{:>3} {}", event.seq(), event.kind());
        }
        println!("{}", run.finished().await?.content().unwrap_or_default());
        host.shutdown(Duration::from_secs(5)).await;
        Ok(())
    })
}
