//! Tries the real binary against real servers. `harness` says how to write a test.

mod harness;

mod command_line;
mod dashboard;
mod layers;
mod throwaway;
