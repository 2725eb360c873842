//! Temporary database servers and sample data, for the demo, the tests and the benchmarks.

mod program;
mod review;
mod server;
mod shop;

pub use program::Program;
pub use review::propose_purge;
pub use server::{Server, Setup};
pub use shop::Shop;
