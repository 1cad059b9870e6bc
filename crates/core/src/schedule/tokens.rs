//! The tokens of the SQL-like notations, `every` and `at`.

use crate::ValidationError;
use crate::error::quote_input;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// Digits, with any periods and colons among them.
    Number(&'a str),
    Word(&'a str),
    Quoted(&'a str),
    Symbol(&'a str),
}

/// A tokenizer, which holds the remaining text.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let text = self.0.trim_start();
        let first = text.chars().next()?;
        let split_while = |predicate: fn(char) -> bool| {
            text.split_at(text.find(|c| !predicate(c)).unwrap_or(text.len()))
        };
        let (token, rest) = if first.is_ascii_digit() || first == '.' {
            let (number, rest) = split_while(|c| c.is_ascii_digit() || c == '.' || c == ':');
            (Token::Number(number), rest)
        } else if first.is_alphabetic() {
            let (word, rest) = split_while(|c| c.is_alphabetic() || c == '_');
            (Token::Word(word), rest)
        } else if let Some((inside, rest)) = text
            .strip_prefix(['\'', '"'])
            .and_then(|text| text.split_once(first))
        {
            (Token::Quoted(inside), rest)
        } else {
            let (symbol, rest) = text.split_at(first.len_utf8());
            (Token::Symbol(symbol), rest)
        };
        self.0 = rest;
        Some(token)
    }
}

impl<'a> Tokens<'a> {
    pub fn peek(mut self) -> Option<Token<'a>> {
        self.next()
    }

    /// Consumes the next token if `convert` returns `Some` for it.
    pub fn accept<T>(&mut self, convert: impl FnOnce(Token<'a>) -> Option<T>) -> Option<T> {
        let mut lookahead = *self;
        let value = convert(lookahead.next()?)?;
        *self = lookahead;
        Some(value)
    }

    /// Consumes the next token if it is the word or symbol `expected`, ignoring case.
    pub fn accept_keyword(&mut self, expected: &str) -> bool {
        let is_expected = |token| matches!(token, Token::Word(text) | Token::Symbol(text) if text.eq_ignore_ascii_case(expected));
        self.accept(|token| is_expected(token).then_some(()))
            .is_some()
    }

    pub fn accept_quoted(&mut self) -> Option<&'a str> {
        self.accept(|token| match token {
            Token::Quoted(text) => Some(text),
            _ => None,
        })
    }

    pub fn build_expected_error(self, expected: &str) -> ValidationError {
        ValidationError::new(match self.0.trim() {
            "" => format!("Expected {expected}, but the text ends."),
            rest => format!("Expected {expected}, but found {}.", quote_input(rest)),
        })
    }

    /// Returns an error if any text remains. `subject` names what was parsed, for the message.
    pub fn expect_end(self, subject: &str) -> Result<(), ValidationError> {
        match self.0.trim() {
            "" => Ok(()),
            rest => Err(ValidationError::new(format!(
                "Unexpected {} after {subject}.",
                quote_input(rest)
            ))),
        }
    }
}
