//! A file that cannot be used gets one sentence, and the version that worked keeps serving.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use hostler::Host;
use hostler_tests::{Scratch, Server, Value, binary_path, column, json, plugin_path};

use super::fixtures::{Load, Patchable, fault, succeed};

const FILE: &str = "plugins/libhostler_provider_faulty.so";

async fn serving() -> (Server, Load) {
    let dir = Scratch::with_config(json!([{ "type": "faulty" }]));
    dir.plugin("faulty");
    let server = Server::start_in(&dir).await;
    let load = Load::start(&server.client, fault("fine"));
    (server, load)
}

async fn rejected(server: &Server, cause: &str) {
    let says = |plugin: &Value| plugin["error"].as_str().is_some_and(|error| error.contains(cause));
    let plugin = server.client.listed("plugins", says).await;
    let reason = plugin["error"].as_str().unwrap();
    assert_eq!(plugin["state"], "rejected");
    assert!(reason.len() < 500 && !reason.contains('\n') && !reason.contains(". "), "{reason}");
}

/// Libraries from the C compiler: one that is no plugin, and one whose dependency is gone.
fn c_libraries() -> (Vec<u8>, Vec<u8>) {
    let dir = Scratch::new();
    dir.write("gone.c", "int gone(void) { return 1; }");
    dir.write("needy.c", "int gone(void); int needy(void) { return gone(); }");
    for arguments in ["gone.c -o libgone.so", "needy.c -o libneedy.so -L. -lgone"] {
        succeed(Command::new("cc").args(["-shared", "-fPIC"]).args(arguments.split(' ')).current_dir(dir.path()));
    }
    (fs::read(dir.join("libgone.so")).unwrap(), fs::read(dir.join("libneedy.so")).unwrap())
}

#[tokio::test]
async fn each_bad_file_is_rejected_while_the_last_good_one_serves() {
    let (faulty, other_abi) = (Patchable::faulty(), Patchable::new("other-abi", "1.777.777"));
    let (whole, (no_plugin, needy)) = (faulty.labelled("2"), c_libraries());
    let (mut other_machine, mut hollow) = (whole.clone(), whole.clone());
    other_machine[18] = 2;
    hollow[whole.len() / 2..].fill(0);

    let (server, load) = serving().await;
    for (bytes, cause) in [
        (vec![], "it is empty"),
        (whole[..whole.len() * 7 / 10].to_vec(), "cut short"),
        (b"Dear host, please load this.\n".to_vec(), "not a Linux shared library"),
        (hollow, "cut short"),
        (no_plugin, "no Hostler plugin"),
        (needy, "needs the library libgone.so"),
        (other_machine, "another kind of machine"),
        (other_abi.with("1"), "another plugin ABI"),
        (other_abi.with("2"), "plugin ABI 2.777.777"),
        (faulty.labelled("broken-manifest"), "manifest cannot be read"),
        (faulty.labelled("define:panic"), "panicked: as requested"),
        (faulty.labelled("load:segfault"), "crashed while loading (the worker was killed by SIGSEGV"),
        (faulty.labelled("load:exit"), "exited with code 7"),
        (faulty.labelled("load:block"), "still loading after"),
    ] {
        fs::write(server.dir.join(FILE), bytes).unwrap();
        rejected(&server, cause).await;
        server.client.listed("plugins", |plugin| plugin["type"] == "faulty" && plugin["state"] == "loaded").await;
    }
    assert!(load.finish().await.iter().all(|run| run["result"]["content"] == "1"));

    fs::write(server.dir.join(FILE), whole).unwrap();
    server.client.listed("runtimes", |runtime| runtime["version"] == "2").await;
    assert!(!column(&server.client.list("plugins").await, "state").contains(&"rejected"));
}

#[tokio::test]
async fn a_plugin_cut_at_any_length_is_rejected() {
    let dir = Scratch::new();
    let file = fs::File::options().write(true).open(dir.plugin("hello")).unwrap();
    let size = file.metadata().unwrap().len();
    let lengths = (1..70).chain((70..size - 70).step_by(size as usize / 100)).chain(size - 70..size);
    let builder = Host::builder().worker_executable(binary_path());
    for length in lengths.collect::<Vec<_>>().into_iter().rev() {
        file.set_len(length).unwrap();
        let refusal = builder.try_plugin(dir.join("plugins/libhostler_provider_hello.so")).await.unwrap_err();
        assert_eq!(refusal.message, format!("it is cut short, at {length} bytes: copy the whole file again"));
    }
}

#[tokio::test]
async fn what_every_user_may_write_is_rejected() {
    let (server, load) = serving().await;
    for (path, open, closed, cause) in [(FILE, 0o666, 0o644, "write to it:"), ("plugins", 0o777, 0o755, "its folder")] {
        fs::set_permissions(server.dir.join(path), Permissions::from_mode(open)).unwrap();
        rejected(&server, cause).await;
        fs::set_permissions(server.dir.join(path), Permissions::from_mode(closed)).unwrap();
    }
    load.finish().await;
}

#[tokio::test]
async fn a_link_is_rejected_if_every_user_may_write_to_its_targets_folder() {
    let dir = Scratch::new();
    let target = dir.write("elsewhere/hello.so", fs::read(plugin_path("hello")).unwrap());
    fs::create_dir_all(dir.join("plugins")).unwrap();
    symlink(target, dir.join("plugins/link.so")).unwrap();
    for (mode, state) in [(0o777, "rejected"), (0o755, "loaded")] {
        fs::set_permissions(dir.join("elsewhere"), Permissions::from_mode(mode)).unwrap();
        let listed = dir.hostler(["plugins", "--json"]).run().await.json();
        let link = listed["plugins"].as_array().unwrap().iter().find(|plugin| plugin["file"] == "link.so").unwrap();
        assert_eq!(link["state"], state, "{link:#}");
    }
}

#[tokio::test]
async fn a_providers_own_key_is_no_mistake_while_a_file_is_being_inspected() {
    let dir = Scratch::with_config(json!([{ "type": "fake", "requireApproval": true }]));
    // It may be a copy that has only begun, so its verdict takes a second.
    dir.write("plugins/unfinished.so", "");
    let server = Server::start_in(&dir).await;
    server.client.listed("notices", |notice| notice["id"] == "plugin_rejected").await;
    assert_eq!(column(&server.client.list("notices").await, "id"), ["plugin_rejected"]);
}

#[tokio::test]
async fn hidden_and_temporary_files_are_ignored() {
    let dir = Scratch::new();
    for name in [".a.so", "a.so.tmp", "a.so~", "a.so.part", ".a.so.Xk3f9Q", "#a.so#", "README.md", "so", "b.so.1"] {
        dir.write(format!("plugins/{name}"), fs::read(plugin_path("hello")).unwrap());
    }
    let plugins = dir.hostler(["plugins", "--json"]).run().await.success().json();
    let files: Vec<_> =
        plugins["plugins"].as_array().unwrap().iter().filter_map(|plugin| plugin["file"].as_str()).collect();
    assert_eq!(files, ["b.so.1"]);
}
