//! The table of GPU architectures. Whatever differs from one to another is a column here, so that
//! a new architecture is a new row.

use crate::board::{self, Board};
use crate::side::Side;
use Family::{Cdna, Gcn, Rdna};
use Fp8Flavour::{Fnuz, Ocp};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

/// A row of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Architecture {
    /// The name that compilers take: `sm_90`, `gfx942`.
    pub name: &'static str,
    /// Its instruction set, and so its vendor.
    pub family: Family,
    /// Lanes in a warp or wave, as the compilers choose by default.
    pub lanes: u32,
    /// The most bytes of shared memory (AMD: LDS) that a block may have, after any opt-in.
    pub shared_limit: u64,
    /// The most of those that may be in `__shared__` variables of a fixed size.
    pub static_shared_limit: u64,
    /// The FP8 formats that its instructions take, if it has any.
    pub fp8: Option<Fp8Flavour>,
    /// Its matrix instructions, if it has any.
    pub matrix_unit: Option<MatrixUnit>,
    /// Whether there is a `sim` backend for it.
    pub is_simulated: bool,
    /// `EF_AMDGPU_MACH`, the low byte of a code object's flags, if amdsim simulates it.
    pub simulated_machine: Option<u8>,
    /// The GPU that its `sim` backend tells the host's code it is.
    pub board: Option<&'static Board>,
    pub(crate) multiprocessor: Multiprocessor,
}

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// Any of NVIDIA's.
    Nvidia,
    /// AMD's Vega.
    Gcn,
    /// AMD's Instinct GPUs, with the generation.
    Cdna(u8),
    /// AMD's Radeon GPUs, with the generation.
    Rdna(u8),
}

/// The two incompatible pairs of 8-bit floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fp8Flavour {
    /// The Open Compute Project's E4M3 and E5M2.
    Ocp,
    /// Those with no infinities and no negative zero, whose bits are the only NaN.
    Fnuz,
}

/// A family of matrix instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixUnit {
    /// NVIDIA's `mma`.
    TensorCore,
    /// CDNA's `v_mfma`.
    Mfma,
    /// RDNA's `v_wmma`.
    Wmma,
}

/// What the blocks on one multiprocessor (AMD: compute unit, or RDNA's pair of them) share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Multiprocessor {
    /// Warps on each of its four schedulers.
    pub warps: u64,
    pub blocks: u64,
    /// Registers for one lane of one scheduler.
    pub registers: Supply,
    /// Bytes of shared memory.
    pub shared: Supply,
    /// What the system takes from those for each block.
    pub reserved: u64,
}

/// How much there is of a resource, and the step in which it is handed out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Supply {
    pub total: u64,
    pub step: u64,
}

/// NVIDIA's rows are from the CUDA programming guide's table of compute capabilities, and AMD's as
/// LLVM's AMDGPU back end has them.
#[rustfmt::skip]
const TABLE: &[Architecture] = &[
    // Number, name, warps a scheduler, blocks, KiB of shared memory a multiprocessor and a block.
    nvidia(50, "sm_50", 16, 32, 64, 48),
    nvidia(52, "sm_52", 16, 32, 96, 48),
    nvidia(53, "sm_53", 16, 32, 64, 48),
    nvidia(60, "sm_60", 16, 32, 64, 48),
    nvidia(61, "sm_61", 16, 32, 96, 48),
    nvidia(62, "sm_62", 16, 32, 64, 48),
    nvidia(70, "sm_70", 16, 32, 96, 96),
    nvidia(72, "sm_72", 16, 32, 96, 96),
    nvidia(75, "sm_75", 8, 16, 64, 64),
    nvidia(80, "sm_80", 16, 32, 164, 163).simulated(&board::A100),
    nvidia(86, "sm_86", 12, 16, 100, 99),
    nvidia(87, "sm_87", 12, 16, 164, 163),
    nvidia(89, "sm_89", 12, 24, 100, 99).with_fp8(Ocp),
    nvidia(90, "sm_90", 16, 32, 228, 227).with_fp8(Ocp).simulated(&board::H100),
    nvidia(100, "sm_100", 16, 32, 228, 227).with_fp8(Ocp),
    nvidia(101, "sm_101", 12, 24, 228, 227).with_fp8(Ocp),
    nvidia(103, "sm_103", 16, 32, 228, 227).with_fp8(Ocp),
    nvidia(110, "sm_110", 12, 24, 228, 227).with_fp8(Ocp),
    nvidia(120, "sm_120", 12, 24, 100, 99).with_fp8(Ocp),
    nvidia(121, "sm_121", 12, 24, 100, 99).with_fp8(Ocp),
    // Name, family, waves a SIMD, registers a lane and their step, KiB of LDS a unit and a block.
    amd("gfx900", Gcn, 10, 256, 4, 64, 64),
    amd("gfx902", Gcn, 10, 256, 4, 64, 64),
    amd("gfx904", Gcn, 10, 256, 4, 64, 64),
    amd("gfx906", Gcn, 10, 256, 4, 64, 64),
    amd("gfx909", Gcn, 10, 256, 4, 64, 64),
    amd("gfx90c", Gcn, 10, 256, 4, 64, 64),
    amd("gfx908", Cdna(1), 10, 256, 4, 64, 64),
    amd("gfx90a", Cdna(2), 8, 512, 8, 64, 64).simulated_as(0x3f, &board::MI210),
    amd("gfx940", Cdna(3), 8, 512, 8, 64, 64).with_fp8(Fnuz),
    amd("gfx941", Cdna(3), 8, 512, 8, 64, 64).with_fp8(Fnuz),
    amd("gfx942", Cdna(3), 8, 512, 8, 64, 64).with_fp8(Fnuz).simulated_as(0x4c, &board::MI300X),
    amd("gfx950", Cdna(4), 8, 512, 8, 160, 160).with_fp8(Ocp).simulated_as(0x4f, &board::MI355X),
    amd("gfx1010", Rdna(1), 20, 1024, 8, 128, 64),
    amd("gfx1011", Rdna(1), 20, 1024, 8, 128, 64),
    amd("gfx1012", Rdna(1), 20, 1024, 8, 128, 64),
    amd("gfx1013", Rdna(1), 20, 1024, 8, 128, 64),
    amd("gfx1030", Rdna(2), 16, 1024, 16, 128, 64),
    amd("gfx1031", Rdna(2), 16, 1024, 16, 128, 64),
    amd("gfx1032", Rdna(2), 16, 1024, 16, 128, 64),
    amd("gfx1033", Rdna(2), 16, 1024, 16, 128, 64),
    amd("gfx1034", Rdna(2), 16, 1024, 16, 128, 64),
    amd("gfx1035", Rdna(2), 16, 1024, 16, 128, 64),
    amd("gfx1036", Rdna(2), 16, 1024, 16, 128, 64),
    amd("gfx1100", Rdna(3), 16, 1536, 24, 128, 64).simulated_as(0x41, &board::RX_7900_XTX),
    amd("gfx1101", Rdna(3), 16, 1536, 24, 128, 64),
    amd("gfx1151", Rdna(3), 16, 1536, 24, 128, 64),
    amd("gfx1102", Rdna(3), 16, 1024, 16, 128, 64),
    amd("gfx1103", Rdna(3), 16, 1024, 16, 128, 64),
    amd("gfx1150", Rdna(3), 16, 1024, 16, 128, 64),
    amd("gfx1152", Rdna(3), 16, 1024, 16, 128, 64),
    amd("gfx1153", Rdna(3), 16, 1024, 16, 128, 64),
    amd("gfx1200", Rdna(4), 16, 1536, 24, 128, 64).with_fp8(Ocp),
    amd("gfx1201", Rdna(4), 16, 1536, 24, 128, 64).with_fp8(Ocp).simulated_as(0x4e, &board::RX_9070_XT),
];

const fn nvidia(
    sm: u32,
    name: &'static str,
    warps: u64,
    blocks: u64,
    kib: u64,
    block_kib: u64,
) -> Architecture {
    let (step, reserved) = if sm >= 80 { (128, 1024) } else { (256, 0) };
    Architecture {
        name,
        family: Family::Nvidia,
        lanes: 32,
        shared_limit: block_kib << 10,
        static_shared_limit: 48 << 10,
        fp8: None,
        matrix_unit: if sm >= 70 { Some(MatrixUnit::TensorCore) } else { None },
        is_simulated: false,
        simulated_machine: None,
        board: None,
        multiprocessor: Multiprocessor {
            warps,
            blocks,
            registers: Supply { total: 512, step: 8 },
            shared: Supply { total: kib << 10, step },
            reserved,
        },
    }
}

const fn amd(
    name: &'static str,
    family: Family,
    waves: u64,
    registers: u64,
    step: u64,
    kib: u64,
    block_kib: u64,
) -> Architecture {
    let is_rdna = matches!(family, Rdna(_));
    Architecture {
        name,
        family,
        lanes: if is_rdna { 32 } else { 64 },
        shared_limit: block_kib << 10,
        static_shared_limit: block_kib << 10,
        fp8: None,
        matrix_unit: match family {
            Cdna(_) => Some(MatrixUnit::Mfma),
            Rdna(3..) => Some(MatrixUnit::Wmma),
            _ => None,
        },
        is_simulated: false,
        simulated_machine: None,
        board: None,
        multiprocessor: Multiprocessor {
            warps: waves,
            blocks: if is_rdna { 32 } else { 16 },
            registers: Supply { total: registers, step },
            shared: Supply {
                total: kib << 10,
                step: if matches!(family, Cdna(4..)) { 1280 } else { 512 },
            },
            reserved: 0,
        },
    }
}

impl Architecture {
    const fn with_fp8(self, flavour: Fp8Flavour) -> Self {
        Self { fp8: Some(flavour), ..self }
    }

    const fn simulated(self, board: &'static Board) -> Self {
        Self { is_simulated: true, board: Some(board), ..self }
    }

    const fn simulated_as(self, machine: u8, board: &'static Board) -> Self {
        Self { simulated_machine: Some(machine), ..self.simulated(board) }
    }

    /// Every row.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().copied()
    }

    /// The rows that warpdiff simulates, NVIDIA's and then AMD's, each side's default first.
    pub fn simulators() -> Vec<Self> {
        let mut rows: Vec<_> = Self::all().filter(|row| row.is_simulated).collect();
        rows.sort_by_key(|&row| (row.side() == Side::Hip, row != Self::default_for(row.side())));
        rows
    }

    /// The simulated row with exactly this name.
    pub fn simulator(name: &str) -> Option<Self> {
        Self::simulators().into_iter().find(|row| row.name == name)
    }

    /// The row for a name. `sm_90a` has that of `sm_90`, and `gfx942:xnack-` that of `gfx942`.
    pub fn named(name: &str) -> Option<Self> {
        let bare = Self::without_features(name);
        Self::all().find(|row| match row.side() {
            Side::Cuda => sm_number(row.name) == sm_number(bare),
            Side::Hip => row.name == bare,
        })
    }

    /// The `gfx942` of `gfx942:sramecc+:xnack-`.
    pub fn without_features(name: &str) -> &str {
        name.split_once(':').map_or(name, |(bare, _)| bare)
    }

    /// The GPU that stands for a side where none is named: the H100 or the MI300X.
    pub fn default_for(side: Side) -> Self {
        let name = match side {
            Side::Cuda => "sm_90",
            Side::Hip => "gfx942",
        };
        Self::named(name).expect("the table has both")
    }

    /// Lanes in a warp or wave of the architecture with this name. For one that the table lacks,
    /// that is what its generation has: 64 up to gfx9, and otherwise 32.
    pub fn lanes_of(name: &str) -> u32 {
        let number = Self::without_features(name).strip_prefix("gfx");
        let unlisted = if number.is_some_and(|number| number.len() <= 3) { 64 } else { 32 };
        Self::named(name).map_or(unlisted, |row| row.lanes)
    }

    /// The generic target of code object v6 whose code it runs, and that target's `EF_AMDGPU_MACH`.
    pub const fn generic_target(self) -> Option<(&'static str, u8)> {
        match self.family {
            Gcn => Some(("gfx9-generic", 0x51)),
            Cdna(3 | 4) => Some(("gfx9-4-generic", 0x5f)),
            Rdna(1) => Some(("gfx10-1-generic", 0x52)),
            Rdna(2) => Some(("gfx10-3-generic", 0x53)),
            Rdna(3) => Some(("gfx11-generic", 0x54)),
            Rdna(4) => Some(("gfx12-generic", 0x59)),
            _ => None,
        }
    }

    /// Whose it is.
    pub const fn side(self) -> Side {
        match self.family {
            Family::Nvidia => Side::Cuda,
            Gcn | Cdna(_) | Rdna(_) => Side::Hip,
        }
    }
}

/// The 90 of `sm_90` or `sm_90a`.
pub fn sm_number(name: &str) -> Option<u32> {
    let digits = name.strip_prefix("sm_")?;
    digits.strip_suffix(['a', 'f']).unwrap_or(digits).parse().ok()
}

/// Whether machine code for `built` runs on the GPU `arch`. That of `sm_100` runs on the later GPUs
/// of its major version too, that of `sm_100f` on those of its family, and that of `sm_100a` on none.
pub fn sm_runs_on(built: &str, arch: &str) -> bool {
    // `sm_101` is a family of its own, which CUDA 13 renames `sm_110`.
    const ALONE: u32 = 101;
    let Some((own, other)) = sm_number(built).zip(sm_number(arch)) else { return false };
    let is_tied = built.ends_with('a') || built.ends_with('f') && [own, other].contains(&ALONE);
    own == other || !is_tied && own < other && own / 10 == other / 10
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl Serialize for Architecture {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Architecture {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let unknown = || serde::de::Error::custom(format!("unknown architecture `{name}`"));
        Self::named(&name).ok_or_else(unknown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are the vendors' own.
    #[test]
    fn the_gpus_that_people_port_between_have_their_published_figures() {
        for (name, lanes, shared_kib, fp8) in [
            ("sm_80", 32, 163, None),
            ("sm_90a", 32, 227, Some(Ocp)),
            ("gfx90a", 64, 64, None),
            ("gfx942:sramecc+:xnack-", 64, 64, Some(Fnuz)),
            ("gfx950", 64, 160, Some(Ocp)),
            ("gfx1030", 32, 64, None),
            ("gfx1100", 32, 64, None),
            ("gfx1201", 32, 64, Some(Ocp)),
        ] {
            let row = Architecture::named(name).unwrap();
            assert_eq!(
                (row.lanes, row.shared_limit >> 10, row.fp8),
                (lanes, shared_kib, fp8),
                "{name}"
            );
        }
    }

    #[test]
    fn each_row_is_found_by_its_own_name_and_is_of_that_names_side() {
        for row in Architecture::all() {
            assert_eq!(Architecture::named(row.name), Some(row));
            assert_eq!(Side::of_arch(row.name), Some(row.side()));
        }
    }

    #[test]
    fn a_suffix_decides_which_later_gpus_run_machine_code() {
        let gpus = ["sm_90", "sm_100", "sm_101", "sm_103", "sm_110", "sm_120", "sm_121", "gfx942"];
        for (built, runs_on) in [
            ("sm_90", &["sm_90"][..]),
            ("sm_100a", &["sm_100"]),
            ("sm_100f", &["sm_100", "sm_103"]),
            ("sm_101f", &["sm_101"]),
            ("sm_103f", &["sm_103"]),
            ("sm_120", &["sm_120", "sm_121"]),
            ("sm_120f", &["sm_120", "sm_121"]),
        ] {
            let found = Vec::from_iter(gpus.into_iter().filter(|gpu| sm_runs_on(built, gpu)));
            assert_eq!(found, runs_on, "{built}");
        }
    }

    #[test]
    fn an_unlisted_architecture_has_no_row_but_has_its_generations_lanes() {
        for (name, lanes) in [("gfx803", 64), ("gfx1310", 32), ("sm_999", 32)] {
            assert_eq!((Architecture::named(name), Architecture::lanes_of(name)), (None, lanes));
        }
    }
}
