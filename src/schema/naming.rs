//! What the names of tables and columns say about who refers to whom.

use itertools::Itertools;

/// A schema's habits.
#[derive(Debug, Default)]
pub struct Naming {
    /// The first word of nearly every table, as `wp` is in `wp_posts`.
    prefix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mention {
    /// `billing_address_id`: the table, in some role.
    InRole,
    /// `address_id`.
    Plain,
}

impl Naming {
    pub fn of(tables: &[String]) -> Self {
        let firsts =
            tables.iter().map(|table| words(table)).filter(|words| words.len() > 1).map(|words| words[0].clone());
        // A table of that very name makes it a parent's name, as `order` is in `order_items`.
        let is_table = |word: &String| tables.iter().any(|table| words(table) == [word.clone()]);
        let common =
            firsts.counts().into_iter().find(|(word, count)| *count * 10 >= tables.len() * 8 && !is_table(word));
        Self { prefix: common.map(|(word, _)| word) }
    }

    /// A table's name and key, made ready for comparing with many columns.
    pub fn target(&self, table: &str, key: &str) -> Target {
        let (stem, key) = (self.stem(table), words(key).concat());
        let name = stem.concat();
        let mut forms = vec![format!("{name}id"), format!("{name}{key}"), format!("id{name}")];
        // As `item_id` is for `order_items`. A bare `id` could be anybody's, and a borrowed `order_id` is the order's.
        if key.strip_suffix("id").is_some_and(|word| stem.last().is_some_and(|last| last == word)) {
            forms.push(key);
        }
        Target { stem, name, forms }
    }

    /// Whether the child's name has the parent's in it, as `order_items` has `orders`.
    pub fn named_after(&self, child: &str, parent: &str) -> bool {
        let (child, parent) = (self.stem(child), self.stem(parent).concat());
        child.concat() != parent && (0..child.len()).any(|start| child[start..].concat().starts_with(&parent))
    }

    /// Whether a value such as `Order`, `App\Models\Order` or `orders` names the table.
    pub fn names(&self, value: &str, table: &str) -> bool {
        let last = value.rsplit(['\\', ':', '.']).next().unwrap_or(value);
        self.stem(last).concat() == self.stem(table).concat()
    }

    fn stem(&self, table: &str) -> Vec<String> {
        let mut words = words(table);
        if words.len() > 1 && self.prefix.as_ref() == words.first() {
            words.remove(0);
        }
        words
    }
}

pub struct Target {
    stem: Vec<String>,
    name: String,
    /// The names of a column that refers to it, without breaks between their words.
    forms: Vec<String>,
}

impl Target {
    /// How a column, given as its [`words`], refers to this table. It is asked of every column for every table.
    pub fn mention(&self, column: &[String]) -> Option<Mention> {
        let column = if column.first()? == "fk" { &column[1..] } else { column };
        let has_form = |words: &[String]| self.forms.iter().any(|form| spells(words, form));
        let (last, rest) = column.split_last()?;
        let reordered =
            last == "id" && rest.len() == self.stem.len() && self.stem.iter().all(|word| rest.contains(word));
        if has_form(column) || spells(column, &self.name) || reordered {
            return Some(Mention::Plain);
        }
        (1..column.len()).any(|start| has_form(&column[start..])).then_some(Mention::InRole)
    }
}

fn spells(words: &[String], name: &str) -> bool {
    words.iter().try_fold(name, |rest, word| rest.strip_prefix(word.as_str())) == Some("")
}

/// A name's words, in lower case and in the singular: `OrderItems` and `order_items` are `order`, `item`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once('_').chain(name.chars()).tuple_windows() {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push('_');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced.split('_').filter(|word| !word.is_empty()).map(singular).collect()
}

fn singular(word: &str) -> String {
    const ENDINGS: [(&str, &str); 11] = [
        ("people", "person"),
        ("sses", "ss"),
        ("tuses", "tus"),
        ("xes", "x"),
        ("ches", "ch"),
        ("shes", "sh"),
        ("ies", "y"),
        // So that `movie` meets `movies`.
        ("ie", "y"),
        ("ss", "ss"),
        ("us", "us"),
        ("s", ""),
    ];
    let changed = ENDINGS.iter().find_map(|(plural, one)| Some(format!("{}{one}", word.strip_suffix(plural)?)));
    changed.filter(|word| !word.is_empty()).unwrap_or_else(|| word.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mention(column: &str, table: &str, key: &str) -> Option<Mention> {
        let naming = Naming::of(&["app_posts", "app_users", "app_tags"].map(String::from));
        naming.target(table, key).mention(&words(column))
    }

    #[test]
    fn a_column_names_a_table_in_the_usual_ways() {
        for (column, table, key) in [
            ("category_id", "categories", "id"),
            ("address_id", "addresses", "id"),
            ("OrderItemID", "order_items", "id"),
            ("hostid", "hosts", "hostid"),
            ("post_id", "app_posts", "ID"),
            ("local_graph_id", "graph_local", "id"),
            ("id_order", "orders", "id"),
            ("country_code", "countries", "code"),
        ] {
            assert_eq!(mention(column, table, key), Some(Mention::Plain), "{column} to {table}");
        }
        assert_eq!(mention("comment_post_ID", "app_posts", "ID"), Some(Mention::InRole));
    }

    #[test]
    fn a_shared_ending_or_a_bare_key_is_no_mention() {
        assert_eq!(mention("ghost_id", "hosts", "id"), None);
        assert_eq!(mention("id", "hosts", "id"), None);
        assert_eq!(mention("host_template_id", "hosts", "id"), None);
    }

    #[test]
    fn a_parents_name_on_all_its_children_is_no_prefix() {
        let naming = Naming::of(&["orders", "order_a", "order_b", "order_c", "order_d"].map(String::from));
        assert!(naming.named_after("order_a", "orders"));
    }
}
