//! Throwaway servers and sample data.

mod program;
mod review;
mod server;
mod shop;

pub use program::Program;
pub use review::propose_purge;
pub use server::{Server, Setup};
pub use shop::Shop;
