//! The real binary with a gateway on loopback.

mod implied;
mod restarts;

use faulty_gateway::Generation;

const BOTH: [Generation; 2] = [Generation::Early, Generation::Current];
