use super::functions;
use super::items::{Item, Kind, anywhere, text_of};

/// Functions that return a part of another value as text. That text may well consist only of digits.
const EXTRACTING_FUNCTIONS: [&str; 16] = [
    "->",
    "->>",
    "JSON_EXTRACT",
    "JSON_VALUE",
    "DATE_FORMAT",
    "TIME_FORMAT",
    "FROM_UNIXTIME",
    "TO_CHAR",
    "LEFT",
    "RIGHT",
    "MID",
    "SUBSTR",
    "SUBSTRING",
    "SUBSTRING_INDEX",
    "REGEXP_SUBSTR",
    "CONV",
];

/// One side of a comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand<'a> {
    /// The operand's text. Brackets around the whole of it are removed, unless it is a subquery.
    pub text: &'a str,
    pub form: Form,
    /// Whether it adds or subtracts, outside any brackets.
    pub adds: bool,
    /// Whether it extracts its value from a JSON document, a date or a longer text.
    pub extracts: bool,
    /// Whether it is one subquery, and nothing else.
    pub is_subquery: bool,
}

/// The kind of operand, as far as its text shows. Only the server can determine its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Number,
    /// A quoted string.
    Text,
    /// A hex or bit literal, which is a number or a string as the other side needs it.
    Bits,
    /// Whole numbers separated by dashes or slashes, as in a date without its quotes.
    UnquotedDate,
    /// Built-in functions applied to literals.
    Computed,
    /// It may name columns, and calls only built-in functions.
    Expression,
    /// It calls a function that may be a stored one.
    Call,
    /// It counts rows, or has a subquery that reads a table.
    Rows,
}

impl<'a> Operand<'a> {
    pub(super) fn new(items: &[Item<'a>]) -> Self {
        let items = without_brackets(items);
        Self {
            text: text_of(items),
            form: form(items),
            adds: items.iter().skip(1).any(|item| item.is(&["+", "-"])),
            extracts: anywhere(items, &|items| items.iter().any(|item| item.is(&EXTRACTING_FUNCTIONS))),
            is_subquery: matches!(items, [only] if only.in_brackets().is_some()),
        }
    }
}

pub(super) fn is_query(items: &[Item]) -> bool {
    items.iter().any(|item| item.is(&["SELECT", "TABLE", "UNION"]))
}

fn without_brackets<'i, 'a>(mut items: &'i [Item<'a>]) -> &'i [Item<'a>] {
    while let [only] = items
        && let Some(inner) = only.in_brackets().filter(|inner| !is_query(inner))
    {
        items = inner;
    }
    items
}

fn form(items: &[Item]) -> Form {
    let is_string = |item: &Item| matches!(item.kind, Kind::Literal) && item.text.starts_with(['\'', '"']);
    match items {
        [one] if is_string(one) => Form::Text,
        [one] if is_number(one) || one.is(&["TRUE", "FALSE"]) => Form::Number,
        [sign, one] if sign.is(&["-", "+"]) && is_number(one) => Form::Number,
        [one] if one.text.starts_with("0x") || one.text.starts_with("0b") => Form::Bits,
        [prefix, digits] if prefix.is(&["x", "b"]) && is_string(digits) => Form::Bits,
        _ if is_unquoted_date(items) => Form::UnquotedDate,
        _ if anywhere(items, &reads_rows) => Form::Rows,
        _ if anywhere(items, &calls_unknown) => Form::Call,
        _ if anywhere(items, &may_name_a_column) => Form::Expression,
        _ => Form::Computed,
    }
}

fn is_number(item: &Item) -> bool {
    item.text.starts_with(|c: char| c.is_ascii_digit() || c == '.') && item.text.parse::<f64>().is_ok()
}

fn is_unquoted_date(items: &[Item]) -> bool {
    let [first, dash, second, other_dash, third] = items else { return false };
    let digits = |item: &Item| if item.text.bytes().all(|byte| byte.is_ascii_digit()) { item.text.len() } else { 0 };
    let is_year = |item: &Item| digits(item) == 4 && (item.text.starts_with("19") || item.text.starts_with("20"));
    let is_short = |item: &Item| (1..=2).contains(&digits(item));
    dash.is(&["-", "/"])
        && other_dash.text == dash.text
        && is_short(second)
        && ((is_year(first) && is_short(third)) || (is_short(first) && is_year(third)))
}

fn reads_rows(items: &[Item]) -> bool {
    let has = |words: &[&str]| items.iter().any(|item| item.is(words));
    has(&["COUNT", "TABLE"]) || (has(&["SELECT"]) && has(&["FROM"]))
}

fn calls_unknown(items: &[Item]) -> bool {
    items.windows(2).any(|pair| match pair[0].kind {
        _ if pair[1].in_brackets().is_none() => false,
        Kind::Word => !functions::is_pure_builtin(pair[0].text),
        Kind::Name => true,
        _ => false,
    })
}

fn may_name_a_column(items: &[Item]) -> bool {
    let starts_a_value = |next: &Item| matches!(next.kind, Kind::Brackets(_) | Kind::Literal);
    items.iter().enumerate().any(|(index, item)| match item.kind {
        Kind::Word => !is_number(item) && !items.get(index + 1).is_some_and(starts_a_value),
        Kind::Name => true,
        _ => false,
    })
}
