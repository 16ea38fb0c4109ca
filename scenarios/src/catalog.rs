//! The bundled table of hosted models: their prices and their limits.

use crate::Price;
use std::cmp::Ordering;

/// Sorted by name, so that it is searched where it lies. `scripts/update-prices` writes it.
const TABLE: &str = include_str!("catalog.csv");

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Facts {
    pub price: Option<Price>,
    /// The price of a whole call whose input has more than this many tokens.
    pub long_price: Option<(u64, Price)>,
    /// The most tokens that a request may hold.
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    /// Words, each a [`Trait`] or `no-` and a reasoning effort.
    pub traits: &'static str,
}

/// What sets a model apart from the others behind its API.
#[derive(Debug, Clone, Copy)]
pub enum Trait {
    NoReasoning,
    /// It takes a number of thinking tokens instead of an effort.
    ThinkingBudget,
    /// It reasons only when asked to.
    Rests,
    /// It refuses a temperature; on OpenAI's APIs, only while it reasons.
    NoTemperature,
    /// It still calls tools when its reply is held to a schema.
    SchemaWithTools,
    /// Chat Completions does not serve it.
    NoChat,
    /// Chat Completions does not let it both reason and call tools.
    NoChatTools,
}

impl Facts {
    /// The price of a call with `input` tokens.
    pub fn price_at(&self, input: u64) -> Option<Price> {
        self.long_price.filter(|(above, _)| input > *above).map(|(_, price)| price).or(self.price)
    }

    pub fn has(&self, wanted: Trait) -> bool {
        let wanted = match wanted {
            Trait::NoReasoning => "no-reasoning",
            Trait::ThinkingBudget => "thinking-budget",
            Trait::Rests => "rests",
            Trait::NoTemperature => "no-temperature",
            Trait::SchemaWithTools => "schema-with-tools",
            Trait::NoChat => "no-chat",
            Trait::NoChatTools => "no-chat-tools",
        };
        self.traits.split(' ').any(|word| word == wanted)
    }

    pub fn refuses_effort(&self, effort: &str) -> bool {
        self.traits.split(' ').any(|word| word.strip_prefix("no-") == Some(effort))
    }
}

/// `provider` is a built-in provider's name.
pub fn facts(provider: &str, model: &str) -> Facts {
    let row = |model| find(&format!("{provider}/{model}"));
    let Some(row) = row(model).or_else(|| row(undated(model)?)) else { return Facts::default() };
    let mut cells = row.split(',');
    let [window, output, traits, price @ .., above, a, b, c, d]: [&str; 12] =
        std::array::from_fn(|_| cells.next().unwrap_or_default());
    Facts {
        price: read_price(price),
        long_price: above.parse().ok().zip(read_price([a, b, c, d])),
        context_window: window.parse().ok(),
        max_output_tokens: output.parse().ok(),
        traits,
    }
}

/// For a model that is named without its provider: that provider, and its facts.
pub fn of_any_maker(model: &str) -> Option<(&'static str, Facts)> {
    let model = model.rsplit('/').next()?;
    ["openai", "anthropic", "gemini"]
        .into_iter()
        .map(|maker| (maker, facts(maker, model)))
        .find(|(_, facts)| facts.price.is_some())
}

fn read_price(cells: [&str; 4]) -> Option<Price> {
    let [input, output, cache_read, cache_write] = cells.map(|cell| cell.parse().ok());
    Some(Price { input: input?, output: output?, cache_read, cache_write })
}

/// The rest of the row for `name`. The header's `#` sorts before every name.
fn find(name: &str) -> Option<&'static str> {
    let mut rows = TABLE;
    while !rows.is_empty() {
        let start = rows[..rows.floor_char_boundary(rows.len() / 2)].rfind('\n').map_or(0, |end| end + 1);
        let (row, later) = rows[start..].split_once('\n')?;
        let (key, cells) = row.split_once(',').unwrap_or((row, ""));
        rows = match name.cmp(key) {
            Ordering::Less => &rows[..start],
            Ordering::Equal => return Some(cells),
            Ordering::Greater => later,
        };
    }
    None
}

/// The model that `snapshot` is a dated version of.
fn undated(snapshot: &str) -> Option<&str> {
    ["-20##-##-##", "-20######"].into_iter().find_map(|shape| {
        let (model, date) = snapshot.split_at_checked(snapshot.len().checked_sub(shape.len())?)?;
        let fits = |(byte, wanted): (u8, u8)| if wanted == b'#' { byte.is_ascii_digit() } else { byte == wanted };
        date.bytes().zip(shape.bytes()).all(fits).then_some(model)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_and_has_a_price() {
        for row in TABLE.lines().filter(|row| !row.starts_with('#')) {
            let (provider, model) = row.split(',').next().unwrap().split_once('/').unwrap();
            assert!(facts(provider, model).price.is_some_and(|price| price.input > 0.0 && price.output > 0.0), "{row}");
        }
    }

    #[test]
    fn a_snapshot_resolves_and_a_similar_name_does_not() {
        for (provider, model, date) in [
            ("openai", "gpt-5-mini", "2025-08-07"),
            ("anthropic", "claude-haiku-4-5", "20251001"),
            ("anthropic", "claude-sonnet-4-5", "20250929"),
        ] {
            let known = facts(provider, model);
            assert!(known.price.unwrap().cache_read.is_some() && known.context_window > known.max_output_tokens);
            assert_eq!(facts(provider, &format!("{model}-{date}")), known);
            for other in [&format!("{model}-pro"), &format!("{model}-12345678"), &model[..model.len() - 1], "é", ""] {
                assert_eq!(facts(provider, other), Facts::default(), "{other}");
            }
            assert_eq!(facts("lab", model), Facts::default());
        }
    }

    #[test]
    fn a_long_call_has_the_higher_price() {
        let known = facts("gemini", "gemini-2.5-pro");
        assert_eq!([200_000, 200_001].map(|input| known.price_at(input).unwrap().input), [1.25, 2.5]);
    }
}
