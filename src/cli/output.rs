//! Replacements for `println!` that do not panic on a closed pipe and do not overwrite progress bars.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::Context;

use super::{BARS, Outcome};

/// Prints text to standard output, followed by exactly one line break. It is not an error if the reader has closed the
/// pipe, as `head` does.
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
