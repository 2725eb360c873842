//! Runs under live writers, crashes, damaged copies and failing servers. Every fault comes from outside the binary.

mod damage;
mod ddl;
mod locks;
mod outages;
mod recovery;
mod steps;
mod stops;
mod writers;
