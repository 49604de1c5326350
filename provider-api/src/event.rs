use std::pin::Pin;

use futures_util::Stream;
use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};
use serde_json::{Map, Value, json};

use crate::{ApprovalRequest, Failure, Result};

/// A run's events. An error ends the stream.
pub type EventStream = Pin<Box<dyn Stream<Item = Result<Event>> + Send>>;

const CHECKPOINT_KEY: &str = "$checkpoint";

macro_rules! event_kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// An event's `type`.
        #[derive(Debug, Clone, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum EventKind {
            $($(#[$doc])* $variant,)*
            /// Any other type, which the host passes through. Make one with `EventKind::from`.
            #[non_exhaustive]
            Other {
                /// The type's name.
                name: String,
            },
        }

        impl EventKind {
            /// The type's name.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other { name } => name,
                }
            }
        }

        impl From<&str> for EventKind {
            fn from(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Other { name: name.to_owned() },
                }
            }
        }
    };
}

event_kinds! {
    /// The host accepted the run. Only the host emits it.
    RunCreated = "run_created",
    /// The runtime began the work.
    RunStarted = "run_started",
    /// The agent's reasoning: `content`.
    AgentThinking = "agent_thinking",
    /// A tool call began: `tool`, `callId`, `args`.
    ToolStarted = "tool_started",
    /// A tool call ended: `tool`, `callId`, and `resultSummary` or `error`.
    ToolFinished = "tool_finished",
    /// A subagent began: `name`, `callId`.
    SubagentStarted = "subagent_started",
    /// A subagent ended: `name`, `callId`.
    SubagentFinished = "subagent_finished",
    /// Text for the caller: `content`.
    Message = "message",
    /// The run waits for a person: `approvalId`, `reason`, `proposal`.
    ApprovalRequired = "approval_required",
    /// A request no longer waits, as when it was answered elsewhere: `approvalId`.
    ApprovalWithdrawn = "approval_withdrawn",
    /// The run ended well: `result` and maybe `session`. Without `result`, the host asks `status`.
    RunCompleted = "run_completed",
    /// The run ended badly: `error`.
    RunFailed = "run_failed",
    /// The run was stopped.
    RunCancelled = "run_cancelled",
}

impl EventKind {
    /// Whether an event of this type is a run's last.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::RunCompleted | Self::RunFailed | Self::RunCancelled)
    }
}

/// Something that happened in a run. The host adds `runId`, `ts` and `seq`.
///
/// As JSON it is one object: `type` beside the fields.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
#[non_exhaustive]
pub struct Event {
    /// Its type.
    pub kind: EventKind,
    /// Its fields. Those that the host does not know pass through.
    pub fields: Map<String, Value>,
    /// Replaces the run's [checkpoint](crate::RunState::checkpoint), in the commit that records
    /// this event. Callers never see it.
    pub checkpoint: Option<Value>,
}

impl Event {
    /// An event with no fields.
    pub fn new(kind: impl Into<EventKind>) -> Self {
        Self { kind: kind.into(), fields: Map::new(), checkpoint: None }
    }

    /// Sets a field.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields.insert(key.into(), value.into());
        self
    }

    /// Text for the caller.
    pub fn message(content: impl Into<String>) -> Self {
        Self::new(EventKind::Message).with("content", content.into())
    }

    /// The agent's reasoning.
    pub fn thinking(content: impl Into<String>) -> Self {
        Self::new(EventKind::AgentThinking).with("content", content.into())
    }

    /// A tool call began. Add its `args` with [`with`](Self::with).
    pub fn tool_started(tool: impl Into<String>, call_id: impl Into<String>) -> Self {
        Self::new(EventKind::ToolStarted).with("tool", tool.into()).with("callId", call_id.into())
    }

    /// A tool call ended. Add its `resultSummary` or `error` with [`with`](Self::with).
    pub fn tool_finished(tool: impl Into<String>, call_id: impl Into<String>) -> Self {
        Self::new(EventKind::ToolFinished).with("tool", tool.into()).with("callId", call_id.into())
    }

    /// The run waits for a person. With a run table, use [`Run::ask`](crate::Run::ask).
    pub fn approval_required(request: ApprovalRequest) -> Self {
        Self::new(EventKind::ApprovalRequired)
            .with("approvalId", request.approval_id)
            .with("reason", request.reason)
            .with("proposal", json!(request.proposal))
    }

    /// The run ended well.
    pub fn completed(result: Value) -> Self {
        Self::new(EventKind::RunCompleted).with("result", result)
    }

    /// The run ended badly.
    pub fn failed(failure: impl Into<Failure>) -> Self {
        Self::new(EventKind::RunFailed).with("error", json!(failure.into()))
    }

    /// A field, if it is text.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.fields.get(key)?.as_str()
    }
}

impl TryFrom<Map<String, Value>> for Event {
    type Error = &'static str;

    fn try_from(mut fields: Map<String, Value>) -> Result<Self, Self::Error> {
        let kind =
            fields.get("type").and_then(Value::as_str).ok_or("an event needs a \"type\" that is a string")?.into();
        let checkpoint = fields.get_mut(CHECKPOINT_KEY).map(Value::take);
        fields.retain(|key, _| !is_reserved(key));
        Ok(Self { kind, fields, checkpoint })
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("type", self.kind.as_str())?;
        for (key, value) in self.fields.iter().filter(|(key, _)| !is_reserved(key)) {
            map.serialize_entry(key, value)?;
        }
        if let Some(checkpoint) = &self.checkpoint {
            map.serialize_entry(CHECKPOINT_KEY, checkpoint)?;
        }
        map.end()
    }
}

fn is_reserved(key: &str) -> bool {
    key == "type" || key == CHECKPOINT_KEY
}
