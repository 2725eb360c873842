//! Formats tables and numbers for the terminal.

use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanCount;

/// Formats a table. The columns from index `numbers_from` onward are right-aligned.
pub fn columns(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>, numbers_from: usize) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    for (place, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if place >= numbers_from {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

pub fn number(count: u64) -> String {
    HumanCount(count).to_string()
}
