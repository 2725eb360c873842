//! A condition's tokens as a tree, nested by its brackets and CASE expressions.

use super::MAX_DEPTH;
use super::tokens::{QuoteMode, Token, tokens};

/// The longest come first, so that they are matched before their prefixes.
const OPERATORS: [&str; 11] = ["<=>", "->>", "<=", ">=", "<>", "!=", "<<", ">>", "->", "&&", "||"];

#[derive(Debug)]
pub struct Item<'a> {
    pub kind: Kind<'a>,
    pub text: &'a str,
    /// The condition from this item to its end.
    rest: &'a str,
}

#[derive(Debug)]
pub enum Kind<'a> {
    /// A keyword, a bare name or a whole number.
    Word,
    Name,
    Literal,
    Operator,
    Brackets(Vec<Item<'a>>),
    /// The items between CASE and END.
    Case(Vec<Item<'a>>),
}

impl<'a> Item<'a> {
    /// Whether it is one of these keywords or operators.
    pub fn is(&self, words: &[&str]) -> bool {
        matches!(self.kind, Kind::Word | Kind::Operator)
            && words.iter().any(|word| word.eq_ignore_ascii_case(self.text))
    }

    pub fn in_brackets(&self) -> Option<&[Item<'a>]> {
        if let Kind::Brackets(items) = &self.kind { Some(items) } else { None }
    }

    pub fn inner(&self) -> &[Item<'a>] {
        if let Kind::Brackets(items) | Kind::Case(items) = &self.kind { items } else { &[] }
    }
}

/// The text from the first to the last of these consecutive items.
pub fn text_of<'a>(items: &[Item<'a>]) -> &'a str {
    let ends = items.first().zip(items.last());
    ends.map_or("", |(first, last)| &first.rest[..first.rest.len() - last.rest.len() + last.text.len()])
}

/// Whether the test is true for these items, or for the items nested at any depth inside them.
pub fn anywhere(items: &[Item], test: &impl Fn(&[Item]) -> bool) -> bool {
    test(items) || items.iter().any(|item| !item.inner().is_empty() && anywhere(item.inner(), test))
}

/// Parses the text as a server with this `sql_mode` would.
pub fn items<'a>(text: &'a str, sql_mode: &str) -> Vec<Item<'a>> {
    // Each open bracket or CASE: its offset, and the items before it.
    let (mut open, mut current) = (Vec::<(usize, Vec<Item>)>::new(), Vec::<Item>::new());
    let mut end = 0;
    for (span, token) in tokens(text, QuoteMode::of(sql_mode)).0 {
        if span.start < end {
            continue;
        }
        let (mut start, rest) = (span.start, &text[span.start..]);
        end = span.end;
        let in_case = open.last().is_some_and(|&(start, _)| !text[start..].starts_with('('));
        // END is not a reserved word: where a value is expected, it is the name of a column.
        let expects_value = current.last().is_none_or(|last| {
            matches!(last.kind, Kind::Operator) || last.is(&["WHEN", "THEN", "ELSE", "AND", "OR", "NOT", "BETWEEN"])
        });
        let kind = match token {
            _ if token == Token::Symbol('(') || (token.is("CASE") && open.len() < MAX_DEPTH) => {
                open.push((start, std::mem::take(&mut current)));
                continue;
            }
            _ if token == Token::Symbol(')') || (token.is("END") && in_case && !expects_value) => {
                let Some((opening, before)) = open.pop() else { continue };
                let inner = std::mem::replace(&mut current, before);
                start = opening;
                if in_case { Kind::Case(inner) } else { Kind::Brackets(inner) }
            }
            Token::Word(_) => Kind::Word,
            Token::Name if !rest.starts_with('"') || sql_mode.contains("ANSI_QUOTES") => Kind::Name,
            Token::Name | Token::Literal => Kind::Literal,
            Token::Symbol(_) | Token::ExecutableComment | Token::SwallowedCondition => {
                end = OPERATORS.iter().find(|sign| rest.starts_with(**sign)).map_or(end, |sign| start + sign.len());
                Kind::Operator
            }
        };
        current.push(Item { kind, text: &text[start..end], rest: &text[start..] });
    }
    current
}
