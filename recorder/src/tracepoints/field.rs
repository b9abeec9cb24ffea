//! One field of a tracepoint's record: its line in the `format` file, and how its value is read.

use std::borrow::Cow;

use iotape_format::Kind;

use crate::bpf::text_of;

pub struct Field {
    /// As the kernel's filters know it.
    pub name: String,
    /// Its type in C.
    pub declared: String,
    /// The kernel stores this `int` as an unsigned long.
    pub is_widened: bool,
    place: Place,
    shape: Shape,
    is_signed: bool,
}

enum Place {
    Fixed {
        offset: usize,
        bytes: usize,
    },
    /// From this offset to the end of the record.
    Tail(usize),
    /// The word at `offset` has the value's length, and its offset from `base`.
    Dynamic {
        offset: usize,
        base: usize,
    },
}

enum Shape {
    Integer,
    Text,
    /// Of integers with this many bytes.
    Array(usize),
}

#[derive(Debug, PartialEq)]
pub enum Value<'a> {
    Integer(i64),
    Text(Cow<'a, str>),
}

impl Field {
    /// From a line such as `field:char comm[16]; offset:8; size:16; signed:0;`.
    pub fn parse(line: &str) -> Option<Self> {
        let value = |key| line.split(';').find_map(|part| part.trim().strip_prefix(key));
        let [offset, size] = ["offset:", "size:"].map(|key| value(key)?.parse::<usize>().ok());
        let (declaration, offset, size) = (value("field:")?, offset?, size?);
        // A dynamic array has its brackets before its name, and any other after.
        let (declaration, length) = match declaration.split_once('[') {
            Some((start, length)) if declaration.ends_with(']') => (start, Some(length)),
            _ => (declaration, None),
        };
        let (declared, name) = declaration.split_at(declaration.rfind([' ', '*'])? + 1);
        let words = declared.split([' ', '[', ']']).filter(|it| !["", "const"].contains(it));
        let place = match words.clone().next()? {
            "__data_loc" => Place::Dynamic { offset, base: 0 },
            "__rel_loc" => Place::Dynamic { offset, base: offset + size },
            _ if size == 0 => Place::Tail(offset),
            _ => Place::Fixed { offset, bytes: size },
        };
        let element = Vec::from_iter(words.filter(|it| !it.ends_with("_loc"))).join(" ");
        let count = length.and_then(|it| it.strip_suffix(']')?.parse::<usize>().ok());
        let mut field = Self {
            name: name.into(),
            declared: declared.trim().to_owned() + &length.map_or("".into(), |it| format!("[{it}")),
            is_widened: length.is_none() && size == 8 && ["int", "pid_t"].contains(&&*element),
            is_signed: value("signed:") == Some("1"),
            shape: match (&place, length) {
                (Place::Fixed { bytes: 1 | 2 | 4 | 8, .. }, None) => Shape::Integer,
                _ if element == "char" => Shape::Text,
                _ => match count.and_then(|count| size.checked_div(count)) {
                    Some(bytes @ (1 | 2 | 4 | 8)) => Shape::Array(bytes),
                    _ => Shape::Array(bytes_of_type(&element)),
                },
            },
            place,
        };
        // A system call's arguments are all stored as unsigned longs.
        if field.is_widened {
            (field.place, field.is_signed) = (Place::Fixed { offset, bytes: 4 }, true);
        }
        Some(field)
    }

    pub fn kind(&self) -> Kind {
        if matches!(self.shape, Shape::Integer) { Kind::Integer } else { Kind::Text }
    }

    /// An array becomes JSON. What lies outside the record counts as empty.
    pub fn read<'a>(&self, record: &'a [u8]) -> Value<'a> {
        let bytes = match self.place {
            Place::Fixed { offset, bytes } => record.get(offset..offset + bytes),
            Place::Tail(offset) => record.get(offset..),
            Place::Dynamic { offset, base } => record.get(offset..offset + 4).and_then(|word| {
                let [start, length] =
                    [&word[..2], &word[2..]].map(|it| integer(it, false) as usize);
                record.get(base + start..base + start + length)
            }),
        };
        let bytes = bytes.unwrap_or_default();
        match self.shape {
            Shape::Integer => Value::Integer(integer(bytes, self.is_signed)),
            Shape::Text => Value::Text(text_of(bytes)),
            Shape::Array(width) => {
                let all = bytes.chunks_exact(width).map(|it| integer(it, self.is_signed));
                Value::Text(format!("{:?}", Vec::from_iter(all)).into())
            }
        }
    }
}

/// Both architectures are little-endian.
fn integer(bytes: &[u8], is_signed: bool) -> i64 {
    let is_negative = is_signed && bytes.last().is_some_and(|top| *top >= 0x80);
    let mut word = [if is_negative { 0xff } else { 0 }; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    i64::from_le_bytes(word)
}

/// Anything that is not known to be wider is taken as bytes.
fn bytes_of_type(element: &str) -> usize {
    let has = |parts: &[&str]| parts.iter().any(|part| element.contains(part));
    match () {
        () if element.starts_with("struct") && !has(&["*"]) => 1,
        () if has(&["*", "long", "64", "cpumask", "size_t"]) => 8,
        () if has(&["short", "16"]) => 2,
        () if has(&["char", "8"]) => 1,
        () if has(&["int", "32", "unsigned"]) => 4,
        () => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(declaration: &str, [offset, size, signed]: [u8; 3]) -> (String, String) {
        let line =
            format!("\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};");
        let field = Field::parse(&line).unwrap();
        let record = b"\x9c\xff\xff\xff\0\0\0\0ab\0c\x08\0\x04\0\0\0\x02\0xy";
        let value = match field.read(record) {
            Value::Integer(number) => number.to_string(),
            Value::Text(text) => text.into(),
        };
        (field.name, value)
    }

    #[test]
    fn each_kind_of_field_is_read() {
        for (declaration, layout, name, value) in [
            ("int error", [0, 4, 1], "error", "-100"),
            ("u32 flags", [0, 4, 0], "flags", "4294967196"),
            ("int dfd", [0, 8, 0], "dfd", "-100"),
            ("const char *name", [0, 8, 0], "name", "4294967196"),
            ("char comm[TASK_COMM_LEN]", [8, 4, 1], "comm", "ab"),
            ("__data_loc char[] path", [12, 4, 0], "path", "ab"),
            ("__rel_loc char[] path", [16, 4, 0], "path", "xy"),
            ("char buf[]", [20, 0, 0], "buf", "xy"),
            ("__data_loc u16[] ports", [12, 4, 0], "ports", "[25185, 25344]"),
            ("s16 pair[2]", [0, 4, 1], "pair", "[-100, -1]"),
            ("__u8 saddr[sizeof(struct in_addr)]", [8, 4, 0], "saddr", "[97, 98, 0, 99]"),
            ("struct odd whole", [8, 3, 0], "whole", "[97, 98, 0]"),
            ("u64 beyond", [200, 8, 0], "beyond", "0"),
        ] {
            assert_eq!(read(declaration, layout), (name.into(), value.into()), "{declaration}");
        }
    }
}
