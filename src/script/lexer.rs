//! Script text to tokens.

use crate::Number;
use crate::input::quoted;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(Number),
    Text(&'a str),
    Name(&'a str),
    Symbol(&'a str),
    End,
}

impl Token<'_> {
    pub fn describe(self) -> String {
        match self {
            Self::Number(number) => quoted(&number.to_f64().to_string()),
            Self::Text(text) => quoted(&format!("'{text}'")),
            Self::Name(text) | Self::Symbol(text) => quoted(text),
            Self::End => "the end".into(),
        }
    }
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Takes the first token off `rest`.
pub(super) fn next<'a>(rest: &mut &'a str) -> Result<Token<'a>, String> {
    let text = rest.trim_start();
    let Some(first) = text.chars().next() else { return Ok(Token::End) };
    let (token, length) = match first {
        '\'' | '"' => {
            let length = text[1..].find(first).ok_or_else(|| format!("the text {} is not closed", quoted(text)))?;
            (Token::Text(&text[1..=length]), length + 2)
        }
        '0'..='9' => number(text)?,
        _ if is_name_part(first) || first == '@' => {
            let length = text.trim_start_matches('@').trim_start_matches(is_name_part).len();
            let name = &text[..text.len() - length];
            if name.ends_with('@') {
                return Err("`@` must be followed by a key".into());
            }
            (Token::Name(name), name.len())
        }
        _ => {
            let length = match text.as_bytes() {
                [b'.', b'.', ..] | [b'&', b'&', ..] | [b'|', b'|', ..] => 2,
                [b'=' | b'!' | b'<' | b'>' | b':' | b'+' | b'-' | b'*' | b'/', b'=', ..] => 2,
                _ if "+-*/&|^~!<>=?:()[];,.".contains(first) => 1,
                [b'{' | b'}', ..] => return Err("a script names a key without braces".into()),
                _ => return Err(format!("`{first}` has no meaning in a script")),
            };
            (Token::Symbol(&text[..length]), length)
        }
    };
    *rest = &text[length..];
    Ok(token)
}

fn number(text: &str) -> Result<(Token<'_>, usize), String> {
    let bytes = text.as_bytes();
    let is_hex = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let belongs = |at: usize| match bytes[at] {
        b'.' => bytes.get(at + 1) != Some(&b'.'),
        b'+' | b'-' => !is_hex && matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    let word = &text[..(1..bytes.len()).find(|&at| !belongs(at)).unwrap_or(bytes.len())];
    let number = if is_hex {
        u64::from_str_radix(&word[2..], 16).ok().map(|int| Number::Int(int.into()))
    } else {
        Number::parse(word)
    };
    Ok((Token::Number(number.ok_or_else(|| format!("{} is not a number", quoted(word)))?), word.len()))
}
