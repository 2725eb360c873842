//! A job's `where`. This module checks that it is a single expression that cannot escape from the brackets put around
//! it. The server checks everything else.

mod comparisons;
mod functions;
mod items;
mod operand;
mod selects;
mod subqueries;
mod tokens;

use std::fmt;

pub use comparisons::Comparison;
pub use operand::{Form, Operand};
pub use selects::Select;
use serde::Serialize;
pub use subqueries::Subquery;
use tokens::{QuoteMode, Token, tokens};

const MAX_BYTES: usize = 256 * 1024;
const MAX_DEPTH: usize = 200;
/// Validation takes one round trip for each SELECT.
const MAX_SELECTS: usize = 200;

/// A job's `where`: one SQL expression on the root table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Filter {
    text: String,
    #[serde(skip)]
    reads_other_rows: bool,
}

impl Filter {
    /// The error says what was found, and how to fix it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.len() > MAX_BYTES {
            return Err(
                "the condition is longer than 256 KiB: put long lists in a table, and use a subquery".to_owned()
            );
        }
        let mut reads_other_rows = false;
        let mut syntax_errors = Vec::new();
        // The server's SQL mode decides where a string ends, and it is not known here. So the text must be harmless in
        // every mode. An unclosed quote in only some modes is accepted, because such a server reports a syntax error
        // and runs nothing.
        for quote_mode in QuoteMode::ALL {
            let (tokens, lex_error) = tokens(text, quote_mode);
            let tokens: Vec<_> = tokens.into_iter().map(|(_, token)| token).collect();
            if tokens.iter().filter(|token| token.is("SELECT")).count() > MAX_SELECTS {
                return Err(format!(
                    "the condition has more than {MAX_SELECTS} SELECTs: collect the keys in one table, and select \
                     them with one subquery"
                ));
            }
            let in_this_mode = |why| format!("{why}{}", quote_mode.error_suffix());
            tokens
                .iter()
                .enumerate()
                .try_for_each(|(at, _)| reject_side_effects(&tokens[at..]))
                .map_err(in_this_mode)?;
            let open = count_unclosed_brackets(&tokens).map_err(in_this_mode)?;
            syntax_errors.extend(lex_error.or((open > 0).then_some("a `(` is never closed: add its `)`")));
            reads_other_rows |= may_read_other_rows(&tokens);
            if tokens.is_empty() && lex_error.is_none() {
                return Err("the condition is empty: to select every row, write \"1=1\"".to_owned());
            }
        }
        if syntax_errors.len() == QuoteMode::ALL.len() {
            return Err(syntax_errors[0].to_owned());
        }
        Ok(Self { text: text.to_owned(), reads_other_rows })
    }

    /// The expression in brackets, safe to join to others. The line break ends a trailing `--` or `#` comment.
    pub fn condition(&self) -> String {
        format!("({}\n)", self.text)
    }

    /// Whether its value can change while the root row is locked: it has a subquery, or may call a stored function.
    pub fn reads_other_rows(&self) -> bool {
        self.reads_other_rows
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Checks the construct that starts at the first token.
fn reject_side_effects(tokens: &[Token]) -> Result<(), &'static str> {
    match tokens {
        [Token::Symbol(';'), ..] => Err("`;` would end the SQL statement: write a single condition, without `;`"),
        [Token::Symbol('\0'), ..] => Err("the condition contains a NUL character: remove it"),
        [Token::Symbol(':'), Token::Symbol('='), ..] => Err("`:=` assigns a value to a variable: use `=` to compare"),
        [Token::ExecutableComment, ..] => {
            Err("the server would run the contents of a `/*!` or `/*M!` comment: write them without the comment")
        }
        [Token::SwallowedCondition, ..] => {
            Err("a `--` or `#` comment includes what looks like more of the condition. This happens when YAML joins \
                 lines: start the value with `|` to keep its line breaks, or write the comment as /* ... */")
        }
        [Token::Word(word), ..] if word.contains(|c: char| c.is_whitespace() || "‘’“”".contains(c)) => {
            Err("the condition contains a no-break space or a curly quote, as text copied from a web page often \
                 does: replace it with a plain space or quote")
        }
        [word, ..] if word.is("INTO") => {
            Err("INTO would write to a file or a variable, and a condition may only read: remove it")
        }
        [first, second, ..]
            if (first.is("FOR") && (second.is("UPDATE") || second.is("SHARE")))
                || (first.is("LOCK") && second.is("IN")) =>
        {
            Err("a locking clause (FOR UPDATE, FOR SHARE or LOCK IN SHARE MODE) would lock rows that the job does \
                 not move: remove it")
        }
        _ => Ok(()),
    }
}

/// Returns how many brackets are never closed. It fails unless the text outside all brackets is a single expression.
fn count_unclosed_brackets(tokens: &[Token]) -> Result<usize, &'static str> {
    let mut depth = 0_usize;
    for token in tokens {
        match token {
            Token::Symbol('(') if depth == MAX_DEPTH => {
                return Err("brackets are nested more than 200 deep: simplify the condition");
            }
            Token::Symbol('(') => depth += 1,
            Token::Symbol(')') => depth = depth.checked_sub(1).ok_or("a `)` has no `(` before it: remove it")?,
            _ if depth > 0 => {}
            Token::Symbol(',') => return Err("there is a comma outside brackets: join conditions with AND or OR"),
            _ if token.is("WHERE") || token.is("SELECT") => {
                return Err(
                    "write the condition alone, without SELECT or WHERE before it. Put any subquery in brackets",
                );
            }
            _ if ["ORDER", "GROUP", "HAVING", "LIMIT", "UNION"].iter().any(|clause| token.is(clause)) => {
                return Err("a condition cannot have ORDER BY, GROUP BY, HAVING, LIMIT or UNION outside a subquery, \
                            because a run processes all rows that match: remove the clause");
            }
            _ => {}
        }
    }
    Ok(depth)
}

fn may_read_other_rows(tokens: &[Token]) -> bool {
    let is_unknown_call = |pair: &[Token]| match pair {
        [Token::Word(name), Token::Symbol('(')] => !functions::is_pure_builtin(name),
        [Token::Name, Token::Symbol('(')] => true,
        _ => false,
    };
    tokens.iter().any(|token| token.is("SELECT") || token.is("TABLE")) || tokens.windows(2).any(is_unknown_call)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_conditions_are_accepted() {
        for text in [
            "1=1",
            "a MOD 2 = 0 && !b || c <=> NULL",
            "note = 'a; b -- c /*! d */ := (' AND `into` = \"for update\"",
            r"name = 'O\'Brien'",
            r"path = 'C:\'",
            r"name LIKE 'a\_b%' OR name = 'it''s'",
            "t.order = 1 AND t.into = 2 AND t.1e = 3",
            "a = 1 -- closed and paid; (that's all",
            "a = 1\n-- AND b = 2\n# AND c = 3\nAND d = 4 /* ; ' */",
            "a--1 = 2",
            "SUBSTRING(a FROM 1 FOR 2) = 'é'",
            "id IN (SELECT /*+ NO_ICP(t) */ id FROM t WHERE a GROUP BY id ORDER BY 1)",
            "doc->>'$.tags[0]' = 'x'",
        ] {
            assert_eq!(Filter::parse(text).map(|filter| filter.to_string()).as_deref(), Ok(text));
        }
    }

    #[test]
    fn anything_but_a_single_expression_is_rejected_with_the_reason() {
        for (text, cause) in [
            ("1; DROP TABLE t", "`;`"),
            ("a = 1;", "`;`"),
            ("a = 1) OR (1", "`)`"),
            ("(a = 1", "never closed"),
            ("a = 'x", "quote"),
            ("a = 1 /* x", "comment"),
            ("1 /*! OR 1 */", "/*!"),
            ("1 /*M!100000 OR 1 */", "/*!"),
            ("(@a := 1)", ":="),
            ("(SELECT 1 INTO OUTFILE 'x')", "INTO"),
            ("(SELECT 1.0into @a)", "INTO"),
            ("(SELECT 1e0into @a)", "INTO"),
            ("(SELECT 1.into @a)", "INTO"),
            ("id IN (SELECT id FROM t for /* x */ update)", "locking"),
            ("id IN (SELECT id FROM t FOR SHARE)", "locking"),
            ("id IN (SELECT id FROM t LOCK IN SHARE MODE)", "locking"),
            ("WHERE a = 1", "alone"),
            ("a\u{a0}= 1", "no-break"),
            ("a = 1 LIMIT 10", "LIMIT"),
            ("a = 1, b = 2", "comma"),
            (&["(SELECT 1)"; MAX_SELECTS + 1].join(" OR "), "SELECTs"),
            ("-- nothing", "1=1"),
            ("a--1; x", "`;`"),
            ("a < 1 -- old ones AND kept = 0", "joins lines"),
            (r"a = 'x\') OR (1 -- '", "NO_BACKSLASH_ESCAPES"),
            (r"a = 'x\''; DROP TABLE t -- '", "`;`"),
            (r#"'\'' = "x\"; DROP TABLE t -- ""#, "ANSI_QUOTES"),
            ("[a'] ; DROP TABLE t -- ']", "MSSQL"),
        ] {
            let error = Filter::parse(text).expect_err(text);
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn subqueries_and_unknown_functions_may_read_other_rows() {
        let reads = |text| Filter::parse(text).unwrap().reads_other_rows();
        for text in
            ["id IN (select 1)", "id IN (TABLE t)", "is_old(id)", "app.now()", "`now`()", "RAND() < 1", "f /**/ (1)"]
        {
            assert!(reads(text), "{text}");
        }
        for text in [
            "created_at < DATE_SUB(now(), INTERVAL (2) YEAR) AND (a IN (1, 2) OR NOT (b))",
            "note = '(SELECT 1)' AND CAST(a AS DECIMAL(9, 2)) > 1",
        ] {
            assert!(!reads(text), "{text}");
        }
    }
}
