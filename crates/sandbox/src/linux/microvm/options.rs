//! The options of QEMU and of the kernel that any guest boots with. The benchmark gives them to its bare guest too.

pub(super) fn machine(has_kvm: bool, cpus: usize, mebibytes: u64) -> String {
    // With these two features a guest copies memory by an instruction that is emulated byte by byte.
    let processor = if has_kvm { "kvm -cpu max" } else { "tcg -cpu max,erms=off,fsrm=off" };
    // The kernel never programs a PIC here, so a tick through one would arrive as a divide error.
    format!(
        "-nodefaults -no-user-config -no-reboot -display none -nic none -machine microvm,pit=on,pic=off,rtc=on \
         -accel {processor} -smp {cpus} -m {mebibytes}M"
    )
}

/// An emulated guest cannot time its own clock on a busy machine, and then hangs, so it is told the `kilohertz`.
pub(super) fn kernel(kilohertz: Option<u128>) -> String {
    // Left to judge that clock, the kernel drops it for counting ticks, which a busy machine loses or mistimes.
    let clock = kilohertz.map(|rate| format!("tsc_early_khz={rate} tsc=reliable")).unwrap_or_default();
    // The last two halve the time that the first file system takes: it needs no accounting, and is not wiped.
    format!(
        "console=ttyS0 earlyprintk=ttyS0 quiet panic=-1 reboot=t no_timer_check cryptomgr.notests \
         random.trust_cpu=on {clock} rootfstype=ramfs retain_initrd"
    )
}
