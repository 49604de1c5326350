//! Adding, replacing and removing plugins under a running host.

use std::{fs, io::Write, time::Duration};

use hostler_tests::{Scratch, Server, Value, eventually, is_alive, json, plugin_path};

use super::fixtures::{Load, Patchable, descendants, fault};

const FILE: &str = "plugins/faulty.so";

async fn serving(faulty: &Patchable) -> Server {
    let dir = Scratch::with_config(json!([{ "type": "faulty" }]));
    dir.write(FILE, faulty.labelled("first"));
    Server::start_in(&dir).await
}

async fn live(server: &Server, version: &str) -> Value {
    server.client.listed("runtimes", |runtime| runtime["version"] == version && runtime["state"] == "up").await
}

fn count(dir: impl AsRef<std::path::Path>) -> usize {
    fs::read_dir(dir).unwrap().count()
}

fn staged(dir: &Scratch) -> usize {
    count(dir.join(".hostler/staged"))
}

/// Processes, staged files, descriptors other than the clients' connections, and mapped plugins.
fn holdings(server: &Server) -> [usize; 4] {
    let pid = server.process.pid();
    let tcp = fs::read_to_string(format!("/proc/{pid}/net/tcp")).unwrap();
    let connections: Vec<_> = tcp
        .lines()
        .filter_map(|line| line.split_whitespace().nth(9))
        .map(|inode| format!("socket:[{inode}]"))
        .collect();
    let descriptors =
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten().filter_map(|fd| fs::read_link(fd.path()).ok());
    // The journal opens its files as readers need them.
    let others = descriptors
        .map(|target| target.display().to_string())
        .filter(|target| !connections.contains(target) && !target.contains("journal"));
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    [
        descendants(pid).len(),
        staged(&server.dir),
        others.count(),
        maps.matches("/staged/").count() + maps.matches(FILE).count(),
    ]
}

fn private_kilobytes(server: &Server) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.process.pid())).unwrap();
    status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn two_hundred_replacements_under_load_fail_no_run_and_leave_nothing_behind() {
    let faulty = Patchable::faulty();
    let server = serving(&faulty).await;
    let settled = |holdings: [usize; 4]| holdings[..2] == [2, 1];
    let before = eventually("the inspection's end", async || Some(holdings(&server)).filter(|now| settled(*now))).await;
    assert_eq!(before[3], 0, "the host has mapped a plugin");

    let (load, path, mut warm) = (Load::start(&server.client, fault("fine")), server.dir.join(FILE), 0);
    for round in 0..200 {
        let bytes = faulty.labelled(&round.to_string());
        match round % 3 {
            0 => fs::write(&path, bytes).unwrap(),
            1 => drop(server.dir.write(FILE, bytes)),
            _ => {
                let mut file = fs::File::create(&path).unwrap();
                for piece in bytes.chunks(bytes.len() / 4 + 1) {
                    // Longer than the host waits before it looks at a file.
                    tokio::time::sleep(Duration::from_millis(40)).await;
                    file.write_all(piece).unwrap();
                }
            }
        }
        live(&server, &round.to_string()).await;
        if round == 50 {
            warm = private_kilobytes(&server);
        }
    }
    let runs = load.finish().await;

    let same =
        async || Some(holdings(&server)).filter(|now| *now != before).map_or(Ok(()), |now| Err(format!("{now:?}")));
    eventually(&format!("the host to hold {before:?} again"), same).await;
    // Loading a plugin leaks a megabyte, and keeping its bytes would cost several.
    let grown = private_kilobytes(&server).saturating_sub(warm);
    assert!(grown < 30_000, "the host grew by {grown} kB in 150 replacements");

    let mut versions = std::collections::HashSet::new();
    for run in &runs {
        let began_on = server.client.follow(run).await.until("message").await["content"].take();
        assert_eq!(began_on, run["result"]["content"]);
        versions.insert(began_on);
    }
    assert!(versions.len() > 20, "the load met only {} versions", versions.len());
}

#[tokio::test]
async fn a_run_keeps_its_worker_and_its_copy_through_replacement_and_removal() {
    let faulty = Patchable::faulty();
    let server = serving(&faulty).await;
    let (api, old_worker) = (&server.client, live(&server, "first").await["pid"].as_u64().unwrap());
    let run = api.submit(fault("never-end")).await;
    api.follow(&run).await.until("message").await;

    server.dir.write(FILE, faulty.labelled("second"));
    let new_worker = live(&server, "second").await["pid"].as_u64().unwrap();
    assert_eq!(api.submit_and_wait(fault("fine")).await["result"]["content"], "second");
    fs::remove_file(server.dir.join(FILE)).unwrap();
    api.runtime("faulty", "skipped").await;
    eventually("the idle version to go", async || !is_alive(new_worker) && staged(&server.dir) == 1).await;
    assert!(api.run(&run).await["status"] == "running" && is_alive(old_worker));

    api.cancel(&run).await;
    eventually("the drained version to go", async || !is_alive(old_worker) && staged(&server.dir) == 0).await;
}

#[tokio::test]
async fn files_shadow_the_bundled_provider_and_the_later_name_wins() {
    let server = Server::start(json!([{ "type": "fake" }, { "type": "hello" }])).await;
    let (api, dir) = (&server.client, &server.dir);
    api.runtime("hello", "skipped").await;
    dir.plugin("hello");
    api.runtime("hello", "up").await;

    let load = Load::start(api, json!({ "capability": "agent.echo", "objective": "hello" }));
    let bytes = fs::read(plugin_path("fake")).unwrap();
    let later = dir.write("plugins/b.so", [&bytes[..], b"another hash"].concat());
    let earlier = dir.write("plugins/a.so", &bytes);
    for (remove, states) in
        [(None, "shadowed shadowed loaded"), (Some(later), "shadowed loaded"), (Some(earlier), "loaded")]
    {
        remove.into_iter().for_each(|file| fs::remove_file(file).unwrap());
        let loaded = eventually(states, async || {
            let mut fakes = api.list("plugins").await;
            fakes.retain(|plugin| plugin["type"] == "fake");
            let as_expected = hostler_tests::column(&fakes, "state").join(" ") == states;
            fakes.pop().filter(|_| as_expected)
        })
        .await;
        api.listed("runtimes", |runtime| runtime["id"] == "fake" && runtime["pluginSha256"] == loaded["sha256"]).await;
    }
    load.finish().await;
    let greeting = api.submit_and_wait(json!({ "capability": "agent.hello", "objective": "world" })).await;
    assert_eq!(greeting["result"]["content"], "Hello, world!");
}

#[tokio::test]
async fn renaming_a_file_restarts_nothing() {
    let server = serving(&Patchable::faulty()).await;
    let worker = live(&server, "first").await["pid"].take();
    fs::rename(server.dir.join(FILE), server.dir.join("plugins/another.so")).unwrap();
    eventually("the old name to go", async || {
        server.client.list("plugins").await.iter().filter_map(|plugin| plugin["file"].as_str()).eq(["another.so"])
    })
    .await;
    assert_eq!(live(&server, "first").await["pid"], worker);
}

#[tokio::test]
async fn a_worker_is_restarted_though_its_staged_copy_was_deleted() {
    let server = serving(&Patchable::faulty()).await;
    let worker = live(&server, "first").await["pid"].take();
    fs::remove_dir_all(server.dir.join(".hostler/staged")).unwrap();
    server.client.submit_and_wait(fault("exit")).await;
    server.client.listed("runtimes", |runtime| runtime["state"] == "up" && runtime["pid"] != worker).await;
    assert_eq!(staged(&server.dir), 1);

    fs::remove_file(server.dir.join(FILE)).unwrap();
    eventually("the new copy to go", async || staged(&server.dir) == 0).await;
}

#[tokio::test]
async fn code_that_speaks_another_protocol_does_not_take_over() {
    let faulty = Patchable::faulty();
    let server = serving(&faulty).await;
    live(&server, "first").await;
    server.dir.write(FILE, faulty.labelled("protocol:2"));
    server.process.prints("it speaks protocol").await;
    assert_eq!(server.client.submit_and_wait(fault("fine")).await["result"]["content"], "first");
}

#[tokio::test]
async fn hosts_that_share_a_state_directory_delete_only_copies_that_nobody_uses() {
    let mut server = serving(&Patchable::faulty()).await;
    let dir = server.dir.clone();
    // Another plugins folder makes the command start a host of its own.
    for (folder, bytes) in [("same", fs::read(dir.join(FILE))), ("other", fs::read(plugin_path("hello")))] {
        dir.write(format!("{folder}/plugin.so"), bytes.unwrap());
        let listed = dir.hostler(["plugins", "--plugins", folder]).run().await.success();
        assert!(listed.stdout.contains("plugin.so"));
        assert_eq!(staged(&dir), 1);
    }
    // A new worker needs the copy.
    server.client.submit_and_wait(fault("exit")).await;
    eventually("a good run", async || server.client.submit_and_wait(fault("fine")).await["status"] == "completed")
        .await;

    server.kill().await;
    dir.hostler(["plugins", "--plugins", "other"]).run().await.success();
    assert_eq!(staged(&dir), 0);
}
