//! A job's `where`, checked to be one expression that cannot reach outside its brackets. The server judges the rest.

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
use subqueries::MAX_SELECTS;
pub use subqueries::Subquery;
use tokens::{Lexing, Token, tokens};

const MAX_BYTES: usize = 256 * 1024;
const MAX_DEPTH: usize = 200;

/// A job's `where`: one SQL expression on the root table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Filter {
    text: String,
    #[serde(skip)]
    reads_other_rows: bool,
}

impl Filter {
    /// The error says what was seen, and the remedy.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.len() > MAX_BYTES {
            return Err(
                "the condition is longer than 256 KiB: put long lists in a table, and use a subquery".to_owned()
            );
        }
        let mut reads_other_rows = false;
        let mut unreadable = Vec::new();
        // The server's SQL mode decides where a string ends, and is not known here. So the text must be harmless in
        // every reading. One that leaves a quote open is a syntax error to such a server, and runs nothing.
        for lexing in Lexing::ALL {
            let (tokens, fault) = tokens(text, lexing);
            let tokens: Vec<_> = tokens.into_iter().map(|(_, token)| token).collect();
            if tokens.iter().filter(|token| token.is("SELECT")).count() > MAX_SELECTS {
                return Err(format!("the condition has more than {MAX_SELECTS} SELECTs: gather the keys in one table"));
            }
            let in_this_mode = |why| format!("{why}{}", lexing.caveat());
            tokens.iter().enumerate().try_for_each(|(at, _)| refuse_effects(&tokens[at..])).map_err(in_this_mode)?;
            let open = open_brackets(&tokens).map_err(in_this_mode)?;
            unreadable.extend(fault.or((open > 0).then_some("a `(` is never closed: add its `)`")));
            reads_other_rows |= may_read_other_rows(&tokens);
            if tokens.is_empty() && fault.is_none() {
                return Err("there is no condition: to take every row, write \"1=1\"".to_owned());
            }
        }
        if unreadable.len() == Lexing::ALL.len() {
            return Err(unreadable[0].to_owned());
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

/// Looks at what starts with the first token.
fn refuse_effects(tokens: &[Token]) -> Result<(), &'static str> {
    match tokens {
        [Token::Sign(';'), ..] => Err("`;` would end the statement: write one condition, without it"),
        [Token::Sign('\0'), ..] => Err("there is a NUL character: remove it"),
        [Token::Sign(':'), Token::Sign('='), ..] => Err("`:=` assigns a variable: compare with `=`"),
        [Token::Executable, ..] => {
            Err("the server would run what is in a `/*!` or `/*M!` comment: write it out plainly")
        }
        [Token::Swallowed, ..] => Err(
            "a `--` or `#` comment runs over what looks like more of the condition, as it does when YAML joins lines: \
             start the value with `|` to keep its lines, or write the comment as /* ... */",
        ),
        [Token::Word(word), ..] if word.contains(|c: char| c.is_whitespace() || "‘’“”".contains(c)) => {
            Err("there is a no-break space or a curly quote, as in text copied from a page: type it again")
        }
        [word, ..] if word.is("INTO") => Err("INTO would write a file or a variable: a condition only reads"),
        [first, second, ..]
            if (first.is("FOR") && (second.is("UPDATE") || second.is("SHARE")))
                || (first.is("LOCK") && second.is("IN")) =>
        {
            Err("a locking clause would lock rows that stay: remove it")
        }
        _ => Ok(()),
    }
}

/// How many brackets are left open, after checking that what stands outside all of them is one expression.
fn open_brackets(tokens: &[Token]) -> Result<usize, &'static str> {
    let mut depth = 0_usize;
    for token in tokens {
        match token {
            Token::Sign('(') if depth == MAX_DEPTH => return Err("brackets nest more than 200 deep: simplify it"),
            Token::Sign('(') => depth += 1,
            Token::Sign(')') => depth = depth.checked_sub(1).ok_or("a `)` has no `(` before it: remove it")?,
            _ if depth > 0 => {}
            Token::Sign(',') => return Err("a comma stands outside brackets: join conditions with AND or OR"),
            _ if token.is("WHERE") || token.is("SELECT") => {
                return Err(
                    "write the condition alone, without SELECT or WHERE before it; a subquery goes in brackets",
                );
            }
            _ if ["ORDER", "GROUP", "HAVING", "LIMIT", "UNION"].iter().any(|clause| token.is(clause)) => {
                return Err(
                    "a condition takes no ORDER BY, GROUP BY, HAVING, LIMIT or UNION: a run takes all rows that match",
                );
            }
            _ => {}
        }
    }
    Ok(depth)
}

fn may_read_other_rows(tokens: &[Token]) -> bool {
    let is_unknown_call = |pair: &[Token]| match pair {
        [Token::Word(name), Token::Sign('(')] => !functions::depends_on_its_arguments_alone(name),
        [Token::Name, Token::Sign('(')] => true,
        _ => false,
    };
    tokens.iter().any(|token| token.is("SELECT") || token.is("TABLE")) || tokens.windows(2).any(is_unknown_call)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_that_people_write_are_taken() {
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
    fn what_is_more_than_one_expression_is_refused_with_its_cause() {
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
