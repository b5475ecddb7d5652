//! One wave, with a little LDS and global memory, that runs a few lines of assembly.

use crate::isa::assembly::{Assembly, OperandKind, number};
use crate::isa::{DecodedCode, Temporaries};
use crate::lanes::set_bits;
use crate::state::wave::{EXEC, SCC, SINK, Wave};
use crate::state::{CodeSummary, DispatchContext, Stop, Workgroup};
use std::collections::BTreeMap;
use warpdiff_hal::{Architecture, Side};
use warpdiff_simt::{AtomicBytes, Buffer, Launch, Memory, MemoryView, Options, Rules};

const CODE: u64 = 0x1000;
const GLOBAL: u64 = 1 << 32;
/// Bytes of LDS, of global memory, and of each lane's scratch.
const SIZE: usize = 1024;
/// What registers and memory hold unless a row sets them.
const JUNK: u32 = 0xdbdb_dbdb;
/// What kernels start with: round to nearest, keep subnormals, `DX10_CLAMP` and `IEEE`.
const MODE: u32 = 0x3f0;

/// A word that a row can set or check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Word {
    Scalar(usize),
    Vector { register: usize, lane: usize },
    Mode,
    Lds(usize),
    Global(usize),
}

pub struct Fixture {
    lanes: usize,
    code: DecodedCode,
}

impl Fixture {
    pub fn new(arch: Architecture, assembly: &str) -> Self {
        let lines: Vec<_> = assembly.split(';').map(str::trim).chain(["s_endpgm"]).collect();
        Self { lanes: arch.lanes as usize, code: DecodedCode::from_lines(&lines, CODE, arch) }
    }

    /// Hands `test` a wave and its workgroup in the state `before`.
    fn starting_from<T>(&self, before: &str, test: impl FnOnce(Wave, Workgroup) -> T) -> T {
        let mut memory = Memory::default();
        let buffer = Buffer { name: "g", size: SIZE, element: 1, read_only: false, tracked: false };
        memory.allocate_at(GLOBAL, buffer).unwrap();
        memory.write(GLOBAL, &[JUNK as u8; SIZE]).unwrap();
        let options = Options { sanitize: true, poison: JUNK, schedule: 0, footprint: false };
        let launch = Launch { grid: [1; 3], block: [self.lanes as u32, 1, 1], shared: 0, options };
        let context = DispatchContext {
            lanes: self.lanes,
            launch,
            rules: Rules::new(&launch, Side::Hip, self.lanes, true),
            lds_size: SIZE,
            scratch_size: SIZE,
            code: CodeSummary { vector_registers: 512, ..self.code.summary },
            memory: &memory,
            system: AtomicBytes(&[]),
            has_hasty_release: false.into(),
        };
        let (mut wave, mut group) = (Wave::new(0, &context), Workgroup::new(&context));
        let all_lanes = u64::MAX >> (64 - self.lanes);
        wave.reset(JUNK);
        wave.set_scalar(EXEC, true, all_lanes);
        wave.mode = MODE;
        group.block.reset(0);
        group.block.give_turn();
        for (word, value) in before.split_whitespace().flat_map(|item| self.words(item, all_lanes))
        {
            set(&mut wave, &mut group, word, value);
        }
        test(wave, group)
    }

    /// Runs the code to its end from the state `before`, as changed by `prepare`.
    pub fn wave_after(&self, before: &str, prepare: impl FnOnce(&mut Wave)) -> Wave {
        self.starting_from(before, |mut wave, mut group| {
            prepare(&mut wave);
            let stop = self.code.run(&mut wave, &mut group, &mut Temporaries::default());
            assert!(matches!(stop, Stop::End));
            wave
        })
    }

    /// Runs the code from the state `before`, and lists the ways in which it does not end as `after`.
    pub fn differences(&self, before: &str, after: &str) -> Vec<String> {
        self.starting_from(before, |wave, group| self.run_and_compare(wave, group, after))
    }

    fn run_and_compare(&self, mut wave: Wave, mut group: Workgroup, after: &str) -> Vec<String> {
        let (all_lanes, memory) = (u64::MAX >> (64 - self.lanes), group.context.memory);
        let (items, mut kinds): (Vec<_>, _) =
            after.split_whitespace().partition(|item| item.contains('='));
        let mut want: BTreeMap<_, _> =
            self.registers().map(|word| (word, get(&wave, &mut group, word))).collect();
        for item in items.iter().filter(|item| item.contains('@')) {
            if let [(Word::Vector { .. }, _), ..] = self.words(item, 0)[..] {
                let whole = format!("{}=0", item.split_once('@').unwrap().0);
                self.words(&whole, all_lanes).iter().for_each(|(word, _)| _ = want.remove(word));
            }
        }
        want.extend(items.iter().flat_map(|item| self.words(item, wave.exec())));

        let failure = match self.code.run(&mut wave, &mut group, &mut Temporaries::default()) {
            Stop::End => None,
            Stop::Failed(incident) => Some(*incident),
            _ => panic!("the wave is waiting"),
        };
        let races = group.block.races.as_mut().unwrap().take_log().into_races(0);
        let races = races.iter().map(|race| race.incident(memory.describe(race.address)));
        let incidents: Vec<_> =
            group.block.findings().cloned().chain(races).chain(failure).collect();
        let mut found: Vec<_> = incidents.iter().map(|incident| incident.kind.name()).collect();
        kinds.sort_unstable();
        found.sort_unstable();
        let mut differences = Vec::from_iter((found != kinds).then(|| format!("{incidents:?}")));
        for (word, want) in want {
            let got = get(&wave, &mut group, word);
            differences
                .extend((got != want).then(|| format!("{word:?} is {got:#x}, not {want:#x}")));
        }
        differences
    }

    /// Every register that the code could change.
    fn registers(&self) -> impl Iterator<Item = Word> {
        let lanes = self.lanes;
        let vectors = (0..(self.code.summary.vector_registers + 2).min(512))
            .flat_map(move |register| (0..lanes).map(move |lane| Word::Vector { register, lane }));
        (0..SINK).chain([SCC]).map(Word::Scalar).chain(vectors).chain([Word::Mode])
    }

    /// The words that `PLACE=VALUE` stands for. A vector register stands for these `lanes` of it.
    fn words(&self, item: &str, lanes: u64) -> Vec<(Word, u32)> {
        let (place, text) = item.split_once('=').expect(item);
        let (name, at) = place.split_once('@').map_or((place, None), |(name, at)| (name, Some(at)));
        let at = at.map(|at| at.parse::<usize>().expect(item));
        let single = |word| vec![(word, value(text, 0) as u32)];
        let operand = match name {
            "scc" => return single(Word::Scalar(SCC)),
            "mode" => return single(Word::Mode),
            "lds" => return single(Word::Lds(at.expect(item))),
            "global" => return single(Word::Global(at.expect(item))),
            _ => Assembly::parse(&format!("place {name}")).operands[0],
        };
        let count = if matches!(name, "vcc" | "exec") { self.lanes / 32 } else { operand.count };
        // Each pair of registers in a longer range gets the same 64 bits.
        let part = |lane, index: usize| (value(text, lane) >> (index % 2 * 32)) as u32;
        let lanes = set_bits(at.map_or(lanes, |lane| 1 << lane));
        match operand.value {
            OperandKind::Scalar(first) => {
                (0..count).map(|index| (Word::Scalar(first + index), part(0, index))).collect()
            }
            OperandKind::Vector(first) => lanes
                .flat_map(|lane| (0..count).map(move |index| (lane, index)))
                .map(|(lane, index)| {
                    (Word::Vector { register: first + index, lane }, part(lane, index))
                })
                .collect(),
            _ => panic!("`{name}` is not a register"),
        }
    }
}

fn value(text: &str, lane: usize) -> u64 {
    if let Some(rest) = text.strip_prefix("lane") {
        let (factor, term) = rest.split_once('+').unwrap_or((rest, "0"));
        let factor = factor.strip_prefix('*').map_or(1, |factor| value(factor, 0));
        return factor.wrapping_mul(lane as u64).wrapping_add(value(term, 0));
    }
    if let Some(integer) = number(text) {
        return integer as u64;
    }
    match text.split_at(text.len() - 1) {
        (digits, "h") => half::f16::from_f32(digits.parse().expect(text)).to_bits().into(),
        (digits, "f") => digits.parse::<f32>().expect(text).to_bits().into(),
        (digits, "d") => digits.parse::<f64>().expect(text).to_bits(),
        _ => panic!("`{text}` is not a value"),
    }
}

fn global<'a>(group: &Workgroup<'a>) -> MemoryView<'a> {
    group.context.memory.nearest(GLOBAL).unwrap().0.window().bytes
}

fn get(wave: &Wave, group: &mut Workgroup, word: Word) -> u32 {
    match word {
        Word::Scalar(index) => wave.scalars[index],
        Word::Vector { register, lane } => wave.vectors[register][lane],
        Word::Mode => wave.mode,
        Word::Lds(at) => MemoryView::exclusive(&mut group.block.shared.bytes).get(at, 4) as u32,
        Word::Global(at) => global(group).get(at, 4) as u32,
    }
}

fn set(wave: &mut Wave, group: &mut Workgroup, word: Word, value: u32) {
    match word {
        Word::Scalar(index) => wave.scalars[index] = value,
        Word::Vector { register, lane } => wave.vectors[register][lane] = value,
        Word::Mode => wave.mode = value,
        Word::Lds(at) => {
            group.block.shared.bytes[at..][..4].copy_from_slice(&value.to_le_bytes());
            group.block.shared.undefined.as_mut().unwrap()[at..][..4].fill(0);
        }
        Word::Global(at) => global(group).set(at, 4, value.into()),
    }
}
