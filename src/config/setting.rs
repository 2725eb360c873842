//! Settings that a job inherits from the site and may override, key by key.

use serde::Serialize;

use super::field::{Block, Field};

/// A setting in force for a job, as people read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Setting {
    /// With its block: `processing.batch_size`.
    pub key: String,
    pub value: String,
    pub origin: SettingOrigin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SettingOrigin {
    Default,
    Site,
    Job,
}

/// One block of a job, laid over the site's block of the same name.
pub(super) struct Layers<'a, 's> {
    name: &'static str,
    pub job: Block<'a>,
    pub site: Block<'a>,
    in_force: &'s mut Vec<Setting>,
}

/// The blocks that hold such layers, and the settings read from them so far.
pub(super) struct Inheritance<'a, 'b> {
    pub job: &'b Block<'a>,
    pub site: &'b Block<'a>,
    pub in_force: Vec<Setting>,
}

impl<'a> Inheritance<'a, '_> {
    pub fn layers(&mut self, name: &'static str, keys: &[&'static str]) -> Layers<'a, '_> {
        Layers {
            name,
            job: self.job.block(name, keys),
            site: self.site.block(name, keys),
            in_force: &mut self.in_force,
        }
    }
}

impl<'a> Layers<'a, '_> {
    /// The setting in force. `default` says what holds where neither layer has it.
    pub fn read<T>(&mut self, key: &str, default: &str, read: impl FnOnce(&Field<'a>) -> Option<T>) -> Option<T> {
        self.read_with(Block::get, key, default, read)
    }

    /// As [`Self::read`], for a setting that a job turns off with an empty string.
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
        let (field, origin) = match (find(&self.job, key), find(&self.site, key)) {
            (Some(field), _) => (Some(field), SettingOrigin::Job),
            (None, Some(field)) => (Some(field), SettingOrigin::Site),
            (None, None) => (None, SettingOrigin::Default),
        };
        let value = field.as_ref().and_then(Field::text).filter(|text| !text.is_empty()).unwrap_or(default);
        self.in_force.push(Setting { key: format!("{}.{key}", self.name), value: value.to_owned(), origin });
        read(&field?)
    }
}
