//! How the types of settings are written as text.

/// What a value is to a program that reads it through MPI_T.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Bytes,
    Number,
    Boolean,
    /// With -1 for `auto`.
    AutoBoolean,
    Text,
}

pub(crate) trait Value: Sized {
    const KIND: &'static str;
    const FORM: Form = Form::Text;
    /// The error says what was expected.
    fn parse(text: &str) -> Result<Self, String>;
    fn show(&self) -> String;

    /// Unless it is text.
    fn number(&self) -> i128 {
        0
    }
}

const UNITS: [(char, u32); 3] = [('G', 30), ('M', 20), ('K', 10)];

impl Value for usize {
    const KIND: &'static str = "bytes";
    const FORM: Form = Form::Bytes;

    fn number(&self) -> i128 {
        *self as i128
    }

    fn parse(text: &str) -> Result<Self, String> {
        let upper = text.to_ascii_uppercase();
        let number = upper.strip_suffix("IB").or(upper.strip_suffix('B')).unwrap_or(&upper);
        let (digits, shift) =
            UNITS.iter().find_map(|&(unit, shift)| Some((number.strip_suffix(unit)?, shift))).unwrap_or((number, 0));
        let bytes = digits.trim_end().parse::<usize>().ok().and_then(|count| count.checked_mul(1 << shift));
        bytes.ok_or_else(|| "give a number of bytes, such as 4096, 64K or 1G".into())
    }

    fn show(&self) -> String {
        match UNITS.iter().find(|&&(_, shift)| *self != 0 && self.trailing_zeros() >= shift) {
            Some((unit, shift)) => format!("{}{unit}", self >> shift),
            None => self.to_string(),
        }
    }
}

impl Value for u64 {
    const KIND: &'static str = "number";
    const FORM: Form = Form::Number;

    fn number(&self) -> i128 {
        (*self).into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "give a whole number, 0 or more".into())
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for bool {
    const KIND: &'static str = "true or false";
    const FORM: Form = Form::Boolean;

    fn number(&self) -> i128 {
        (*self).into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "on" | "enabled" => Ok(true),
            "false" | "f" | "no" | "n" | "off" | "disabled" => Ok(false),
            number => number.parse::<i64>().map(|number| number != 0).map_err(|_| "give true or false".into()),
        }
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for Option<bool> {
    const KIND: &'static str = "true, false or auto";
    const FORM: Form = Form::AutoBoolean;

    fn number(&self) -> i128 {
        self.map_or(-1, Into::into)
    }

    fn parse(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("auto") || text == "-1" {
            return Ok(None);
        }
        <bool as Value>::parse(text).map(Some).map_err(|_| "give true, false or auto".into())
    }

    fn show(&self) -> String {
        self.map_or("auto".into(), |value| value.show())
    }
}

impl Value for String {
    const KIND: &'static str = "text";

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }

    fn show(&self) -> String {
        self.clone()
    }
}
