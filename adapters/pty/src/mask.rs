//! Stars out the secrets in a terminal's output, in place, so that a recording keeps its layout and its timing.

use troupe_policy::Redactor;

pub fn mask(output: &mut [u8], redactor: &Redactor) {
    // A secret may lie inside a sequence, as in a window's title, or be cut by one, or start right after one.
    let mut secret: Vec<usize> = redactor.find(output).into_iter().flatten().collect();
    for gap in [None, Some(b' ')] {
        let (mut text, mut places, mut at) = (Vec::new(), Vec::new(), 0);
        while let Some(&byte) = output.get(at) {
            let (shown, length) = match byte {
                0x1b => (gap, sequence_length(&output[at..])),
                b'\r' => (gap, 1),
                _ => (Some(byte), 1),
            };
            text.extend(shown);
            places.extend(shown.map(|_| at as u32));
            at += length;
        }
        secret.extend(redactor.find(&text).into_iter().flatten().map(|index| places[index] as usize));
    }
    for at in secret {
        if !output[at].is_ascii_control() {
            output[at] = b'*';
        }
    }
}

/// Of the escape sequence that starts `output`.
fn sequence_length(output: &[u8]) -> usize {
    let (from, last) = if output.get(1) == Some(&b'[') { (2, b'@') } else { (1, b'0') };
    from + 1 + output[from..].iter().take_while(|byte| (b' '..last).contains(byte)).count()
}
