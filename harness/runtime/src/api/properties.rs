//! The device's properties and attributes, from `properties.tsv` and the table of architectures.

use super::{Code, Error, Reply, put_int, require, table, unsupported};
use crate::{Api, Call, Host, Runtime};
use warpdiff_hal::{Board, Family, Fault, Kind, Side, sm_number};

/// The sizes of the structs, in the order of the table's columns.
const SIZES: [usize; 4] = [1032, 1008, 792, 1472];
/// The struct of CUDA 11, which is the start of CUDA 12's.
const OLDEST_SIZE: usize = 728;

struct Property {
    offsets: [Option<usize>; 4],
    size: usize,
    /// Its number as an attribute, in CUDA and in HIP.
    attributes: [Option<u64>; 2],
    values: [&'static str; 2],
}

fn properties() -> impl Iterator<Item = Property> {
    table::rows::<10>(include_str!("properties.tsv")).map(|row| {
        let [_, size, offsets @ .., cuda, hip, nvidia, amd] = row;
        Property {
            offsets: offsets.map(|offset| offset.parse().ok()),
            size: size.parse().expect("each row has a size"),
            attributes: [cuda, hip].map(|number| number.parse().ok()),
            values: [nvidia, amd],
        }
    })
}

impl Runtime {
    pub(super) fn board(&self) -> Result<&'static Board, Fault> {
        let architecture = self.context.architecture();
        let unknown = || Fault::new(Kind::Unsupported, format!("{architecture} is not simulated"));
        architecture.board.ok_or_else(unknown)
    }

    /// The major and the minor version: 9 and 0 for sm_90, and 9 and 4 for gfx942.
    pub(super) fn capability(&self) -> [u64; 2] {
        let name = self.context.architecture().name;
        let without_stepping = || name.get(3..name.len() - 1)?.parse().ok();
        let number = u64::from(sm_number(name).or_else(without_stepping).unwrap_or(0));
        [number / 10, number % 10]
    }

    pub(super) fn device_name(&self) -> Result<String, Fault> {
        Ok(format!("{} (emulated)", self.board()?.name))
    }

    /// The bytes of a value in the table, if it is known.
    fn value(&self, cell: &str) -> Result<Option<Vec<u8>>, Fault> {
        let (architecture, info, board) =
            (self.context.architecture(), self.context.info(), self.board()?);
        let (limits, capacity) = (&info.limits, architecture.capacity());
        let axis = || usize::from(cell.as_bytes()[cell.len() - 1] - b'x');
        let number = match cell {
            "-" => return Ok(None),
            "name" => return Ok(Some(self.device_name()?.into_bytes())),
            "target" => {
                let is_instinct = matches!(architecture.family, Family::Cdna(_));
                let features = if is_instinct { ":sramecc+:xnack-" } else { "" };
                return Ok(Some(format!("{architecture}{features}").into_bytes()));
            }
            "major" => self.capability()[0],
            "minor" => self.capability()[1],
            "lanes" => info.warp_size.into(),
            "threads" => limits.threads,
            "block.x" | "block.y" | "block.z" => limits.block[axis()],
            "grid.x" | "grid.y" | "grid.z" => limits.grid[axis()],
            "shared" => limits.shared,
            "static_shared" => architecture.static_shared_limit,
            "capacity.threads" => capacity.threads,
            "capacity.blocks" => capacity.blocks,
            "capacity.registers" => capacity.registers,
            "capacity.shared" => capacity.shared,
            "capacity.reserved" => capacity.reserved,
            "multiprocessors" => board.multiprocessors.into(),
            "memory" => board.memory,
            "l2" => board.l2.into(),
            "persisting_l2" => u64::from(board.l2) * 5 / 8,
            "clock" => 1000 * u64::from(board.clock),
            "memory_clock" => 1000 * u64::from(board.memory_clock),
            "bus" => board.bus.into(),
            "has_clusters" => (self.capability()[0] >= 9).into(),
            _ => cell.parse().expect("any other value is a number"),
        };
        Ok(Some(u64::to_le_bytes(number).to_vec()))
    }

    fn value_of(&self, property: &Property) -> Result<Option<Vec<u8>>, Fault> {
        let mut value = self.value(property.values[usize::from(self.side() == Side::Hip)])?;
        value.iter_mut().for_each(|bytes| bytes.resize(property.size, 0));
        Ok(value)
    }

    pub(super) fn device_properties(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, device] = call.args();
        require(device == 0, Code::InvalidDevice)?;
        let (layout, size) = match (call.library.api, call.stem()) {
            (Api::HipRuntime, "GetDevicePropertiesR0600") => (3, SIZES[3]),
            (Api::HipRuntime, _) => (2, SIZES[2]),
            _ if call.library.major >= 13 => (1, SIZES[1]),
            (_, "GetDeviceProperties_v2") => (0, SIZES[0]),
            _ => (0, OLDEST_SIZE),
        };
        let mut bytes = vec![0; SIZES[layout]];
        for property in properties() {
            if let Some((at, value)) = property.offsets[layout].zip(self.value_of(&property)?) {
                bytes[at..at + property.size].copy_from_slice(&value);
            }
        }
        Ok(host.write(out, &bytes[..size])?)
    }

    pub(super) fn device_attribute(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, number, device] = call.args();
        require(device == 0, Code::InvalidDevice)?;
        let side = usize::from(self.side() == Side::Hip);
        let property = properties().find(|property| property.attributes[side] == Some(number));
        let value = property.map(|property| self.value_of(&property)).transpose()?.flatten();
        let unknown = || -> Error { unsupported(call, format_args!("for attribute {number}")) };
        let value =
            value.ok_or_else(unknown)?.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte));
        put_int(host, out, value.min(i32::MAX as u64))
    }
}
