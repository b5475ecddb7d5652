use warpdiff_hal::{Architecture, Kind, PtxasOptions};
use warpdiff_ptxsim::Executable;
use warpdiff_simt::{Buffer, Completion, Launch, Memory, Options};

/// A kernel in which `t` is the thread's index in the block, `out` points to the output, `own` to
/// the thread's word of it, and `v` is stored there at the end.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub declarations: &'a str,
    pub body: &'a str,
    pub blocks: u32,
    pub threads: u32,
}

pub fn kernel(body: &str) -> Kernel<'_> {
    Kernel { declarations: "", body, blocks: 1, threads: 32 }
}

pub struct Outcome {
    pub out: Vec<u32>,
    pub completion: Completion,
    pub executable: Executable,
}

impl Outcome {
    pub fn approximations(&self) -> Vec<String> {
        self.executable.approximations()
    }
}

impl<'a> Kernel<'a> {
    pub fn with(self, declarations: &'a str) -> Self {
        Self { declarations, ..self }
    }

    pub fn on(self, blocks: u32, threads: u32) -> Self {
        Self { blocks, threads, ..self }
    }

    pub fn run_in(self, schedule: u64) -> Outcome {
        let Self { declarations, body, blocks, threads } = self;
        let ptx = format!(
            ".version 8.0 .target sm_90a .address_size 64 .file 1 \"k.cu\"
            .global .align 16 .u32 table[8] = {{10, 11, 12, 13, 14, 15, 16, 17}};
            .shared .align 16 .b8 tile[512]; .shared .align 8 .b64 gate; {declarations}
            .entry k(.param .u64 output) {{
                .reg .b32 t, v, s, r<9>; .reg .b64 out, own, d<4>; .reg .pred p, q;
                ld.param.u64 out, [output]; mov.u32 t, %tid.x; mad.lo.u32 r0, %ctaid.x, %ntid.x, t;
                mad.wide.u32 own, r0, 4, out; mov.u32 v, 0; mov.u32 s, tile; mad.lo.u32 s, t, 4, s;
                {body}
                st.global.u32 [own], v;
            }}"
        );
        let architecture = Architecture::named("sm_90").unwrap();
        let executable =
            Executable::load(ptx.as_bytes(), PtxasOptions::default(), architecture).unwrap();
        let (mut memory, mut out) = (Memory::default(), vec![0; 4 * (blocks * threads) as usize]);
        executable.map(&mut memory).unwrap();
        let buffer =
            Buffer { name: "out", size: out.len(), element: 4, read_only: false, tracked: true };
        let address = memory.allocate(buffer).unwrap();
        let options = Options { sanitize: true, poison: 0xdead_beef, schedule, footprint: false };
        let launch = Launch { grid: [blocks, 1, 1], block: [threads, 1, 1], shared: 0, options };
        let completion =
            executable.launch("k", &launch, &[address.to_le_bytes().into()], &memory).unwrap();
        memory.read(address, &mut out).unwrap();
        let out = out.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        Outcome { out, completion, executable }
    }

    /// Holds that it raises no alarm and gives each thread this, with its warps in either order.
    #[track_caller]
    pub fn gives(self, expected: impl Fn(u32) -> u32) {
        for schedule in [0, 1] {
            let Outcome { out, completion, .. } = self.run_in(schedule);
            assert_eq!((completion.failure, completion.findings), (None, Vec::new()));
            assert_eq!(out, Vec::from_iter((0..self.blocks * self.threads).map(&expected)));
        }
    }

    /// Holds that its first fault is of this kind and has these words, and gives its lines.
    #[track_caller]
    pub fn faults(self, kind: Kind, words: &str) -> Vec<u32> {
        let Outcome { completion, executable, .. } = self.run_in(0);
        let first =
            completion.findings.into_iter().chain(completion.failure).next().expect("a fault");
        assert!(first.kind == kind && first.message.contains(words), "{first:?}");
        let fault = first.into_fault("k", &|site| executable.places(site));
        fault.places.iter().map(|place| place.line).collect()
    }
}
