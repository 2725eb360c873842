//! Rowferry moves old rows, with all the rows that belong with them, from a production MySQL or MariaDB to an archive.
//!
//! The modules stand in layers, one to a paragraph. A module imports only from the paragraphs above its own.

pub mod exit_code;
pub mod mysql;
pub mod wording;

pub mod config;
pub mod schema;

pub mod graph;
pub mod row;
pub mod throttle;

pub mod preflight;
pub mod store;

pub mod locks;
pub mod notify;
pub mod prepare;
pub mod source;
pub mod suggest;

pub mod error;

pub mod session;

pub mod tables;

pub mod archive;

pub mod engine;

pub mod audit;
pub mod find;

pub mod restore;

pub mod preview;

pub mod plan;

pub mod accounts;
pub mod launch;

pub mod demo;
pub mod executor;
pub mod web;

pub mod cli;
