//! Runs that nothing disturbs: what moves, and that it arrives as it was.

mod blocks;
mod cycles;
mod destinations;
mod filters;
mod keys;
mod modes;
mod settings;
mod shapes;
mod tracking;
mod values;
mod versions;
