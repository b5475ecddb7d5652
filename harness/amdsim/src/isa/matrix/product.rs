//! Running a matrix instruction: unpacking its operands, and packing its result.

use super::fragment::{Fragment, Source, Word};
use super::layout::{Shape, Unit};
use super::trace::Types;
use super::undefined;
use crate::lanes::ZERO;
use crate::state::wave::Wave;
use crate::state::{Stop, Workgroup};
use warpdiff_hal::Kind;

/// A decoded instruction. A, its indices and its scales are transposed: their rows are along lanes.
pub struct Product {
    pub shape: Shape,
    /// A and B.
    pub factors: [Fragment; 2],
    pub c: Source,
    pub d: Fragment,
    /// For each stored element of a sparse A, which of its four it is.
    pub indices: Option<Fragment>,
    /// Those of A and of B.
    pub scales: Option<[Source; 2]>,
    pub is_integer: bool,
    pub types: Option<Types>,
}

/// The unpacked operands, row-major and block after block.
#[derive(Default)]
pub struct Matrices<W> {
    pub a: Vec<W>,
    pub b: Vec<W>,
    sums: Vec<W>,
    /// For each element of a sparse A, the row of B that it multiplies.
    pub picks: Vec<u8>,
    scales: [Vec<u8>; 2],
    /// An operand as it is in its registers.
    raw: Vec<W>,
}

/// The factors of one block.
pub struct Block<'a, W> {
    pub a: &'a [W],
    pub b: &'a [W],
    pub picks: Option<&'a [u8]>,
    pub scales: Option<[&'a [u8]; 2]>,
}

impl Product {
    /// Calls `multiply_add` on each block and its C. Matrix instructions ignore the exec mask.
    pub fn run<W: Word>(
        &self,
        wave: &mut Wave,
        group: &mut Workgroup,
        matrices: &mut Matrices<W>,
        multiply_add: impl Fn(Block<W>, &mut [W], &Wave),
    ) -> Result<(), Stop> {
        self.unpack(wave, matrices);
        if let Some(what) = self.unspecified(wave, matrices) {
            let why =
                format!("{what} is not implemented: the manual forbids it, and gives no result");
            return Err(group.fail(wave, Kind::Unsupported, &why));
        }
        let Shape { m, k, .. } = self.shape;
        let Matrices { a, b, sums, picks, scales, .. } = &mut *matrices;
        let size = m * self.shape.stored();
        for (block, sums) in sums.chunks_exact_mut(m * m).enumerate() {
            let block = Block {
                a: &a[block * size..][..size],
                b: &b[block * k * m..][..k * m],
                picks: self.indices.as_ref().map(|_| &picks[block * size..][..size]),
                scales: self.scales.as_ref().map(|_| [&scales[0][..], &scales[1]]),
            };
            multiply_add(block, sums, wave);
        }
        if wave.tainted {
            undefined::propagate(self, wave, matrices);
        }
        let step = group.block.recorder().map(|recorder| self.begin(wave, recorder));
        self.d.write(wave, &matrices.sums);
        if let Some((step, recorder)) = step.zip(group.block.recorder()) {
            self.finish(step, wave, recorder);
        }
        Ok(())
    }

    fn unpack<W: Word>(&self, wave: &Wave, matrices: &mut Matrices<W>) {
        let Matrices { a, b, sums, picks, scales, raw } = matrices;
        let (m, stored) = (self.shape.m, self.shape.stored());
        let byte = |word: W| word.into() as u8;
        self.factors[0].read(wave, raw);
        transpose(raw, stored, m, a, |_, element| element);
        self.factors[1].read(wave, b);
        self.c.read(wave, sums);
        if let Some(indices) = &self.indices {
            indices.read(wave, raw);
            transpose(raw, stored, m, picks, |at, index| (at / 2 * 4) as u8 + byte(index));
        }
        if let Some([of_a, of_b]) = &self.scales {
            of_a.read(wave, raw);
            transpose(raw, raw.len() / m, m, &mut scales[0], |_, scale| byte(scale));
            of_b.read(wave, raw);
            scales[1].clear();
            scales[1].extend(raw.iter().map(|&scale| byte(scale)));
        }
    }

    /// Names what is wrong with operands whose values break the instruction's rules.
    fn unspecified<W: Word>(&self, wave: &Wave, matrices: &Matrices<W>) -> Option<&'static str> {
        if self.shape.unit == Unit::Rdna3 {
            let mut registers = self.factors.iter().flat_map(|factor| factor.registers.clone());
            let what = "a WMMA whose A or B differs between lanes 0 to 15 and lanes 16 to 31";
            return registers.any(|index| halves_differ(wave, index)).then_some(what);
        }
        // A pair of zeros adds nothing wherever it points, and padding may well be that.
        let indices = self.indices.as_ref()?;
        let pairs = matrices.picks.as_chunks::<2>().0.iter().zip(matrices.a.as_chunks::<2>().0);
        let mut disordered = pairs
            .enumerate()
            .filter(|(_, ([first, second], values))| {
                first >= second && **values != [W::default(); 2]
            })
            .peekable();
        disordered.peek()?;
        let unknown = [indices, &self.factors[0]].map(|it| undefined::along_a(self, it, wave));
        let is_known = |pair: usize| unknown.iter().all(|it| it[2 * pair..][..2] == [0; 2]);
        let what = "a sparse matrix with a pair of indices that does not ascend";
        disordered.any(|(pair, _)| is_known(pair)).then_some(what)
    }
}

/// Whether a defined bit differs between the halves of a wave of 32.
fn halves_differ(wave: &Wave, register: usize) -> bool {
    let values = &wave.vectors[register];
    let unknown = wave.undefined_vector(register).map_or(&ZERO, |undefined| &undefined.bits);
    let differing =
        |low: usize| (values[low] ^ values[low + 16]) & !(unknown[low] | unknown[low + 16]);
    (0..16).fold(0, |bits, low| bits | differing(low)) != 0
}

/// Transposes each block of `rows` × `columns`. `convert` is given an element's old row too.
#[inline(always)]
pub fn transpose<From: Copy, To: Copy + Default>(
    from: &[From],
    rows: usize,
    columns: usize,
    to: &mut Vec<To>,
    convert: impl Fn(usize, From) -> To,
) {
    to.resize(from.len(), To::default());
    for (from, to) in from.chunks_exact(rows * columns).zip(to.chunks_exact_mut(rows * columns)) {
        for (row, from) in from.chunks_exact(columns).enumerate() {
            for (&element, to) in from.iter().zip(to.chunks_exact_mut(rows)) {
                to[row] = convert(row, element);
            }
        }
    }
}
