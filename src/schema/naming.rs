//! Guesses from the names of tables and columns which table a column refers to.

use itertools::Itertools;

/// The naming convention that a schema's tables follow.
#[derive(Debug, Default)]
pub struct NamingConvention {
    /// The first word of nearly every table, as `wp` is in `wp_posts`.
    prefix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameMatch {
    /// The column names the table with a role before it, as in `billing_address_id`.
    WithRole,
    /// The column names only the table, as in `address_id`.
    Direct,
}

impl NamingConvention {
    pub fn of(tables: &[String]) -> Self {
        let first_words =
            tables.iter().map(|table| words(table)).filter(|words| words.len() > 1).map(|words| words[0].clone());
        // If a table has exactly that name, the word is a parent's name and not a prefix, as `order` is in
        // `order_items`.
        let is_table = |word: &String| tables.iter().any(|table| words(table) == [word.clone()]);
        let common =
            first_words.counts().into_iter().find(|(word, count)| *count * 10 >= tables.len() * 8 && !is_table(word));
        Self { prefix: common.map(|(word, _)| word) }
    }

    /// Prepares a table's name and key for comparison with many columns.
    pub fn target(&self, table: &str, key: &str) -> ParentNames {
        let (stem, key) = (self.stem(table), words(key).concat());
        let name = stem.concat();
        let mut forms = vec![format!("{name}id"), format!("{name}{key}"), format!("id{name}")];
        // The key's own name counts if it is named after the table, as `item_id` is for `order_items`. A plain `id`
        // could refer to any table, and a key named `order_id` refers to the order.
        if key.strip_suffix("id").is_some_and(|word| stem.last().is_some_and(|last| last == word)) {
            forms.push(key);
        }
        ParentNames { stem, name, forms }
    }

    /// Whether the child's name contains the parent's, as `order_items` contains `orders`.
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

pub struct ParentNames {
    stem: Vec<String>,
    name: String,
    /// The names that a column referring to the table may have, with no separators between their words.
    forms: Vec<String>,
}

impl ParentNames {
    /// How a column's name, given as its [`words`], refers to this table. It must be fast, because it is called for
    /// every pair of a column and a table.
    pub fn match_column(&self, column: &[String]) -> Option<NameMatch> {
        let column = if column.first()? == "fk" { &column[1..] } else { column };
        let has_form = |words: &[String]| self.forms.iter().any(|form| joins_to(words, form));
        let (last, rest) = column.split_last()?;
        let reordered =
            last == "id" && rest.len() == self.stem.len() && self.stem.iter().all(|word| rest.contains(word));
        if has_form(column) || joins_to(column, &self.name) || reordered {
            return Some(NameMatch::Direct);
        }
        (1..column.len()).any(|start| has_form(&column[start..])).then_some(NameMatch::WithRole)
    }
}

fn joins_to(words: &[String], name: &str) -> bool {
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
        // This gives `movie` and `movies` the same form.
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

    fn name_match(column: &str, table: &str, key: &str) -> Option<NameMatch> {
        let naming = NamingConvention::of(&["app_posts", "app_users", "app_tags"].map(String::from));
        naming.target(table, key).match_column(&words(column))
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
            assert_eq!(name_match(column, table, key), Some(NameMatch::Direct), "{column} to {table}");
        }
        assert_eq!(name_match("comment_post_ID", "app_posts", "ID"), Some(NameMatch::WithRole));
    }

    #[test]
    fn a_shared_ending_or_a_plain_id_does_not_match() {
        assert_eq!(name_match("ghost_id", "hosts", "id"), None);
        assert_eq!(name_match("id", "hosts", "id"), None);
        assert_eq!(name_match("host_template_id", "hosts", "id"), None);
    }

    #[test]
    fn a_parents_name_on_all_its_children_is_not_a_prefix() {
        let naming = NamingConvention::of(&["orders", "order_a", "order_b", "order_c", "order_d"].map(String::from));
        assert!(naming.named_after("order_a", "orders"));
    }
}
