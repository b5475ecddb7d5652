use crate::support::*;
use std::collections::BTreeSet;
use warpdiff_suite::{Origin, Project, Test};

fn values(test: &Test, name: &str) -> BTreeSet<i64> {
    test.recorded_cases().unwrap().iter().map(|(_, recipe)| whole(recipe, name)).collect()
}

#[test]
fn every_recorded_set_has_the_edges_however_few_cases_it_asks_for() {
    for cases in [1, 16, 40] {
        let test = test(&[("[params]", &format!("cases = {cases}\n[params]"))]);
        let cols = [1, 31, 32, 33, 63, 64, 65, 127, 128, 129, 300];
        assert!(values(&test, "cols").is_superset(&cols.into()));
        assert!(values(&test, "rows").is_superset(&[1, 9].into()));
        assert_eq!(test.recorded_cases().unwrap().len(), cases.max(cols.len() + 2));
    }
}

#[test]
fn edges_keep_to_the_step() {
    let cols = values(&test(&[("min = 1, max = 300", "min = 12, max = 200, step = 12")]), "cols");
    assert!(cols.is_superset(&[12, 24, 36, 60, 72, 120, 132, 192].into()));
    assert!(cols.iter().all(|cols| cols % 12 == 0));
}

#[test]
fn a_size_is_beside_the_block_that_its_case_has() {
    let test = test(&[("[buffers]", "b = { values = [96, 256] }\n[buffers]"), ("[128]", "['b']")]);
    let cases = test.recorded_cases().unwrap();
    let pairs: BTreeSet<_> = cases.iter().map(|(_, r)| (whole(r, "b"), whole(r, "cols"))).collect();
    assert!(pairs.is_superset(&[(96, 95), (96, 96), (96, 97), (256, 255), (256, 257)].into()));
}

#[test]
fn every_case_satisfies_even_a_rare_where() {
    let test = test(&[("[params]", "where = 'cols == 31 * rows + 2'\n[params]")]);
    let cases = test.recorded_cases().unwrap();
    assert!(cases.iter().all(|(_, r)| whole(r, "cols") == 31 * whole(r, "rows") + 2));
    assert!(values(&test, "cols").is_superset(&[33, 64, 281].into()));
}

#[test]
fn a_pinned_case_may_lie_outside_the_ranges() {
    let test = test(&[("[buffers]", "[[case]]\ncols = 4096\n[buffers]")]);
    let (origin, recipe) = test.recorded_cases().unwrap().pop().unwrap();
    assert_eq!((origin, whole(&recipe, "cols")), (Origin::Pinned, 4096));
    assert!(test.admits(&recipe));
}

#[test]
fn each_special_is_planted_in_both_signs_and_half_the_cases_stay_plain() {
    let test = test(&[("1.0] }", "1.0], specials = ['nan', 'inf', 'zero', 'subnormal', 'max'] }")]);
    let cases = test.recorded_cases().unwrap();
    let inputs: Vec<_> = cases.iter().map(|(_, recipe)| input(&test, recipe)).collect();
    let seen: BTreeSet<_> = inputs.iter().flat_map(|x| x.bytes.as_chunks::<4>().0).collect();
    for bits in [0x7fc0_0000_u32, 0x7f80_0000, 0, 0x0040_0000, 0x7f7f_ffff] {
        assert!(seen.contains(&bits.to_le_bytes()), "{bits:#x}");
        assert!(seen.contains(&(bits | 1 << 31).to_le_bytes()), "-{bits:#x}");
    }
    assert!(2 * cases.iter().filter(|(_, r)| r.planted.is_empty()).count() >= cases.len());
}

#[test]
fn extreme_ranges_have_their_ends() {
    let range = "z = { min = -9223372036854775808, max = 9223372036854775807 }
        f = { min = -1e308, max = 1e308 }\n[buffers]";
    assert!(values(&test(&[("[buffers]", range)]), "z").is_superset(&[i64::MIN, i64::MAX].into()));
}

#[test]
fn the_shipped_specs_admit_their_own_cases() {
    let project = Project::find(env!("CARGO_MANIFEST_DIR").as_ref()).unwrap();
    for entry in project.discover(&[]).unwrap() {
        let test = entry.test.unwrap();
        let cases = test.recorded_cases().unwrap();
        assert!(cases.iter().all(|(_, recipe)| test.admits(recipe)), "{}", test.name);
    }
}
