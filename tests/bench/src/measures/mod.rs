//! One function for each table.

mod growth;
mod peers;
mod profile;
mod speed;

pub use self::{
    growth::{crowd, scale, soak},
    peers::peers,
    profile::profile,
    speed::{events, neighbours, reload, setups},
};
