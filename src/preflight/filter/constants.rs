//! Finds constants that are not valid for the type that they are compared with. The server converts such a constant to
//! another value, with at most a warning, so `at > '31/12/2005'` and `status = 0` can match every row.
//!
//! Whether the server warns about the filter depends on the indexes and the rows, so each constant is tested
//! separately.

use itertools::Itertools;

use super::condition::Condition;
use super::responses::{is_failed_conversion, separate_rejection};
use super::types::{OperandType, Type, TypeResolver};
use crate::config::{Form, Operand};
use crate::mysql::{self, Connection, ident, literal};
use crate::preflight::facts::with_timeout;
use crate::preflight::{Code, Finding};
use crate::schema::{Column, Kind};

const TESTS_PER_REQUEST: usize = 200;
/// Limits the report, because a long IN list can repeat one mistake thousands of times.
const MAX_FINDINGS: usize = 10;
const MAX_STORED_DATES: usize = 1000;

const DATE_REMEDY: &str = "Write the date in quotes with a four-digit year first, as in '2005-12-31', or use an \
                           expression such as NOW() - INTERVAL 30 DAY.";
const TIME_REMEDY: &str =
    "Write the time in quotes, as in '17:30:00', and use INTERVAL to add to it or subtract from it.";
const YEAR_REMEDY: &str = "Write the year as four digits, or extract it from a date with YEAR().";
const NUMBER_REMEDY: &str = "Write the number in digits, with a point as the decimal separator. To convert a date to \
                             seconds, use UNIX_TIMESTAMP().";

/// A possible problem with one comparison, and the test that confirms it or rules it out.
struct Suspect {
    /// An SQL expression that is true, without a warning, if the comparison is valid. `None` if the types alone show
    /// that it is invalid.
    test: Option<String>,
    message: String,
    remedy: String,
}

pub async fn check(connection: &mut Connection, condition: &Condition<'_>) -> mysql::Result<Vec<Finding>> {
    let comparisons = condition.filter.comparisons(&condition.sql_mode);
    let (mut types, mut suspects) = (TypeResolver::new(condition.table), Vec::new());
    types.preload(connection, &comparisons.iter().flat_map(|comparison| comparison.operands).collect_vec()).await?;
    for comparison in &comparisons {
        let [left, right] = &comparison.operands;
        let Some(left_type) = types.of(connection, left, &comparison.enclosing_selects).await? else { continue };
        let Some(right_type) = types.of(connection, right, &comparison.enclosing_selects).await? else { continue };
        let (left, right) = ((left, &left_type), (right, &right_type));
        for ((column, column_type), (value, value_type)) in [(left, right), (right, left)] {
            suspects.extend(inspect_comparison(column, column_type, value, value_type));
            if (&column_type.of, &value_type.of, value.form) == (&Type::Date, &Type::Text, Form::Rows)
                && types.is_uncorrelated(connection, value).await?
            {
                suspects.push(stored_dates(column, value));
            }
        }
    }
    let mut findings = Vec::new();
    for suspects in suspects.chunks(TESTS_PER_REQUEST) {
        let confirmed = suspects.iter().zip(run_tests(connection, suspects).await?).filter(|(_, passed)| !passed);
        findings.extend(confirmed.map(|(suspect, _)| {
            Finding::error(Code::InvalidConstant, condition.subject, &suspect.message, &suspect.remedy)
        }));
    }
    Ok(findings.into_iter().unique().take(MAX_FINDINGS).collect())
}

/// Runs the test of each suspect, and returns whether it passed.
async fn run_tests(connection: &mut Connection, suspects: &[Suspect]) -> mysql::Result<Vec<bool>> {
    let mut passed = Vec::new();
    while passed.len() < suspects.len() {
        // MariaDB keeps the warnings of earlier statements until one reads a table.
        let statements = suspects[passed.len()..].iter().map(|suspect| suspect.test.as_deref().unwrap_or("FALSE"));
        let sql = statements.map(|test| format!("SELECT {test} FROM (SELECT 1) one; SHOW WARNINGS")).join("; ");
        let read = mysql::for_each_numbered(connection, sql, |statement, row| {
            match passed.last_mut() {
                Some(last) if statement % 2 == 1 => *last &= !is_failed_conversion(row),
                _ => passed.push(row.flag(0)),
            }
            Ok(())
        });
        // An error ends the request at a constant that the server cannot evaluate. The loop resumes after that
        // constant.
        if separate_rejection(with_timeout(read).await)?.is_err() {
            passed.push(false);
        }
    }
    Ok(passed)
}

fn inspect_comparison(
    column: &Operand,
    column_type: &OperandType,
    value: &Operand,
    value_type: &OperandType,
) -> Option<Suspect> {
    let (name, text, sql) = (column.text, value.text, format!("({})", value.text));
    let invalid = |why: &str, remedy: &str| {
        let message = format!(
            "{name} is compared with {text}, {why}. The filter may therefore select rows that you did not intend."
        );
        Some(Suspect { test: None, message, remedy: remedy.to_owned() })
    };
    let invalid_unless = |test: String, what: &str, remedy: &str| {
        // A call to a stored function is not tested, because the test would run it.
        let suspect = invalid(&format!("which is not {what}"), remedy).filter(|_| value.form != Form::Call)?;
        Some(Suspect { test: Some(format!("{sql} IS NULL OR ({test}), {sql}")), ..suspect })
    };
    let is_number = matches!(value_type.of, Type::Number | Type::Year);
    let is_literal = matches!(value.form, Form::Number | Form::Text | Form::Bits);
    let has_form = |pattern: &str| matches_pattern(&sql, pattern);
    match (&column_type.of, &value_type.of) {
        _ if column_type.constant => None,
        _ if value.form == Form::UnquotedDate => invalid("which without quotes is arithmetic, not a date", DATE_REMEDY),
        // NOW() - 30 is a valid date for half of every minute, so testing its current value would prove nothing.
        (Type::Date | Type::Time, _) if is_number && !is_literal && (value_type.constant || value.adds) => invalid(
            "which is a number, not a date or a time",
            if column_type.of == Type::Date { DATE_REMEDY } else { TIME_REMEDY },
        ),
        _ if !value_type.constant => None,
        (Type::Date, Type::Text | Type::Number) => {
            invalid_unless(is_date(&sql, is_number), "a valid date", DATE_REMEDY)
        }
        (Type::Time, Type::Text | Type::Number) => invalid_unless(
            format!("{} AND CAST({sql} AS TIME(6)) IS NOT NULL", has_form("[0-9]")),
            "a valid time",
            TIME_REMEDY,
        ),
        (Type::Year, Type::Text | Type::Number) => {
            invalid_unless(has_form("^ *([0-9]{1,2}|[0-9]{4})([.]0*)? *$"), "a year", YEAR_REMEDY)
        }
        (Type::Year, Type::Date | Type::Time) => invalid("which is not a year", YEAR_REMEDY),
        (Type::Number, Type::Text) if value.form != Form::Bits => {
            invalid_unless(format!("{} AND {sql} + 0e0 IS NOT NULL", has_form("[0-9]")), "a number", NUMBER_REMEDY)
        }
        (Type::Number, Type::Date | Type::Time) => invalid("which is a date or a time, not a number", NUMBER_REMEDY),
        (Type::Text, _) if is_number && !column.extracts => invalid(
            "which is a number, so the server converts every text value to a number, and most of them become 0",
            &format!(
                "Put the value in quotes. If {name} contains only numbers, compare CAST({name} AS DECIMAL(65, 10)) \
                 instead."
            ),
        ),
        (Type::Declared(declared), Type::Text | Type::Number) => {
            let remedy = format!("Write a valid value of {}, in quotes.", declared.column_type);
            invalid_unless(is_value_of(declared, &sql, is_number)?, "one of its values", &remedy)
        }
        _ if is_literal => None,
        _ => invalid_unless("TRUE".to_owned(), "computed from valid values", "Correct the values in the expression."),
    }
}

/// Tests the dates that a subquery returns as text, because a cutoff is often stored that way in a settings table. The
/// message does not quote the value, because it is row data.
fn stored_dates(column: &Operand, value: &Operand) -> Suspect {
    let query =
        if value.is_subquery { &value.text[1..value.text.len() - 1] } else { &format!("SELECT {}", value.text) };
    let test = format!(
        "(WITH given (text) AS ({query}\n) SELECT IFNULL(MIN(text IS NULL OR {}), TRUE) \
         FROM (SELECT text FROM given LIMIT {MAX_STORED_DATES}) tested)",
        is_date("text", false)
    );
    let message =
        format!("{} is compared with {}, which returns text that is not a valid date.", column.text, value.text);
    let remedy = "Store the date with a four-digit year first, as in '2005-12-31', or convert it with STR_TO_DATE().";
    Suspect { test: Some(test), message, remedy: remedy.to_owned() }
}

fn is_date(value: &str, is_number: bool) -> String {
    // The year must have four digits, because the server reads '31/12/05' as a day in 2031.
    let whole_year = if is_number { "" } else { "[0-9]{4}[^0-9]|" };
    let year_first = matches_pattern(value, &format!("^ *({whole_year}[0-9]{{8}}([0-9]{{6}})?([^0-9]|$))"));
    // A zero date passes this test, because EXPLAIN has already shown whether the server accepts it.
    let zero = matches_pattern(value, "^(0|0000[-0:. ]*)$");
    format!("IF({zero}, TRUE, {year_first} AND CAST({value} AS DATETIME(6)) IS NOT NULL)")
}

fn matches_pattern(value: &str, pattern: &str) -> String {
    format!("CONVERT({value} USING latin1) REGEXP '{pattern}'")
}

/// Returns SQL that tests whether the value is valid for the column, or `None` if there is nothing to test.
fn is_value_of(column: &Column, value: &str, is_number: bool) -> Option<String> {
    let unquoted = |label: &str| label[1..label.len() - 1].replace("''", "'").replace(r"\\", r"\");
    let labels = column.labels().into_iter().map(unquoted).collect_vec();
    let collated =
        || Some(format!("CONVERT({value} USING {}) COLLATE {}", column.charset(), ident(column.collation.as_ref()?)));
    match column.kind()? {
        Kind::UuidOrInet if is_number => Some("FALSE".to_owned()),
        Kind::UuidOrInet => Some(format!("CAST({value} AS {}) IS NOT NULL", column.data_type)),
        // The server reads a number as an ENUM index or a SET bit mask, and never as the label that has the same
        // digits.
        _ if is_number && labels.iter().any(|label| label.parse::<f64>().is_ok()) => Some("FALSE".to_owned()),
        Kind::Enum if is_number => Some(format!("{value} BETWEEN 1 AND {}", labels.len())),
        _ if is_number => None,
        // information_schema shows an emoji in a label as `?`, so such labels cannot be compared.
        _ if !value.is_ascii() && labels.iter().any(|label| label.contains('?')) => None,
        // The empty string is valid, because it matches the rows in which an invalid value was stored.
        Kind::Enum => {
            Some(format!("{} IN ('', {})", collated()?, labels.iter().map(|label| literal(label)).join(", ")))
        }
        _ => {
            let text = collated()?;
            let members = labels.iter().map(|label| format!("IF(FIND_IN_SET({0}, {text}), {0}, NULL)", literal(label)));
            Some(format!("{text} = CONCAT_WS(',', {})", { members }.join(", ")))
        }
    }
}
