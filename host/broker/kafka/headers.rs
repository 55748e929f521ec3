//! Reads a record's headers as Kafka stores them: a count, then each name and value after its
//! length. Numbers are zigzag varints, and a value's length of -1 stands for null.

use crate::message::Headers;

/// Appends them in the form that [`Headers`] reads. None if they are malformed.
#[inline]
pub fn pack(mut stored: &[u8], packed: &mut Vec<u8>) -> Option<()> {
    if stored.is_empty() {
        return Some(());
    }
    for _ in 0..number(&mut stored)? {
        let (name, value) = (field(&mut stored)??, field(&mut stored)?);
        match str::from_utf8(name) {
            Ok(name) => Headers::push(packed, name, value),
            Err(_) => Headers::push(packed, &String::from_utf8_lossy(name), value),
        }
    }
    Some(())
}

#[inline]
fn field<'a>(stored: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match number(stored)? {
        -1 => Some(None),
        length => stored.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

/// postcard's signed integers are the same varints.
#[inline]
fn number(stored: &mut &[u8]) -> Option<i32> {
    let number;
    (number, *stored) = postcard::take_from_bytes(stored).ok()?;
    Some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &[u8] = b"\x06\x02a\x04xy\x02a\x01\x02\xff\x00";

    #[test]
    fn order_duplicates_null_and_empty_are_kept() {
        let mut packed = Vec::new();
        pack(STORED, &mut packed).unwrap();
        let headers: Vec<_> = Headers::new(&packed).iter().collect();
        let expected = [
            ("a", Some(&b"xy"[..])),
            ("a", None),
            ("\u{fffd}", Some(b"")),
        ];
        assert_eq!(headers, expected);
    }

    #[test]
    fn headers_that_end_early_are_malformed() {
        for length in 1..STORED.len() {
            assert_eq!(pack(&STORED[..length], &mut Vec::new()), None);
        }
    }

    mod fuzzed {
        use super::*;

        fn store(headers: Headers<'_>) -> Vec<u8> {
            let number = |number: i32| postcard::to_stdvec(&number).unwrap();
            let field = |bytes: Option<&[u8]>| {
                let length = number(bytes.map_or(-1, |it| it.len() as i32));
                [&length, bytes.unwrap_or_default()].concat()
            };
            let mut stored = number(headers.iter().count() as i32);
            for (name, value) in headers.iter() {
                stored.extend([field(Some(name.as_bytes())), field(value)].concat());
            }
            stored
        }

        #[test]
        fn any_kafka_headers_are_refused_or_kept() {
            crate::fuzz::check(&[STORED], |stored| {
                let (mut packed, mut again) = (Vec::new(), Vec::new());
                if pack(stored, &mut packed).is_some() {
                    assert!(packed.len() <= 4 * stored.len());
                    pack(&store(Headers::new(&packed)), &mut again).unwrap();
                    assert_eq!(again, packed);
                }
            });
        }
    }
}
