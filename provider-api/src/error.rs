use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// The result of a provider's method.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a provider's method, or a run, failed. The text reaches the user: name the cause and the cure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "code", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants' fields explain themselves")]
pub enum Error {
    /// The runtime is down, and heard nothing of the call.
    #[error("runtime \"{runtime}\" is unavailable: {reason}")]
    #[non_exhaustive]
    Unavailable { runtime: String, reason: String },
    /// The runtime, or its provider, declined the request and started nothing.
    #[error("{reason}")]
    #[non_exhaustive]
    Refused { reason: String },
    /// The config entry cannot work as written.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidConfig { reason: String },
    /// The runtime no longer knows the run, so its work may or may not have been done.
    #[error("{reason}")]
    #[non_exhaustive]
    Lost { reason: String },
    /// The provider panicked, broke the protocol, or its process died.
    #[error("{reason}")]
    #[non_exhaustive]
    Crashed { reason: String },
    /// The other side does not have this method.
    #[error("the method \"{method}\" is not supported")]
    #[non_exhaustive]
    Unsupported { method: String },
    /// Anything else. From `execute`, it means that the run may have started.
    #[error("{reason}")]
    #[non_exhaustive]
    Failed { reason: String },
}

impl Error {
    /// See [`Error::Unavailable`].
    pub fn unavailable(runtime: impl Into<String>, reason: impl Display) -> Self {
        Self::Unavailable { runtime: runtime.into(), reason: reason.to_string() }
    }

    /// See [`Error::Refused`].
    pub fn refused(reason: impl Display) -> Self {
        Self::Refused { reason: reason.to_string() }
    }

    /// See [`Error::InvalidConfig`].
    pub fn invalid_config(reason: impl Display) -> Self {
        Self::InvalidConfig { reason: reason.to_string() }
    }

    /// See [`Error::Lost`].
    pub fn lost(reason: impl Display) -> Self {
        Self::Lost { reason: reason.to_string() }
    }

    /// See [`Error::Crashed`].
    pub fn crashed(reason: impl Display) -> Self {
        Self::Crashed { reason: reason.to_string() }
    }

    /// See [`Error::Unsupported`].
    pub fn unsupported(method: impl Into<String>) -> Self {
        Self::Unsupported { method: method.into() }
    }

    /// See [`Error::Failed`].
    pub fn failed(reason: impl Display) -> Self {
        Self::Failed { reason: reason.to_string() }
    }

    /// Whether a run whose `execute` failed this way certainly did not start.
    pub fn is_not_started(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::Refused { .. })
    }

    pub(crate) fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let text =
            payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Self::crashed(format_args!("the provider panicked: {}", text.unwrap_or("no message")))
    }
}
