//! Throwaway servers and sample data.

mod program;
mod server;

pub use program::Program;
pub use server::{Server, Setup};
