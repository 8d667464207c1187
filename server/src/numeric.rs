//! PostgreSQL's binary numeric, from and to decimal text.
//!
//! It is a list of 16-bit words: the number of digits, the power of the first, the sign, the decimal places to show,
//! and then the digits, in base 10,000.

use std::fmt::Write;

const NEGATIVE: u16 = 0x4000;

/// Replaces the decimal text in `out[start..]`, such as `-12.50`, by its binary form.
pub fn encode_in_place(out: &mut Vec<u8>, start: usize) {
    let end = out.len();
    let negative = out[start] == b'-';
    let first = start + usize::from(negative);
    let point = out[first..].iter().position(|&byte| byte == b'.').map_or(end, |offset| first + offset);
    let (whole, places) = (point - first, (end - point).saturating_sub(1));

    out.extend_from_slice(&[0; 8]);
    let mut weight = whole.div_ceil(4) as i16 - 1;
    // Zeros on both sides line the decimal digits up in fours around the point.
    let lead = whole.next_multiple_of(4) - whole;
    for group in 0..whole.div_ceil(4) + places.div_ceil(4) {
        let decimal = |index: usize| match index.checked_sub(lead) {
            Some(index) if index < whole + places => u16::from(out[first + index + usize::from(index >= whole)] - b'0'),
            _ => 0,
        };
        let digit = (group * 4..group * 4 + 4).fold(0, |digit, index| digit * 10 + decimal(index));
        if digit == 0 && out.len() == end + 8 {
            weight -= 1;
        } else {
            out.extend_from_slice(&digit.to_be_bytes());
        }
    }
    while out.len() > end + 8 && out.ends_with(&[0, 0]) {
        out.truncate(out.len() - 2);
    }
    let count = ((out.len() - end - 8) / 2) as u16;
    let header =
        [count, if count == 0 { 0 } else { weight as u16 }, if negative { NEGATIVE } else { 0 }, places as u16];
    out[end..end + 8].copy_from_slice(header.map(u16::to_be_bytes).as_flattened());
    out.drain(start..end);
}

/// `None` if the bytes are not a numeric.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (words, []) = bytes.as_chunks::<2>() else { return None };
    let words: Vec<u16> = words.iter().copied().map(u16::from_be_bytes).collect();
    let &[count, weight, sign, places, ref digits @ ..] = &words[..] else { return None };
    if digits.len() != usize::from(count) || digits.iter().any(|&digit| digit > 9_999) {
        return None;
    }
    let mut text = match sign {
        0 => String::new(),
        NEGATIVE => "-".to_owned(),
        0xC000 => return Some("NaN".to_owned()),
        0xD000 => return Some("Infinity".to_owned()),
        0xF000 => return Some("-Infinity".to_owned()),
        _ => return None,
    };
    let weight = i32::from(weight as i16);
    let digit = |power: i32| usize::try_from(weight - power).ok().and_then(|index| digits.get(index)).unwrap_or(&0);
    write!(text, "{}", digit(weight.max(0))).ok()?;
    for power in (0..weight).rev() {
        write!(text, "{:04}", digit(power)).ok()?;
    }
    if places > 0 {
        text.push('.');
        let end = text.len() + usize::from(places);
        for power in 1..=places.div_ceil(4) {
            write!(text, "{:04}", digit(-i32::from(power))).ok()?;
        }
        text.truncate(end);
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_postgresql_both_ways() {
        let cases: [(&str, &[u16]); 6] = [
            ("0", &[0, 0, 0, 0]),
            ("0.00", &[0, 0, 0, 2]),
            ("-12345.670", &[3, 1, NEGATIVE, 3, 1, 2345, 6700]),
            ("100000000", &[1, 2, 0, 0, 1]),
            ("0.00001", &[1, -2i16 as u16, 0, 5, 1000]),
            ("10000.00000001", &[4, 1, 0, 8, 1, 0, 0, 1]),
        ];
        for (text, words) in cases {
            let binary: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
            let mut out = format!("x{text}").into_bytes();
            encode_in_place(&mut out, 1);
            assert_eq!(out[1..], binary, "{text}");
            assert_eq!(decode(&binary).as_deref(), Some(text));
        }
    }

    #[test]
    fn refuses_malformed_values() {
        for bytes in [&[][..], &[0; 9], &[0, 1, 0, 0, 0, 0, 0, 0], &[0, 1, 0, 0, 0, 0, 0, 0, 0xff, 0xff]] {
            assert_eq!(decode(bytes), None);
        }
    }
}
