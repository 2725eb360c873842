use serde::{Deserialize, Serialize};

/// The kind of problem that a finding reports. Scripts can rely on these names, which `docs/promises.md` lists.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    Unreachable,
    Refused,
    ServerVersion,
    SameData,
    ReplicationUnseen,
    ReadOnly,
    BinlogFormat,
    NotDurable,
    MissingSchema,
    MissingTable,
    NotBaseTable,
    NotInnodb,
    WrongKey,
    KeyCapitals,
    KeyType,
    UnsupportedType,
    ColumnsUnseen,
    MissingColumn,
    NarrowerColumn,
    JsonAsText,
    NotNull,
    GeneratedColumn,
    ExtraColumn,
    UniqueKey,
    KeyCollation,
    ArchiveConstraint,
    ConstraintsUnseen,
    UndeclaredRelation,
    WrongParent,
    WrongColumns,
    UnknownColumn,
    RelationTypes,
    SharedReference,
    MissingIndex,
    NotOneToOne,
    TriggersUnseen,
    DeleteTrigger,
    InsertTrigger,
    MissingPrivilege,
    FilterRefused,
    FilterWrites,
    InvalidConstant,
    OuterColumn,
    FilterWarning,
    FullScan,
}

impl Code {
    /// Whether `--skip-validate-preflight` skips this check. The other checks prevent data loss, or find problems with
    /// which a run cannot start.
    pub fn can_be_skipped(self) -> bool {
        matches!(
            self,
            Self::ServerVersion
                | Self::JsonAsText
                | Self::ArchiveConstraint
                | Self::SharedReference
                | Self::NotOneToOne
                | Self::MissingPrivilege
                | Self::FilterRefused
                | Self::FilterWarning
                | Self::FullScan
        )
    }
}
