use super::Filter;
use super::items::{Item, anywhere, items, text_of};
use super::selects::walk;
use super::tokens::{QuoteMode, tokens};

/// A bracketed query in a filter that reads a table.
#[derive(Debug, PartialEq, Eq)]
pub struct Subquery<'a> {
    /// The query without its brackets.
    pub text: String,
    /// The WITH clause of an enclosing query, or an empty string if there is none.
    pub with: &'a str,
    /// Whether it follows EXISTS, in which case its select list has no effect.
    pub follows_exists: bool,
}

impl Filter {
    /// All subqueries, including nested ones, as a server with this `sql_mode` reads them.
    pub fn subqueries(&self, sql_mode: &str) -> Vec<Subquery<'_>> {
        let mut found = Vec::new();
        let has_from = |items: &[Item]| items.iter().any(|item| item.is(&["FROM"]));
        walk(&items(&self.text, sql_mode), &[], &mut |level, around| {
            for (index, item) in level.iter().enumerate() {
                if let Some(query @ [first, ..]) = item.in_brackets()
                    && first.is(&["SELECT", "WITH"])
                    && anywhere(query, &has_from)
                {
                    found.push(Subquery {
                        text: text_of(query).to_owned(),
                        with: around.last().map_or("", |select| select.with),
                        follows_exists: level[..index].last().is_some_and(|item| item.is(&["EXISTS"])),
                    });
                }
            }
        });
        found
    }
}

impl Subquery<'_> {
    /// Replaces the first reference to a column with NULL, and returns whether there was one. The column is given as
    /// the server prints it: `id` or `orders.id`.
    pub fn replace_with_null(&mut self, column: &str, sql_mode: &str) -> bool {
        let spans: Vec<_> = tokens(&self.text, QuoteMode::of(sql_mode)).0.into_iter().map(|(span, _)| span).collect();
        // `schema`.`table`.`column` is five tokens.
        let token_spans =
            (0..spans.len()).flat_map(|first| spans[first..].iter().take(5).map(move |last| (first, last)));
        let reference = token_spans.map(|(first, last)| spans[first].start..last.end).find(|span| {
            self.text[span.clone()].replace(['`', '"'], "").eq_ignore_ascii_case(column)
                && !self.text[..span.start].ends_with('.')
        });
        reference.map(|span| self.text.replace_range(span, " NULL ")).is_some()
    }
}
