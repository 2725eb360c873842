use super::Filter;
use super::tokens::{Lexing, Token, tokens};

/// The checks spend a round trip on each.
pub const MAX_SELECTS: usize = 200;

/// A bracketed query in a filter that reads a table.
#[derive(Debug, PartialEq, Eq)]
pub struct Subquery<'a> {
    /// Without its brackets.
    pub text: &'a str,
    /// What it selects then plays no part.
    pub follows_exists: bool,
}

impl Filter {
    /// Nested ones too, as the default SQL mode reads them.
    pub fn subqueries(&self) -> Vec<Subquery<'_>> {
        let (starts, tokens): (Vec<_>, Vec<_>) = tokens(&self.text, Lexing::Default).0.into_iter().unzip();
        let (mut open, mut found) = (Vec::new(), Vec::new());
        for (end, token) in tokens.iter().enumerate() {
            if *token == Token::Sign('(') {
                open.push(end);
            } else if *token == Token::Sign(')')
                && let Some(start) = open.pop()
                && (tokens[start + 1].is("SELECT") || tokens[start + 1].is("WITH"))
                && tokens[start..end].iter().any(|token| token.is("FROM"))
            {
                found.push(Subquery {
                    text: &self.text[starts[start] + 1..starts[end]],
                    follows_exists: tokens[..start].last().is_some_and(|token| token.is("EXISTS")),
                });
            }
        }
        found
    }
}
