package lxcapi

// ext4Capacity is the size that df shows for a file system that mke2fs made, with its defaults, in a volume of this size.
func ext4Capacity(bytes int64) int64 {
	const (
		blockSize           = 4096
		blocksPerGroup      = 32768
		descriptorsPerBlock = 64
		maxReservedBlocks   = 1024
	)
	blocks := bytes / blockSize
	groups := (blocks + blocksPerGroup - 1) / blocksPerGroup
	// The descriptor table has room to grow a thousandfold.
	descriptors := (groups + descriptorsPerBlock - 1) / descriptorsPerBlock
	descriptors += min(groups*1024/descriptorsPerBlock-descriptors, maxReservedBlocks)
	copies := min(groups, 2)
	for _, base := range []int64{3, 5, 7} {
		for group := base; group < groups; group *= base {
			copies++
		}
	}
	journal := int64(1024)
	for _, tier := range [][2]int64{{1 << 15, 4096}, {1 << 18, 8192}, {1 << 19, 16384}, {1 << 22, 32768},
		{1 << 23, 65536}, {1 << 24, 131072}, {1 << 25, 262144}} {
		if blocks >= tier[0] {
			journal = tier[1]
		}
	}
	inodeTables, bitmaps := blocks/64, 2*groups
	return max(0, blocks-inodeTables-bitmaps-journal-copies*(1+descriptors)) * blockSize
}
