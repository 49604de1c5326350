use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

fn run(program: &str, args: &[&str], input: &str) -> String {
    let mut child = Command::new(program).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn follow_prints_a_runs_events_and_result() {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("follow");
    fs::remove_dir_all(&dir).ok();
    fs::create_dir_all(&dir).unwrap();
    fs::write(dir.join("agent-runtimes.json"), r#"[{ "type": "fake", "capabilities": ["greet"] }]"#).unwrap();
    let printed = run(env!("CARGO_BIN_EXE_follow"), &[dir.to_str().unwrap(), "greet the yard"], "");
    assert!(printed.starts_with("  1 run_created\n"), "{printed}");
    assert!(printed.ends_with("run_completed\ncompleted greet the yard\n"), "{printed}");
}

#[test]
fn the_orchestrator_runs_the_proposed_work_only_after_a_yes() {
    let asked = "reviewer::agent.review completed: completed audit the docs\n\
                 Let fixer::agent.fix \"mend the broken links\"? [y/N]\n";
    for (answer, outcome) in [("y\n", "completed: completed mend the broken links"), ("", "cancelled: no result")] {
        assert_eq!(
            run(env!("CARGO_BIN_EXE_orchestrator"), &[], answer),
            format!("{asked}fixer::agent.fix {outcome}\n")
        );
    }
}
