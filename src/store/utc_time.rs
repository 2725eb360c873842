use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::mysql::{MySql, MySqlTypeInfo, MySqlValueRef};
use sqlx::types::time::OffsetDateTime;

/// A point in time, in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct UtcTime(pub Timestamp);

impl fmt::Display for UtcTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.strftime("%Y-%m-%d %H:%M:%S UTC"))
    }
}

impl sqlx::Type<MySql> for UtcTime {
    fn type_info() -> MySqlTypeInfo {
        <OffsetDateTime as sqlx::Type<MySql>>::type_info()
    }

    fn compatible(info: &MySqlTypeInfo) -> bool {
        <OffsetDateTime as sqlx::Type<MySql>>::compatible(info)
    }
}

impl sqlx::Decode<'_, MySql> for UtcTime {
    fn decode(value: MySqlValueRef<'_>) -> Result<Self, BoxDynError> {
        let time = <OffsetDateTime as sqlx::Decode<MySql>>::decode(value)?;
        Ok(Self(Timestamp::from_nanosecond(time.unix_timestamp_nanos())?))
    }
}

impl sqlx::Encode<'_, MySql> for UtcTime {
    fn encode_by_ref(&self, buffer: &mut Vec<u8>) -> Result<IsNull, BoxDynError> {
        let time = OffsetDateTime::from_unix_timestamp_nanos(self.0.as_nanosecond())?;
        <OffsetDateTime as sqlx::Encode<MySql>>::encode(time, buffer)
    }
}
