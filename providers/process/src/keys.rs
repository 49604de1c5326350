//! The config keys that say how to start a program.

use std::{borrow::Cow, collections::BTreeMap, path::PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde::Deserialize;
use serde_json::{Value, json};

/// How to start a program. Each key may be on the entry or on a capability.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_debug_implementations, reason = "`env` holds secrets")]
pub struct Keys {
    /// The program and its arguments, or the program alone. There is no shell.
    pub(crate) command: Option<Words>,
    /// Arguments that follow `command`.
    pub(crate) args: Option<Vec<String>>,
    /// The working directory, relative to the config file.
    pub(crate) cwd: Option<PathBuf>,
    /// Variables to set.
    pub(crate) env: BTreeMap<String, Scalar>,
    /// Variables to pass on from the host's environment or `.env`.
    pub(crate) inherit_env: Vec<String>,
    /// Lets a caller's value start an argument with `-`.
    pub(crate) allow_leading_dash: Option<bool>,
}

impl Keys {
    /// A capability's keys, filled in from its entry's.
    #[must_use]
    pub fn or(self, entry: &Self) -> Self {
        let entry = entry.clone();
        // The entry's `args` are meant for the entry's `command`.
        let args = if self.command.is_some() { self.args } else { self.args.or(entry.args) };
        Self {
            command: self.command.or(entry.command),
            args,
            cwd: self.cwd.or(entry.cwd),
            env: entry.env.into_iter().chain(self.env).collect(),
            inherit_env: [entry.inherit_env, self.inherit_env].concat(),
            allow_leading_dash: self.allow_leading_dash.or(entry.allow_leading_dash),
        }
    }

    /// The same surroundings for another command.
    #[must_use]
    pub fn with_command(&self, command: Words) -> Self {
        Self { command: Some(command), args: None, ..self.clone() }
    }

    pub(crate) fn words(&self) -> Vec<String> {
        let command = match &self.command {
            Some(Words::Program(program)) => std::slice::from_ref(program),
            Some(Words::Line(words)) if !words.is_empty() => words,
            _ => return Vec::new(),
        };
        [command, self.args.as_deref().unwrap_or_default()].concat()
    }
}

/// A command as it is written.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a command is a program's name, or an array of strings")]
pub enum Words {
    /// The program alone.
    Program(String),
    /// The program, then its arguments.
    Line(Vec<String>),
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a value in \"env\" is a string, a number or a boolean")]
pub(crate) enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl Scalar {
    pub(crate) fn to_text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

// Written out, because a derived schema is an `anyOf`, and a validator cannot say what one of those wanted.
impl JsonSchema for Words {
    fn schema_name() -> Cow<'static, str> {
        "Words".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "array"], "items": { "type": "string" } })
    }
}

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "boolean"] })
    }
}

/// The JSON Schema of a provider whose entries have the keys `E`, and whose capabilities have `C`.
pub fn schema<E: JsonSchema, C: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let mut generator = settings.into_generator();
    let capability = generator.subschema_for::<C>();
    let mut schema = generator.root_schema_for::<E>();
    schema.insert("$defs".to_owned(), json!({ "capability": capability }));
    schema.into()
}
