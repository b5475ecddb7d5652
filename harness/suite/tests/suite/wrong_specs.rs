use crate::support::*;

/// What is replaced, by what, and the error's line, cause and suggestion.
#[rustfmt::skip]
const WRONG: &[(&str, &str, u32, &str, &str)] = &[
    ("source", "sorce", 1, "unknown key `sorce`", "`source`"),
    ("source =", "source\u{a0}=", 1, "not TOML", "no-break space"),
    ("source", "```toml\nsource", 1, "not TOML", "Markdown fence"),
    ("\"k.cu\"", "“k.cu”", 1, "not TOML", "straight quotes"),
    ("k.cu", "src\\k.cu", 1, "not TOML", "with `/`"),
    ("\n[params]", "\r[params]", 1, "not TOML", "line ends"),
    ("k.cu", "k.cuh", 1, "there is no file", "`k.cu`"),
    ("[params]", "cases = 0\n[params]", 2, "`cases` is 0", "default"),
    ("[params]", "timeout = -1\n[params]", 2, "`timeout` is -1", "default"),
    ("[params]", "deterministic = \"no\"\n[params]", 2, "expected a boolean", "without quotes"),
    ("[params]", "where = \"rows = 1\"\n[params]", 2, "expected an operator", "`==`"),
    ("[params]", "where = \"rows > 9\"\n[params]", 2, "no parameters that satisfy", "ranges"),
    ("[params]", "include = [\"none\"]\n[params]", 2, "there is no folder", "paths start"),
    ("[params]", "[params]\nwhere = \"rows < 3\"", 3, "inside a table", "top of a spec"),
    ("max = 9", "max = 0", 3, "above its `max`", "swap"),
    ("max = 9", "maxx = 9", 3, "unknown key `maxx`", "`max`"),
    ("max = 9", "max = 9, step = 0", 3, "`step` is 0", "default"),
    ("max = 9", "max = \"cols\"", 3, "expected a number", "`where`"),
    ("cols = {", "rows = {", 4, "not TOML", "once"),
    ("[buffers]", "[derived]\na = \"b\"\nb = \"a\"\n[buffers]", 7, "cycle: a -> b -> a", "without"),
    ("[buffers]", "[[case]]\nrow = 1\n[buffers]", 6, "unknown parameter `row`", "`rows`"),
    ("\"in\"", "\"input\"", 6, "unknown role `input`", "`in"),
    ("\"f32\"", "\"f33\"", 6, "unknown dtype `f33`", "`f32`"),
    ("\"cols\"]", "\"colz\"]", 6, "unknown name `colz`", "`cols`"),
    ("\"cols\"]", "\"warp_size\"]", 6, "`warp_size` can't be used", "same case"),
    ("\"cols\"]", "\"cols - 2\"]", 6, "is -1, and must be at least 0 (with rows=1 cols=1)", "where"),
    ("\"cols\"]", "\"1 << 40\"]", 6, "over the limit", "narrow"),
    ("uniform", "unifrom", 6, "unknown key `unifrom`", "`uniform`"),
    ("[-1.0, 1.0]", "[1.0, -1.0]", 6, "above the upper", "[lo, hi]"),
    ("[-1.0, 1.0]", "[0.0, inf]", 6, "not a finite number", "specials"),
    ("[-1.0, 1.0]", "[0, 1], fill = 2", 6, "both `uniform` and `fill`", "one of"),
    ("[-1.0, 1.0]", "[0, 1], specials = [\"nans\"]", 6, "unknown special value", "`nan`"),
    ("uniform", "log_uniform", 6, "can't start at -1", "positive"),
    (", data = { uniform = [-1.0, 1.0] }", "", 6, "has no `data`", "setup"),
    ("tolerance = { ulp = 2 }", "ulp = 2", 7, "unknown key `ulp`", "tolerance"),
    ("ulp = 2", "ulps = 2", 7, "unknown key `ulps`", "`ulp`"),
    ("ulp = 2", "ulp = -1", 7, "`ulp` is -1", "0 asks"),
    ("ulp = 2", "ulp = nan", 7, "`ulp` is nan", "0 asks"),
    ("ulp = 2", "ulp = \"rows - 2\"", 7, "`ulp` is -1", "0 asks"),
    ("ulp = 2", "atol = inf", 7, "`atol` is inf", "0 asks"),
    ("ulp = 2", "rtol = -1e-3", 7, "`rtol` is -0.001", "0 asks"),
    ("ulp = 2", "scale = -1", 7, "`scale` is -1", "0 asks"),
    ("ulp = 2", "scale = \"rov\"", 7, "unknown scale", "`row`"),
    ("ulp = 2", "outliers = { fraction = 2, ulp = 1 }", 7, "from 0 to 1", "share"),
    ("ulp = 2", "outliers = { fraction = 0.1, ulp = nan }", 7, "`ulp` is nan", "0 asks"),
    ("kernel = \"k\"\n", "", 8, "has no `kernel`", "add one"),
    ("grid = [\"rows\"]", "grid = [\"ceildiv(rows, 2)\"]", 10, "unknown function", "`ceil_div`"),
    ("grid = [\"rows\"]", "grid = [\"rows / 2\"]", 10, "must be at least 1", "where"),
    ("[128]", "[1, 1, 1, 1]", 11, "has 4 axes", "one to three"),
    ("\"i32(cols)\"", "\"cols\"", 12, "has no dtype", "i32(cols)"),
    ("\"i32(cols)\"", "\"u8(256)\"", 12, "does not fit u8", "dtype that holds"),
    ("\"y\", \"i", "\"yy\", \"i", 12, "unknown buffer `yy`", "`y`"),
    ("\"y\", \"i", "\"y + 2\", \"i", 12, "outside `y`", "elements, not bytes"),
    ("\"k\"", "\"k<${T}>\"", 9, "not in the matrix", "[matrix]"),
    ("[[launch]]", "[hip]\nflag = []\n[[launch]]", 9, "unknown key `flag`", "`flags`"),
    ("[[launch]]", "[hip.sm_90]\n[[launch]]", 8, "not on the hip side", "[cuda.sm_90]"),
    ("[[launch]]", "[[expect]]\noutcome = \"skip\"\n[[launch]]", 8, "no `reason`", "add one"),
    ("[[launch]]", "[[allow]]\nkind = \"mismatch\"\n[[launch]]", 9, "not a sanitizer's", "[[expect]]"),
];

#[test]
fn a_wrong_spec_gets_file_line_cause_and_suggestion() {
    let folder = Folder::new();
    let mut misses = Vec::new();
    for &(old, new, line, cause, help) in WRONG {
        for ending in ["\n", "\r\n"] {
            let error = folder.read(edited(&[(old, new)]).replace('\n', ending)).expect_err(new);
            let place = error.place.as_ref().expect(new);
            let helps = error.help.as_ref().is_some_and(|text| text.contains(help));
            let is_there = place.file == folder.path("kernels/k.kernel.toml") && place.line == line;
            if !(is_there && helps && error.message.contains(cause)) {
                misses.push(format!("{new}: {error}"));
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n\n"));
}

#[test]
fn the_caret_is_under_the_wrong_word() {
    let error = Folder::new().read(edited(&[("grid = [\"rows\"]", "grid = [\"2 * rws\"]")]));
    let want = "k.kernel.toml:10:14: unknown name `rws`
  10 | grid = [\"2 * rws\"]
     |              ^^^
help: did you mean `rows`?";
    assert!(error.as_ref().unwrap_err().to_string().ends_with(want), "{}", error.unwrap_err());
}

#[test]
fn a_spec_cut_or_garbled_anywhere_is_read_or_refused_with_a_place() {
    let folder = Folder::new();
    for at in 0..SPEC.len() {
        let (before, after) = SPEC.as_bytes().split_at(at);
        for text in [before.to_vec(), [before, "é".as_bytes(), after].concat()] {
            if let Err(error) = folder.read(text) {
                assert!(error.to_string().contains("k.kernel.toml:"), "{error}");
            }
        }
    }
    let utf16: Vec<u8> = "\u{feff}a = 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(folder.read(utf16).unwrap_err().message, "this is not UTF-8");
    assert!(folder.read(format!("a = {}", "[".repeat(100_000))).is_err());
}

#[test]
fn one_bad_spec_leaves_the_others() {
    let folder = Folder::new();
    folder.write("kernels/bad.kernel.toml", "=");
    folder.write("kernels/good.kernel.toml", SPEC);
    let read: Vec<_> = folder.entries().into_iter().map(|e| (e.name, e.test.is_ok())).collect();
    assert_eq!(read, [("bad".into(), false), ("good".into(), true)]);
}

#[test]
fn a_wrong_call_is_refused_with_its_cause() {
    let head = SPEC.split("[[launch]]").next().unwrap();
    for (rest, cause) in [
        ("function = \"f\"\nargs = [\"x\", \"host(x)\"]", "both as host and as device memory"),
        ("function = \"f\"\nargs = [\"host(null)\"]", "`host(…)` can't hold `null`"),
        ("function = \"f\"\nargs = [\"cast(i32(1))\"]", "`cast(…)` can't hold"),
        ("function = \"f\"\nargs = [\"host(x + rws)\"]", "unknown name `rws`"),
        ("function = \"f\"\nargs = [[\"host(f32(1))\"]]", "can't point to a scalar"),
        ("function = \"f\"\nargs = [{ pointers = [\"stream\"] }]", "no pointer into a buffer"),
        ("function = \"f\"\nsuccess = 0.5", "`success` is not a value"),
        ("function = \"f\"\ngrid = [1]", "unknown key `grid`"),
        ("function = \"f(); g\"", "not the name of a function"),
        (
            "function = \"f\"\n[[launch]]\nkernel = \"k\"\ngrid = 1\nblock = 1\nargs = [\"x\"]",
            "has both",
        ),
    ] {
        let error = Folder::new().read(format!("{head}[[call]]\n{rest}")).unwrap_err();
        assert!(error.message.contains(cause), "{rest}: {error}");
    }
}
