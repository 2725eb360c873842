//! Converts Rust values to and from columns.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::error::BoxDynError;
use sqlx::mysql::{MySql, MySqlTypeInfo, MySqlValueRef};

use crate::mysql;

/// Lets sqlx read and bind a type through its `FromStr` and `Display`.
macro_rules! stored_as_text {
    ($($name:ty),+) => {$(
        impl sqlx::Type<sqlx::MySql> for $name {
            fn type_info() -> sqlx::mysql::MySqlTypeInfo {
                <str as sqlx::Type<sqlx::MySql>>::type_info()
            }

            fn compatible(info: &sqlx::mysql::MySqlTypeInfo) -> bool {
                <str as sqlx::Type<sqlx::MySql>>::compatible(info)
            }
        }

        impl sqlx::Decode<'_, sqlx::MySql> for $name {
            fn decode(value: sqlx::mysql::MySqlValueRef<'_>) -> Result<Self, sqlx::error::BoxDynError> {
                Ok(<&str as sqlx::Decode<sqlx::MySql>>::decode(value)?.parse()?)
            }
        }

        impl sqlx::Encode<'_, sqlx::MySql> for $name {
            fn encode_by_ref(&self, buffer: &mut Vec<u8>) -> Result<sqlx::encode::IsNull, sqlx::error::BoxDynError> {
                <String as sqlx::Encode<sqlx::MySql>>::encode(self.to_string(), buffer)
            }
        }
    )+};
}
pub(super) use stored_as_text;

stored_as_text!(crate::config::Mode);

/// A value that is stored as JSON in a text column, because MySQL and MariaDB treat text columns alike.
#[derive(Debug, Clone, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Json<T>(pub T);

impl<T> std::ops::Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> sqlx::Type<MySql> for Json<T> {
    fn type_info() -> MySqlTypeInfo {
        <str as sqlx::Type<MySql>>::type_info()
    }

    fn compatible(info: &MySqlTypeInfo) -> bool {
        <str as sqlx::Type<MySql>>::compatible(info)
    }
}

impl<T: DeserializeOwned> sqlx::Decode<'_, MySql> for Json<T> {
    fn decode(value: MySqlValueRef<'_>) -> Result<Self, BoxDynError> {
        Ok(Self(serde_json::from_str(<&str as sqlx::Decode<MySql>>::decode(value)?)?))
    }
}

impl<T: Serialize> sqlx::Encode<'_, MySql> for Json<T> {
    fn encode_by_ref(&self, buffer: &mut Vec<u8>) -> Result<sqlx::encode::IsNull, BoxDynError> {
        <String as sqlx::Encode<MySql>>::encode(serde_json::to_string(&self.0)?, buffer)
    }
}

/// Formats a value as a JSON string literal, for multi-statement requests, which cannot have bound parameters.
pub(super) fn json_literal(value: &impl Serialize) -> String {
    mysql::literal(&serde_json::to_string(value).expect("plain data serializes"))
}
