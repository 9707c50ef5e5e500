//! `--sort-by`.

use std::cmp::Ordering;

use kubefn_core::jsonpath::JsonPath;
use kubefn_core::quantity::Quantity;
use serde_json::Value;

#[derive(PartialEq, PartialOrd)]
enum Key {
    Missing,
    Number(f64),
    Text(Vec<Chunk>),
}

/// Runs of digits compare as numbers, and come before other text.
#[derive(PartialEq, PartialOrd)]
enum Chunk {
    Digits { length: usize, digits: String, zeros: usize },
    Other(char),
}

/// Sorts by the path within `object_of` each item. Text compares as quantities if all of it is one.
pub fn sort(items: Vec<Value>, path: &str, object_of: fn(&Value) -> &Value) -> Result<Vec<Value>, String> {
    let parsed = JsonPath::parse_relaxed(path)?;
    let first = |item| {
        Ok(parsed
            .find(object_of(item))?
            .concat()
            .into_iter()
            .next()
            .map(|found| found.into_owned())
            .filter(|found| !found.is_null()))
    };
    let values: Vec<Option<Value>> = items.iter().map(first).collect::<Result<_, String>>()?;
    if items.len() > 1 && values.iter().all(Option::is_none) {
        return Err(format!("couldn't find any field with path {path:?} in the list of objects"));
    }
    let quantities = values.iter().flatten().all(|value| Quantity::from_json(value).is_ok());
    let key = |value: Option<Value>| match value {
        None => Ok(Key::Missing),
        Some(value) if quantities => Quantity::from_json(&value).map(|quantity| Key::Number(quantity.to_f64())),
        Some(Value::Number(number)) => Ok(Key::Number(number.as_f64().unwrap_or_default())),
        Some(Value::String(text)) => Ok(Key::Text(chunks(&text))),
        Some(other) => {
            Err(format!("Field {path} is {}, which is an unsortable type", kubefn_core::json::type_name(&other)))
        }
    };
    let mut keyed: Vec<_> =
        values.into_iter().map(key).collect::<Result<Vec<_>, _>>()?.into_iter().zip(items).collect();
    keyed.sort_by(|(a, _), (b, _)| a.partial_cmp(b).unwrap_or(Ordering::Equal));
    // kubectl's comparison calls each missing value the lesser, which reverses those.
    let missing = keyed.iter().take_while(|(key, _)| *key == Key::Missing).count();
    keyed[..missing].reverse();
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}

fn chunks(mut text: &str) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    while let Some(first) = text.chars().next() {
        let (run, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let digits = run.trim_start_matches('0');
        chunks.push(match run {
            "" => Chunk::Other(first),
            _ => Chunk::Digits { length: digits.len(), digits: digits.into(), zeros: run.len() - digits.len() },
        });
        text = if run.is_empty() { &text[first.len_utf8()..] } else { rest };
    }
    chunks
}
