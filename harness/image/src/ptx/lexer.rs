//! PTX text as tokens, and a cursor over them.

use crate::error::Unreadable;

pub type Parsed<T> = Result<T, Unreadable>;

/// How deeply brackets and operators may nest. Real code stays under 10.
const DEEPEST: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// An opcode, a register or any other name.
    Name(&'a str),
    /// A directive, a modifier or a selector, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    /// A string, without its quotes.
    Quoted(&'a str),
    /// `<<` and `>>` come as two.
    Mark(u8),
    End,
}

pub fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// The next token, and the text after it.
#[derive(Clone)]
pub struct Cursor<'a> {
    text: &'a str,
    pub token: Token<'a>,
    /// Where `token` starts.
    pub offset: usize,
    /// Whether `token` is between the comments that LLVM puts around inline assembly.
    pub is_in_assembly: bool,
    end: usize,
    depth: u32,
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, start: usize) -> Self {
        let (token, offset, end) = (Token::End, start, start);
        let mut cursor = Self { text, token, offset, is_in_assembly: false, end, depth: 0 };
        cursor.advance();
        cursor
    }

    /// Moves on, and gives the token that was next.
    pub fn advance(&mut self) -> Token<'a> {
        self.offset = self.after_blanks(self.end);
        let skipped = &self.text[self.end..self.offset];
        if skipped.len() > " inline asm".len()
            && let Some((before, _)) = skipped.rsplit_once(" inline asm")
        {
            self.is_in_assembly = before.ends_with("// begin");
        }
        let (bytes, start) = (self.text.as_bytes(), self.offset);
        let at = |index: usize| bytes.get(index).copied().unwrap_or(0);
        let name_end = |from: usize| (from..).find(|&index| !in_name(at(index))).unwrap_or(from);
        let (token, end) = match at(start) {
            // A driver takes PTX as a C string.
            0 => (Token::End, start),
            b'0'..=b'9' => {
                let mut end = name_end(start);
                if at(end) == b'.' {
                    end = name_end(end + 1);
                }
                let is_decimal = !at(start + 1).is_ascii_alphabetic() || at(start + 1) | 32 == b'e';
                if is_decimal && at(end - 1) | 32 == b'e' && matches!(at(end), b'+' | b'-') {
                    end = name_end(end + 1);
                }
                (Token::Number(&self.text[start..end]), end)
            }
            b'.' if in_name(at(start + 1)) => {
                let mut end = name_end(start + 1);
                while bytes[end..].starts_with(b"::") {
                    end = name_end(end + 2);
                }
                (Token::Dotted(&self.text[start + 1..end]), end)
            }
            b'"' => {
                let mut end = start + 1;
                while !matches!(at(end), b'"' | b'\n' | 0) {
                    end +=
                        if at(end) == b'\\' && matches!(at(end + 1), b'"' | b'\\') { 2 } else { 1 };
                }
                (Token::Quoted(&self.text[start + 1..end]), bytes.len().min(end + 1))
            }
            first if in_name(first) || (first == b'%' && in_name(at(start + 1))) => {
                let end = name_end(start + 1);
                (Token::Name(&self.text[start..end]), end)
            }
            mark => (Token::Mark(mark), self.text.ceil_char_boundary(start + 1)),
        };
        self.end = end;
        std::mem::replace(&mut self.token, token)
    }

    /// Skips white space, comments, a byte-order mark and the preprocessor's line markers.
    fn after_blanks(&self, from: usize) -> usize {
        let mut rest = &self.text[from..];
        loop {
            rest = rest.trim_ascii_start().trim_start_matches('\u{feff}');
            let (body, closer) = match rest.as_bytes() {
                [b'/', b'/', ..] | [b'#', ..] => (&rest[1..], "\n"),
                [b'/', b'*', ..] => (&rest[2..], "*/"),
                _ => return self.text.len() - rest.len(),
            };
            rest = body.split_once(closer).map_or("", |(_, after)| after);
        }
    }

    /// The token after the next.
    pub fn second(&self) -> Token<'a> {
        let mut ahead = self.clone();
        ahead.advance();
        ahead.token
    }

    pub fn at(&self, mark: u8) -> bool {
        self.token == Token::Mark(mark)
    }

    pub fn eat(&mut self, mark: u8) -> bool {
        self.at(mark) && self.advance() != Token::End
    }

    pub fn expect(&mut self, mark: u8) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{}`", mark as char))) }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let Token::Name(name) = self.token else { return Err(self.expected("a name")) };
        self.advance();
        Ok(name)
    }

    /// Takes a directive or modifier, if one is next.
    pub fn dotted(&mut self) -> Option<&'a str> {
        let Token::Dotted(word) = self.token else { return None };
        self.advance();
        Some(word)
    }

    /// Items with commas between them, up to and with the closing mark.
    pub fn list<T>(
        &mut self,
        closer: u8,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(closer) {
            if !items.is_empty() && !self.eat(b',') {
                return Err(self.expected(&format!("`,` or `{}`", closer as char)));
            }
            items.push(self.nested(&mut item)?);
        }
        Ok(items)
    }

    /// Every recursion goes through this, so that no text can overflow the stack.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == DEEPEST {
            return Err(self.error(format!("it is nested more than {DEEPEST} deep")));
        }
        self.depth += 1;
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    /// Skips up to and over a mark.
    pub fn skip_past(&mut self, mark: u8) -> Parsed<()> {
        while !self.at(mark) && self.advance() != Token::End {}
        self.expect(mark)
    }

    /// Skips a pair of braces and all within them. Gives the offset just after them.
    pub fn skip_braces(&mut self) -> Parsed<usize> {
        self.expect(b'{')?;
        let mut open = 1usize;
        loop {
            let end = self.end;
            match self.advance() {
                Token::Mark(b'{') => open += 1,
                Token::Mark(b'}') if open == 1 => return Ok(end),
                Token::Mark(b'}') => open -= 1,
                Token::End => return Err(self.expected("`}`")),
                _ => {}
            }
        }
    }

    pub fn expected(&self, what: &str) -> Unreadable {
        let found: String = self.text[self.offset..self.end].chars().take(40).collect();
        self.error(match self.token {
            Token::End => format!("it ends where {what} should be"),
            _ => format!("expected {what}, not `{}`", found.escape_debug()),
        })
    }

    pub fn error(&self, message: String) -> Unreadable {
        Unreadable(format!("line {} of the PTX: {message}", line_of(self.text, self.offset)))
    }
}
