//! The tables beside this file.

/// The cells of each row. A `#` starts a line of comment.
pub(super) fn rows<const N: usize>(text: &'static str) -> impl Iterator<Item = [&'static str; N]> {
    text.lines().filter(|line| !line.starts_with('#')).map(|line| {
        Vec::from_iter(line.split('\t')).try_into().expect("each row has all the columns")
    })
}
