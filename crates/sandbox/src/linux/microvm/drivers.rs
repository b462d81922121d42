//! Loading a guest's drivers, without the parts that only serve to debug a kernel.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::platform::system;

const SIGNED: &[u8] = b"~Module signature appended~\n";
/// Types, trace events and tables for stack traces, which the kernel would check, register and sort.
const FOR_DEBUGGING: [&[u8]; 5] = [b".BTF", b"_ftrace_events", b"_ftrace_eval_map", b".orc_unwind", b".orc_unwind_ip"];
const SECTION_HEADER_BYTES: usize = 64;

/// One `buffer` serves for all, since fresh memory is slow in emulation.
pub(super) fn load(path: &Path, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.clear();
    File::open(path)?.read_to_end(buffer)?;
    match trim(buffer).map(system::load_module) {
        Some(Ok(())) => Ok(()),
        // A kernel may insist on the signature.
        _ => system::load_module(&fs::read(path)?),
    }
}

/// The kernel finds these sections by name, so they lose theirs. The offsets are those of a 64-bit ELF file.
fn trim(module: &mut [u8]) -> Option<&[u8]> {
    let number = |module: &[u8], at: usize, bytes: usize| {
        Some(module.get(at..)?.get(..bytes)?.iter().rfold(0, |number, byte| number << 8 | usize::from(*byte)))
    };
    let (table, count, of_names) = (number(module, 0x28, 8)?, number(module, 0x3c, 2)?, number(module, 0x3e, 2)?);
    let header = |index: usize| table.checked_add(index * SECTION_HEADER_BYTES);
    let names = number(module.get(header(of_names)?..)?, 0x18, 8)?;
    for index in 0..count {
        let at = header(index)?;
        let name = module.get(names..)?.get(number(module, at, 4)?..)?.split(|byte| *byte == 0).next()?;
        if FOR_DEBUGGING.contains(&name) {
            module[at..at + 4].fill(0);
        }
    }
    Some(module.strip_suffix(SIGNED).unwrap_or(module))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_sections_for_debugging_and_the_signatures_mark_go() {
        let mut module = [&[0; 256][..], b"\0.BTF\0.BTF.other\0"].concat();
        (module[0x28], module[0x3c], module[0x3e], module[128], module[192], module[64 + 0x19]) = (64, 3, 0, 1, 6, 1);
        let mut expected = module.clone();
        expected[128] = 0;
        assert_eq!(trim(&mut [&module, SIGNED].concat()), Some(&expected[..]));
        assert!((0..256).all(|length| trim(&mut module[..length].to_vec()).is_none()));
    }
}
