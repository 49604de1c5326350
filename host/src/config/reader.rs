//! Typed values out of nodes. A read that fails notes a problem and gives `None`, so that one pass
//! finds every mistake.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt::Display,
    ops::RangeInclusive,
};

use serde_json::{Map, Number, Value};

use super::{
    document::{Field, Kind, Node},
    problem::Problem,
    spelling::{closest, did_you_mean, quote, same},
    variables::{Unexpandable, Variables},
};
use crate::Severity;

/// Of each severity, for one entry or other part of the file.
const MAX_PROBLEMS: usize = 50;

/// Reads one part of the file, such as an entry or a route.
pub(super) struct Reader<'a> {
    pub variables: &'a Variables<'a>,
    /// The id of its errors' findings.
    id: &'static str,
    /// A variable need not be set for something that is disabled.
    pub is_disabled: bool,
    pub problems: Vec<Problem>,
    errors: usize,
    warnings: usize,
    /// The values of the secret-looking variables that were used.
    pub secrets: Vec<String>,
    /// Each string that holds one of those, and how to show it.
    masked: HashMap<String, String>,
}

/// An object's fields, sorted into the keys that were expected and the others.
pub(super) struct Fields<'n> {
    known: Vec<(&'static str, &'n Node)>,
    pub others: Vec<&'n Field>,
}

impl<'n> Fields<'n> {
    /// A key's value. `null` counts as absent.
    pub(super) fn get(&self, key: &str) -> Option<&'n Node> {
        self.get_or_null(key).filter(|node| !matches!(node.kind, Kind::Null))
    }

    pub(super) fn get_or_null(&self, key: &str) -> Option<&'n Node> {
        self.known.iter().find(|(known, _)| *known == key).map(|(_, node)| *node)
    }
}

impl<'a> Reader<'a> {
    pub(super) fn new(variables: &'a Variables<'a>, id: &'static str) -> Self {
        let (problems, secrets, masked) = Default::default();
        Self { variables, id, is_disabled: false, problems, errors: 0, warnings: 0, secrets, masked }
    }

    pub(super) fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub(super) fn error(&mut self, at: usize, message: impl Into<String>, hint: impl Into<String>) {
        self.errors += 1;
        if self.errors <= MAX_PROBLEMS {
            self.problems.push(Problem::new(self.id, Severity::Error, at, message, hint));
        }
    }

    pub(super) fn warn(&mut self, id: &'static str, at: usize, message: impl Into<String>, hint: impl Into<String>) {
        self.warnings += 1;
        if self.warnings <= MAX_PROBLEMS {
            self.problems.push(Problem::new(id, Severity::Warning, at, message, hint));
        }
    }

    /// An error in what a value refers to. The value itself is good, and [`has_errors`](Self::has_errors) stays false.
    pub(super) fn dangling(&mut self, id: &'static str, at: usize, message: String, hint: String) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(Problem::new(id, Severity::Error, at, message, hint));
        }
    }

    /// Gives the errors of `read` an id of their own.
    pub(super) fn under<T>(&mut self, id: &'static str, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.id, id);
        let value = read(self);
        self.id = outer;
        value
    }

    /// Notes that `node` is not `wanted`.
    pub(super) fn expected<T>(&mut self, node: &Node, wanted: impl Display) -> Option<T> {
        self.error(node.at(), format!("expected {wanted}, found {}", node.type_name()), format!("Write {wanted}."));
        None
    }

    pub(super) fn repeated(&mut self, field: &Field) {
        self.error(field.at, format!("the key {} is given twice", quote(&field.key)), "Keep one of the two.");
    }

    /// Warns of a key that means nothing here.
    pub(super) fn unknown_key<'k>(&mut self, field: &Field, known: impl IntoIterator<Item = &'k str>) {
        let hint = closest(&field.key, known).map_or_else(|| "It has no effect. Remove it.".to_owned(), did_you_mean);
        self.warn("unknown_key", field.at, format!("unknown key {}", quote(&field.key)), hint);
    }

    /// An object's fields as written, for one whose keys are the user's own.
    pub(super) fn members<'n>(&mut self, node: &'n Node) -> Option<Vec<&'n Field>> {
        let Kind::Object(fields) = &node.kind else { return self.expected(node, "an object") };
        let mut seen = BTreeSet::new();
        let (first, repeats): (Vec<_>, Vec<_>) = fields.iter().partition(|field| seen.insert(field.key.as_str()));
        repeats.into_iter().for_each(|field| self.repeated(field));
        Some(first)
    }

    /// An object's fields, with the `known` keys found in any spelling.
    pub(super) fn fields<'n>(&mut self, node: &'n Node, known: &[&'static str]) -> Option<Fields<'n>> {
        let mut fields = Fields { known: Vec::new(), others: Vec::new() };
        for field in self.members(node)? {
            let exact = known.iter().find(|key| **key == field.key);
            match exact.or_else(|| known.iter().find(|key| same(&field.key, key))) {
                Some(key) if fields.get_or_null(key).is_some() => self.repeated(field),
                Some(key) => fields.known.push((key, &field.value)),
                None => fields.others.push(field),
            }
        }
        Some(fields)
    }

    /// As [`fields`](Self::fields), with a warning for each other key.
    pub(super) fn known_fields<'n>(&mut self, node: &'n Node, known: &[&'static str]) -> Option<Fields<'n>> {
        let fields = self.fields(node, known)?;
        fields.others.iter().for_each(|field| self.unknown_key(field, known.iter().copied()));
        Some(fields)
    }

    /// As [`fields`](Self::fields), with an error for each other key.
    pub(super) fn only_fields<'n>(&mut self, node: &'n Node, known: &[&'static str]) -> Option<Fields<'n>> {
        let fields = self.fields(node, known)?;
        for field in &fields.others {
            let hint = closest(&field.key, known.iter().copied())
                .map_or_else(|| format!("The keys here are {}.", known.join(", ")), did_you_mean);
            self.error(field.at, format!("unknown key {}", quote(&field.key)), hint);
        }
        Some(fields)
    }

    pub(super) fn items<'n>(&mut self, node: &'n Node) -> &'n [Node] {
        match &node.kind {
            Kind::List(items) => items,
            _ => self.expected(node, "an array").unwrap_or_default(),
        }
    }

    /// A string, with its variables filled in.
    pub(super) fn text(&mut self, node: &Node) -> Option<String> {
        let Kind::Text(text) = &node.kind else { return self.expected(node, "a string") };
        if !text.contains("${") {
            return Some(text.clone());
        }
        match self.variables.expand(text) {
            Ok(expanded) => {
                if !expanded.secrets.is_empty() {
                    self.secrets.extend(expanded.secrets);
                    self.masked.insert(trimmed(&expanded.text).to_owned(), expanded.masked);
                }
                Some(expanded.text)
            }
            Err(Unexpandable::Unset(_)) if self.is_disabled => None,
            Err(why) => {
                let (message, hint) = why.explain();
                self.error(node.at(), message, hint);
                None
            }
        }
    }

    pub(super) fn texts(&mut self, node: &Node) -> Vec<String> {
        self.items(node).iter().filter_map(|item| self.text(item)).collect()
    }

    pub(super) fn text_map(&mut self, node: &Node) -> BTreeMap<String, String> {
        let members = self.members(node).unwrap_or_default();
        members.into_iter().filter_map(|field| Some((field.key.clone(), self.text(&field.value)?))).collect()
    }

    /// A trimmed string that is not empty.
    pub(super) fn name(&mut self, node: &Node) -> Option<String> {
        let text = self.text(node)?;
        self.as_name(&text, node.at())
    }

    pub(super) fn as_name(&mut self, text: &str, at: usize) -> Option<String> {
        let name = text.trim();
        let is_invisible = |c: char| c.is_control() || matches!(c, '\u{200B}' | '\u{2060}' | '\u{FEFF}');
        if name.is_empty() {
            self.error(at, "this name is empty", "Write a name.");
        } else if name.contains(is_invisible) {
            self.error(at, format!("the name {} holds an invisible character", quote(name)), "Type it again.");
        } else {
            return Some(name.to_owned());
        }
        None
    }

    /// Trimmed strings, without the empty ones.
    pub(super) fn names(&mut self, node: &Node) -> Vec<String> {
        self.texts(node).iter().map(|text| text.trim().to_owned()).filter(|name| !name.is_empty()).collect()
    }

    pub(super) fn boolean(&mut self, node: &Node) -> Option<bool> {
        let value = match node.kind {
            Kind::Boolean(value) => Some(value),
            Kind::Text(_) => quoted_boolean(&self.text(node)?),
            _ => None,
        };
        value.or_else(|| self.expected(node, "true or false"))
    }

    pub(super) fn number(&mut self, node: &Node) -> Option<f64> {
        let value = match &node.kind {
            Kind::Number(value) => value.as_f64(),
            Kind::Text(_) => quoted_number(&self.text(node)?).and_then(|value| value.as_f64()),
            _ => None,
        };
        value.or_else(|| self.expected(node, "a number"))
    }

    /// A whole number within `range`, which ends below 2^53.
    pub(super) fn integer(&mut self, node: &Node, range: RangeInclusive<u64>) -> Option<u64> {
        let number = self.number(node)?;
        if number.fract() == 0.0 && number >= 0.0 && range.contains(&(number as u64)) {
            return Some(number as u64);
        }
        let hint = format!("Write a whole number from {} to {}.", range.start(), range.end());
        self.error(node.at(), format!("{number} is out of range"), hint);
        None
    }

    /// One of `choices`, in any spelling.
    pub(super) fn word<T: Copy + Display>(&mut self, node: &Node, choices: &[T]) -> Option<T> {
        let written = self.name(node)?;
        let words: Vec<String> = choices.iter().map(T::to_string).collect();
        let choice = words.iter().position(|word| same(&written, word)).map(|index| choices[index]);
        if choice.is_none() {
            let hint = closest(&written, words.iter().map(String::as_str))
                .map_or_else(|| "Use one of those words.".to_owned(), did_you_mean);
            self.error(node.at(), format!("{} is not one of {}", quote(&written), words.join(", ")), hint);
        }
        choice
    }

    /// Any JSON, with its variables filled in.
    pub(super) fn value(&mut self, node: &Node) -> Option<Value> {
        Some(match &node.kind {
            Kind::Null => Value::Null,
            Kind::Boolean(value) => Value::Bool(*value),
            Kind::Number(value) => Value::Number(value.clone()),
            Kind::Text(_) => Value::String(self.text(node)?),
            Kind::List(items) => {
                let values: Vec<_> = items.iter().map(|item| self.value(item)).collect();
                values.into_iter().collect::<Option<_>>()?
            }
            Kind::Object(_) => {
                let members = self.members(node)?;
                let values: Vec<_> = members.iter().map(|it| Some((it.key.clone(), self.value(&it.value)?))).collect();
                Value::Object(values.into_iter().collect::<Option<Map<_, _>>>()?)
            }
        })
    }

    /// Masks the secret-looking variables, however short, in the strings that were read with them.
    pub(super) fn mask(&self, value: &mut Value) {
        match value {
            _ if self.masked.is_empty() => {}
            Value::String(text) => {
                if let Some(masked) = self.masked.get(trimmed(text)) {
                    text.clone_from(masked);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item)),
            Value::Object(fields) => fields.values_mut().for_each(|value| self.mask(value)),
            _ => {}
        }
    }
}

/// What is left of a name or an endpoint once it is tidied.
fn trimmed(text: &str) -> &str {
    text.trim().trim_end_matches('/')
}

pub(super) fn quoted_boolean(text: &str) -> Option<bool> {
    text.trim().to_ascii_lowercase().parse().ok()
}

pub(super) fn quoted_number(text: &str) -> Option<Number> {
    text.trim().parse().ok()
}
