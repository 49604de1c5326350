//! `hostler plugin new`, `hostler plugin check`, and the tutorial.

use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use hostler_tests::{Output, Scratch, Server, Value, binary_path, eventually, json, plugin_path};

use super::fixtures::{Patchable, outside_target, succeed};

const TUTORIAL: &str = include_str!("../../../docs/writing-a-provider.md");

async fn plugin_check(file: &Path, options: &[&str]) -> Output {
    Scratch::new().hostler(["plugin", "check"]).args([file]).args(options).run().await
}

#[tokio::test]
async fn sound_plugins_pass_the_check() {
    let command =
        r#"{"type": "command", "capabilities": [{"name": "a", "command": ["cat"], "mutationClass": "write"}]}"#;
    for (name, options) in
        [("hello", &[][..]), ("fake", &[]), ("faulty", &[]), ("command", &["--entry", command, "--capability", "a"])]
    {
        let report = plugin_check(&plugin_path(name), &[options, &["--json"]].concat()).await.success().json();
        assert!(report["passed"] == true && report["type"] == name && report["notRun"] == 0, "{report:#}");
    }
}

#[tokio::test]
async fn the_faulty_plugin_fails_the_check_for_the_right_reasons() {
    for (options, reason) in [
        (&["--objective", "panic"][..], "the run failed: the provider panicked"),
        (&["--objective", "execute:panic"], "`execute` failed: the provider panicked"),
        (&["--objective", "double-panic"], "SIGABRT"),
        (&["--objective", "segfault"], "SIGSEGV"),
        (&["--objective", "overflow"], "stack"),
        (&["--objective", "exit"], "exited with code 7"),
        (&["--objective", "broken-event"], "broken JSON"),
        (&["--objective", "flood", "--timeout", "60"], "the run floods"),
        (&["--objective", "never-end", "--timeout", "3"], "still waiting for the run's event stream"),
        (&["--objective", "execute:block", "--timeout", "3"], "still waiting for `execute`"),
        (&["--entry", r#"{"onCreate": "panic"}"#], "the constructor failed: the provider panicked"),
    ] {
        let report = plugin_check(&plugin_path("faulty"), options).await.exits(1).stdout;
        assert!(report.lines().any(|line| line.starts_with("FAILED") && line.contains(reason)), "{report}");
    }
    let dir = Scratch::new();
    let crashing = dir.write("a.so", Patchable::faulty().labelled("load:segfault"));
    assert!(plugin_check(&crashing, &[]).await.exits(1).stdout.contains("crashed while loading"));
}

#[tokio::test]
async fn bad_input_is_refused_and_nothing_is_overwritten() {
    let (dir, hello) = (Scratch::new(), plugin_path("hello"));
    dir.write("taken/Cargo.toml", "mine");
    for (arguments, says) in [
        (&["new", "taken"][..], "already exists"),
        (&["new", "Two Words"], "cannot name a provider"),
        (&["new", "api"], "the crate name of its dependency"),
        (&["check", "missing.so"], "is not a file"),
        (&["check", hello.to_str().unwrap(), "--entry", "[1"], "--entry cannot be read"),
    ] {
        let refusal = dir.hostler(["plugin"]).args(arguments).run().await.exits(2).stderr;
        assert!(refusal.contains(says), "{refusal}");
    }
    assert!(dir.read("taken/Cargo.toml") == "mine" && !dir.join("api").exists());
}

#[tokio::test]
async fn a_new_crate_has_the_source_of_the_example_plugin() {
    let dir = Scratch::new();
    dir.hostler(["plugin", "new", "hello"]).run().await.success();
    let example = include_str!("../../../examples/hello-provider/src/lib.rs");
    assert_eq!(dir.read("hello/src/lib.rs"), example, "copy the example to host/src/cli/plugin/template/lib.rs.in");
}

#[tokio::test]
async fn a_new_crate_carries_a_true_copy_of_the_api() {
    let dir = Scratch::new();
    dir.hostler(["plugin", "new", "hello"]).run().await.success();
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    for (name, path) in [("hostler-provider-api", "provider-api"), ("hostler-abi", "provider-api/abi")] {
        let (original, copy) = (repository.join(path), dir.join("hello").join(path));
        assert_eq!(files(&copy.join("src")), files(&original.join("src")));
        assert_eq!(package(&copy, name), package(&original, name), "update host/src/cli/plugin/template/");
    }
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        let original = fs::read_to_string(repository.join(licence)).unwrap();
        assert_eq!(dir.read(format!("hello/provider-api/{licence}")), original);
    }
}

/// The text of each file under `root`, by its path from there.
fn files(root: &Path) -> BTreeMap<PathBuf, String> {
    let found = succeed(Command::new("find").args([".", "-type", "f", "!", "-name", ".*"]).current_dir(root));
    found.lines().map(|path| (path.into(), fs::read_to_string(root.join(path)).unwrap())).collect()
}

/// What decides how cargo builds a crate, with whatever it inherits from a workspace filled in.
fn package(directory: &Path, name: &str) -> Value {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(directory);
    let metadata: Value = serde_json::from_str(&succeed(&mut cargo)).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name).unwrap();
    let mut dependencies = package["dependencies"].as_array().unwrap().clone();
    dependencies.iter_mut().for_each(|dependency| dependency["path"] = json!(dependency["path"].is_string()));
    let settings = ["version", "edition", "rust_version", "license", "features"].map(|key| &package[key]);
    json!([settings, dependencies])
}

/// Runs each `sh` block, applies each `diff` block, and finds each `text` block in the last output.
#[tokio::test]
async fn the_tutorial_leads_from_nothing_to_a_live_plugin() {
    let (dir, bin) = (Scratch::new(), Scratch::new());
    symlink(binary_path(), bin.join("hostler")).unwrap();
    fs::create_dir_all(outside_target()).unwrap();
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(dir.path());
        shell.env("PATH", format!("{}:{}", bin.path().display(), env::var("PATH").unwrap()));
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HOSTLER_")) {
            shell.env_remove(name);
        }
        shell.env("CARGO_TARGET_DIR", outside_target()).env("CARGO_NET_OFFLINE", "true");
        shell
    };

    let mut blocks = TUTORIAL.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).peekable();
    let (mut server, mut outputs) = (None, 0);
    while let Some((language, block)) = blocks.next() {
        let expected = blocks.next_if(|(language, _)| *language == "text").map(|(_, text)| text);
        match (language, expected) {
            ("sh", _) if block == "hostler serve\n" => server = Some(Server::start_in(&dir).await),
            ("sh", None) => drop(succeed(&mut shell(block))),
            // A reader is slower than the host is to notice a file. A test is not.
            ("sh", Some(expected)) => {
                let prints_it = async || {
                    let output = String::from_utf8(shell(block).output().unwrap().stdout).unwrap();
                    if expected.lines().all(|line| output.contains(line)) { Ok(()) } else { Err(output) }
                };
                eventually(expected, prints_it).await;
                outputs += 1;
            }
            ("diff", None) => {
                let side = |sign| -> String {
                    block
                        .lines()
                        .filter(|line| line.starts_with([' ', sign]))
                        .map(|line| format!("{}\n", &line[1..]))
                        .collect()
                };
                let source = dir.read("greet/src/lib.rs");
                assert!(source.contains(&side('-')), "the crate does not have:\n{}", side('-'));
                dir.write("greet/src/lib.rs", source.replace(&side('-'), &side('+')));
            }
            _ => panic!("no way to test this block:\n{block}"),
        }
        symlink(outside_target(), dir.join("greet/target")).ok();
    }
    assert!(server.is_some() && outputs >= 3);
}
