//! Tries the real binary against real servers. `harness` says how to write a test.

mod harness;

mod checks;
mod command_line;
mod dashboard;
mod demo;
mod executor;
mod goarchive;
mod layers;
mod logging;
mod notifications;
mod pace;
mod prepare;
mod replicas;
mod archive;
mod catalogue;
mod faults;
mod model;
mod restore;
mod schedules;
mod suggest;
mod throwaway;
