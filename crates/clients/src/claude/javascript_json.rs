//! JSON as `JSON.stringify(value, null, 1)` writes it after `JSON.parse`.

use serde_json::Value;

pub(super) fn stringify(value: &Value) -> String {
    let mut text = String::new();
    write(&mut text, value, 0);
    text
}

fn write(text: &mut String, value: &Value, depth: usize) {
    let (brackets, mut members): (_, Vec<_>) = match value {
        Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Value::Object(fields) => (['{', '}'], fields.iter().map(|(k, v)| (Some(k), v)).collect()),
        Value::Number(number) => {
            let double = number.as_f64().unwrap_or_default();
            return text.push_str(ryu_js::Buffer::new().format(double));
        }
        _ => return text.push_str(&value.to_string()),
    };
    // An object keeps its keys in order, but those that look like array indexes go first.
    members.sort_by_key(|(key, _)| key.and_then(|key| array_index(key)).unwrap_or(u32::MAX));
    let new_line = |text: &mut String, depth| text.extend(["\n", &" ".repeat(depth)]);
    text.push(brackets[0]);
    for (position, (key, member)) in members.iter().enumerate() {
        text.extend((position > 0).then_some(','));
        new_line(text, depth + 1);
        text.extend(key.map(|key| format!("{}: ", Value::from(key.as_str()))));
        write(text, member, depth + 1);
    }
    if !members.is_empty() {
        new_line(text, depth);
    }
    text.push(brackets[1]);
}

fn array_index(key: &str) -> Option<u32> {
    key.parse().ok().filter(|index: &u32| index.to_string() == key)
}
