//! However a file is saved, the server takes it up.

use std::{fs, os::unix::fs::symlink};

use hostler_tests::{Scratch, Server, Signal, eventually, json};

use super::{agent_ids, fake};

const FILE: &str = "agent-runtimes.json";

/// Saves three versions with `save`. The runtime that is in all of them must not notice.
async fn check(save: impl Fn(&Scratch, &str, &str)) {
    let dir = Scratch::new();
    let text = |id| json!([fake("steady"), fake(id)]).to_string();
    save(&dir, "v1", &text("v1"));
    let server = Server::start_in(&dir).await;
    let steady = server.client.runtime("steady", "up").await;
    for id in ["v2", "v3", "v4"] {
        save(&dir, id, &text(id));
        server.client.runtime(id, "up").await;
        assert_eq!(agent_ids(&server.client).await, ["steady::agent.echo", &format!("{id}::agent.echo")]);
    }
    assert_eq!(server.client.runtime("steady", "up").await["pid"], steady["pid"]);
}

#[tokio::test]
async fn in_place() {
    check(|dir, _, text| fs::write(dir.join(FILE), text).unwrap()).await;
}

#[tokio::test]
async fn by_rename() {
    check(|dir, _, text| drop(dir.write(FILE, text))).await;
}

#[tokio::test]
async fn by_deleting_and_creating() {
    check(|dir, _, text| {
        fs::remove_file(dir.join(FILE)).ok();
        fs::write(dir.join(FILE), text).unwrap();
    })
    .await;
}

#[tokio::test]
async fn as_a_kubernetes_config_map() {
    check(|dir, version, text| {
        let old = fs::read_link(dir.join("..data"));
        dir.write(format!("..{version}/{FILE}"), text);
        symlink(format!("..{version}"), dir.join("..data_tmp")).unwrap();
        fs::rename(dir.join("..data_tmp"), dir.join("..data")).unwrap();
        match old {
            Ok(old) => fs::remove_dir_all(dir.join(old)).unwrap(),
            Err(_) => symlink(format!("..data/{FILE}"), dir.join(FILE)).unwrap(),
        }
    })
    .await;
}

#[tokio::test]
async fn with_no_event_at_all() {
    // A write by way of a hard link is reported to the link's folder alone, which nothing watches.
    check(|dir, version, text| {
        fs::create_dir_all(dir.join("elsewhere")).unwrap();
        fs::write(dir.join("elsewhere/link"), text).unwrap();
        if version == "v1" {
            fs::hard_link(dir.join("elsewhere/link"), dir.join(FILE)).unwrap();
        }
    })
    .await;
}

#[tokio::test]
async fn the_file_may_appear_later_and_declares_nothing_once_it_stays_away() {
    let mut server = Server::start_in(&Scratch::new()).await;
    for take_away in [|path| fs::remove_file(path), |path| fs::write(path, "")] {
        server.dir.config(json!([fake("late")]));
        server.process.signal(Signal::HUP);
        server.client.runtime("late", "up").await;
        take_away(server.dir.join(FILE)).unwrap();
        eventually("an empty catalog", async || server.client.list("runtimes").await.is_empty()).await;
    }
}
