//! One function for each table.

mod growth;
mod peers;
mod speed;

pub use self::{
    growth::{crowd, scale, soak},
    peers::peers,
    speed::{events, neighbours, reload, setups},
};
