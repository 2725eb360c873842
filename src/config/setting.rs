//! Settings that a job inherits from the top level of the config file, and may override key by key.

use serde::Serialize;

use super::field::{Block, Field};

/// A setting that applies to a job, with its value as text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Setting {
    /// The key with the name of its block, such as `processing.batch_size`.
    pub key: String,
    pub value: String,
    pub origin: SettingOrigin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SettingOrigin {
    Default,
    #[serde(rename = "site")]
    #[strum(serialize = "top level")]
    TopLevel,
    Job,
}

/// One block of a job, together with the top-level block of the same name that it overrides.
pub(super) struct LayeredBlock<'a, 's> {
    name: &'static str,
    pub job: Block<'a>,
    pub top_level: Block<'a>,
    effective: &'s mut Vec<Setting>,
}

/// A job's block and the top level of the file, with the settings that have been read from them so far.
pub(super) struct Inheritance<'a, 'b> {
    pub job: &'b Block<'a>,
    pub top_level: &'b Block<'a>,
    pub effective: Vec<Setting>,
}

impl<'a> Inheritance<'a, '_> {
    pub fn layers(&mut self, name: &'static str, keys: &[&'static str]) -> LayeredBlock<'a, '_> {
        LayeredBlock {
            name,
            job: self.job.block(name, keys),
            top_level: self.top_level.block(name, keys),
            effective: &mut self.effective,
        }
    }
}

impl<'a> LayeredBlock<'a, '_> {
    /// Reads the value that applies to the job. `default` describes, for display, what happens if neither block sets
    /// it.
    pub fn read<T>(&mut self, key: &str, default: &str, read: impl FnOnce(&Field<'a>) -> Option<T>) -> Option<T> {
        self.read_with(Block::get, key, default, read)
    }

    /// Like [`Self::read`], for a setting that a job can turn off with an empty string.
    pub fn read_text(&mut self, key: &str, default: &str) -> Option<&'a str> {
        self.read_with(Block::given, key, default, Field::text).filter(|text| !text.is_empty())
    }

    fn read_with<T>(
        &mut self,
        find: fn(&Block<'a>, &str) -> Option<Field<'a>>,
        key: &str,
        default: &str,
        read: impl FnOnce(&Field<'a>) -> Option<T>,
    ) -> Option<T> {
        let (field, origin) = match (find(&self.job, key), find(&self.top_level, key)) {
            (Some(field), _) => (Some(field), SettingOrigin::Job),
            (None, Some(field)) => (Some(field), SettingOrigin::TopLevel),
            (None, None) => (None, SettingOrigin::Default),
        };
        let value = field.as_ref().and_then(Field::text).filter(|text| !text.is_empty()).unwrap_or(default);
        self.effective.push(Setting { key: format!("{}.{key}", self.name), value: value.to_owned(), origin });
        read(&field?)
    }
}
