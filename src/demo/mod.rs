//! Throwaway servers and sample data.

mod program;
mod server;
mod shop;

pub use program::Program;
pub use server::{Server, Setup};
pub use shop::Shop;
