//! What the tests work with: real servers, the real binary, a proxy for faults, and an oracle in plain SQL.
//!
//! `ROWFERRY_TEST_SERVER` is the path of the `mysqld` or `mariadbd` to test; unset, it is the one on PATH.
//! Everything here blocks, and panics when it fails, so a test is a plain `#[test]`. [`block_on`] runs async code.
//!
//! ```ignore
//! use crate::harness::*;
//!
//! let mut w = World::new();                     // fresh schemas on the two servers that all tests share
//! w.create("CREATE TABLE posts (..); CREATE TABLE tags (..)");            // on both sides
//! w.source.load(&format!("INSERT INTO posts SELECT n FROM {}", numbers(200)));
//! w.job("posts", "id % 2", [relation("tags", "post_id", [])]);            // the job named `job`
//! w.config["processing"]["workers"] = json!(4);                           // written as YAML at each start
//! w.expect(&[("posts", "id % 2"), ("tags", "post_id % 2")]);              // the rows that are to go
//! w.assert_moved(&w.run("archive"));
//! w.run("validate --json").assert_code(3).assert_says("tags");
//! ```
//!
//! - [`World::shop`] is a ready-made world: four tables, a job and its expectation.
//! - `w.source` and `w.destination` are each a [`Db`]: `sql`, `value`, `column`, `count`, and `session` for a
//!   connection that stays open. They act as `root`. The binary signs in as `ferry`, who may do everything;
//!   [`Db::account`] makes an account with only the grants that it is given.
//! - `w.run("archive --skip-verify")` adds `-c` and `--job job`; `w.run_args(&["user", "add", ..])` adds only `-c`.
//!   `start` and `start_args` give a running [`Process`]; `w.command(..)` with [`Process::spawn`] lets a test set the
//!   environment or the input.
//! - **Never change a global setting of the shared servers, or stop them.** Start your own, which takes a second or two:
//!   `World::on(Server::start(&["--read-only"]), Server::destination())`. [`Server::replicate_from`] makes a replica,
//!   and [`Certificates`] gives the options for TLS.
//! - `w.proxy_source()` and `w.proxy_destination()` put a [`Proxy`] into the config. Its hooks watch, alter, delay or cut;
//!   a trap holds one statement while the test acts:
//!
//! ```ignore
//! let trap = w.proxy_source().trap(Statement::is_delete);
//! let run = w.start("archive");
//! let held = trap.wait(&run);
//! run.kill();
//! held.cut();
//! ```
//!
//! [`Site`] runs `serve`, and gives HTTP clients and a [`Browser`] that have signed in.
//!
//! Wait for a condition with [`eventually`], never with a sleep.

// Tests in every file draw on this module, and none uses all of it.
#![allow(dead_code, unused_imports)]

mod browser;
mod certificates;
mod db;
mod interrupt;
mod oracle;
mod process;
mod proxy;
mod server;
mod shop;
mod site;
mod trap;
mod wait;
mod world;

pub use browser::{Browser, ENTER, TAB};
pub use certificates::Certificates;
pub use db::{Db, Session, numbers};
pub use oracle::Rows;
pub use process::{Outcome, Process};
pub use proxy::{Proxy, Statement, Verdict};
pub use serde_json::{Value, json};
pub use server::{Server, is_mariadb, program};
pub use site::{Client, PASSWORD, Reply, Site};
pub use trap::{Held, Trap};
pub use wait::{block_on, eventually};
pub use world::{With, World, relation};
