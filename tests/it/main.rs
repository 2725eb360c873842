//! Tries the real binary against real servers. `harness` says how to write a test.

mod harness;

mod layers;
mod throwaway;
