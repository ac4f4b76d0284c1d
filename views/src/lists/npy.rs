//! A NumPy array of keys: text, whole numbers, or DataComp's uids, each of which is two numbers of 64 bits.

use std::io::BufRead;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use wds_core::Result;

use super::rows::{EachRow, Row, bad_list};
use crate::value::Value;

/// A key is never this long, but a damaged header can say so.
const LONGEST_KEY: usize = 1 << 20;

pub(super) fn read(mut input: impl BufRead, each: EachRow) -> Result<()> {
    let malformed = |error| {
        bad_list(format!("this .npy file cannot be read: {error}"), "Save it again with numpy.save")
    };
    let header = NpyHeader::from_reader(&mut input).map_err(malformed)?;
    let unfit = || {
        let problem = format!(
            "an array of {} with the shape {:?} holds no keys",
            header.dtype().descr(),
            header.shape()
        );
        bad_list(
            problem,
            "Save one axis of text, whole numbers or 'u8,u8'. For Python's strings, use astype(str)",
        )
    };
    let (element, is_uid) = layout(&header).ok_or_else(unfit)?;
    let size = element.num_bytes().filter(|size| *size <= LONGEST_KEY).ok_or_else(unfit)?;
    let mut bytes = vec![0; if is_uid { 2 * size } else { size }];
    let unsigned = |bytes: &[u8]| {
        let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        if element.endianness() == Endianness::Big {
            bytes.iter().fold(0, push)
        } else {
            bytes.iter().rfold(0, push)
        }
    };
    for origin in 1..=header.shape()[0] {
        input.read_exact(&mut bytes).map_err(malformed)?;
        let key = match element.type_char() {
            _ if is_uid => {
                Value::Text(format!("{:016x}{:016x}", unsigned(&bytes[..8]), unsigned(&bytes[8..])))
            }
            TypeChar::Uint => Value::whole(unsigned(&bytes)),
            TypeChar::Int => {
                Value::whole((unsigned(&bytes) << (64 - 8 * size)) as i64 >> (64 - 8 * size))
            }
            TypeChar::ByteStr => {
                Value::Bytes(bytes.iter().copied().take_while(|byte| *byte != 0).collect())
            }
            _ => {
                let codes = bytes.chunks(4).map(unsigned).take_while(|code| *code != 0);
                Value::Text(
                    codes.map(|code| char::from_u32(code as u32).unwrap_or('\u{fffd}')).collect(),
                )
            }
        };
        each(Row { key, cells: Vec::new(), origin })?;
    }
    Ok(())
}

/// The elements' type, and whether two of them make a uid.
fn layout(header: &NpyHeader) -> Option<(TypeStr, bool)> {
    let is_half = |half: &TypeStr| half.type_char() == TypeChar::Uint && half.size_field() == 8;
    match (header.dtype(), header.shape()) {
        (DType::Plain(element), [_] | [_, 1]) => {
            let is_key = matches!(
                element.type_char(),
                TypeChar::Uint | TypeChar::Int | TypeChar::ByteStr | TypeChar::UnicodeStr
            );
            is_key.then_some((element, false))
        }
        (DType::Plain(half), [_, 2]) if is_half(&half) && header.order() == Order::C => {
            Some((half, true))
        }
        (DType::Record(fields), [_]) => {
            match Vec::from_iter(fields.into_iter().map(|it| it.dtype)).as_slice() {
                [DType::Plain(high), DType::Plain(low)] if high == low && is_half(high) => {
                    Some((high.clone(), true))
                }
                _ => None,
            }
        }
        _ => None,
    }
}
