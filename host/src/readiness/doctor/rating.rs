//! Making [`DoctorCheck`]s and [`CheckResult`]s.

use std::fmt::Display;

use super::{CheckResult, DoctorCheck, DoctorStatus};
use crate::{Timestamp, readiness::outcome::Outcome};

/// What a [`DoctorCheck`] is about, before it is rated.
pub(super) struct Subject<'a> {
    pub category: &'a str,
    /// Empty when there is one of its category.
    pub name: &'a str,
    pub required: bool,
}

impl Subject<'_> {
    pub(super) fn ready(&self, reason_code: &str, message: impl Display) -> DoctorCheck {
        let Self { category, name, required } = *self;
        DoctorCheck {
            id: if name.is_empty() { category.to_owned() } else { format!("{category}:{name}") },
            category: category.to_owned(),
            status: DoctorStatus::Ready,
            reason_code: reason_code.to_owned(),
            required,
            message: message.to_string(),
            hint: None,
            seen_at: None,
        }
    }

    pub(super) fn warning(&self, reason_code: &str, message: impl Display, hint: impl Display) -> DoctorCheck {
        DoctorCheck { status: DoctorStatus::Warning, hint: Some(hint.to_string()), ..self.ready(reason_code, message) }
    }

    /// Blocked if it is required, and a warning if not.
    pub(super) fn failing(&self, reason_code: &str, message: impl Display, hint: impl Display) -> DoctorCheck {
        let status = if self.required { DoctorStatus::Blocked } else { DoctorStatus::Warning };
        DoctorCheck { status, ..self.warning(reason_code, message, hint) }
    }
}

impl DoctorCheck {
    pub(super) fn at(self, seen_at: Timestamp) -> Self {
        Self { seen_at: Some(seen_at), ..self }
    }
}

impl CheckResult {
    pub(super) fn new(name: &str, outcome: Outcome) -> Self {
        Self { name: name.to_owned(), status: outcome.status(), message: outcome.words().0.to_owned() }
    }
}
