//! The comparison of two runs, on records that are made up here.

use super::judgement::Judgement;
use super::observed::{Observed, Runs};
use super::outcome::Run;
use super::{Rules, arrivals, culprit, dump};
use proptest::prelude::*;
use std::collections::BTreeMap;
use warpdiff_hal::Place;
use warpdiff_numerics::Tolerance;
use warpdiff_runtime::record::{Allocation, Ended, LaunchStart, Memory, Recorder, Space};
use warpdiff_runtime::types::Types;

const HOST: u64 = 0x7fff_0000_0000;

struct Heap(BTreeMap<u64, Vec<u8>>);

impl Memory for Heap {
    fn read(&mut self, address: u64, _: u64) -> Option<Vec<u8>> {
        self.0.get(&address).cloned()
    }
}

/// A program whose kernels are whatever they are said to write.
struct Script {
    heap: Heap,
    recorder: Recorder,
    next: u64,
}

fn line(line: u32) -> Option<Place> {
    Some(Place { file: "/main.cu".into(), line })
}

impl Script {
    fn alloc(&mut self, at: u32, words: usize, space: Space) -> u64 {
        let (address, size) = (self.next, 4 * words as u64);
        self.next += 1 << 24;
        self.heap.0.insert(address, vec![0; size as usize]);
        self.recorder.allocated(Allocation { address, size, space, symbol: None, place: line(at) });
        address
    }

    fn device(&mut self, at: u32, words: usize) -> u64 {
        self.alloc(at, words, Space::Device)
    }

    /// Launches `NAME(T*, …)`, where `pointee` is T as it is lowered. It fills its last argument.
    fn launch(&mut self, (name, pointee): (&str, char), pointers: &[u64], words: &[u32]) {
        let lowered =
            format!("_Z{}{name}P{pointee}{}", name.len(), "S_".repeat(pointers.len() - 1));
        let args = &Vec::from_iter(pointers.iter().map(|pointer| pointer.to_le_bytes().to_vec()));
        let (grid, block) = ([1; 3], [1; 3]);
        let start = LaunchStart {
            lowered: &lowered,
            image: &[],
            grid,
            block,
            shared: 0,
            args,
            place: None,
        };
        self.recorder.before_launch(start, &mut self.heap);
        let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        self.heap.0.get_mut(&pointers[pointers.len() - 1]).unwrap()[..bytes.len()]
            .copy_from_slice(&bytes);
        self.recorder.after_launch(Ended::Well, &mut self.heap);
    }

    fn ints(&mut self, at: u32, words: &[u32]) -> u64 {
        let address = self.device(at, words.len());
        self.launch(("fill", 'i'), &[address], words);
        address
    }

    fn copy(&mut self, at: u32, from: u64, words: std::ops::Range<usize>) {
        let bytes = self.heap.0[&from][4 * words.start..4 * words.end].to_vec();
        self.recorder.copied(
            (HOST, from + 4 * words.start as u64),
            &bytes,
            line(at),
            &mut self.heap,
        );
    }
}

fn observe(program: &impl Fn(&mut Script, bool), is_tested: bool) -> Observed {
    let next = (1 + u64::from(is_tested)) << 40;
    let mut script = Script { heap: Heap(BTreeMap::new()), recorder: Recorder::new(true), next };
    program(&mut script, is_tested);
    let record = script.recorder.finish();
    Observed { types: Types::of(&record, &[]), record, emulated: true, ..Observed::default() }
}

/// What is said of a program, which is told whether it is the one under test.
fn verdict(program: impl Fn(&mut Script, bool)) -> String {
    let [want, got] = [false, true].map(|is_tested| observe(&program, is_tested));
    let tolerance = Tolerance { ulp: Some(100.0), ..Tolerance::default() };
    let (runs, rules) = (Runs::new(&want, &got), Rules { tolerance, ..Rules::default() });
    let compared = arrivals::compare(&runs, &rules);
    let judgement = Judgement::new(&runs, &compared, None, &[]);
    match compared.differences().next() {
        Some(first) => {
            match culprit::behind(&runs, &rules, first.arrivals, first.agreement.error) {
                Some(found) => format!("{} {}", got.kernel_name(found.got), found.got.number),
                None => "wrong".into(),
            }
        }
        None if judgement.missing.is_some() => "missing".into(),
        None if !judgement.uncompared.is_empty() => "not compared".into(),
        None if judgement.compared == 0 => "nothing".into(),
        None => "same".into(),
    }
}

#[test]
fn only_floats_have_a_tolerance() {
    for (pointee, expected) in [('f', "same"), ('i', "fill 0"), ('j', "fill 0"), ('v', "fill 0")] {
        let found = verdict(|script, is_tested| {
            let y = script.device(1, 1);
            script.launch(("fill", pointee), &[y], &[1f32.to_bits() + u32::from(is_tested)]);
            script.copy(2, y, 0..1);
        });
        assert_eq!(found, expected, "{pointee}");
    }
}

#[test]
fn one_allocation_may_stand_for_two() {
    for (last, expected) in [(4, "same"), (5, "fill 0")] {
        let found = verdict(|script, is_tested| match is_tested {
            true => {
                let both = script.ints(1, &[1, 2, 3, last]);
                script.copy(2, both, 0..4);
            }
            false => {
                let halves = [script.ints(3, &[1, 2]), script.ints(4, &[3, 4])];
                halves.into_iter().for_each(|half| script.copy(5, half, 0..2));
            }
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn a_line_that_copies_from_the_wrong_buffer_is_wrong_though_each_buffer_is_right() {
    let program = |lines: fn(bool) -> [u32; 2]| {
        verdict(|script, is_tested| {
            let mut buffers = [script.ints(1, &[1]), script.ints(2, &[2])];
            buffers.rotate_left(is_tested.into());
            buffers
                .into_iter()
                .zip(lines(is_tested))
                .for_each(|(from, at)| script.copy(at, from, 0..1));
        })
    };
    assert_ne!(program(|_| [3, 4]), "same");
    assert_eq!(program(|is_tested| if is_tested { [4, 3] } else { [3, 4] }), "same");
}

#[test]
fn data_that_only_one_side_has_is_never_a_pass() {
    for (words, expected) in [([3, 2], "missing"), ([3, 0], "missing"), ([2, 3], "not compared")] {
        let found = verdict(|script, is_tested| {
            let y = script.ints(1, &[7, 8, 9]);
            script.copy(2, y, 0..words[usize::from(is_tested)]);
        });
        assert_eq!(found, expected, "{words:?}");
    }
    assert_eq!(verdict(|script, _| _ = script.ints(1, &[7])), "nothing");
}

#[test]
fn the_same_data_may_come_any_number_of_times() {
    let found = verdict(|script, is_tested| {
        let y = script.device(1, 2);
        for _ in 0..if is_tested { 3 } else { 5 } {
            script.launch(("fill", 'i'), &[y], &[7, 8]);
            script.copy(2, y, 0..2);
        }
    });
    assert_eq!(found, "same");
}

#[test]
fn a_pointer_must_point_to_the_same_place() {
    for (target, offset, expected) in [(0, 4, "same"), (0, 0, "link 1"), (1, 4, "link 1")] {
        let found = verdict(|script, is_tested| {
            let (nodes, y) = ([script.device(1, 2), script.device(2, 2)], script.device(3, 2));
            script.launch(("touch", 'i'), &nodes, &[0]);
            let pointer = if is_tested { nodes[target] + offset } else { nodes[0] + 4 };
            script.launch(("link", 'v'), &[y], &[pointer as u32, (pointer >> 32) as u32]);
            script.copy(4, y, 0..2);
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn neither_scratch_nor_harmless_drift_is_blamed() {
    let found = verdict(|script, is_tested| {
        let [scratch, a, b, y] = [1, 2, 3, 4].map(|at| script.device(at, 1));
        let float = |want: f32, got: f32| [if is_tested { got } else { want }.to_bits()];
        script.launch(("prepare", 'f'), &[scratch], &float(32.0, 64.0));
        script.launch(("drift", 'f'), &[a], &float(1.0, 1.0001));
        script.launch(("halve", 'f'), &[a, b], &float(2.0, 1.0));
        script.launch(("finish", 'f'), &[b, y], &float(4.0, 2.0));
        script.copy(5, y, 0..1);
    });
    assert_eq!(found, "halve 2");
}

#[test]
fn the_round_that_goes_wrong_is_found_among_thousands() {
    let found = verdict(|script, is_tested| {
        let y = script.device(1, 1);
        for round in 0..2000 {
            script.launch(("step", 'i'), &[y], &[round + u32::from(is_tested && round >= 1234)]);
        }
        script.copy(2, y, 0..1);
    });
    assert_eq!(found, "step 1234");
}

#[test]
fn managed_memory_counts_unless_the_host_is_seen_to_leave_it_alone() {
    // The reference is a real GPU, of which only the waits are known.
    let program = |is_read: bool| {
        verdict(|script, is_tested| {
            let [scratch, y] = [1, 2].map(|at| script.alloc(at, 1, Space::Managed));
            script.launch(("part", 'i'), &[scratch], &[1 + u32::from(is_tested)]);
            script.launch(("total", 'i'), &[scratch, y], &[7]);
            let touched = [y, scratch].into_iter().take(1 + usize::from(is_read));
            match is_tested {
                true => touched.for_each(|at| script.recorder.touched(at, None, &mut script.heap)),
                false => script.recorder.waited(None, &mut script.heap),
            }
        })
    };
    assert_eq!([program(false), program(true)], ["same", "part 0"]);
}

#[test]
fn a_copy_of_pinned_memory_that_a_kernel_wrote_reaches_the_host() {
    let found = verdict(|script, is_tested| {
        let y = script.alloc(1, 1, Space::Pinned);
        script.launch(("fill", 'i'), &[y], &[1 + u32::from(is_tested)]);
        script.copy(2, y, 0..1);
    });
    assert_eq!(found, "fill 0");
}

#[test]
fn a_damaged_dump_is_refused_or_compared() {
    let program = |script: &mut Script, _| {
        let y = script.ints(1, &[1, 2]);
        script.copy(2, y, 0..2);
    };
    let file = dump::encode(&Run { observed: observe(&program, false), ..Run::default() }).unwrap();
    assert!(dump::is_run(&file));
    let damaged = (0..file.len()).flat_map(|at| [0, 1, 9, 0x7f, 0xcf].map(|byte| (at, byte)));
    let accepted = damaged
        .filter(|&(at, byte)| dump::is_run(&[&file[..at], &[byte], &file[at + 1..]].concat()));
    assert!((1..file.len() * 4).contains(&accepted.count()));
}

/// Pieces that cover 24 words, in any order. Each may run on into the next.
fn pieces() -> impl Strategy<Value = Vec<std::ops::Range<usize>>> {
    (prop::collection::btree_set(1..24usize, 0..6), 0..3usize).prop_flat_map(|(cuts, overlap)| {
        let ends = Vec::from_iter([0].into_iter().chain(cuts).chain([24]));
        let pieces = ends.windows(2).map(|ends| ends[0]..24.min(ends[1] + overlap));
        Just(Vec::from_iter(pieces)).prop_shuffle()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn however_it_is_cut_up_one_wrong_word_fails_and_none_passes(
        cuts in [pieces(), pieces()],
        wrong in prop::option::of((0..2u32, 0..24usize)),
    ) {
        let found = verdict(|script, is_tested| {
            let y = script.device(1, 24);
            for round in 0..2 {
                let word = |at| 100 * round + at as u32 + u32::from(is_tested && wrong == Some((round, at)));
                script.launch(("fill", 'i'), &[y], &Vec::from_iter((0..24).map(word)));
                cuts[usize::from(is_tested)].iter().for_each(|piece| script.copy(2, y, piece.clone()));
            }
        });
        prop_assert_eq!(found, wrong.map_or("same".into(), |(round, _)| format!("fill {round}")));
    }
}
