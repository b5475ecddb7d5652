//! The header of a `.npy` file: a Python dictionary with three keys.

use super::FormatError;

/// What the dictionary says.
pub(super) struct Header<'a> {
    /// NumPy's name for the dtype, such as `<f4`.
    pub descr: &'a str,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
}

impl<'a> Header<'a> {
    pub fn parse(text: &'a str) -> Result<Self, FormatError> {
        let mut cursor = Cursor(text);
        let (mut descr, mut fortran_order, mut shape) = (None, None, None);
        cursor.list("{", "}", |cursor| {
            let key = cursor.string()?;
            cursor.expect(":")?;
            match key {
                "descr" if cursor.eat("[") => {
                    return Err(FormatError("structured arrays are not supported".to_owned()));
                }
                "descr" => descr = Some(cursor.string()?),
                "fortran_order" => fortran_order = Some(cursor.boolean()?),
                "shape" => shape = Some(cursor.shape()?),
                _ => return Err(damaged(format!("it has the unknown key '{key}'"))),
            }
            Ok(())
        })?;
        if !cursor.0.trim().is_empty() {
            return Err(cursor.expected("its end"));
        }
        let lacks = |key| damaged(format!("it lacks '{key}'"));
        Ok(Self {
            descr: descr.ok_or_else(|| lacks("descr"))?,
            fortran_order: fortran_order.ok_or_else(|| lacks("fortran_order"))?,
            shape: shape.ok_or_else(|| lacks("shape"))?,
        })
    }
}

impl std::fmt::Display for Header<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let axes: Vec<_> = self.shape.iter().map(usize::to_string).collect();
        let shape = axes.join(", ") + if axes.len() == 1 { "," } else { "" };
        let order = if self.fortran_order { "True" } else { "False" };
        write!(f, "{{'descr': '{}', 'fortran_order': {order}, 'shape': ({shape}), }}", self.descr)
    }
}

fn damaged(reason: String) -> FormatError {
    FormatError(format!("the header is damaged: {reason}"))
}

/// The text that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn expected(&self, what: &str) -> FormatError {
        let next: String = self.0.trim().chars().take(20).collect();
        damaged(format!("expected {what} at {next:?}"))
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), FormatError> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Items between brackets, with commas between them and perhaps after the last.
    fn list(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<(), FormatError>,
    ) -> Result<(), FormatError> {
        self.expect(open)?;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn string(&mut self) -> Result<&'a str, FormatError> {
        let quoted = |quote| self.0.trim_start().strip_prefix(quote)?.split_once(quote);
        let (string, rest) =
            quoted('\'').or(quoted('"')).ok_or_else(|| self.expected("a string"))?;
        self.0 = rest;
        Ok(string)
    }

    fn boolean(&mut self) -> Result<bool, FormatError> {
        if self.eat("True") { Ok(true) } else { self.expect("False").map(|()| false) }
    }

    fn shape(&mut self) -> Result<Vec<usize>, FormatError> {
        let mut shape = Vec::new();
        self.list("(", ")", |cursor| {
            let text = cursor.0.trim_start();
            let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
            let axis = text[..text.len() - rest.len()].parse();
            shape.push(axis.map_err(|_| cursor.expected("the length of an axis"))?);
            // Python 2 wrote `3L`.
            cursor.0 = rest.strip_prefix('L').unwrap_or(rest);
            Ok(())
        })?;
        Ok(shape)
    }
}
