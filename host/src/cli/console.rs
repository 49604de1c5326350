use clap::Args;
use serde::Deserialize;
use serde_json::json;

use super::{Context, Exit, Failure, Result, client::Purpose, terminal};

/// Print a fresh link that signs in to the console
///
/// It works once, within two minutes, and signs in as the approver token that this command uses.
#[derive(Args)]
pub(super) struct Console;

#[derive(Deserialize)]
struct NewLink {
    code: String,
}

impl Console {
    pub(super) async fn run(self, context: &Context) -> Result {
        let no_server = || Failure::unreachable("no server serves this directory", "Start `hostler serve`.");
        let client = context.server()?.ok_or_else(no_server)?;
        let NewLink { code } = client.post("/console/links").purpose(Purpose::Decide).send().await?.value;
        let link = link(&client.url()?.ok_or_else(no_server)?, &code);
        if context.json {
            terminal::print_json(&json!({ "console": link }))?;
        } else {
            terminal::print(&link)?;
        }
        Ok(Exit::Done)
    }
}

/// The code is in the fragment, which a browser sends to no server or proxy.
pub(super) fn link(url: &str, code: &str) -> String {
    format!("{url}/#code={code}")
}
