//! Finds out how the database spells a key that a user typed. Keys are compared by their columns' collations.

use std::rc::Rc;

use itertools::Itertools;

use super::Place;
use crate::config::Config;
use crate::error::{BatchError, Failure};
use crate::row::{Field, Layout, Lock, Projection, TableAccess, Tuples, values};
use crate::schema::{Kind, Table};
use crate::session::{Role, Session, Side};
use crate::tables::describe;

pub struct KeyProbe {
    session: Session,
    table: Table,
    access: TableAccess,
}

/// A key as it is stored in its row. If there is no such row, it is the key in the form that its columns would store.
pub struct Located {
    pub key: Vec<u8>,
    pub text: String,
    pub is_there: bool,
}

impl KeyProbe {
    pub async fn on_source(config: &Config, table: &str, key: &[String]) -> Result<Self, Failure> {
        Ok(Self::open(&Place::Source.side(config), table, key).await?)
    }

    pub(super) async fn open(side: &Side, table: &str, key: &[String]) -> Result<Self, BatchError> {
        let mut session = Session::open(side, Role::Scanner, None).await?;
        let table = describe(&mut session, &[table]).await?.remove(0).table;
        let access = TableAccess::new(Rc::new(Layout::new(&table, None, key, &[])?), &table, session.server)?;
        Ok(Self { session, table, access })
    }

    /// Fails with [`Failure::Usage`] if the text cannot be a key of the table.
    pub async fn locate(&mut self, text: &str) -> Result<Located, Failure> {
        let (layout, mut typed) = (self.access.layout.clone(), Tuples::default());
        layout.parse_key(text, &mut typed).map_err(Failure::Usage)?;
        let requested = self.in_stored_form(typed.get(0)).await?;
        let rows = self.session.all_rows(self.access.by_key(Projection::Links, Lock::None), requested.clone()).await?;
        let key = rows.last().unwrap_or(requested.get(0));
        Ok(Located { key: key.to_vec(), text: layout.key_text(key), is_there: !rows.is_empty() })
    }

    /// Returns a quick test that every other spelling of the key passes, and that few other keys do. Returns `None` if
    /// the key has no text column, and so has only one spelling.
    pub fn resembles(&self, key: &Located) -> Option<impl Fn(&str) -> bool + use<>> {
        let wanted = normalize(&key.text);
        let has_text = self.access.layout.key_fields().iter().any(|field| field.kind == Kind::Text);
        has_text.then_some(move |text: &str| normalize(text) == wanted)
    }

    /// Returns the first of the candidates that the server treats as the same key.
    pub async fn find_equal_key(&mut self, key: &Located, candidates: &[String]) -> Result<Option<String>, Failure> {
        let layout = &self.access.layout;
        let comparison = |(index, text): (usize, &String)| {
            let mut other = Tuples::default();
            layout.parse_key(text, &mut other).ok()?;
            let parts = layout.key_fields().iter().zip(values(&key.key).zip(values(other.get(0))));
            let terms = parts.map(|(field, (requested_value, other))| match self.table.column(&field.name)? {
                column if field.kind == Kind::Text => {
                    let (charset, collation) = (column.charset.as_ref()?, column.collation.as_ref()?);
                    let [requested_value, other] = [requested_value, other]
                        .map(|value| format!("CONVERT({} USING {charset})", literal(field, value)));
                    Some(format!("{requested_value} COLLATE {collation} = {other}"))
                }
                _ => (requested_value == other).then(|| "TRUE".to_owned()),
            });
            Some(format!("SELECT {index} FROM DUAL WHERE {}", terms.collect::<Option<Vec<_>>>()?.join(" AND ")))
        };
        let (statements, mut equal) = (candidates.iter().enumerate().filter_map(comparison).collect_vec(), Vec::new());
        self.session
            .for_each(statements.into_iter(), |answer| answer.parse(0).map(|index: usize| equal.push(index)))
            .await?;
        Ok(equal.first().map(|&index| candidates[index].clone()))
    }

    pub async fn close(self) {
        self.session.close().await;
    }

    /// Converts a key to its stored form. Dates, times, UUIDs and IP addresses can be typed in several ways.
    async fn in_stored_form(&mut self, key: &[u8]) -> Result<Tuples, BatchError> {
        let mut stored = Tuples::default();
        for (field, value) in self.access.layout.key_fields().iter().zip(values(key)) {
            let data_type = self.table.column(&field.name).map_or("", |column| &column.data_type);
            let cast = match (field.kind, data_type) {
                (Kind::Date, "date") | (Kind::UuidOrInet, _) => data_type,
                (Kind::Date | Kind::Timestamp, _) => "DATETIME(6)",
                (Kind::Time, _) => "TIME(6)",
                _ => {
                    stored.push_value(value);
                    continue;
                }
            };
            let answer = self.session.query(format!("SELECT CAST({} AS {cast})", literal(field, value))).await?;
            field.push_exact(answer[0].bytes(0).or(value), &mut stored)?;
        }
        stored.end();
        Ok(stored)
    }
}

fn literal(field: &Field, value: Option<&[u8]>) -> String {
    let mut sql = String::new();
    field.push_literal(value, &mut sql);
    sql
}

/// Removes everything that a collation may ignore: case, accents, spaces and punctuation.
fn normalize(text: &str) -> String {
    let plain = deunicode::deunicode(text);
    plain.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}
