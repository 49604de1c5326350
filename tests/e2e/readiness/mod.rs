//! `doctor`, `smoke` and `probe`. Every report that a test sees is checked against its shipped schema.

mod doctor;
mod probe;
mod schemas;
mod smoke;

use std::{fs, path::PathBuf};

use hostler_tests::{Scratch, Value};

fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn schema_path(name: &str) -> PathBuf {
    repository().join(format!("schemas/{name}.schema.json"))
}

fn validator(name: &str) -> jsonschema::Validator {
    let schema = serde_json::from_slice(&fs::read(schema_path(name)).unwrap()).unwrap();
    jsonschema::options().should_validate_formats(true).build(&schema).unwrap()
}

#[track_caller]
fn valid(name: &str, value: Value) -> Value {
    let errors: Vec<_> =
        validator(name).iter_errors(&value).map(|it| format!("{}: {it}", it.instance_path())).collect();
    assert!(errors.is_empty(), "{errors:#?} in {value:#}");
    value
}

/// The report of `hostler COMMAND --json`, which has to exit with `code`.
async fn report(dir: &Scratch, command: &str, code: i32) -> Value {
    let words: Vec<_> = command.split(' ').collect();
    valid(words[0], dir.hostler(&words).args(["--json"]).run().await.exits(code).json())
}

/// Some fields of each item of a list, as one line of text for each.
fn lines(list: &Value, fields: &[&str]) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line = |item: &Value| fields.iter().map(|field| word(&item[field])).collect::<Vec<_>>().join(" ");
    list.as_array().unwrap().iter().map(line).collect()
}

/// The status and reason of one of doctor's `checks`.
#[track_caller]
fn check(report: &Value, id: &str) -> String {
    let all = lines(&report["checks"], &["id", "status", "reasonCode"]);
    let found = all.iter().find_map(|line| line.strip_prefix(&format!("{id} ")));
    found.unwrap_or_else(|| panic!("no {id} in {all:#?}")).to_owned()
}
