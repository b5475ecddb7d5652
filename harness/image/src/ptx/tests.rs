use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpdiff_hal::{Class, Parameter};

const PTX: &str = "// .entry ghost() {\n.version 8.0\n.target sm_80, debug\n.address_size 64\n\
    .const .align 4 .b8 taps[20];\n.visible .global .align 8 .v2 .u32 pair = {1, 2};\n\
    .extern .shared .align 16 .b8 dynamic[];\n.shared .u32 count;\n.global .texref image;\n\
    .func helper { st.shared.u32 [count], 1; }\n\
    .visible .entry first(\n\t.param .u64 .ptr .global .align 1 a, .param .f32 b,\n\
    \t.param .align 8 .b8 c[24], /* , */ .param .u32 d, .param .u64 e\n)\n.maxntid 64, 2, 1\n\
    .pragma \"nounroll\";\n{\n\t.shared .align 4 .f32 tile[8][4];\n\t{ call helper; ret; }\n}\n\
    .entry second\n{\n\tld.global.f32 %f1, [%rd1];\n}\n.file 1 \"/src\" \"caf\\303\\251.cu\"\n\
    .section .debug_str { $L: .b8 1, 0 }\n";

fn module(declarations: &str) -> Result<Module, crate::Unreadable> {
    Module::parse(format!(".version 8.0\n.target sm_90\n{declarations}").as_bytes())
}

fn body(text: &str) -> Result<Body, crate::Unreadable> {
    let module = module(&format!(".entry k() {{ .reg .b32 %r<9>; .reg .pred p; {text} }}"))?;
    module.body(&module.functions[0])
}

fn instructions(text: &str) -> Vec<Instruction> {
    body(text).unwrap().instructions().cloned().collect()
}

fn constant(text: &str) -> Operand {
    instructions(&format!("mov.b32 %r0, {text};"))[0].operands[1].clone()
}

#[test]
fn kernels_have_their_parameters_bounds_and_shared_memory_however_the_file_is_saved() {
    for text in [PTX.to_owned(), format!("\u{feff}{}\0", PTX.replace('\n', "\r\n"))] {
        let module = Module::parse(text.as_bytes()).unwrap();
        let [first, second] = &module.kernels()[..] else { panic!("not two kernels") };
        let expected = [
            (8, Class::Pointer),
            (4, Class::Float),
            (24, Class::Other),
            (4, Class::Integer),
            (8, Class::Other),
        ];
        assert_eq!(first.parameters, expected.map(|(size, class)| Parameter { size, class }));
        assert_eq!((first.static_shared, first.max_threads), (132, Some(128)));
        assert_eq!((&*second.lowered, second.static_shared), ("second", 0));
        assert_eq!(target(text.as_bytes()).as_deref(), Some("sm_80"));
        assert_eq!(module.files[&1], "/src/café.cu");
    }
}

#[test]
fn variables_have_their_sizes() {
    let found = Module::parse(PTX.as_bytes()).unwrap().symbols(&[Space::Const, Space::Global]);
    let found: Vec<_> = found.iter().map(|symbol| (&*symbol.lowered, symbol.size)).collect();
    assert_eq!(found, [("taps", 20), ("pair", 8), ("image", 8)]);
}

#[test]
fn initial_values_land_on_their_elements() {
    let found = module(".global .u8 a[][3] = {{1}, {2, 0xFF00(generic(a) + 4)}};").unwrap();
    let number = |value| Initial::Constant(Constant::Integer(value));
    let address = Initial::Address { name: "a".into(), generic: true, offset: 4, mask: 0xff00 };
    assert_eq!(found.variables[0].initial, [(0, number(1)), (3, number(2)), (4, address)]);
    assert_eq!(found.variables[0].size(), 6);
    assert!(module(".global .u8 a[1] = {1, 2};").is_err());
}

#[test]
fn literals_have_their_values() {
    use Constant::{F32, F64, Integer};
    for (text, value) in [
        ("0x1eU", Integer(30)),
        ("0x1e+1", Integer(31)),
        ("017", Integer(15)),
        ("0b101", Integer(5)),
        ("0U", Integer(0)),
        ("(1 << 4) + WARP_SZ * 2 | 1", Integer(81)),
        ("-0f3F800000", F32(0xbf80_0000)),
        ("1.5e-1", F64(0.15f64.to_bits())),
        ("0d3FF0000000000000", F64(1f64.to_bits())),
    ] {
        assert_eq!(constant(text), Operand::Constant(value), "{text}");
    }
}

#[test]
fn an_inner_scope_has_its_own_registers_and_labels() {
    let twice = "{ .reg .b32 t; mov.b32 t, %r1; @!p bra DONE; DONE: }";
    let [first, jump, second, other_jump] = &instructions(&twice.repeat(2))[..] else { panic!() };
    assert_ne!(first.operands[0], second.operands[0]);
    assert_eq!(first.operands[1], second.operands[1]);
    assert_eq!(
        [&jump.operands[0], &other_jump.operands[0]],
        [&Operand::Label(0), &Operand::Label(1)]
    );
    assert_eq!(jump.guard, Some(Guard { register: 0, negated: true }));
}

#[test]
fn operands_have_their_forms() {
    use Operand::{Address, Not, Pair, Register, Sink, Special, Vector};
    let found = instructions("op.L2::128B.16x8 %r0|p, {%r0, _}, [%r0+-4], !p, %tid.x;").remove(0);
    assert_eq!(found.mnemonic(), "op.L2::128B.16x8");
    let (p, r0) = (|| Box::new(Register(0)), || Box::new(Register(1)));
    let expected = [
        Pair(r0(), p()),
        Vector(vec![*r0(), Sink]),
        Address(r0(), -4),
        Not(p()),
        Special("%tid.x".into()),
    ];
    assert_eq!(found.operands, expected);
}

#[test]
fn an_inlined_line_leads_to_each_caller() {
    let text = ".loc 1 10 3\n.loc 1 20 5, function_name $L, inlined_at 1 10 3\n\
        .loc 2 30 7, function_name $L+4, inlined_at 1 20 5\nret;";
    let locations = body(text).unwrap().locations;
    let chain = std::iter::successors(instructions(text)[0].location, |&index| {
        locations[index as usize].inlined_at
    });
    assert_eq!(Vec::from_iter(chain.map(|index| locations[index as usize].line)), [30, 20, 10]);
}

#[test]
fn inline_assembly_is_all_at_the_line_that_it_starts_on() {
    let text = ".loc 1 9 0\n// begin inline asm\n.loc 1 9 0\nret;\n.loc 1 10 0\nret;\n\
        // end inline asm\n.loc 1 12 0\nret;";
    let locations = body(text).unwrap().locations;
    let lines =
        instructions(text).into_iter().map(|it| locations[it.location.unwrap() as usize].line);
    assert_eq!(Vec::from_iter(lines), [9, 9, 12]);
}

#[test]
fn errors_name_their_line_and_cause() {
    for (text, said) in [
        ("\nmov.b32 %r0, nothing;", "line 4 of the PTX: `nothing` is not declared"),
        ("mov.b32 %r0 1;", "line 3 of the PTX: expected `,` or `;`, not `1`"),
        ("A: A:", "line 3 of the PTX: this block has the label `A` twice"),
        ("mov.b32 %r0, 1/0;", "line 3 of the PTX: this constant expression can't be worked out"),
    ] {
        assert_eq!(body(text).unwrap_err().to_string(), said);
    }
    for opener in ["{", "mov.b32 %r0, ", "mov.b32 %r0, -"] {
        for bracket in ["{", "(", "[", "-"] {
            assert!(body(&format!("{opener}{}", bracket.repeat(100_000))).is_err());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_printed_number_is_read_back(integer: i64, float in proptest::num::f64::NORMAL) {
        for text in [format!("{integer}"), format!("{integer:#x}"), format!("0{integer:o}")] {
            prop_assert_eq!(constant(&text), Operand::Constant(Constant::Integer(integer)));
        }
        let expected = Operand::Constant(Constant::F64(float.to_bits()));
        prop_assert_eq!(constant(&format!("{float:e}")), expected);
    }

    #[test]
    fn blanks_and_comments_change_nothing(
        blanks in prop::collection::vec(prop::sample::select(&[" ", "\r\n", "/*;*/", "//}\n"]), 14),
    ) {
        let tokens = "@ ! p ld .global .v2 { %r1 , %r2 } ,[%r3 + 8];".split(' ');
        let spaced: String = tokens.clone().zip(blanks).flat_map(<[_; 2]>::from).collect();
        let plain = Vec::from_iter(tokens).join(" ");
        prop_assert_eq!(instructions(&spaced), instructions(&plain));
    }
}
