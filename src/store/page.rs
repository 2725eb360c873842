//! Pagination for lists of records.

use sqlx::mysql::{MySql, MySqlRow};
use sqlx::{FromRow, QueryBuilder};

use super::Store;
use crate::mysql;

/// Which page of a list to read. Lists are sorted newest first and paged by id, so every page is equally cheap to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PageRequest {
    pub before: Option<i64>,
    pub limit: usize,
}

impl PageRequest {
    pub fn newest(limit: usize) -> Self {
        Self { before: None, limit }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `before` that gives the next page, if there is one.
    pub next: Option<i64>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None }
    }
}

impl Store {
    /// Reads one page of a SELECT that ends in a WHERE clause, and whose first column is `id_column`.
    pub(super) async fn page<T>(
        &self,
        mut select: QueryBuilder<MySql>,
        id_column: &str,
        request: PageRequest,
    ) -> mysql::Result<Page<T>>
    where
        T: for<'row> FromRow<'row, MySqlRow>,
    {
        and(&mut select, &format!("{id_column} <"), request.before);
        select.push(format_args!(" ORDER BY {id_column} DESC LIMIT {}", request.limit + 1));
        let mut rows = select.build().fetch_all(&self.pool).await?;
        let has_more = rows.len() > request.limit;
        rows.truncate(request.limit);
        let next = rows.last().filter(|_| has_more).map(|row| sqlx::Row::try_get(row, 0)).transpose()?;
        Ok(Page { items: rows.iter().map(T::from_row).collect::<Result<_, _>>()?, next })
    }
}

/// Adds a comparison such as `state =` to a WHERE clause, if there is a value to compare with.
pub(super) fn and<'value, T>(select: &mut QueryBuilder<MySql>, comparison: &str, value: Option<T>)
where
    T: sqlx::Encode<'value, MySql> + sqlx::Type<MySql>,
{
    if let Some(value) = value {
        select.push(format_args!(" AND {comparison} ")).push_bind(value);
    }
}
