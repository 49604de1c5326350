//! The provider against the faulty gateway, over real sockets.

mod approvals;
mod connecting;
mod restarts;
mod starting;
mod streams;
mod support;
