//! Splits a condition into strings, comments and words, in the same way as the server's lexer.
//!
//! General SQL tokenizers handle one style of quoting at a time, and none of them knows the SQL modes of MySQL and
//! MariaDB.

use std::ops::Range;

/// The parts of an SQL mode that affect where a quoted string or name ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum QuoteMode {
    Default,
    AnsiQuotes,
    NoBackslashEscapes,
    /// MariaDB's `MSSQL` mode, in which `[a]` is a name. It includes `ANSI_QUOTES`.
    Mssql {
        backslash_escapes: bool,
    },
}

impl QuoteMode {
    pub const ALL: [Self; 5] = [
        Self::Default,
        Self::AnsiQuotes,
        Self::NoBackslashEscapes,
        Self::Mssql { backslash_escapes: true },
        Self::Mssql { backslash_escapes: false },
    ];

    /// The quoting rules of a server with this `sql_mode`.
    pub fn of(sql_mode: &str) -> Self {
        let backslash_escapes = !sql_mode.contains("NO_BACKSLASH_ESCAPES");
        match backslash_escapes {
            _ if sql_mode.contains("MSSQL") => Self::Mssql { backslash_escapes },
            false => Self::NoBackslashEscapes,
            true if sql_mode.contains("ANSI_QUOTES") => Self::AnsiQuotes,
            true => Self::Default,
        }
    }

    /// The sentence to add to an error that occurs only in this mode.
    pub fn error_suffix(self) -> &'static str {
        match self {
            Self::Default => "",
            Self::AnsiQuotes => {
                ". That is how a server in ANSI_QUOTES mode would read the condition, so put text in single quotes"
            }
            Self::NoBackslashEscapes => {
                ". That is how a server in NO_BACKSLASH_ESCAPES mode would read the condition, so write '' for a \
                 quote, not \\'"
            }
            Self::Mssql { .. } => {
                ". That is how a server in MSSQL mode would read the condition, so remove the square brackets"
            }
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
    Symbol(char),
    /// A comment that the server runs.
    ExecutableComment,
    /// A line comment that appears to include more of the condition, because YAML joined the next line to it.
    SwallowedCondition,
}

impl Token<'_> {
    pub fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }
}

/// Returns the tokens with their byte ranges, and the error that stopped the lexer before the end, if there was one.
pub fn tokens(text: &str, quote_mode: QuoteMode) -> (Vec<(Range<usize>, Token<'_>)>, Option<&'static str>) {
    let (mut rest, mut tokens) = (text, Vec::new());
    while let Some(first) = rest.chars().next() {
        match next(rest, first, quote_mode) {
            Ok((token, length)) => {
                let start = text.len() - rest.len();
                tokens.extend(token.map(|token| (start..start + length, token)));
                rest = &rest[length..];
            }
            Err(lex_error) => return (tokens, Some(lex_error)),
        }
    }
    (tokens, None)
}

fn next(text: &str, first: char, quote_mode: QuoteMode) -> Result<(Option<Token<'_>>, usize), &'static str> {
    let after = &text[first.len_utf8()..];
    let is_blank = |c: char| c.is_ascii_whitespace() || c.is_ascii_control();
    Ok(match first {
        '\'' => (Some(Token::Literal), quoted(text, first, quote_mode)?),
        '"' | '`' => (Some(Token::Name), quoted(text, first, quote_mode)?),
        '[' if matches!(quote_mode, QuoteMode::Mssql { .. }) => (Some(Token::Name), quoted(text, ']', quote_mode)?),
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
        _ => (Some(Token::Symbol(first)), 1),
    })
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii()
}

fn span(text: &str, accepts: fn(char) -> bool) -> usize {
    text.find(|c| !accepts(c)).unwrap_or(text.len())
}

/// The length of a number that has a decimal point or an exponent, otherwise 0. A keyword can follow such a number
/// without a space.
fn real_number(text: &str) -> usize {
    let digits = |from: usize| from + span(&text[from..], |c| c.is_ascii_digit());
    let integer = digits(0);
    let mut end = if text[integer..].starts_with('.') { digits(integer + 1) } else { integer };
    if text[end..].starts_with(['e', 'E']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        if digits(exponent) > exponent {
            end = digits(exponent);
        }
    }
    if end > integer { end } else { 0 }
}

fn quoted(text: &str, closing_quote: char, quote_mode: QuoteMode) -> Result<usize, &'static str> {
    let mut chars = text.char_indices().skip(1).peekable();
    while let Some((at, c)) = chars.next() {
        if c == '\\' && quote_mode.escapes_within(closing_quote) {
            chars.next();
        } else if c == closing_quote && chars.next_if(|(_, next)| *next == closing_quote).is_none() {
            return Ok(at + 1);
        }
    }
    Err("a quote is never closed. If the line contains ` #`, YAML read the rest of it as a comment: put the whole \
         condition in quotes")
}

fn line_comment(text: &str) -> (Option<Token<'_>>, usize) {
    let length = text.find(['\n', '\0']).unwrap_or(text.len());
    let comment = text[..length].trim_start_matches(['-', '#', ' ']).to_lowercase();
    // If a condition was commented out on purpose, the comment starts with its AND or OR.
    let compares =
        |rest: &str| rest.contains(['=', '<', '>']) || [" null", " in (", " like '"].iter().any(|op| rest.contains(op));
    let is_commented_out_condition = comment.starts_with("and ") || comment.starts_with("or ");
    let swallows = !is_commented_out_condition && comment.split_once(" and ").is_some_and(|(_, rest)| compares(rest));
    (swallows.then_some(Token::SwallowedCondition), length)
}

fn block_comment(text: &str) -> Result<(Option<Token<'_>>, usize), &'static str> {
    let body = text[2..].split_once("*/").ok_or("a comment is never closed: add its */")?.0;
    // MySQL recognizes quotes inside an optimizer hint, so a `*/` there may not be the end of the hint.
    let is_executable =
        body.starts_with('!') || body.starts_with("M!") || (body.starts_with('+') && body.contains(['\'', '"', '`']));
    Ok((is_executable.then_some(Token::ExecutableComment), body.len() + 4))
}
