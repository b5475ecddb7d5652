//! `atom` and `red`. The lanes of a warp take effect in ascending order.

use super::memory::{pack, unpack};
use super::ordering::{Ordering, ordered, take_cache_hints, take_space};
use crate::decode::{Address, Decoded, Decoder, Unsupported, elements, offer, receive};
use crate::meaning::{Meaning, element};
use crate::number::double::with_nan;
use crate::number::half::{Bf16, F16, Half};
use crate::number::{canonical, flush};
use crate::registers::{Lanes, Row, lanes_of};
use crate::state::undefined::{Cause, Origin};
use crate::state::{Block, Payload, Stop, Transfer, Use, Warp};
use warpdiff_image::ptx::Type;
use warpdiff_simt::{Op, Scope, Strength};

/// The new value of an element, from the old, the operand, and whether it is in global memory.
type Combine = fn(u64, u64, bool) -> u64;

#[derive(Clone, Copy)]
pub enum Operation {
    Exchange,
    CompareAndSwap,
    /// On each element of so many bits.
    Each(Combine, u32),
}

pub fn decode(d: &mut Decoder) -> Decoded {
    let operands = d.operands().len().saturating_sub(take_cache_hints(d));
    let (results, rest) = match (d.opcode(), &d.operands()[..operands]) {
        ("atom", [results, rest @ ..]) => (Some(elements(results)), rest),
        ("red", rest) => (None, rest),
        _ => return Err(Unsupported),
    };
    let (space, ordering, ty) = (take_space(d), Ordering::take(d), d.take_type()?);
    d.take("noftz");
    d.take_any(&["v2", "v4", "v8"]);
    let name = d.take_with(Some).ok_or(Unsupported)?;
    let operation = match name {
        "exch" => Operation::Exchange,
        "cas" => Operation::CompareAndSwap,
        _ => combination(name, ty).ok_or(Unsupported)?,
    };
    let (address, compared, values) = match (operation, rest) {
        (Operation::CompareAndSwap, [address, compared, values]) => {
            (address, pack(d, std::slice::from_ref(compared), ty)?, elements(values))
        }
        (Operation::Exchange | Operation::Each(..), [address, values]) => {
            (address, Vec::new(), elements(values))
        }
        _ => return Err(Unsupported),
    };
    let size = values.len() * ty.bytes() as usize;
    if !matches!(size, 2 | 4 | 8 | 16)
        || results.is_some_and(|results| results.len() != values.len())
    {
        return Err(Unsupported);
    }
    let (address, values) = (d.address(address)?, pack(d, values, ty)?);
    let strength = Strength::Atomic(ordering.map_or(Scope::Device, |ordering| ordering.scope));
    let transfer = Transfer { strength, ..Transfer::plain(space, size) };
    let op = match (name, results) {
        ("exch" | "cas" | "min" | "max", _) => Op::Swap,
        (_, Some(results)) if !results.iter().all(|result| d.is_discarded(result)) => Op::Update,
        _ => Op::Reduce,
    };
    let emit = |d: &mut Decoder, results: &[Row]| {
        let (reads, access) = (values.clone(), (transfer, op));
        let atomic =
            Atomic { operation, access, address, compared, values, results: results.into() };
        ordered(d, ordering, |d| {
            d.effect_on([&reads, results], move |warp, block, mask| atomic.run(warp, block, mask));
            if let ("add", Some((dtype, _))) = (name, element(ty).filter(|it| it.0.is_float())) {
                d.mean(Meaning::AtomicAdd(dtype));
            }
        });
    };
    match results {
        Some(results) => unpack(d, results, ty, emit),
        None => {
            emit(d, &[]);
            Ok(())
        }
    }
}

struct Atomic {
    operation: Operation,
    access: (Transfer, Op),
    address: Address,
    compared: Vec<Row>,
    values: Vec<Row>,
    results: Vec<Row>,
}

impl Atomic {
    fn run(&self, warp: &mut Warp, block: &mut Block, mask: u32) -> Result<(), Stop> {
        let target = self.address.locate(warp, block, self.access, mask)?;
        block.require_defined(warp, &self.compared, mask, Use::Branch);
        let compared = Vec::from_iter(self.compared.iter().map(|&row| warp.registers[row]));
        let mut new = offer(warp, block, &target, &self.values, mask);
        let (mut old, global) = (Payload::filled(block.poison()), target.global());
        block.observe(warp, &target, &[]);
        for lane in lanes_of(mask) {
            block.read(warp, &target, 1 << lane, &mut old);
            let kept = u128::MAX >> (128 - 8 * target.access.size);
            let get = |rows: &[Lanes]| {
                kept & rows.iter().rfold(0, |all, row| all << 32 | u128::from(row[lane]))
            };
            let set = |rows: &mut [Lanes; 4], value: u128| {
                (0..4).for_each(|word| rows[word][lane] = (value >> (32 * word)) as u32);
            };
            let is_global = global >> lane & 1 == 1;
            let apply = |both| self.operation.apply(both, get(&compared), is_global);
            let both = [&old, &new].map(|payload| get(&payload.words));
            let unknown =
                [&old, &new].map(|it| it.undefined.as_ref().map_or(0, |bits| get(&**bits)));
            set(&mut new.words, apply(both));
            if unknown != [0, 0] {
                // Cooperative groups set up an unwritten word bit by bit, with `and`.
                let tried = |fill: [u128; 2]| {
                    apply([0, 1].map(|at| both[at] & !unknown[at] | fill[at] & unknown[at]))
                };
                let fills =
                    [[0, 0], [kept, 0], [0, kept], [kept / 255 * 0x7e; 2], [kept / 255 * 0x81; 2]];
                let affected = fills.iter().fold(0, |all, &fill| all | tried(fill) ^ apply(both));
                set(new.undefined.get_or_insert_default(), affected);
                if is_global && unknown[0] != 0 && affected != 0 {
                    let cause = Cause::Unwritten(target.addresses[lane]);
                    block.undefined(warp, lane, Origin { site: warp.site, cause }, Use::Store);
                }
            }
            block.write(warp, &target, 1 << lane, &new);
        }
        if !self.results.is_empty() {
            warp.poll(&old.words[0], mask);
            warp.poll(&target.offsets(), mask);
        }
        receive(warp, &target, &old, &self.results, mask);
        Ok(())
    }
}

impl Operation {
    pub fn apply(self, [old, operand]: [u128; 2], expected: u128, is_global: bool) -> u128 {
        match self {
            Self::Exchange => operand,
            Self::CompareAndSwap if old == expected => operand,
            Self::CompareAndSwap => old,
            Self::Each(combine, bits) => (0..128).step_by(bits as usize).fold(0, |all, first| {
                let kept = u64::MAX >> (64 - bits);
                let [old, operand] = [old, operand].map(|value| (value >> first) as u64 & kept);
                all | u128::from(combine(old, operand, is_global) & kept) << first
            }),
        }
    }
}

pub fn combination(name: &str, ty: Type) -> Option<Operation> {
    use Type::{B32, B64, Bf16x2, F16x2, F32, F64, S32, S64, U32, U64};
    let combine: Combine = match (name, ty) {
        ("add", U32 | S32 | U64 | S64) => |a, b, _| a.wrapping_add(b),
        ("and", B32 | B64) => |a, b, _| a & b,
        ("or", B32 | B64) => |a, b, _| a | b,
        ("xor", B32 | B64) => |a, b, _| a ^ b,
        ("inc", U32) => |a, b, _| if a >= b { 0 } else { a + 1 },
        ("dec", U32) => |a, b, _| if a == 0 || a > b { b } else { a - 1 },
        ("min", U32 | U64) => |a, b, _| a.min(b),
        ("max", U32 | U64) => |a, b, _| a.max(b),
        ("min", S32) => |a, b, _| (a as i32).min(b as i32) as u64,
        ("max", S32) => |a, b, _| (a as i32).max(b as i32) as u64,
        ("min", S64) => |a, b, _| (a as i64).min(b as i64) as u64,
        ("max", S64) => |a, b, _| (a as i64).max(b as i64) as u64,
        ("add", F32) => add_single,
        ("add", F64) => add_double,
        (_, Type::F16 | F16x2) => return Some(Operation::Each(on_halves::<F16>(name)?, 16)),
        (_, Type::Bf16 | Bf16x2) => return Some(Operation::Each(on_halves::<Bf16>(name)?, 16)),
        _ => return None,
    };
    Some(Operation::Each(combine, ty.bits()))
}

/// The adder in the L2 cache flushes subnormals. In shared memory, an ordinary addition is used.
fn add_single(a: u64, b: u64, is_global: bool) -> u64 {
    let [a, b] = [a, b].map(|bits| f32::from_bits(bits as u32));
    canonical(if is_global { flush(flush(a) + flush(b)) } else { a + b }).to_bits().into()
}

/// That adder also passes an `f64` NaN on as it is, even a signalling one, and prefers the operand's.
fn add_double(old: u64, operand: u64, is_global: bool) -> u64 {
    let [old, operand] = [old, operand].map(f64::from_bits);
    let passed = [operand, old].into_iter().find(|value| is_global && value.is_nan());
    passed.unwrap_or_else(|| with_nan(old + operand, [old, operand])).to_bits()
}

fn on_halves<H: Half>(name: &str) -> Option<Combine> {
    Some(match name {
        "add" => |a, b, _| H::nearest(H::widen(a as u16) + H::widen(b as u16)).into(),
        "min" => |a, b, _| H::FORMAT.extreme(false, a as u32, b as u32).into(),
        "max" => |a, b, _| H::FORMAT.extreme(true, a as u32, b as u32).into(),
        _ => return None,
    })
}
