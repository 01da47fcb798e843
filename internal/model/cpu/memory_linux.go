package cpu

import "golang.org/x/sys/unix"

// adviseHugePages saves a page walk for every 4 KB of weights. A system that declines is only slower.
func adviseHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
