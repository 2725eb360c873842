//! Splits a condition as the server's lexer does, as far as strings, comments and words go.
//!
//! General SQL tokenizers know one way of quoting at a time, and none knows these servers' modes.

use std::ops::Range;

/// The parts of an SQL mode that move the end of a quoted string or name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lexing {
    Default,
    AnsiQuotes,
    NoBackslashEscapes,
    /// MariaDB's, where `[a]` is a name. It includes `ANSI_QUOTES`.
    Mssql {
        backslash_escapes: bool,
    },
}

impl Lexing {
    pub const ALL: [Self; 5] = [
        Self::Default,
        Self::AnsiQuotes,
        Self::NoBackslashEscapes,
        Self::Mssql { backslash_escapes: true },
        Self::Mssql { backslash_escapes: false },
    ];

    /// How a server with this `sql_mode` reads.
    pub fn of(sql_mode: &str) -> Self {
        let backslash_escapes = !sql_mode.contains("NO_BACKSLASH_ESCAPES");
        match backslash_escapes {
            _ if sql_mode.contains("MSSQL") => Self::Mssql { backslash_escapes },
            false => Self::NoBackslashEscapes,
            true if sql_mode.contains("ANSI_QUOTES") => Self::AnsiQuotes,
            true => Self::Default,
        }
    }

    /// For a fault that only this reading finds.
    pub fn caveat(self) -> &'static str {
        match self {
            Self::Default => "",
            Self::AnsiQuotes => ". A server in ANSI_QUOTES mode reads it so: put text in single quotes",
            Self::NoBackslashEscapes => {
                ". A server in NO_BACKSLASH_ESCAPES mode reads it so: write '' for a quote, not \\'"
            }
            Self::Mssql { .. } => ". A server in MSSQL mode reads it so: remove the square brackets",
        }
    }

    fn escapes_within(self, quote: char) -> bool {
        match self {
            Self::Default => matches!(quote, '\'' | '"'),
            Self::AnsiQuotes | Self::Mssql { backslash_escapes: true } => quote == '\'',
            _ => false,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A keyword or a bare name.
    Word(&'a str),
    /// A name that cannot be a keyword: it is quoted, or follows a dot.
    Name,
    Literal,
    Sign(char),
    /// A comment that the server runs.
    Executable,
    /// A line comment that seems to have taken in the next line.
    Swallowed,
}

impl Token<'_> {
    pub fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }
}

/// The tokens, each with its place in the text, and why they stop short of the end if they do.
pub fn tokens(text: &str, lexing: Lexing) -> (Vec<(Range<usize>, Token<'_>)>, Option<&'static str>) {
    let (mut rest, mut tokens) = (text, Vec::new());
    while let Some(first) = rest.chars().next() {
        match next(rest, first, lexing) {
            Ok((token, length)) => {
                let start = text.len() - rest.len();
                tokens.extend(token.map(|token| (start..start + length, token)));
                rest = &rest[length..];
            }
            Err(fault) => return (tokens, Some(fault)),
        }
    }
    (tokens, None)
}

fn next(text: &str, first: char, lexing: Lexing) -> Result<(Option<Token<'_>>, usize), &'static str> {
    let after = &text[first.len_utf8()..];
    let is_blank = |c: char| c.is_ascii_whitespace() || c.is_ascii_control();
    Ok(match first {
        '\'' => (Some(Token::Literal), quoted(text, first, lexing)?),
        '"' | '`' => (Some(Token::Name), quoted(text, first, lexing)?),
        '[' if matches!(lexing, Lexing::Mssql { .. }) => (Some(Token::Name), quoted(text, ']', lexing)?),
        '#' => line_comment(text),
        '-' if after.starts_with('-') && after[1..].chars().next().is_none_or(is_blank) => line_comment(text),
        '/' if after.starts_with('*') => block_comment(text)?,
        '\\' if after.starts_with('N') => (Some(Token::Literal), 2),
        '.' if after.starts_with(|c| is_word(c) && !c.is_ascii_digit()) => {
            (Some(Token::Name), 1 + span(after, is_word))
        }
        '.' | '0'..='9' if real_number(text) > 0 => (Some(Token::Literal), real_number(text)),
        _ if is_word(first) => {
            let length = span(text, is_word);
            (Some(Token::Word(&text[..length])), length)
        }
        _ if first != '\0' && is_blank(first) => (None, 1),
        _ => (Some(Token::Sign(first)), 1),
    })
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii()
}

fn span(text: &str, within: fn(char) -> bool) -> usize {
    text.find(|c| !within(c)).unwrap_or(text.len())
}

/// The length of a number with a point or an exponent, else 0. A keyword can follow one with no space between.
fn real_number(text: &str) -> usize {
    let digits = |from: usize| from + span(&text[from..], |c| c.is_ascii_digit());
    let whole = digits(0);
    let mut end = if text[whole..].starts_with('.') { digits(whole + 1) } else { whole };
    if text[end..].starts_with(['e', 'E']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        if digits(exponent) > exponent {
            end = digits(exponent);
        }
    }
    if end > whole { end } else { 0 }
}

fn quoted(text: &str, closer: char, lexing: Lexing) -> Result<usize, &'static str> {
    let mut chars = text.char_indices().skip(1).peekable();
    while let Some((at, c)) = chars.next() {
        if c == '\\' && lexing.escapes_within(closer) {
            chars.next();
        } else if c == closer && chars.next_if(|(_, next)| *next == closer).is_none() {
            return Ok(at + 1);
        }
    }
    Err("a quote is never closed. If the line has ` #` in it, YAML took that for a comment: put all of it in quotes")
}

fn line_comment(text: &str) -> (Option<Token<'_>>, usize) {
    let length = text.find(['\n', '\0']).unwrap_or(text.len());
    let comment = text[..length].trim_start_matches(['-', '#', ' ']).to_lowercase();
    // A condition that is commented out on purpose starts the comment.
    let compares =
        |rest: &str| rest.contains(['=', '<', '>']) || [" null", " in (", " like '"].iter().any(|op| rest.contains(op));
    let is_deliberate = comment.starts_with("and ") || comment.starts_with("or ");
    let swallows = !is_deliberate && comment.split_once(" and ").is_some_and(|(_, rest)| compares(rest));
    (swallows.then_some(Token::Swallowed), length)
}

fn block_comment(text: &str) -> Result<(Option<Token<'_>>, usize), &'static str> {
    let body = text[2..].split_once("*/").ok_or("a comment is never closed: add its */")?.0;
    // MySQL reads quotes inside a hint, so that a `*/` there may not be its end.
    let runs =
        body.starts_with('!') || body.starts_with("M!") || (body.starts_with('+') && body.contains(['\'', '"', '`']));
    Ok((runs.then_some(Token::Executable), body.len() + 4))
}
