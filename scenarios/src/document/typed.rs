//! Turns nodes into the schema's types, so that every error carries the place that caused it.

use super::{Node, Value};
use crate::Problem;
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor,
    value::{SeqDeserializer, StrDeserializer},
};
use serde_json::Value as Json;

impl Node {
    pub fn typed<'de, T: Deserialize<'de>>(&'de self) -> Result<T, Problem> {
        T::deserialize(self).map_err(|problem| problem.at(self.place()))
    }

    fn mismatch(&self, expected: &str) -> Problem {
        let found = match &self.value {
            Value::Null => "nothing".to_owned(),
            Value::Plain(_, text) | Value::Text(text) => format!("`{}`", text.chars().take(40).collect::<String>()),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a map".to_owned(),
        };
        self.problem(format_args!("expected {expected}, found {found}"))
    }

    /// Text counts too, because a template renders to text.
    fn number(&self) -> Option<f64> {
        match &self.value {
            Value::Plain(plain, _) => plain.as_f64(),
            Value::Text(text) => text.trim().parse().ok().filter(|number: &f64| number.is_finite()),
            _ => None,
        }
    }
}

impl<'de> IntoDeserializer<'de, Problem> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.value {
            Value::Null => visitor.visit_unit(),
            Value::Plain(plain, _) => plain.deserialize_any(visitor).map_err(Problem::new),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
        .map_err(|problem| problem.at(self.place()))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if matches!(self.value, Value::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let help = "put it in quotes: YAML reads a value that starts with `{` or `[` as a map or a list";
        visitor.visit_borrowed_str(self.as_text().ok_or_else(|| self.mismatch("text").help(help))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.as_text().map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes") => visitor.visit_bool(true),
            Some("false" | "no") => visitor.visit_bool(false),
            _ => Err(self.mismatch("`true` or `false`")),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let exact = if let Value::Plain(Json::Number(number), _) = &self.value { number.as_u64() } else { None };
        let whole =
            || self.number().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as u64);
        visitor.visit_u64(exact.or_else(whole).ok_or_else(|| self.mismatch("a whole number, 0 or more"))?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.number().ok_or_else(|| self.mismatch("a number"))?)
    }

    /// One value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let items = match &self.value {
            Value::List(items) => items.as_slice(),
            Value::Null => &[],
            _ => std::slice::from_ref(self),
        };
        visitor.visit_seq(SeqDeserializer::new(items.iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if !matches!(self.value, Value::Map(_) | Value::Null) {
            return Err(self.mismatch("a map").help("write `key: value` pairs here"));
        }
        visitor.visit_map(Entries { entries: self.entries(), value: self }).map_err(|problem| problem.at(self.place()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let name = self.as_text().ok_or_else(|| self.mismatch(&format!("one of {}", names.join(", "))))?;
        visitor.visit_enum(StrDeserializer::new(name)).map_err(|problem: Problem| problem.at(self.place()))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

struct Entries<'de, I> {
    entries: I,
    value: &'de Node,
}

impl<'de, I: Iterator<Item = (&'de String, &'de Node)>> MapAccess<'de> for Entries<'de, I> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Problem> {
        let Some((key, value)) = self.entries.next() else { return Ok(None) };
        self.value = value;
        seed.deserialize(StrDeserializer::new(key)).map(Some).map_err(|problem: Problem| problem.at(&value.key_origin))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        seed.deserialize(self.value).map_err(|problem| problem.at(self.value.place()))
    }
}
