use super::Filter;
use super::items::{Item, anywhere, items, text_of};
use super::selects::walk;
use super::tokens::{Lexing, tokens};

/// The checks spend a round trip on each.
pub const MAX_SELECTS: usize = 200;

/// A bracketed query in a filter that reads a table.
#[derive(Debug, PartialEq, Eq)]
pub struct Subquery<'a> {
    /// Without its brackets.
    pub text: String,
    /// The WITH clause of a query around it. Empty if there is none.
    pub with: &'a str,
    /// What it selects then plays no part.
    pub follows_exists: bool,
}

impl Filter {
    /// Nested ones too, as a server with this `sql_mode` reads them.
    pub fn subqueries(&self, sql_mode: &str) -> Vec<Subquery<'_>> {
        let mut found = Vec::new();
        let has_from = |items: &[Item]| items.iter().any(|item| item.is(&["FROM"]));
        walk(&items(&self.text, sql_mode), &[], &mut |level, around| {
            for (place, item) in level.iter().enumerate() {
                if let Some(query @ [first, ..]) = item.in_brackets()
                    && first.is(&["SELECT", "WITH"])
                    && anywhere(query, &has_from)
                {
                    found.push(Subquery {
                        text: text_of(query).to_owned(),
                        with: around.last().map_or("", |select| select.with),
                        follows_exists: level[..place].last().is_some_and(|item| item.is(&["EXISTS"])),
                    });
                }
            }
        });
        found
    }
}

impl Subquery<'_> {
    /// Puts NULL in place of the first mention of a column, given as the server prints it: `id` or `orders.id`. Tells
    /// whether there was one.
    pub fn blank_out(&mut self, column: &str, sql_mode: &str) -> bool {
        let spans: Vec<_> = tokens(&self.text, Lexing::of(sql_mode)).0.into_iter().map(|(span, _)| span).collect();
        // `schema`.`table`.`column` is five tokens.
        let runs = (0..spans.len()).flat_map(|first| spans[first..].iter().take(5).map(move |last| (first, last)));
        let mention = runs.map(|(first, last)| spans[first].start..last.end).find(|span| {
            self.text[span.clone()].replace(['`', '"'], "").eq_ignore_ascii_case(column)
                && !self.text[..span.start].ends_with('.')
        });
        mention.map(|span| self.text.replace_range(span, " NULL ")).is_some()
    }
}
