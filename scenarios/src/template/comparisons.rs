//! Compares text with numbers and booleans by its value. A table's cells and models' replies are text, and to the engine
//! every text is greater than every number.

use super::{
    guard::{Edit, children, edited, insertion, nesting},
    limits::weigh,
};
use minijinja::{
    Error, ErrorKind, State, Value,
    machinery::{Span, Token, parse, tokenize},
    syntax::SyntaxConfig,
    value::ValueKind,
};
use serde_json::Value as Json;

/// Has each comparison in `source` made by the filter [`compared`].
pub fn by_value(source: String) -> Result<String, Error> {
    let tokens: Vec<_> = tokenize(&source, false, SyntaxConfig::default()).collect::<Result<_, _>>()?;
    if !tokens.iter().any(|(token, _)| is_operator(token)) {
        return Ok(source);
    }
    let tree = serde_json::to_value(parse(&source, "", SyntaxConfig::default())?).unwrap_or_default();
    let (mut unvisited, mut edits) = (vec![&tree], Vec::new());
    while let Some(part) = unvisited.pop() {
        edits.extend(rewrite(part, &tokens, &source));
        unvisited.extend(children(part));
    }
    Ok(edited(&source, edits))
}

fn is_operator(token: &Token) -> bool {
    use Token::*;
    matches!(token, Eq | Ne | Lt | Lte | Gt | Gte | Ident("in"))
}

/// If `node` is a comparison, turns its `a < b` into `([a, "<", b]|compared)`.
fn rewrite(node: &Json, tokens: &[(Token, Span)], source: &str) -> Vec<Edit> {
    let is_listed = node[0]["op"] == "In" && ["List", "Tuple"].iter().any(|kind| node[0]["right"]["expr"] == *kind);
    let is_single = ["Eq", "Ne", "Lt", "Lte", "Gt", "Gte"].iter().any(|op| node[0]["op"] == *op);
    if !(is_listed || is_single || is_chain(&node[0])) {
        return Vec::new();
    }
    // Its span starts at the token before it.
    let [before, end] = ["start_offset", "end_offset"].map(|key| node[1][key].as_u64().unwrap_or(0) as u32);
    let own = &tokens[tokens.partition_point(|(_, span)| span.start_offset <= before)..];
    let own = &own[..own.partition_point(|(_, span)| span.end_offset <= end)];
    let (start, end) = (own.first().map_or(end, |(_, span)| span.start_offset) as usize, end as usize);
    let (mut edits, mut depth) = (vec![insertion(start, "([")], 0);
    for (at, (token, span)) in own.iter().enumerate() {
        use Token::*;
        depth += nesting(token);
        let first = match &own[..at] {
            _ if depth > 0 || !is_operator(token) => continue,
            // A test, or a field, of that name.
            [.., (Ident("is") | Dot, _)] | [.., (Ident("is"), _), (Ident("not"), _)] => continue,
            [.., (Ident("not"), not)] => not,
            _ => span,
        };
        let operator = first.start_offset as usize..span.end_offset as usize;
        edits.push((operator.clone(), format!(", {:?}, ", &source[operator])));
    }
    edits.push(insertion(end, "]|compared)"));
    edits
}

fn is_chain(node: &Json) -> bool {
    node["ops"].as_array().is_some_and(|ops| ops.iter().all(|op| op["op"] != "In" && op["op"] != "NotIn"))
}

/// `chain` is values, with an operator between each two.
pub fn compared(state: &State, chain: Vec<Value>) -> Result<bool, Error> {
    let mut holds = true;
    for link in chain.windows(3).step_by(2) {
        let (left, operator, right) = (&link[0], link[1].as_str().unwrap_or_default(), &link[2]);
        holds &= match operator.strip_suffix("in") {
            Some(negation) => {
                let is_in = right
                    .try_iter()?
                    .try_fold(false, |is_in, item| Ok::<_, Error>(is_in || compare(state, left, "==", &item)?))?;
                is_in == negation.is_empty()
            }
            None => compare(state, left, operator, right)?,
        };
    }
    Ok(holds)
}

fn compare(state: &State, left: &Value, operator: &str, right: &Value) -> Result<bool, Error> {
    if left.is_undefined() || right.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    if left.kind() == right.kind() {
        weigh(state, left)?;
    }
    state
        .consume_fuel([left, right].iter().filter_map(|side| side.as_str()).map(|text| text.len() as u64 / 64).sum())?;
    let is_order = !matches!(operator, "==" | "!=");
    let (left, right) = match number(left).zip(number(right)) {
        // `007` and `7` are different texts.
        Some(numbers) if is_order || left.kind() != right.kind() => numbers,
        _ => (like(left, right, is_order)?, like(right, left, is_order)?),
    };
    Ok(match operator {
        "==" => left == right,
        "!=" => left != right,
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        _ => left >= right,
    })
}

/// `value` as it is compared with `other`, when they are not both numbers.
fn like(value: &Value, other: &Value, is_order: bool) -> Result<Value, Error> {
    match (value.as_str(), other.kind()) {
        (Some(text), ValueKind::Bool) => Ok(truth(text).map_or_else(|| value.clone(), Value::from)),
        (Some(text), ValueKind::Number) if is_order => {
            let text = String::from_iter(text.chars().take(40));
            let fix = "give the task a plain number there, or the step an `output` schema";
            Err(Error::new(
                ErrorKind::InvalidOperation,
                format!("{text:?} is compared with {other}, and is no number; {fix}"),
            ))
        }
        _ => Ok(value.clone()),
    }
}

fn number(value: &Value) -> Option<Value> {
    let Some(text) = value.as_str().map(str::trim) else { return value.is_number().then(|| value.clone()) };
    let real = || text.parse::<f64>().ok().filter(|real| real.is_finite()).map(Value::from);
    text.parse::<i128>().ok().map(Value::from).or_else(real)
}

pub fn truth(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 3]| words.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    is_any(["true", "yes", "1"]).then_some(true).or(is_any(["false", "no", "0"]).then_some(false))
}

#[cfg(test)]
mod tests {
    use crate::{Node, Scope, Template};

    fn holds(condition: &str) -> Result<bool, String> {
        let task = minijinja::context! { n => "9", big => " 100\n", code => "007", hard => "FALSE", word => "nine", all => vec![9] };
        let condition = Template::condition(&Node::parse("test", &format!("{condition:?}")).unwrap()).unwrap();
        condition.holds(&Scope::default().with("task", task)).map_err(|problem| problem.message)
    }

    #[test]
    fn text_is_compared_by_its_value() {
        for condition in [
            "task.n < 50 and task.big > task.n and task.n == 9.0 and not task.n != 9",
            "1 < task.n <= 9 and (task.n) >= (4 + 5) and -1 < task.n|trim",
            "task.code == 7 and task.code != '7' and task.word != 9 and task.word > 'five'",
            "task.hard == false and task.hard != true and true == (task.n > 1)",
            "task.n in [1, 9] and task.n not in [1, 2] and 'in' in task.word and 9 in task.all",
            "2 * 4 < task.n and task.n > 2 * 4 and 2 * 3 == 3 * 2 and [task.n > 10, 1 == 1] == [false, true]",
            "9 is in task.all == true and none != task.n and (1 if task.n > 10 else 2) == 2",
        ] {
            assert_eq!(holds(condition), Ok(true), "{condition}");
        }
        assert!(holds("task.word > 5").unwrap_err().contains("\"nine\" is compared with 5"));
        assert!(holds("task.m == 5").unwrap_err().contains("`task.m` is not defined"));
    }
}
