//! Printing that, unlike `println!`, survives a closed pipe and keeps clear of progress bars.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::Context;

use super::{BARS, Outcome};

/// Prints text to standard output, ending in one line break. A reader that has left, as `head` does, is no failure.
pub fn print(text: impl Display) -> Outcome {
    match BARS.suspend(|| writeln!(io::stdout().lock(), "{}", text.to_string().trim_end_matches('\n'))) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome.context("cannot write to standard output")?),
    }
}

/// Prints a line to standard error.
pub fn print_error(text: impl Display) {
    BARS.suspend(|| writeln!(io::stderr().lock(), "{text}")).ok();
}
