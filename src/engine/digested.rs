//! Reads a table of the archive as a batch digested it, so that rows still compare after their columns were widened.

use std::rc::Rc;

use crate::row::Layout;
use crate::schema::{Kind, Table};

/// The layout for reading `table` as it is now, or why that cannot be done.
pub fn layout(mut digested: Layout, table: &Table) -> Result<Rc<Layout>, String> {
    for field in &mut digested.fields {
        let column = table.column(&field.name).ok_or_else(|| format!("its column {} is gone", field.name))?;
        // A column that was widened to another character set is read back in the one that was digested.
        if field.kind == Kind::Text {
            field.converted = column.charset != field.charset;
        }
        let labels = column.labels();
        if labels.iter().zip(&field.labels).any(|(now, then)| now != then) {
            // A label that was added since gets a number that no digested row had.
            let place = |label: &&str| field.labels.iter().position(|own| own == label).unwrap_or(field.labels.len());
            field.label_places = labels.iter().map(place).collect();
        }
    }
    Ok(Rc::new(digested))
}
