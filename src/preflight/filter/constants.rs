//! A constant that is no value of the type that it is compared with becomes another value, at most with a warning:
//! `at > '31/12/2005'` and `status = 0` can match every row.
//!
//! Whether the server complains depends on the indexes and the rows. So each constant is converted by itself.

use itertools::Itertools;

use super::types::{Type, Typed, Types};
use super::{Condition, answered, is_failed_conversion};
use crate::config::{Form, Operand};
use crate::mysql::{self, Connection, ident, literal};
use crate::preflight::facts::patiently;
use crate::preflight::{Code, Finding};
use crate::schema::{Column, Kind};

const TESTS_PER_TRIP: usize = 200;
/// A long list can repeat one mistake thousands of times.
const MOST_FINDINGS: usize = 10;
const STORED_DATES_TESTED: usize = 1000;

const AS_DATE: &str =
    "Write a date in quotes with its whole year first, as in '2005-12-31', or as NOW() - INTERVAL 30 DAY.";
const AS_TIME: &str = "Write a time in quotes, as in '17:30:00', and move one with INTERVAL.";
const AS_YEAR: &str = "Write a year as four digits, or take it from a date with YEAR().";
const AS_NUMBER: &str =
    "Write a number in digits, with a point for decimals. UNIX_TIMESTAMP() turns a date into seconds.";

/// What would be wrong with one comparison.
struct Doubt {
    /// SQL that is true, without a warning, if nothing is. `None` where the types alone decide.
    test: Option<String>,
    message: String,
    remedy: String,
}

pub async fn check(connection: &mut Connection, condition: &Condition<'_>) -> mysql::Result<Vec<Finding>> {
    let comparisons = condition.filter.comparisons(&condition.sql_mode);
    let (mut types, mut doubts) = (Types::new(condition.table), Vec::new());
    types.preload(connection, &comparisons.iter().flat_map(|comparison| comparison.operands).collect_vec()).await?;
    for comparison in &comparisons {
        let [left, right] = &comparison.operands;
        let Some(left_type) = types.of(connection, left, &comparison.around).await? else { continue };
        let Some(right_type) = types.of(connection, right, &comparison.around).await? else { continue };
        let (left, right) = ((left, &left_type), (right, &right_type));
        for ((column, held), (value, given)) in [(left, right), (right, left)] {
            doubts.extend(doubt((column, held), (value, given)));
            if (&held.of, &given.of, value.form) == (&Type::Date, &Type::Text, Form::Rows)
                && types.stands_alone(connection, value).await?
            {
                doubts.push(stored_dates(column, value));
            }
        }
    }
    let mut findings = Vec::new();
    for doubts in doubts.chunks(TESTS_PER_TRIP) {
        let founded = doubts.iter().zip(cleared(connection, doubts).await?).filter(|(_, cleared)| !cleared);
        findings.extend(
            founded.map(|(doubt, _)| {
                Finding::error(Code::InvalidConstant, condition.subject, &doubt.message, &doubt.remedy)
            }),
        );
    }
    Ok(findings.into_iter().unique().take(MOST_FINDINGS).collect())
}

/// Whether each doubt's test passes.
async fn cleared(connection: &mut Connection, doubts: &[Doubt]) -> mysql::Result<Vec<bool>> {
    let mut cleared = Vec::new();
    while cleared.len() < doubts.len() {
        // MariaDB keeps the warnings of earlier statements until one reads a table.
        let statements = doubts[cleared.len()..].iter().map(|doubt| doubt.test.as_deref().unwrap_or("FALSE"));
        let sql = statements.map(|test| format!("SELECT {test} FROM (SELECT 1) one; SHOW WARNINGS")).join("; ");
        let read = mysql::for_each_numbered(connection, sql, |statement, row| {
            match cleared.last_mut() {
                Some(last) if statement % 2 == 1 => *last &= !is_failed_conversion(row),
                _ => cleared.push(row.flag(0)),
            }
            Ok(())
        });
        // An error ends the request, at a constant that the server cannot even compute.
        if answered(patiently(read).await)?.is_err() {
            cleared.push(false);
        }
    }
    Ok(cleared)
}

fn doubt((column, held): (&Operand, &Typed), (value, given): (&Operand, &Typed)) -> Option<Doubt> {
    let (name, text, sql) = (column.text, value.text, format!("({})", value.text));
    let certain = |why: &str, remedy: &str| {
        let message =
            format!("{name} is compared with {text}, {why}. The filter may then select other rows than you mean.");
        Some(Doubt { test: None, message, remedy: remedy.to_owned() })
    };
    let unless = |test: String, what: &str, remedy: &str| {
        // A stored function is not run for this.
        let doubt = certain(&format!("which is not {what}"), remedy).filter(|_| value.form != Form::Call)?;
        Some(Doubt { test: Some(format!("{sql} IS NULL OR ({test}), {sql}")), ..doubt })
    };
    let is_number = matches!(given.of, Type::Number | Type::Year);
    let is_literal = matches!(value.form, Form::Number | Form::Text | Form::Bits);
    let spelled = |pattern: &str| is_spelled(&sql, pattern);
    match (&held.of, &given.of) {
        _ if held.constant => None,
        _ if value.form == Form::UnquotedDate => certain("which without quotes is arithmetic, not a date", AS_DATE),
        // NOW() - 30 reads as a date in half of every minute, so its value now shows nothing.
        (Type::Date | Type::Time, _) if is_number && !is_literal && (given.constant || value.adds) => {
            certain("which is a number, not a date or a time", if held.of == Type::Date { AS_DATE } else { AS_TIME })
        }
        _ if !given.constant => None,
        (Type::Date, Type::Text | Type::Number) => unless(is_date(&sql, is_number), "a valid date", AS_DATE),
        (Type::Time, Type::Text | Type::Number) => {
            unless(format!("{} AND CAST({sql} AS TIME(6)) IS NOT NULL", spelled("[0-9]")), "a valid time", AS_TIME)
        }
        (Type::Year, Type::Text | Type::Number) => {
            unless(spelled("^ *([0-9]{1,2}|[0-9]{4})([.]0*)? *$"), "a year", AS_YEAR)
        }
        (Type::Year, Type::Date | Type::Time) => certain("which is not a year", AS_YEAR),
        (Type::Number, Type::Text) if value.form != Form::Bits => {
            unless(format!("{} AND {sql} + 0e0 IS NOT NULL", spelled("[0-9]")), "a number", AS_NUMBER)
        }
        (Type::Number, Type::Date | Type::Time) => certain("which is a date or a time, not a number", AS_NUMBER),
        (Type::Text, _) if is_number && !column.extracts => certain(
            "which is a number: the server then reads every text as a number, and most as 0",
            &format!("Put the value in quotes. If {name} holds only numbers, compare CAST({name} AS DECIMAL(65, 10))."),
        ),
        (Type::Declared(declared), Type::Text | Type::Number) => {
            let remedy = format!("Write a value of {}, in quotes.", declared.column_type);
            unless(is_value_of(declared, &sql, is_number)?, "one of its values", &remedy)
        }
        _ if is_literal => None,
        _ => unless("TRUE".to_owned(), "computed from valid values", "Correct the values in it."),
    }
}

/// A cutoff is often kept as text in a table of settings. The message leaves it out, since it is a row's value.
fn stored_dates(column: &Operand, value: &Operand) -> Doubt {
    let query =
        if value.is_subquery { &value.text[1..value.text.len() - 1] } else { &format!("SELECT {}", value.text) };
    let test = format!(
        "(WITH given (text) AS ({query}\n) SELECT IFNULL(MIN(text IS NULL OR {}), TRUE) \
         FROM (SELECT text FROM given LIMIT {STORED_DATES_TESTED}) tested)",
        is_date("text", false)
    );
    let message =
        format!("{} is compared with {}, which gives a text that is not a valid date.", column.text, value.text);
    let remedy = "Store the date with its whole year first, as in '2005-12-31', or convert it with STR_TO_DATE().";
    Doubt { test: Some(test), message, remedy: remedy.to_owned() }
}

fn is_date(value: &str, is_number: bool) -> String {
    // The server takes '31/12/05' for a day in 2031.
    let whole_year = if is_number { "" } else { "[0-9]{4}[^0-9]|" };
    let year_first = is_spelled(value, &format!("^ *({whole_year}[0-9]{{8}}([0-9]{{6}})?([^0-9]|$))"));
    // Whether it takes a zero date here, it has told EXPLAIN.
    let zero = is_spelled(value, "^(0|0000[-0:. ]*)$");
    format!("IF({zero}, TRUE, {year_first} AND CAST({value} AS DATETIME(6)) IS NOT NULL)")
}

fn is_spelled(value: &str, pattern: &str) -> String {
    format!("CONVERT({value} USING latin1) REGEXP '{pattern}'")
}

/// `None` where there is nothing to test.
fn is_value_of(column: &Column, value: &str, is_number: bool) -> Option<String> {
    let unquoted = |label: &str| label[1..label.len() - 1].replace("''", "'").replace(r"\\", r"\");
    let labels = column.labels().into_iter().map(unquoted).collect_vec();
    let collated =
        || Some(format!("CONVERT({value} USING {}) COLLATE {}", column.charset(), ident(column.collation.as_ref()?)));
    match column.kind()? {
        Kind::Printed if is_number => Some("FALSE".to_owned()),
        Kind::Printed => Some(format!("CAST({value} AS {}) IS NOT NULL", column.data_type)),
        // A number is a label's place in the list, or a mask of places, and never the label that is spelled like it.
        _ if is_number && labels.iter().any(|label| label.parse::<f64>().is_ok()) => Some("FALSE".to_owned()),
        Kind::Enum if is_number => Some(format!("{value} BETWEEN 1 AND {}", labels.len())),
        _ if is_number => None,
        // The catalogue prints `?` for an emoji.
        _ if !value.is_ascii() && labels.iter().any(|label| label.contains('?')) => None,
        // The empty text finds the rows that were given no valid label.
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
