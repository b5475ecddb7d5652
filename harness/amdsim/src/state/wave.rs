//! A wave's registers, and which of their bits are undefined.

use super::DispatchContext;
use super::outstanding::Outstanding;
use crate::lanes::{Lanes, Registers, ZERO, blend, set_bits};
use warpdiff_simt::Segment;

/// The scalar registers with names, numbered as gfx9 encodes them.
pub const VCC: usize = 106;
pub const TTMP: usize = 108;
pub const M0: usize = 124;
pub const EXEC: usize = 126;
/// Not a real register: writes to `null` go here, and nothing reads it.
pub const SINK: usize = 128;
/// The scalar condition code: 0 or 1.
pub const SCC: usize = 130;
const SCALARS: usize = 132;

/// The load that an undefined value came from.
#[derive(Clone, Copy, Debug, Default)]
pub struct TaintOrigin {
    /// The instruction, in words from the start of the code.
    pub at: u32,
    /// The flat address of a byte that it should not have read.
    pub address: u64,
    /// Whether that byte is out of bounds, rather than unwritten.
    pub outside: bool,
}

/// Which bits of a value are undefined, and why.
#[derive(Clone, Copy)]
pub struct Undefined<T> {
    pub bits: T,
    pub origin: TaintOrigin,
}

/// A scalar operand.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Register { index: usize, wide: bool },
    Constant(u64),
}

/// Up to 64 threads in step. In a wave of 32, the upper lanes are never active.
pub struct Wave {
    /// Its place in the workgroup.
    pub index: usize,
    pub lanes: usize,
    /// The instruction under way, in words from the start of the code.
    pub at: u32,
    /// The instruction to run after it.
    pub next: u32,
    /// The calls that have not returned.
    pub calls: Vec<u32>,
    /// The `MODE` register, whose bits are named in [`super::mode`].
    pub mode: u32,
    /// `VSKIP`, which is bit 28 of `MODE`: whether vector instructions are not even issued.
    pub skips_vectors: bool,
    /// How many branches it has taken. The simulated clocks are based on this.
    pub branches: u64,
    /// While it waits at the grid-wide barrier, the count of arrivals that will open that.
    pub grid_wait: Option<u64>,
    pub scalars: [u32; SCALARS],
    /// `v0` to `v255`, then the accumulation registers `a0` to `a255`.
    pub vectors: Registers,
    /// The scratch of lane 0, then that of lane 1, and so on.
    pub scratch: Segment,
    /// Kept only if the sanitizers are on.
    pub outstanding: Outstanding,
    /// Whether any register has had an undefined bit. Until one has, nothing is tracked.
    pub tainted: bool,
    undefined_scalars: [(u32, TaintOrigin); SCALARS],
    undefined_vectors: Vec<Option<Box<Undefined<Lanes>>>>,
}

impl Wave {
    pub fn new(index: usize, context: &DispatchContext) -> Self {
        let (lanes, registers) = (context.lanes, context.code.vector_registers);
        Self {
            index,
            lanes,
            at: 0,
            next: 0,
            calls: Vec::new(),
            mode: 0,
            skips_vectors: false,
            branches: 0,
            grid_wait: None,
            scalars: [0; SCALARS],
            vectors: Registers::new(registers),
            scratch: Segment::new(lanes * context.scratch_size, context.launch.options.sanitize),
            outstanding: Outstanding::default(),
            tainted: false,
            undefined_scalars: [Default::default(); SCALARS],
            undefined_vectors: vec![None; registers],
        }
    }

    pub fn reset(&mut self, poison: u32) {
        self.calls.clear();
        (self.branches, self.skips_vectors, self.grid_wait) = (0, false, None);
        self.scalars.fill(poison);
        self.scalars[SCC] = 0;
        self.vectors.as_flattened_mut().fill(poison);
        self.scratch.reset(poison);
        self.outstanding.clear();
        if std::mem::take(&mut self.tainted) {
            self.undefined_scalars.fill(Default::default());
            self.undefined_vectors.fill(None);
        }
    }

    /// A lane's place in the workgroup.
    pub fn thread(&self, lane: usize) -> usize {
        self.index * self.lanes + lane
    }

    /// The operand for the lane mask that starts at this register.
    pub fn mask(&self, index: usize) -> Scalar {
        Scalar::Register { index, wide: self.lanes == 64 }
    }

    /// The active lanes.
    #[inline]
    pub fn exec(&self) -> u64 {
        self.scalar(self.mask(EXEC))
    }

    #[inline]
    pub fn scalar(&self, operand: Scalar) -> u64 {
        match operand {
            Scalar::Register { index, wide: false } => self.scalars[index].into(),
            Scalar::Register { index, wide: true } => {
                u64::from(self.scalars[index + 1]) << 32 | u64::from(self.scalars[index])
            }
            Scalar::Constant(value) => value,
        }
    }

    /// Writes a defined value.
    #[inline]
    pub fn set_scalar(&mut self, index: usize, wide: bool, value: u64) {
        self.scalars[index] = value as u32;
        if wide {
            self.scalars[index + 1] = (value >> 32) as u32;
        }
        if self.tainted {
            self.undefined_scalars[index].0 = 0;
            self.undefined_scalars[index + usize::from(wide)].0 = 0;
        }
    }

    #[inline]
    pub fn undefined_scalar(&self, operand: Scalar) -> Option<Undefined<u64>> {
        let (true, Scalar::Register { index, wide }) = (self.tainted, operand) else { return None };
        let low = self.undefined_scalars[index];
        let high = if wide { self.undefined_scalars[index + 1] } else { Default::default() };
        let bits = u64::from(high.0) << 32 | u64::from(low.0);
        (bits != 0).then_some(Undefined { bits, origin: if low.0 != 0 { low.1 } else { high.1 } })
    }

    /// Marks bits of the value that has just been written as undefined.
    pub fn taint_scalar(&mut self, index: usize, wide: bool, undefined: Undefined<u64>) {
        self.tainted = true;
        self.undefined_scalars[index] = (undefined.bits as u32, undefined.origin);
        if wide {
            self.undefined_scalars[index + 1] = ((undefined.bits >> 32) as u32, undefined.origin);
        }
    }

    #[inline]
    pub fn undefined_vector(&self, index: usize) -> Option<&Undefined<Lanes>> {
        if self.tainted { self.undefined_vectors[index].as_deref() } else { None }
    }

    /// The first of these lanes with an undefined bit in these registers.
    pub fn first_undefined(
        &self,
        registers: std::ops::Range<usize>,
        lanes: u64,
    ) -> Option<(usize, TaintOrigin)> {
        registers.filter_map(|index| self.undefined_vector(index)).find_map(|undefined| {
            Some((set_bits(lanes).find(|&lane| undefined.bits[lane] != 0)?, undefined.origin))
        })
    }

    /// Writes these lanes of a register.
    #[inline]
    pub fn set_vector(
        &mut self,
        index: usize,
        lanes: u64,
        values: &Lanes,
        undefined: Option<(&Lanes, TaintOrigin)>,
    ) {
        blend(&mut self.vectors[index], values, lanes);
        if undefined.is_some() || self.undefined_vector(index).is_some() {
            self.taint_vector(index, lanes, undefined);
        }
    }

    fn taint_vector(&mut self, index: usize, lanes: u64, new: Option<(&Lanes, TaintOrigin)>) {
        let slot = &mut self.undefined_vectors[index];
        match new.filter(|(bits, _)| set_bits(lanes).any(|lane| bits[lane] != 0)) {
            Some((bits, origin)) => {
                let known = slot.get_or_insert_with(|| Box::new(Undefined { bits: ZERO, origin }));
                blend(&mut known.bits, bits, lanes);
                known.origin = origin;
                self.tainted = true;
            }
            None => {
                slot.take_if(|known| {
                    blend(&mut known.bits, &ZERO, lanes);
                    known.bits == ZERO
                });
            }
        }
    }
}
