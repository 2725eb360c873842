//! Finds out how the database spells a key that someone typed. Keys are equal as their columns compare them.

use std::rc::Rc;

use itertools::Itertools;

use super::member::describe;
use super::session::{Role, Session, Side};
use super::{Failure, Place, Setback};
use crate::config::Config;
use crate::row::{Access, Field, Layout, Lock, Projection, Tuples, values};
use crate::schema::{Kind, Table};

pub struct KeyProbe {
    session: Session,
    table: Table,
    access: Access,
}

/// A key as its row spells it, or else in the form that its columns would give it.
pub struct Located {
    pub key: Vec<u8>,
    pub text: String,
    pub is_there: bool,
}

impl KeyProbe {
    pub async fn on_source(config: &Config, table: &str, key: &[String]) -> Result<Self, Failure> {
        Ok(Self::open(&Place::Source.route(config).from, table, key).await?)
    }

    pub(super) async fn open(side: &Side, table: &str, key: &[String]) -> Result<Self, Setback> {
        let mut session = Session::open(side, Role::Scanner, None).await?;
        let (table, _) = describe(&mut session, &side.endpoint.database, &[table]).await?.remove(0);
        let access = Access::new(Rc::new(Layout::new(&table, None, key, &[])?), &table, session.server)?;
        Ok(Self { session, table, access })
    }

    /// Fails with [`Failure::Usage`] if the text cannot be a key of the table.
    pub async fn locate(&mut self, text: &str) -> Result<Located, Failure> {
        let (layout, mut typed) = (self.access.layout.clone(), Tuples::default());
        layout.parse_key(text, &mut typed).map_err(Failure::Usage)?;
        let asked = self.in_stored_form(typed.get(0)).await?;
        let rows = self.session.all_rows(self.access.by_key(Projection::Links, Lock::None), asked.clone()).await?;
        let key = rows.last().unwrap_or(asked.get(0));
        Ok(Located { key: key.to_vec(), text: layout.key_text(key), is_there: !rows.is_empty() })
    }

    /// A test that every other spelling of a key passes, and few other keys do. `None` where there is no other spelling.
    pub fn resembles(&self, key: &Located) -> Option<impl Fn(&str) -> bool + use<>> {
        let wanted = letters(&key.text);
        let has_text = self.access.layout.key_fields().iter().any(|field| field.kind == Kind::Text);
        has_text.then_some(move |text: &str| letters(text) == wanted)
    }

    /// The first of the candidates that the server takes for the same key.
    pub async fn spelling_among(&mut self, key: &Located, candidates: &[String]) -> Result<Option<String>, Failure> {
        let layout = &self.access.layout;
        let comparison = |(place, text): (usize, &String)| {
            let mut other = Tuples::default();
            layout.parse_key(text, &mut other).ok()?;
            let parts = layout.key_fields().iter().zip(values(&key.key).zip(values(other.get(0))));
            let terms = parts.map(|(field, (own, other))| match self.table.column(&field.name)? {
                column if field.kind == Kind::Text => {
                    let (charset, collation) = (column.charset.as_ref()?, column.collation.as_ref()?);
                    let [own, other] =
                        [own, other].map(|value| format!("CONVERT({} USING {charset})", literal(field, value)));
                    Some(format!("{own} COLLATE {collation} = {other}"))
                }
                _ => (own == other).then(|| "TRUE".to_owned()),
            });
            Some(format!("SELECT {place} FROM DUAL WHERE {}", terms.collect::<Option<Vec<_>>>()?.join(" AND ")))
        };
        let (statements, mut equal) = (candidates.iter().enumerate().filter_map(comparison).collect_vec(), Vec::new());
        self.session
            .for_each(statements.into_iter(), |answer| answer.parse(0).map(|place: usize| equal.push(place)))
            .await?;
        Ok(equal.first().map(|&place| candidates[place].clone()))
    }

    pub async fn close(self) {
        self.session.close().await;
    }

    /// Dates, times, UUIDs and addresses can be typed in several ways, and are stored in one.
    async fn in_stored_form(&mut self, key: &[u8]) -> Result<Tuples, Setback> {
        let mut stored = Tuples::default();
        for (field, value) in self.access.layout.key_fields().iter().zip(values(key)) {
            let data_type = self.table.column(&field.name).map_or("", |column| &column.data_type);
            let cast = match (field.kind, data_type) {
                (Kind::Date, "date") | (Kind::Printed, _) => data_type,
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

/// Without all that a collation may ignore: capitals, accents, spaces and signs.
fn letters(text: &str) -> String {
    let plain = deunicode::deunicode(text);
    plain.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}
