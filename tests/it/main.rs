//! Tries the real binary against real servers. `harness` says how to write a test.

mod harness;

mod archive;
mod catalogue;
mod checks;
mod command_line;
mod dashboard;
mod demo;
mod executor;
mod faults;
mod goarchive;
mod layers;
mod logging;
mod migrations;
mod model;
mod notifications;
mod pace;
mod pool;
mod prepare;
mod replicas;
mod restore;
mod review;
mod schedules;
mod separate_tracking;
mod sources;
mod suggest;
mod throwaway;
mod upgrade;
