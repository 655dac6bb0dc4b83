package pve

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

const (
	// This many creates at once get the lowest free ids, as in the web interface. Every other client wants those
	// too, so a fleet continues in a block of its own, picked at random.
	lowIDs    = 4
	blockSize = 100
	blocks    = 199
	maxProbes = 300
	// Counting up has to get past every guest that is in the way.
	maxProbesInOrder = 20_000
)

type idRange struct {
	lower, upper int // upper is exclusive
	// hidden is true if the login may not read the range. Then lower is the lowest free id, and ids are counted up from it.
	hidden bool
}

func (r idRange) hasBlocks() bool { return !r.hidden && r.upper-r.lower >= 10*blockSize }

var defaultIDRange = idRange{lower: 100, upper: 1_000_000}

type lowestID struct {
	id    int
	asked time.Time
}

type idPool struct {
	lowest Memo[lowestID]
	bounds Memo[idRange]
	disks  Memo[[]Disk]

	mu          sync.Mutex
	released    map[int]time.Time // zero while the id is reserved
	diskOwners  map[int]bool      // ids that had a disk when the cluster was listed
	forVolumes  map[int]bool      // ids that this client names disks after
	pinned      map[int]bool      // ids that this client's callers have chosen for guests
	avoided     map[int]bool      // ids that callers are going to choose
	active      int
	hadConflict bool // another client has taken an id that we had reserved
	cursor      int  // the next id in our block; 0 before there is one
	counted     int  // how many ids of a hidden range have been tried
}

// IDTaken reports whether any guest has the id. It needs no privilege, so it also finds guests that the caller cannot see.
func (c *Client) IDTaken(ctx context.Context, vmid int) (bool, error) {
	err := c.Get(ctx, "/cluster/nextid", Params{"vmid": vmid}, nil)
	if IsIDConflict(err) && asError(err).Status == http.StatusBadRequest {
		return true, nil
	}
	return false, err
}

// ReserveID returns a VMID that has no disk and most likely no guest, and that no other caller of this client gets until
// release is called. Proxmox reserves nothing, so the create must be ready to find it taken: see [IsIDConflict].
func (c *Client) ReserveID(ctx context.Context) (vmid int, release func(), err error) {
	p, began := &c.ids, time.Now()
	p.mu.Lock()
	p.active++
	low, alone := p.active <= lowIDs && !p.hadConflict, p.active == 1
	p.mu.Unlock()
	c.PrefetchDisks(ctx)
	if !alone {
		c.ids.bounds.Prefetch(ctx, time.Hour, c.readIDRange)
	}
	if low {
		vmid, err = c.reserveLow(ctx, began)
	}
	if err == nil && vmid == 0 {
		vmid, err = c.reserveInBlock(ctx, began)
	}
	release = sync.OnceFunc(func() {
		p.free(vmid)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.active--
	})
	if err != nil {
		release()
		return 0, nil, fmt.Errorf("finding a free VMID: %w", err)
	}
	return vmid, release, nil
}

// AvoidID keeps [Client.ReserveID] from an id that a caller is going to choose. It makes no request.
func (c *Client) AvoidID(vmid int) {
	c.ids.mu.Lock()
	defer c.ids.mu.Unlock()
	c.ids.avoided[vmid] = true
}

// Reserver hands out ids as [Client.ReserveID] does.
type Reserver func(context.Context) (vmid int, release func(), err error)

// ReserveAhead begins to find an id while its one caller does other work. The first call of reserve
// returns that id; abandon gives it up if there was no such call.
func (c *Client) ReserveAhead(ctx context.Context) (reserve Reserver, abandon func()) {
	var (
		finding sync.WaitGroup
		vmid    int
		release func()
		failure error
		taken   bool
	)
	ctx, cancel := context.WithCancel(ctx)
	finding.Go(func() {
		defer Recover(&failure)
		vmid, release, failure = c.ReserveID(ctx)
	})
	reserve = func(ctx context.Context) (int, func(), error) {
		if taken {
			return c.ReserveID(ctx)
		}
		finding.Wait()
		taken = true
		return vmid, release, failure
	}
	return reserve, func() {
		cancel()
		finding.Wait()
		if !taken && failure == nil {
			release()
		}
	}
}

// reserveLow returns 0 when the ids just above the lowest free one are all in use.
func (c *Client) reserveLow(ctx context.Context, began time.Time) (int, error) {
	answer, err := c.lowestFreeID(ctx)
	lowest := answer.id
	if err != nil {
		return 0, err
	}
	if c.ids.claim(lowest, answer.asked) {
		if free, err := c.keepIfWithoutDisks(ctx, lowest); free || err != nil {
			return lowest, err
		}
	}
	bounds, err := c.idRange(ctx)
	if err != nil {
		return 0, err
	}
	for id, end := lowest+1, lowest+2*lowIDs; id < min(end, bounds.upper); id++ {
		if c.ids.claim(id, began) {
			if free, err := c.keepIfFree(ctx, id); free || err != nil {
				return id, err
			}
		}
		// Once the disks are listed, passing over the owner of one costs no request.
		if c.ids.ownsDisk(id) {
			end++
		}
	}
	return 0, nil
}

func (c *Client) reserveInBlock(ctx context.Context, began time.Time) (int, error) {
	bounds, err := c.idRange(ctx)
	if err != nil {
		return 0, err
	}
	keep := c.keepIfFree
	// A block picked from many is nearly always empty, and if it is not, the create finds that out.
	if bounds.hasBlocks() && !c.ids.conflicted() {
		keep = c.keepIfWithoutDisks
	}
	probes := maxProbes
	if bounds.hidden {
		probes = maxProbesInOrder
	}
	for range probes {
		id := c.ids.advance(bounds)
		if !c.ids.claim(id, began) {
			continue
		}
		if free, err := keep(ctx, id); free || err != nil {
			return id, err
		}
		if bounds.upper-bounds.lower > maxProbes {
			c.ids.leaveBlock(id)
		}
	}
	if id, err := c.reserveLow(ctx, began); id != 0 || err != nil {
		return id, err
	}
	return 0, fmt.Errorf("none is free from %d to %d; set vmId, or widen the datacenter's next-id range", bounds.lower, bounds.upper-1)
}

func (c *Client) keepIfFree(ctx context.Context, id int) (bool, error) {
	taken, err := c.IDTaken(ctx, id)
	if taken {
		c.ids.free(id)
	}
	if taken || err != nil {
		return false, err
	}
	return c.keepIfWithoutDisks(ctx, id)
}

// keepIfWithoutDisks comes last, as listing the disks takes longest. An id may be claimed before they are known.
func (c *Client) keepIfWithoutDisks(ctx context.Context, id int) (bool, error) {
	if _, err := c.Disks(ctx); err != nil {
		return false, err
	}
	p := &c.ids
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isOffLimits(id) {
		p.released[id] = time.Now()
		return false, nil
	}
	return true, nil
}

// idRange is the datacenter's next-id option.
func (c *Client) idRange(ctx context.Context) (idRange, error) {
	return c.ids.bounds.Get(ctx, time.Hour, c.readIDRange)
}

func (c *Client) readIDRange(ctx context.Context) (idRange, error) {
	var options struct {
		NextID struct{ Lower, Upper Int } `json:"next-id"`
		// Whoever may see all the options is shown this one, set or not.
		MACPrefix String `json:"mac_prefix"`
	}
	if err := c.Get(ctx, "/cluster/options", nil, &options); IsTransient(err) {
		return idRange{}, err
	}
	if options.MACPrefix == "" && options.NextID.Lower+options.NextID.Upper == 0 {
		lowest, err := c.lowestFreeID(ctx)
		return idRange{lower: lowest.id, upper: defaultIDRange.upper, hidden: true}, err
	}
	lower := max(defaultIDRange.lower, int(options.NextID.Lower))
	upper := cmp.Or(int(options.NextID.Upper), defaultIDRange.upper)
	return idRange{lower: lower, upper: max(upper, lower+1)}, nil
}

func (c *Client) lowestFreeID(ctx context.Context) (lowestID, error) {
	return c.ids.lowest.Get(ctx, 0, func(ctx context.Context) (lowestID, error) {
		var id Int
		asked := time.Now()
		err := c.Get(ctx, "/cluster/nextid", nil, &id)
		return lowestID{int(id), asked}, err
	})
}

func (p *idPool) isOffLimits(id int) bool {
	return p.diskOwners[id] || p.forVolumes[id] || p.pinned[id] || p.avoided[id]
}

// claim reserves an id. It refuses one that was released after the caller began: a guest may have been
// created under it since the server called it free.
func (p *idPool) claim(id int, began time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isOffLimits(id) {
		return false
	}
	if at, known := p.released[id]; known && (at.IsZero() || at.After(began)) {
		return false
	}
	if p.released == nil {
		p.released = map[int]time.Time{}
	}
	p.released[id] = time.Time{}
	return true
}

func (p *idPool) free(id int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.released[id]; known {
		p.released[id] = time.Now()
	}
}

func (p *idPool) advance(bounds idRange) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	span := bounds.upper - bounds.lower
	switch {
	case bounds.hidden:
		p.counted++
		return bounds.lower + p.counted - 1
	case p.cursor == 0 && bounds.hasBlocks():
		p.cursor = bounds.lower + blockSize*(1+rand.N(min(blocks, span/blockSize-1)))
	case p.cursor == 0:
		p.cursor = bounds.lower + rand.N(span)
	case p.cursor >= bounds.upper:
		p.cursor = bounds.lower
	}
	p.cursor++
	return p.cursor - 1
}

// leaveBlock moves on from the block in which id was found taken, unless another caller has done so.
func (p *idPool) leaveBlock(id int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id < p.cursor && p.cursor <= id+blockSize {
		p.cursor = 0
	}
}

func (p *idPool) conflicted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hadConflict
}

// noteConflict notes that a create found its id taken.
func (p *idPool) noteConflict(call Call) {
	for _, key := range []string{"vmid", "newid"} {
		if id, ok := call.Params[key].(int); ok {
			p.leaveBlock(id)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hadConflict = true
}
